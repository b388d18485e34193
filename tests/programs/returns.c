/* Functions that are left in every way: by ret, from a cold part, and by direct, indirect and chained tail calls. */
#include <setjmp.h>

#define FUNCTION __attribute__((noipa)) static
#define FAR __attribute__((aligned(4096)))

static jmp_buf way_out;

FUNCTION int leaf(int n)
{
    if (n < 0)
        longjmp(way_out, 1);
    return n + 1;
}

FUNCTION int direct(int n)
{
    return leaf(n * 2);
}

FUNCTION int chained(int n)
{
    return direct(n + 10);
}

FUNCTION int indirect(int (*function)(int), int n)
{
    return function(n);
}

FUNCTION __attribute__((cold)) int rare(int n)
{
    return -n;
}

FUNCTION int split(int n)
{
    return n == 7 ? rare(n) * rare(2) : n;
}

FUNCTION int table(int n)
{
    switch (n) {
    case 0: return leaf(1) + 1;
    case 1: return leaf(2) * 3;
    case 2: return leaf(3) - 9;
    case 3: return leaf(4) ^ 8;
    case 4: return leaf(5) << 2;
    default: return 0;
    }
}

/* In a page with no probe. */
FUNCTION FAR void call_all(void)
{
    chained(1);
    indirect(leaf, 4);
    split(7);
    split(8);
    table(3);
    for (volatile int n = -1; n <= 1; n += 2)
        if (!setjmp(way_out))
            direct(n);
}

FAR int main(void)
{
    call_all();
    return 0;
}
