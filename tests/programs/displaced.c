/*
 * Instructions that are hard to run from under a breakpoint. Two threads each call `awkward` ROUNDS times; it has no
 * branch, so each of its instructions runs once a call. Prints what they did, which tracing must not change.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define ROUNDS 10
#define PAGE 4096
#define FRESH_PAGES 4
#define TRAP_FLAG 0x100

/* Returns every value of RFLAGS that it could get hold of, ORed. */
uint64_t awkward(uint8_t *fresh_pages, atomic_long *counter);
__asm__(".text\n"
        ".globl awkward\n"
        ".type awkward, @function\n"
        "awkward:\n"
        "    push %rbx\n"
        "    lock incq (%rsi)\n"
        "    movq $42, (%rdi)\n" /* a page fault on the host's path */
        "    movq (%rdi), %xmm0\n"
        "    movups %xmm0, 4096(%rdi)\n" /* and on the processor's */
        "    fld1\n"
        "    fstp %st(0)\n"
        "    mov %fs:0, %rax\n"
        "    xor %eax, %eax\n"
        "    cpuid\n"
        "    mov $39, %eax\n" /* getpid */
        "    syscall\n"
        "    pushf\n"
        "    or (%rsp), %r11\n"
        "    popf\n"
        "    lea 4096(%rdi), %rsi\n"
        "    lea 12288-4(%rdi), %rdi\n"
        "    mov $8, %ecx\n"
        "    rep movsb\n" /* faults at its start and half way */
        "    ud2\n"
        "    div %ecx\n"
        "    mov %r11, %rax\n"
        "    pop %rbx\n"
        "    ret\n"
        ".size awkward, . - awkward\n");

static atomic_long counter, copied, signals, flags;

/* Both faulting instructions are two bytes long. */
static void skip_instruction(int number, __attribute__((unused)) siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RIP] += number == SIGTRAP ? 0 : 2;
    flags |= registers[REG_EFL];
    signals++;
}

static void *work(__attribute__((unused)) void *argument)
{
    for (int i = 0; i < ROUNDS; i++) {
        uint8_t *pages = mmap(NULL, FRESH_PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED)
            abort();
        flags |= (long)awkward(pages, &counter);
        copied += pages[3 * PAGE - 4];
        __asm__ volatile("int3"); /* the program's own */
    }
    return NULL;
}

int main(void)
{
    const struct sigaction action = {.sa_sigaction = skip_instruction, .sa_flags = SA_SIGINFO};
    pthread_t other;
    if (sigaction(SIGILL, &action, NULL) || sigaction(SIGFPE, &action, NULL) || sigaction(SIGTRAP, &action, NULL) ||
        pthread_create(&other, NULL, work, NULL))
        return 1;
    work(NULL);
    pthread_join(other, NULL);
    printf("counter %ld, copied %ld, signals %ld, trap flag %d\n", counter, copied, signals, !!(flags & TRAP_FLAG));
    return 0;
}
