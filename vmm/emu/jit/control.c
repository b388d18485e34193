/* Branches and the stack. */
#include "vmm/emu/jit/translator.h"

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER};

/* ---- The stack ---- */

static void move_stack_pointer(struct jit_translator *t, uint32_t from, int32_t amount)
{
    asm_modrm(&t->as, HOST_LEA, 8, home_of(VM_RSP), host_memory(home_of(from), amount));
}

static void push_register(struct jit_translator *t, struct asm_operand value)
{
    asm_move(&t->as, 8, t->memory, value);
    move_stack_pointer(t, VM_RSP, -8);
}

static void push_constant(struct jit_translator *t, int32_t value)
{
    asm_store_immediate(&t->as, 8, t->memory, value);
    move_stack_pointer(t, VM_RSP, -8);
}

static void emit_push(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (insn->src == OPERAND_IMMEDIATE) {
        push_constant(t, (int32_t)insn->imm);
    } else if (step->reads_operand) {
        asm_move(&t->as, 8, rax, IN_FRAME(temporary));
        push_register(t, rax);
    } else {
        push_register(t, jit_load_operand(t, insn->src));
    }
}

static void emit_pushf(struct jit_translator *t, const struct trace_step *step)
{
    (void)step;
    flags_load_all(t);
    push_register(t, rax);
}

static void emit_pop(struct jit_translator *t, const struct trace_step *step)
{
    asm_move(&t->as, 8, jit_prepare_operand(t, step->insn->dst, 8), t->memory);
    jit_store_operand(t, step->insn->dst);
    if (step->insn->dst != VM_RSP)
        move_stack_pointer(t, VM_RSP, 8);
}

static void emit_leave(struct jit_translator *t, const struct trace_step *step)
{
    (void)step;
    asm_move(&t->as, 8, rax, t->memory);
    move_stack_pointer(t, VM_RBP, 8);
    asm_move(&t->as, 8, jit_place_of(t, VM_RBP), rax);
}

/* ---- Branches ---- */

static void emit_jmp(struct jit_translator *t, const struct trace_step *step)
{
    (void)t, (void)step;
}

static void emit_jcc(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const bool leaves_if_taken = step->destination != insn->imm;
    const enum host_condition condition = (insn->opcode % 16) ^ !leaves_if_taken;
    jit_branch_if(t, condition, leaves_if_taken ? insn->imm : step_end(step), step->block->jit.edges[leaves_if_taken]);
    if (condition == IF_EQUAL)
        flags_assume_zero(&t->stubs[t->stub_count - 1].flags);
    else if (condition == IF_NOT_EQUAL)
        flags_assume_zero(&t->flags);
}

static void emit_call(struct jit_translator *t, const struct trace_step *step)
{
    if (!t->plan.anchor && fits_int32(step_end(step))) {
        push_constant(t, (int32_t)step_end(step));
    } else {
        jit_load_address(t, RAX, 8, step_end(step));
        push_register(t, rax);
    }
}

static void emit_jmp_indirect(struct jit_translator *t, const struct trace_step *step)
{
    jit_branch_indirect(t, jit_place_of(t, step->insn->src));
}

static void emit_call_indirect(struct jit_translator *t, const struct trace_step *step)
{
    emit_call(t, step);
    jit_branch_indirect(t, step->reads_operand ? IN_FRAME(temporary) : jit_place_of(t, step->insn->src));
}

static void emit_ret(struct jit_translator *t, const struct trace_step *step)
{
    const int32_t released = 8 + (int32_t)step->insn->imm;
    move_stack_pointer(t, VM_RSP, released);
    t->memory.disp -= step->look_up->of_stack ? released : 0;
    jit_branch_indirect(t, t->memory);
}

/* ---- What each does ---- */

static void use_stack(struct trace_step *step, emit_fn *emit, bool pushes)
{
    const struct insn *insn = step->insn;
    if (insn->size != 8)
        return;
    step->emit = emit;
    step->registers_written = register_bit(VM_RSP) | register_bit(insn->dst);
    step->may_exit = step->reads_operand = insn->src == OPERAND_MEMORY;
    step->reference = plan_stack_reference(pushes ? -8 : 0, pushes);
}

void jit_describe_control(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (insn->op >= OP_JCC && insn->op <= OP_CALL && !is_canonical(insn->imm))
        return;

    step->keeps_rsi = true;
    switch (insn->op) {
    case OP_PUSH: use_stack(step, emit_push, true); break;
    case OP_PUSHF:
        use_stack(step, emit_pushf, true);
        step->flags_read = RFLAGS_STATUS;
        break;
    case OP_POP: use_stack(step, insn->dst == OPERAND_MEMORY ? NULL : emit_pop, false); break;
    case OP_LEAVE:
        use_stack(step, emit_leave, false);
        step->reference.base = VM_RBP;
        step->registers_written |= register_bit(VM_RBP);
        break;
    case OP_CALL: use_stack(step, emit_call, true); break;
    case OP_CALL_INDIRECT: use_stack(step, insn->src == VM_RSP ? NULL : emit_call_indirect, true); break;
    case OP_RET: use_stack(step, emit_ret, false); break;
    case OP_JMP: step->emit = emit_jmp; break;
    case OP_JCC:
        step->emit = emit_jcc;
        step->flags_read = flags_of_condition(insn->opcode);
        break;
    case OP_JMP_INDIRECT:
        step->emit = emit_jmp_indirect;
        if (insn->src == OPERAND_MEMORY)
            step->reference = plan_operand_reference(insn, 8, false);
        break;
    default: break;
    }
}
