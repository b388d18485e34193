/* Each SHOW prints what the probe at its line must see. */
#include <stdio.h>
#include <string.h>

#define SHOW(name, value) printf("%d %s %ld\n", __LINE__, name, (long)(value))

struct pair {
    short first;
    long second;
};

static inline __attribute__((always_inline)) long twice(long half)
{
    SHOW("half", half);
    return 2 * half;
}

/* The compiler passes the member alone, in a clone. */
static __attribute__((noinline)) long scaled(const struct pair *pair, int factor)
{
    const long product = pair->second * factor;
    SHOW("product", product);
    SHOW("factor", factor);
    return product + factor;
}

int main(int count, char **words)
{
    struct pair pair = {-3, count};
    char name[40];
    long total = 0;
    strncpy(name, words[0], sizeof name - 1);
    for (int round = -2; round < 5; round++) {
        if (round % 2)
            total += twice(round);
        else
            total += scaled(&pair, round);
        total = twice(total);
        SHOW("total", total);
        pair.second += round;
        SHOW("pair.second", pair.second);
        SHOW("name[1]", name[1]);
    }
    return total == pair.first;
}
