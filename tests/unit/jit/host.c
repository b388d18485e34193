#include "tests/unit/jit/host.h"

#ifdef __x86_64__

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "vmm/emu/fp/x87.h"

/* The registers on their way in and out. The assembly below knows this layout. */
struct exchange {
    struct _libc_fpstate fp;
    uint64_t components, rest_of_header[7];
    union vector upper_halves[16];
    uint64_t gpr[VM_GPR_COUNT], rflags, stack, code;
} __attribute__((aligned(64)));

struct exchange host_exchange;
void host_enter(void);
void host_leave(void);

__asm__(".pushsection .text\n"
        ".set gpr, host_exchange + 832; .set rflags, gpr + 128; .set stack, rflags + 8; .set code, stack + 8\n"
        ".macro each_register action\n"
        ".set offset, 0\n"
        ".irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "\\action \\name; .set offset, offset + 8\n"
        ".endr; .endm\n"
        ".macro load name; mov gpr + offset(%rip), %\\name; .endm\n"
        ".macro store name; mov %\\name, gpr + offset(%rip); .endm\n"
        "host_enter: .irp name, rbx, rbp, r12, r13, r14, r15; push %\\name; .endr\n"
        "mov %rsp, stack(%rip); mov $7, %eax; xor %edx, %edx; xrstor64 host_exchange(%rip); pushq rflags(%rip); popfq\n"
        "each_register load; jmp *code(%rip)\n"
        "host_leave: each_register store; mov stack(%rip), %rsp\n"
        "pushfq; popq rflags(%rip); pushq $0; popfq\n"
        "mov $7, %eax; xor %edx, %edx; xsave64 host_exchange(%rip); fninit; vzeroupper\n"
        "pushq $0x1f80; ldmxcsr (%rsp); pop %rax\n"
        ".irp name, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr; ret\n"
        ".popsection");

static volatile uint32_t vector;

/* Leaves with the registers as the fault found them. */
static void on_signal(int signal, siginfo_t *info, void *pointer)
{
    greg_t *registers = ((ucontext_t *)pointer)->uc_mcontext.gregs;
    (void)signal, (void)info;
    vector = registers[REG_TRAPNO];
    registers[REG_RIP] = (greg_t)host_leave;
}

static bool map_at(uint64_t address, size_t size, int protection)
{
    void *wanted = (void *)(uintptr_t)address;
    return mmap(wanted, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == wanted;
}

bool host_init(void)
{
    static uint8_t stack[256 * KIB];
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2") &&
           !sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) &&
           map_at(SANDBOX_CODE, VM_PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) &&
           map_at(SANDBOX_DATA, SANDBOX_DATA_SIZE, PROT_READ | PROT_WRITE);
}

void host_catch_faults(void)
{
    static const int signals[] = {SIGTRAP, SIGILL, SIGFPE, SIGSEGV, SIGBUS};
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        sigaction(signals[i], &action, NULL);
}

static void write_code(const uint8_t *bytes, size_t length)
{
    /* The pointer is aligned, since alignment may be checked. */
    const size_t place = 64;
    const uint8_t jump_through_pointer[] = {0xff, 0x25, place - length - 6, 0, 0, 0};
    void (*const leave)(void) = host_leave;
    memcpy(mempcpy((void *)SANDBOX_CODE, bytes, length), jump_through_pointer, sizeof jump_through_pointer);
    memcpy((uint8_t *)SANDBOX_CODE + place, &leave, sizeof leave);
}

void host_run(const uint8_t *bytes, size_t length, struct host_state *state)
{
    struct _libc_fpstate *image = &host_exchange.fp;
    struct fp_state *fp = &state->fp;

    *image = (struct _libc_fpstate){.cwd = fp->control, .swd = fp->status, .ftw = fp->valid, .mxcsr = fp->mxcsr};
    host_exchange.components = XSAVE_COMPONENTS;
    for (uint32_t i = 0; i < ARRAY_LEN(fp->ymm); i++) {
        memcpy(&image->_xmm[i], &fp->ymm[i][0], sizeof image->_xmm[i]);
        host_exchange.upper_halves[i] = fp->ymm[i][1];
    }
    for (uint32_t i = 0; i < 8; i++)
        memcpy(&image->_st[i], &fp->x87[x87_physical(fp, i)], X87_REGISTER_BYTES);
    memcpy(host_exchange.gpr, state->gpr, sizeof state->gpr);
    host_exchange.rflags = state->rflags;
    host_exchange.code = SANDBOX_CODE;
    write_code(bytes, length);

    vector = NO_VECTOR;
    host_enter();

    state->vector = vector;
    state->rflags = host_exchange.rflags;
    memcpy(state->gpr, host_exchange.gpr, sizeof state->gpr);
    *fp = (struct fp_state){.mxcsr = image->mxcsr, .control = image->cwd, .status = image->swd, .valid = image->ftw};
    for (uint32_t i = 0; i < ARRAY_LEN(fp->ymm); i++) {
        memcpy(&fp->ymm[i][0], &image->_xmm[i], sizeof image->_xmm[i]);
        fp->ymm[i][1] = host_exchange.upper_halves[i];
    }
    for (uint32_t i = 0; i < 8; i++)
        memcpy(&fp->x87[x87_physical(fp, i)], &image->_st[i], X87_REGISTER_BYTES);
}

#else

bool host_init(void)
{
    return false;
}

void host_catch_faults(void)
{
}

void host_run(const uint8_t *bytes, size_t length, struct host_state *state)
{
    (void)bytes, (void)length, (void)state;
}

#endif
