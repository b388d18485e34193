/* Where C meets translated code, and what that code takes for granted in the host. */
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"

#define LOAD_MXCSR EXTENSION(2)
#define STORE_MXCSR EXTENSION(3)

static const uint8_t callee_saved[] = {RBX, RBP, R12, R13, R14, R15};

static void move_vectors(struct assembler *as, bool whole, bool to_host)
{
    for (uint32_t i = 0; i < ARRAY_LEN(((struct fp_state *)NULL)->ymm); i++) {
        const struct asm_operand place = displaced(IN_CPU(regs.fp.ymm), i * sizeof(union vector[2]));
        if (whole)
            asm_vex(as, VEX_256 | (to_host ? HOST_MOVUPS_LOAD : HOST_MOVUPS_STORE), 4, i, 0, place);
        else
            asm_modrm(as, to_host ? HOST_MOVAPS_LOAD : HOST_MOVAPS_STORE, 4, i, place);
    }
}

/* While the upper halves are zero they are not moved, since SSE is slow on some hosts once those are in use. */
static void move_halves_in_use(struct assembler *as, bool to_host)
{
    const struct asm_operand in_use = host_register(RCX);
    asm_move(as, 1, in_use, IN_CPU(regs.fp.uses_upper_halves));
    if (to_host)
        asm_move(as, 1, IN_FRAME(loaded_upper_halves), in_use);
    asm_alu(as, ALU_OR, 1, in_use, IN_FRAME(loaded_upper_halves));
    uint8_t *const whole = asm_jump(as, IF_NOT_EQUAL, NULL);
    if (to_host)
        asm_vzero(as, false);
    move_vectors(as, false, to_host);
    uint8_t *const done = asm_jump(as, ALWAYS, NULL);
    asm_aim(whole, as->next);
    move_vectors(as, true, to_host);
    if (!to_host)
        asm_vzero(as, false);
    asm_aim(done, as->next);
}

/* It uses rcx. */
static void move_float_state(const struct jit *jit, struct assembler *as, bool to_host)
{
    if (jit->native_v3)
        move_halves_in_use(as, to_host);
    else
        move_vectors(as, false, to_host);
    asm_modrm(as, HOST_MXCSR, 4, to_host ? LOAD_MXCSR : STORE_MXCSR, IN_CPU(regs.fp.mxcsr));
}

static void move_guest_registers(struct assembler *as, bool to_host)
{
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++)
        if (is_resident(i))
            asm_modrm(as, to_host ? HOST_LOAD : HOST_STORE, 8, home_of(i),
                      displaced(IN_CPU(regs.gpr), i * sizeof(uint64_t)));
}

static void build_entry(const struct jit *jit, struct assembler *as, bool user)
{
    for (size_t i = 0; i < ARRAY_LEN(callee_saved); i++)
        asm_short(as, HOST_PUSH, 4, callee_saved[i]);
    asm_move(as, 8, host_memory(RDI, offsetof(struct cpu, jit_frame.host_stack)), host_register(RSP));
    asm_modrm(as, HOST_LEA, 8, RSP, host_memory(RDI, STACK_POINTER_OFFSET));
    if (user)
        move_float_state(jit, as, true);
    move_guest_registers(as, true);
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

static void build_exit(const struct jit *jit, struct assembler *as, bool user)
{
    move_guest_registers(as, false);
    if (user) {
        move_float_state(jit, as, false);
        restore_float_modes(as);
    }
    asm_move(as, 8, host_register(RSP), IN_FRAME(host_stack));
    for (size_t i = ARRAY_LEN(callee_saved); i--;)
        asm_short(as, HOST_POP, 4, callee_saved[i]);
    asm_plain(as, HOST_RET, 4);
}

/*
 * The kernel's code calls this after a miss in the TLB, with rax and rsi as that look-up had them. While RFLAGS.AC is
 * set it tries ring 3's half. A hit sets ZF, and leaves the addend in rsi.
 */
static void build_second_look_up(struct assembler *as, bool write)
{
    const size_t return_address = 8,
                 tag = offsetof(struct tlb_entry, tag) + (write ? ACCESS_WRITE : ACCESS_READ) * sizeof(uint64_t);
    const struct asm_operand entry = element_of(IN_CPU(tlb[1]), RAX, 0, return_address), rsi = host_register(RSI);
    asm_test_immediate(as, 4, displaced(IN_CPU(regs.flags), return_address), RFLAGS_AC);
    uint8_t *const is_off = asm_jump(as, IF_EQUAL, NULL);
    asm_alu(as, ALU_CMP, 8, rsi, displaced(entry, tag));
    asm_move(as, 8, rsi, displaced(entry, offsetof(struct tlb_entry, addend)));
    asm_plain(as, HOST_RET, 4);
    asm_aim(is_off, as->next);
    asm_alu_immediate(as, ALU_OR, 4, rsi, 1);
    asm_plain(as, HOST_RET, 4);
}

uint8_t *jit_build_gates(struct jit *jit)
{
    struct assembler as = {jit->memory};
    for (uint32_t user = 0; user < 2; user++) {
        struct jit_gate *gate = &jit->gates[user];
        gate->enter = (__typeof__(gate->enter))as.next;
        build_entry(jit, &as, user);
        gate->unknown_jump = as.next;
        asm_constant(&as, RAX, 0);
        gate->missed_jump = as.next;
        asm_move(&as, 8, IN_FRAME(temporary), host_register(RSI));
        gate->leave = as.next;
        build_exit(jit, &as, user);
    }
    for (uint32_t write = 0; write < 2; write++) {
        jit->look_up_as_user[write] = as.next;
        build_second_look_up(&as, write);
    }
    return as.next;
}

/* ---- The host ---- */

#ifdef __x86_64__

#include <cpuid.h>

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

/* IEEE 754 leaves open whether zero times infinity plus a quiet NaN is invalid. */
static bool fuses_quietly(void)
{
    const uint32_t clean = MXCSR_MASKS;
    uint64_t sum = UINT64_C(0x7ff8) << 48;
    uint32_t saved, raised;
    __asm__ volatile("stmxcsr %[saved]; ldmxcsr %[clean]; vfmadd231sd %[zero], %[infinity], %[sum];"
                     "stmxcsr %[raised]; ldmxcsr %[saved]"
                     : [sum] "+&x"(sum), [saved] "=m"(saved), [raised] "=m"(raised)
                     : [zero] "x"(UINT64_C(0)), [infinity] "x"(UINT64_C(0x7ff) << 52), [clean] "m"(clean));
    return !(raised & FLOAT_INVALID);
}

static bool has_all_of_v3(void)
{
    const uint32_t basic = bit_PCLMUL | bit_FMA | bit_MOVBE | bit_AES | bit_F16C;
    uint32_t eax, ebx, ecx = 0, edx, extended = 0;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    __get_cpuid(0x80000001, &eax, &ebx, &extended, &edx);
    return (ecx & basic) == basic && extended & bit_LZCNT && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

bool jit_host_is_suitable(struct jit *jit)
{
    if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt"))
        return false;
    jit->native_floats = floats_are_exact();
    jit->native_v3 = jit->native_floats && has_all_of_v3() && fuses_quietly();
    return logic_clears_af();
}

#else

bool jit_host_is_suitable(struct jit *jit)
{
    (void)jit;
    return false;
}

#endif
