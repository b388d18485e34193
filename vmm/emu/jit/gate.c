/* Where C meets translated code, and what that code takes for granted in the host. */
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"

#define LOAD_MXCSR EXTENSION(2)
#define STORE_MXCSR EXTENSION(3)

static const uint8_t callee_saved[] = {RBX, RBP, R12, R13, R14, R15};

static void move_guest_registers(struct assembler *as, bool user, bool to_host)
{
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++) {
        if (is_resident(i))
            asm_modrm(as, to_host ? HOST_LOAD : HOST_STORE, 8, home_of(i),
                      element_of(IN_CPU(regs.gpr), NO_REGISTER, 0, i * sizeof(uint64_t)));
        if (user)
            asm_modrm(as, to_host ? HOST_MOVAPS_LOAD : HOST_MOVAPS_STORE, 4, i,
                      element_of(IN_CPU(regs.fp.xmm), NO_REGISTER, 0, i * sizeof(union vector)));
    }
    if (user)
        asm_modrm(as, HOST_MXCSR, 4, to_host ? LOAD_MXCSR : STORE_MXCSR, IN_CPU(regs.fp.mxcsr));
}

static void build_entry(struct assembler *as, bool user)
{
    for (size_t i = 0; i < ARRAY_LEN(callee_saved); i++)
        asm_short(as, HOST_PUSH, 4, callee_saved[i]);
    asm_move(as, 8, host_memory(RDI, offsetof(struct cpu, jit_frame.host_stack)), host_register(RSP));
    asm_modrm(as, HOST_LEA, 8, RSP, host_memory(RDI, STACK_POINTER_OFFSET));
    move_guest_registers(as, user, true);
    asm_modrm(as, HOST_MOVZX16, 4, RAX, IN_FRAME(flags));
    flags_emit_unpack(as);
    asm_modrm(as, HOST_INDIRECT, 4, EXTENSION(4), host_register(RSI));
}

/* C may find any exception flags in MXCSR, but only the usual modes. */
static void restore_float_modes(struct assembler *as)
{
    asm_move(as, 4, host_register(RSI), IN_CPU(regs.fp.mxcsr));
    asm_alu_immediate(as, ALU_AND, 4, host_register(RSI), ~FLOAT_EXCEPTIONS);
    asm_alu_immediate(as, ALU_CMP, 4, host_register(RSI), MXCSR_MASKS);
    uint8_t *usual = asm_jump(as, IF_EQUAL, NULL);
    asm_store_immediate(as, 4, IN_FRAME(mxcsr), MXCSR_MASKS);
    asm_modrm(as, HOST_MXCSR, 4, LOAD_MXCSR, IN_FRAME(mxcsr));
    asm_aim(usual, as->next);
}

static void build_exit(struct assembler *as, bool user)
{
    move_guest_registers(as, user, false);
    if (user)
        restore_float_modes(as);
    asm_move(as, 8, host_register(RSP), IN_FRAME(host_stack));
    for (size_t i = ARRAY_LEN(callee_saved); i--;)
        asm_short(as, HOST_POP, 4, callee_saved[i]);
    asm_plain(as, HOST_RET, 4);
}

uint8_t *jit_build_gates(struct jit *jit)
{
    struct assembler as = {jit->memory};
    for (uint32_t user = 0; user < 2; user++) {
        struct jit_gate *gate = &jit->gates[user];
        gate->enter = (__typeof__(gate->enter))as.next;
        build_entry(&as, user);
        gate->missed_jump = as.next;
        asm_move(&as, 8, IN_FRAME(temporary), host_register(RSI));
        asm_constant(&as, RAX, 0);
        gate->leave = as.next;
        build_exit(&as, user);
    }
    return as.next;
}

/* ---- The host ---- */

#ifdef __x86_64__

/* The manuals leave it undefined, but it is so on all processors known. */
static bool logic_clears_af(void)
{
    uint16_t packed = flags_pack(RFLAGS_AF);
    __asm__ volatile("sahf; test %%al, %%al; lahf" : "+a"(packed) : : "cc");
    return !(flags_unpack(packed) & RFLAGS_AF);
}

/* Emulators get SSE's corners wrong: which of two NaNs wins, and the flag for a denormal operand. */
static bool floats_are_exact(void)
{
    const uint32_t clean = MXCSR_MASKS;
    const uint64_t smaller_nan = UINT64_C(0x7ff8000000000001), denormal = 1;
    uint64_t winner = smaller_nan, sum = denormal;
    uint32_t saved, raised;

    __asm__ volatile("stmxcsr %[saved]; ldmxcsr %[clean]; addsd %[larger_nan], %[winner]; addsd %[sum], %[sum];"
                     "stmxcsr %[raised]; ldmxcsr %[saved]"
                     : [winner] "+&x"(winner), [sum] "+&x"(sum), [saved] "=m"(saved), [raised] "=m"(raised)
                     : [larger_nan] "x"(smaller_nan + 1), [clean] "m"(clean));
    return winner == smaller_nan && raised & FLOAT_DENORMAL;
}

bool jit_host_is_suitable(struct jit *jit)
{
    if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt"))
        return false;
    jit->native_floats = floats_are_exact();
    return logic_clears_af();
}

#else

bool jit_host_is_suitable(struct jit *jit)
{
    (void)jit;
    return false;
}

#endif
