/* allocate THREADS: each thread makes 100 allocations of 24 bytes, 10 of 1,000 and one of 70,000. */
#include <pthread.h>
#include <stdlib.h>

#define MAX_THREADS 4

__attribute__((noipa)) static void allocate(size_t size, int count)
{
    while (count--) {
        void *volatile block = malloc(size);
        free(block);
    }
}

__attribute__((noipa)) static void *work(void *unused)
{
    allocate(24, 100);
    allocate(1000, 10);
    allocate(70000, 1);
    __asm__ volatile(""); /* no tail call */
    return unused;
}

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    pthread_t threads[MAX_THREADS];
    if (count < 1 || count > MAX_THREADS)
        return 2;
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    work(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
