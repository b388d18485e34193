/* Where C meets translated code. cache.h lists the gates. */
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"

#define LOAD_MXCSR EXTENSION(2)
#define STORE_MXCSR EXTENSION(3)

static const uint8_t callee_saved[] = {RBX, RBP, R12, R13, R14, R15};
static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER},
                                rcx = {.base = RCX, .index = NO_REGISTER}, rsp = {.base = RSP, .index = NO_REGISTER};

/*
 * A routine that translated code calls first takes its return address off the stack, so that the frame lies where it
 * always does. The address stays where it is, since no signal touches what lies just below the pointer.
 */
static void start_routine(struct assembler *as)
{
    asm_modrm(as, HOST_LEA, 8, RSP, host_memory(RSP, sizeof(uint64_t)));
}

static void end_routine(struct assembler *as)
{
    asm_modrm(as, HOST_LEA, 8, RSP, host_memory(RSP, -(int32_t)sizeof(uint64_t)));
    asm_plain(as, HOST_RET, 4);
}

/* ---- The guest's state ---- */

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
    asm_move(as, 1, rcx, IN_CPU(regs.fp.uses_upper_halves));
    if (to_host)
        asm_move(as, 1, IN_FRAME(loaded_upper_halves), rcx);
    asm_alu(as, ALU_OR, 1, rcx, IN_FRAME(loaded_upper_halves));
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

/* These use rcx. */
static void move_vector_registers(const struct jit *jit, struct assembler *as, bool to_host)
{
    if (jit->native_v3)
        move_halves_in_use(as, to_host);
    else
        move_vectors(as, false, to_host);
}

static void load_float_state(const struct jit *jit, struct assembler *as)
{
    move_vector_registers(jit, as, true);
    asm_modrm(as, HOST_MXCSR, 4, LOAD_MXCSR, IN_CPU(regs.fp.mxcsr));
    asm_store_immediate(as, 1, IN_FRAME(vectors_in_host), true);
}

/* C may find any exception flags in MXCSR, but only the usual modes. */
static void save_float_state(const struct jit *jit, struct assembler *as)
{
    asm_alu_immediate(as, ALU_CMP, 1, IN_FRAME(vectors_in_host), false);
    uint8_t *const is_saved = asm_jump(as, IF_EQUAL, NULL);
    asm_store_immediate(as, 1, IN_FRAME(vectors_in_host), false);
    move_vector_registers(jit, as, false);
    asm_modrm(as, HOST_MXCSR, 4, STORE_MXCSR, IN_CPU(regs.fp.mxcsr));
    asm_move(as, 4, rcx, IN_CPU(regs.fp.mxcsr));
    asm_alu_immediate(as, ALU_AND, 4, rcx, ~FLOAT_EXCEPTIONS);
    asm_alu_immediate(as, ALU_CMP, 4, rcx, MXCSR_MASKS);
    uint8_t *const is_usual = asm_jump(as, IF_EQUAL, NULL);
    asm_store_immediate(as, 4, IN_FRAME(mxcsr), MXCSR_MASKS);
    asm_modrm(as, HOST_MXCSR, 4, LOAD_MXCSR, IN_FRAME(mxcsr));
    asm_aim(is_usual, as->next);
    asm_aim(is_saved, as->next);
}

static bool is_callee_saved(uint32_t reg)
{
    return memchr(callee_saved, (int)reg, sizeof callee_saved);
}

/* With `all` false, it moves those that a C function may change, and rbx. */
static void move_guest_registers(struct assembler *as, bool to_host, bool all)
{
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++)
        if (is_resident(i) && (all || home_of(i) == RBX || !is_callee_saved(home_of(i))))
            asm_modrm(as, to_host ? HOST_LOAD : HOST_STORE, 8, home_of(i),
                      displaced(IN_CPU(regs.gpr), i * sizeof(uint64_t)));
}

static void load_flags(struct assembler *as)
{
    asm_move(as, 4, rax, IN_FRAME(flags));
    flags_emit_unpack(as);
}

/* ---- Entering and leaving ---- */

static void build_entry(const struct jit *jit, struct assembler *as, bool user)
{
    for (size_t i = 0; i < ARRAY_LEN(callee_saved); i++)
        asm_short(as, HOST_PUSH, 4, callee_saved[i]);
    asm_move(as, 8, host_memory(RDI, offsetof(struct cpu, jit_frame.host_stack)), rsp);
    asm_modrm(as, HOST_LEA, 8, RSP, host_memory(RDI, STACK_POINTER_OFFSET));
    if (user)
        load_float_state(jit, as);
    move_guest_registers(as, true, true);
    asm_modrm(as, HOST_INDIRECT, 4, EXTENSION(4), rsi);
}

