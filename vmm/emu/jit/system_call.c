/* syscall and sysret between 64-bit rings, when they do nothing that needs the engine. */
#include "vmm/emu/interp/system.h"
#include "vmm/emu/jit/translator.h"

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER};

void system_call_prepare_frame(struct cpu *cpu)
{
    struct jit_frame *const frame = &cpu->jit_frame;
    const uint16_t kernel = cpu->regs.star >> 32 & ~SELECTOR_RPL, user = cpu->regs.star >> 48 | SELECTOR_RPL;
    const struct cpu_segment segments[2][2] = {
        {flat_code_segment(kernel, 0, true), flat_data_segment(kernel + 8, 0)},
        {flat_code_segment(user + 16, 3, true), flat_data_segment(user + 8, 3)},
    };
    _Static_assert(sizeof segments == sizeof frame->segments && SEG_SS == SEG_CS + 1, "they are copied as words");
    memcpy(frame->segments, segments, sizeof segments);
    frame->star = cpu->regs.star;
}

static void check_permission(struct jit_translator *t)
{
    flags_to_frame(t);
    t->flags = (struct flags_state){.in_frame = true};
    asm_alu_immediate(&t->as, ALU_CMP, 1, IN_FRAME(may_switch_rings), false);
    jit_fall_back_if(t, IF_EQUAL);
}

static void enter_ring(struct jit_translator *t, bool user, struct asm_operand target)
{
    const size_t size = sizeof(struct cpu_segment[2]);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        asm_move(&t->as, 8, rax, displaced(IN_FRAME(segments), user * size + at));
        asm_move(&t->as, 8, displaced(IN_CPU(regs.segment[SEG_CS]), at), rax);
    }
    asm_store_immediate(&t->as, 1, IN_CPU(regs.cpl), user ? 3 : 0);
    asm_move(&t->as, 8, rsi, target);
    jit_jump_to_rsi(t, user);
}

static void emit_syscall(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *const as = &t->as;
    check_permission(t);
    jit_load_address(t, home_of(VM_RCX), 8, step_end(step));
    flags_load_all(t);
    asm_move(as, 8, jit_place_of(t, VM_R11), rax);

    asm_move(as, 4, rax, IN_FRAME(kept_flags));
    asm_alu(as, ALU_AND, 4, IN_FRAME(flags), rax);
    asm_move(as, 8, rax, IN_CPU(regs.syscall_mask));
    asm_modrm(as, HOST_UNARY, 8, EXTENSION(2), rax);
    asm_alu_immediate(as, ALU_OR, 8, rax, RFLAGS_FIXED);
    asm_alu(as, ALU_AND, 8, IN_CPU(regs.flags), rax);
    enter_ring(t, false, IN_CPU(regs.lstar));
}

static void check_return(struct jit_translator *t)
{
    struct assembler *const as = &t->as;
    const struct asm_operand target = jit_place_of(t, VM_RCX);
    asm_test_immediate(as, 4, jit_place_of(t, VM_R11), RFLAGS_TF | RFLAGS_AC);
    jit_fall_back_if(t, IF_NOT_EQUAL);
    asm_alu_immediate(as, ALU_CMP, 1, IN_CPU(interrupt_waiting), false);
    jit_fall_back_if(t, IF_NOT_EQUAL);
    asm_move(as, 8, rax, target);
    asm_shift(as, SHIFT_RIGHT, 8, rax, 47);
    jit_fall_back_if(t, IF_NOT_EQUAL);
}

static void emit_sysret(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *const as = &t->as;
    const int32_t writable = (int32_t)(rflags_writable(&t->jit->cpu->regs, 8) & ~RFLAGS_STATUS);
    const struct asm_operand rflags = jit_place_of(t, VM_R11);
    (void)step;
    check_permission(t);
    check_return(t);

    vector_load_registers(t);

    asm_move(as, 4, rax, rflags);
    asm_alu_immediate(as, ALU_AND, 4, rax, writable);
    asm_alu_immediate(as, ALU_AND, 8, IN_CPU(regs.flags), ~writable);
    asm_alu(as, ALU_OR, 8, IN_CPU(regs.flags), rax);
    /* Swapping the bytes leaves OF in bit 3. */
    asm_move(as, 4, rax, rflags);
    asm_alu_immediate(as, ALU_AND, 4, rax, RFLAGS_STATUS);
    asm_modrm(as, HOST_XCHG, 1, AH, rax);
    asm_shift(as, SHIFT_RIGHT, 1, rax, 3);
    asm_move(as, 4, IN_FRAME(flags), rax);
    enter_ring(t, true, jit_place_of(t, VM_RCX));
}

void jit_describe_system_call(struct trace_step *step)
{
    step->may_exit = true;
    if (step->insn->op == OP_SYSCALL && is_user(step->block))
        step->emit = emit_syscall;
    else if (step->insn->op == OP_SYSRET && !is_user(step->block) && step->insn->size == 8)
        step->emit = emit_sysret;
}
