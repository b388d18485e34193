/* Raises faults, and prints what the kernel says of each: the same on any x86-64 machine. */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <ucontext.h>

static sigjmp_buf back;
static const char *site;
static uint64_t stack_pointer;

static void report(int signal, siginfo_t *info, void *context)
{
    const greg_t *const registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    __asm__ volatile("pushfq; andl $~0x40000, (%%rsp); popfq" ::: "cc");
    printf("signal %d, code %d, trap %lld, error %lld, rip %+lld, rsp %+lld\n", signal, info->si_code,
           registers[REG_TRAPNO], registers[REG_ERR], registers[REG_RIP] - (greg_t)site,
           registers[REG_RSP] - (greg_t)stack_pointer);
    siglongjmp(back, 1);
}

/* rax is not canonical. Each runs often enough to be translated. */
#define FAULT(before, instruction)                                                                                     \
    printf("%s; %s: ", before, instruction);                                                                           \
    if (!sigsetjmp(back, 1))                                                                                           \
    __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, %0; sub $256, %%rsp; movabs $0x4141414141414140, %%rax;" before \
                     "; mov %%rsp, %1; 1:" instruction "; nop; ud2"                                                    \
                     : "=m"(site), "=m"(stack_pointer)::"rax", "rcx", "memory")

#define CHECK_ALIGNMENT "pushfq; orl $0x40000, (%%rsp); popfq"

static void raise_all(void)
{
    FAULT("", "call *%%rax");
    FAULT("", "jmp *%%rax");
    FAULT("push %%rax", "ret");
    FAULT("push %%rax", "call *(%%rsp)");
    FAULT("", "mov (%%rax), %%rcx");
    FAULT("mov %%rax, %%rbp", "mov 8(%%rbp), %%rcx");
    FAULT("", "mov %%rcx, (%%rsp,%%rax)");
    FAULT("mov %%rax, %%rbp", "mov %%fs:8(%%rbp), %%rcx");
    FAULT("mov %%rax, %%rsp", "push %%rcx");
    FAULT("mov %%rax, %%rsp", "ret");
    FAULT("mov %%rax, %%rbp", "leave");
    FAULT("", "push (%%rax)");
    FAULT("", "pop (%%rax)");
    FAULT(CHECK_ALIGNMENT, "mov 1(%%rsp), %%ecx");
    FAULT(CHECK_ALIGNMENT, "mov 4(%%rsp), %%ecx");
    FAULT(CHECK_ALIGNMENT "; inc %%rsp", "push %%rcx");
    FAULT("or $1, %%rsp", "movaps (%%rsp), %%xmm0");
    FAULT("or $16, %%rsp", "vmovaps (%%rsp), %%ymm0");
    FAULT("mov $2, %%ecx", "xgetbv");
    FAULT("", "xsetbv");
    FAULT("", "stac");
    FAULT("", "hlt");
    FAULT("", "int $0x42");
    FAULT("", ".byte 0xf1");
    FAULT("mov %%ss, %%ecx", "mov %%ecx, %%ss; int3");
    FAULT("xor %%ecx, %%ecx", "div %%ecx");
    FAULT("mov %%ss, %%ecx; pushfq; orl $0x100, (%%rsp)", "popfq; mov %%ecx, %%ss; nop");
}

int main(void)
{
    static char stack[1 << 16];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    for (uint32_t round = 0; round < 50; round++)
        raise_all();
    return 0;
}