/* Returns where it has saved all the state. */
static const uint8_t *build_exit(struct jit *jit, struct assembler *as)
{
    jit->gates.missed_jump = as->next;
    asm_move(as, 8, IN_FRAME(temporary), rsi);
    asm_move(as, 4, rax, IN_FRAME(site));
    jit->gates.leave = as->next;
    move_guest_registers(as, false, true);
    save_float_state(jit, as);

    const uint8_t *const saved = as->next;
    asm_move(as, 8, rsp, IN_FRAME(host_stack));
    for (size_t i = ARRAY_LEN(callee_saved); i--;)
        asm_short(as, HOST_POP, 4, callee_saved[i]);
    asm_plain(as, HOST_RET, 4);
    return saved;
}

/* ---- Calling C ---- */

/* The first argument is the CPU. It uses rbx. */
static void call_c(struct assembler *as, uintptr_t function)
{
    asm_move(as, 8, host_register(RBX), rsp);
    asm_modrm(as, HOST_LEA, 8, RDI, host_memory(RSP, -STACK_POINTER_OFFSET));
    asm_move(as, 8, rsp, IN_FRAME(host_stack));
    asm_short(as, HOST_PUSH, 4, RBX); /* to align the stack */
    asm_constant(as, RAX, function);
    asm_modrm(as, HOST_INDIRECT, 4, EXTENSION(2), rax);
    asm_move(as, 8, rsp, host_register(RBX));
}

/* After an instruction the flags are both in the frame and in the host's. A breakpoint changes no register. */
static const uint8_t *build_service(const struct jit *jit, struct assembler *as, bool user, bool is_hit,
                                    const uint8_t *leave)
{
    const uint8_t *const start = as->next;
    start_routine(as);
    move_guest_registers(as, false, true);
    save_float_state(jit, as);
    asm_move(as, 4, rsi, rax);
    call_c(as, (uintptr_t)(is_hit ? jit_serve_hit : jit_serve));
    asm_modrm(as, HOST_MOVZX8, 4, RAX, rax);
    asm_modrm(as, HOST_TEST, 4, RAX, rax);
    asm_jump(as, IF_EQUAL, leave);
    if (user)
        load_float_state(jit, as);
    move_guest_registers(as, true, !is_hit);
    if (!is_hit)
        load_flags(as);
    end_routine(as);
    return start;
}

/* ---- Misses in the TLB ---- */

/* The jumps that lead to one place, which is not written yet. */
struct jumps {
    uint8_t *items[4];
    size_t count;
};

static void jump_later(struct assembler *as, enum host_condition condition, struct jumps *jumps)
{
    jumps->items[jumps->count++] = asm_jump(as, condition, NULL);
}

static void land(struct assembler *as, const struct jumps *jumps)
{
    for (size_t i = 0; i < jumps->count; i++)
        asm_aim(jumps->items[i], as->next);
}

static struct asm_operand spare(size_t number)
{
    return displaced(IN_FRAME(pushed), number * sizeof(uint64_t));
}

/* Jumps if the page at rsi is in that side of the TLB. Its entry's offset is then in rax. */
static void jump_if_entered(struct assembler *as, bool user, enum access access, struct jumps *jumps)
{
    jit_index_tlb(as, RSI, false);
    asm_move(as, 8, spare(0), rsi);
    asm_alu(as, ALU_SUB, 8, rsi, jit_tlb_tag(user, access, RAX));
    asm_alu_immediate(as, ALU_CMP, 8, rsi, VM_PAGE_SIZE);
    asm_move(as, 8, rsi, spare(0));
    jump_later(as, IF_BELOW, jumps);
}

static void fail_if_straddling(struct assembler *as, struct jumps *failures)
{
    asm_move(as, 4, spare(0), rax);
    asm_move(as, 4, rax, rsi);
    asm_alu_immediate(as, ALU_AND, 4, rax, VM_PAGE_SIZE - 1);
    asm_alu(as, ALU_CMP, 4, rax, spare(0));
    jump_later(as, IF_ABOVE, failures);
}

