// Spends its time in hot, under middle.
public class Hot {
    static int hot(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + i % 7;
        return sum;
    }

    static int middle(int n) {
        return hot(n) + 1;
    }

    public static void main(String[] arguments) {
        int total = 0;
        for (int i = 0; i < 200; i++)
            total += middle(500000);
        System.exit(total == 0 ? 1 : 0);
    }
}
