/* Leaks 3 blocks of 100 bytes, one that has grown to 5000, and one of 64 that is aligned. All else is freed. */
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) void forget_small(void)
{
    kept = malloc(100);
    kept = NULL;
}

static __attribute__((noinline)) void forget_grown(void)
{
    kept = calloc(10, 10);
    kept = realloc(kept, 5000);
    if (realloc(kept, (size_t)1 << 60))
        abort();
}

static __attribute__((noinline)) void forget_aligned(void)
{
    void *block;
    if (posix_memalign(&block, 64, 64) != 0)
        abort();
    kept = block;
}

int main(void)
{
    for (volatile int i = 0; i < 3; i++) {
        forget_small();
        kept = malloc(777);
        free(kept);
    }
    forget_grown();
    forget_aligned();
    return 0;
}