/* Leaves the result in rsi. That function does no arithmetic with floats, so MXCSR can stay as it is. */
static void call_refill(const struct jit *jit, struct assembler *as, bool user, enum access access, bool is_stack)
{
    move_guest_registers(as, false, false);
    if (user)
        move_vector_registers(jit, as, false);
    else
        save_float_state(jit, as);
    asm_constant(as, RDX, access);
    asm_constant(as, RCX, is_stack);
    call_c(as, (uintptr_t)jit_refill);
    asm_move(as, 8, rsi, rax);
    if (user)
        move_vector_registers(jit, as, true);
    move_guest_registers(as, true, false);
}

static void end_refill(struct assembler *as, const struct jumps *failures)
{
    asm_modrm(as, HOST_TEST, 8, RSI, rsi);
    end_routine(as);
    land(as, failures);
    asm_alu(as, ALU_XOR, 4, rsi, rsi);
    end_routine(as);
}

/* While RFLAGS.AC is set, the kernel finds a program's data on ring 3's side. */
static void try_as_user(struct assembler *as, enum access access)
{
    struct jumps found = {0}, missed = {0};
    asm_test_immediate(as, 4, IN_CPU(regs.flags), RFLAGS_AC);
    jump_later(as, IF_EQUAL, &missed);
    jump_if_entered(as, true, access, &found);
    jump_later(as, ALWAYS, &missed);
    land(as, &found);
    asm_alu_immediate(as, ALU_AND, 4, rsi, VM_PAGE_SIZE - 1);
    asm_alu(as, ALU_ADD, 8, rsi, jit_tlb_host(true, RAX));
    end_routine(as);
    land(as, &missed);
}

static const uint8_t *build_refill(const struct jit *jit, struct assembler *as, bool user, enum access access)
{
    const uint8_t *const start = as->next;
    struct jumps failures = {0};
    start_routine(as);
    fail_if_straddling(as, &failures);
    if (!user && access != ACCESS_FETCH)
        try_as_user(as, access);
    if (access == ACCESS_WRITE) /* it has been refused before */
        jump_if_entered(as, user, ACCESS_READ, &failures);
    call_refill(jit, as, user, access, false);
    end_refill(as, &failures);
    return start;
}

static const uint8_t *build_open_stack(const struct jit *jit, struct assembler *as, bool user)
{
    const uint8_t *const start = as->next;
    struct jumps failures = {0}, found = {0};
    start_routine(as);
    fail_if_straddling(as, &failures);
    asm_alu_immediate(as, ALU_AND, 8, rsi, -(int32_t)VM_PAGE_SIZE);
    asm_move(as, 8, spare(1), rsi);
    jump_if_entered(as, user, ACCESS_WRITE, &found);
    call_refill(jit, as, user, ACCESS_WRITE, true);
    asm_modrm(as, HOST_TEST, 8, RSI, rsi);
    jump_later(as, IF_EQUAL, &failures);
    uint8_t *const refilled = asm_jump(as, ALWAYS, NULL);
    land(as, &found);
    asm_move(as, 8, rsi, jit_tlb_host(user, RAX));
    asm_aim(refilled, as->next);

    asm_move(as, 8, rax, spare(1));
    asm_move(as, 8, IN_STACK_WINDOW(user, page), rax);
    asm_store_immediate(as, 8, IN_STACK_WINDOW(user, closed), 0);
    asm_move(as, 8, IN_STACK_WINDOW(user, addend), rsi);
    asm_alu(as, ALU_SUB, 8, IN_STACK_WINDOW(user, addend), rax);
    end_refill(as, &failures);
    return start;
}

static const uint8_t *build_load_vectors(const struct jit *jit, struct assembler *as)
{
    const uint8_t *const start = as->next;
    start_routine(as);
    asm_move(as, 8, rax, rcx);
    load_float_state(jit, as);
    asm_move(as, 8, rcx, rax);
    end_routine(as);
    return start;
}

uint8_t *jit_build_gates(struct jit *jit)
{
    struct jit_gates *const gates = &jit->gates;
    struct assembler as = {jit->memory};
    const uint8_t *const leave = build_exit(jit, &as);
    for (uint32_t user = 0; user < 2; user++) {
        gates->enter[user] = (__typeof__(*gates->enter))as.next;
        build_entry(jit, &as, user);
        gates->serve[user] = build_service(jit, &as, user, false, leave);
        gates->serve_hit[user] = build_service(jit, &as, user, true, leave);
        gates->open_stack[user] = build_open_stack(jit, &as, user);
        for (enum access access = ACCESS_READ; access <= ACCESS_FETCH; access++)
            gates->refill[user][access] = build_refill(jit, &as, user, access);
    }
    gates->load_vectors = build_load_vectors(jit, &as);
    return as.next;
}
