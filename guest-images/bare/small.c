/*
 * A kernel for quick tests. It prints what the loader told it, runs JOB_COUNT jobs and powers off. With `spin` as its
 * command line it spins for ever instead, with interrupts off.
 */
#include "guest-images/bare/bare.h"

#define JOB_COUNT 10

struct job {
    const char *name;
    int size;
};

__attribute__((noipa)) static uint64_t fibonacci(int n)
{
    return n < 2 ? (uint64_t)n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noipa)) static uint64_t run_job(const struct job *job)
{
    return fibonacci(job->size);
}

/* Bochs lets no host interrupt through to a guest whose interrupts are off, but cpuid leaves the guest. */
__attribute__((noipa)) static void spin(void)
{
    for (;;)
        __asm__ volatile("cli; cpuid" ::: "rax", "rbx", "rcx", "rdx");
}

static void describe(const struct boot_info *info)
{
    print(info->protocol);
    print("\ncommand line: ");
    print(info->command_line);
    print("\nmemory: ");
    print_number((info->usable_memory + (1 << 19)) >> 20);
    print("M\nmodule: ");
    for (size_t i = 0; i < info->module_size; i++)
        print((const char[]){info->module[i], '\0'});
    print("\n");
}

void kernel_main(const struct boot_info *info)
{
    describe(info);
    if (same_word(info->command_line, "spin"))
        spin();
    uint64_t sum = 0;
    for (int size = 1; size <= JOB_COUNT; size++)
        sum += run_job(&(struct job){size % 2 ? "odd" : "even", size});
    print("sum: ");
    print_number(sum);
    print("\n");
}
