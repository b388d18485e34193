/* Work whose duration is known, for tests of the guest's clocks. Usage: timed MODE [THREADS] */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sem.h>
#include <time.h>
#include <unistd.h>

#define MOST_THREADS 16
#define KEPT __attribute__((noinline, noclone, used))

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* It is two instructions for each of `count`. */
static inline __attribute__((always_inline)) void count_down(uint64_t count)
{
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count));
}

KEPT static void first_half(void)
{
    count_down(500);
}

KEPT static void second_half(void)
{
    count_down(499);
    __asm__ volatile("nop; nop");
}

KEPT static void long_loop(void)
{
    count_down(20000000);
}

static void halves(void)
{
    for (uint32_t round = 0; round < 200000; round++) {
        first_half();
        second_half();
    }
}

/* Each thread reads the latest time that any has published, and then the clock. */
static void clocks(void)
{
    static _Atomic uint64_t latest;
    for (uint32_t round = 0; round < 20000; round++) {
        const uint64_t seen = atomic_load(&latest), own = now();
        if (own < seen)
            printf("the clock went back by %lu ns\n", seen - own);
        atomic_store_explicit(&latest, own, memory_order_relaxed);
        count_down(1 + round * 7919 % (round % 64 ? 50 : 20000));
    }
}

/* The threads hand a token round, with a system call on either side. */
static void relay(uint32_t index, uint32_t threads)
{
    static _Atomic uint32_t turn;
    for (uint32_t round = 0; round < 500; round++) {
        while (atomic_load(&turn) % threads != index)
            continue;
        getppid();
        atomic_store_explicit(&turn, turn + 1, memory_order_release);
    }
}

/* The kernel holds the set's spin lock for most of this call. */
static void contend(int set)
{
    struct sembuf operations[64];
    for (uint32_t i = 0; i < 64; i++)
        operations[i] = (struct sembuf){.sem_num = i / 2, .sem_op = i % 2 ? -1 : 1};
    for (uint32_t round = 0; round < 5000; round++)
        semop(set, operations, 64);
}

static int semaphores;
static const char *mode;
static uint32_t thread_count;
static pthread_barrier_t start;

static void *work(void *argument)
{
    const uint32_t index = (uint32_t)(uintptr_t)argument;
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(index % sysconf(_SC_NPROCESSORS_ONLN), &own);
    sched_setaffinity(0, sizeof own, &own);
    pthread_barrier_wait(&start);
    if (strcmp(mode, "loop") == 0)
        long_loop();
    else if (strcmp(mode, "halves") == 0)
        halves();
    else if (strcmp(mode, "clocks") == 0)
        clocks();
    else if (strcmp(mode, "relay") == 0)
        relay(index, thread_count);
    else
        contend(semaphores);
    return NULL;
}

/* It prints the nanoseconds that all threads took. */
int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    mode = argv[1];
    thread_count = argc > 2 ? (uint32_t)strtoul(argv[2], NULL, 10) : 1;
    if (!mode || thread_count > MOST_THREADS)
        return 2;
    semaphores = strcmp(mode, "contend") == 0 ? semget(IPC_PRIVATE, 32, 0600) : -1;
    pthread_barrier_init(&start, NULL, thread_count);
    const uint64_t began = now();
    for (uint32_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)i);
    for (uint32_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%lu\n", now() - began);
    return 0;
}
