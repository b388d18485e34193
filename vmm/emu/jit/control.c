/* Branches and the stack. */
#include "vmm/emu/jit/translator.h"

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER};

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

static void push_constant(struct jit_translator *t, uint64_t value)
{
    if (fits_int32(value)) {
        asm_store_immediate(&t->as, 8, t->memory, (int32_t)value);
        move_stack_pointer(t, VM_RSP, -8);
    } else {
        asm_constant(&t->as, RAX, value);
        push_register(t, rax);
    }
}

/* For an instruction with two accesses: keeps its memory operand in frame.temporary, and looks up the stack. */
static void turn_to_stack(struct jit_translator *t)
{
    const struct memory_reference top = plan_stack_reference(-8, true);
    asm_move(&t->as, 8, rax, t->memory);
    asm_move(&t->as, 8, IN_FRAME(temporary), rax);
    jit_look_up(t, &top);
    t->memory = jit_locate(t, &top);
}

static void emit_push(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (insn->src == OPERAND_IMMEDIATE) {
        push_constant(t, insn->imm);
    } else if (insn->src == OPERAND_MEMORY) {
        turn_to_stack(t);
        asm_move(&t->as, 8, rax, IN_FRAME(temporary));
        push_register(t, rax);
    } else {
        push_register(t, jit_load_operand(t, insn->src));
    }
}

static void emit_pushf(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *as = &t->as;
    (void)step;
    flags_to_frame(t);
    flags_release(t);
    /* Swapping the packed bytes leaves OF in bit 8. */
    asm_modrm(as, HOST_MOVZX16, 4, RAX, IN_FRAME(flags));
    asm_shift(as, SHIFT_LEFT, 1, rax, 3);
    asm_modrm(as, HOST_XCHG, 1, AH, rax);
    asm_alu(as, ALU_OR, 8, rax, IN_CPU(regs.flags));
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
    move_stack_pointer(t, VM_RBP, 8);
    asm_move(&t->as, 8, jit_place_of(t, VM_RBP), t->memory);
}

/* ---- Branches ---- */

static void emit_jmp(struct jit_translator *t, const struct trace_step *step)
{
    (void)t, (void)step;
}

static void emit_jcc(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (step->destination == insn->imm)
        jit_branch_if(t, (insn->opcode % 16) ^ 1, step_end(step));
    else
        jit_branch_if(t, insn->opcode % 16, insn->imm);
}

static void emit_call(struct jit_translator *t, const struct trace_step *step)
{
    push_constant(t, step_end(step));
}

/* The guest goes on at the address in rsi, which may be the next step's. */
static void go_to_rsi(struct jit_translator *t, const struct trace_step *step)
{
    if (!step->continues) {
        jit_branch_indirect_if(t, ALWAYS);
        return;
    }
    flags_release(t);
    if (fits_int32(step->destination)) {
        asm_alu_immediate(&t->as, ALU_CMP, 8, rsi, (int32_t)step->destination);
    } else {
        asm_constant(&t->as, RAX, step->destination);
        asm_alu(&t->as, ALU_CMP, 8, rsi, rax);
    }
    jit_branch_indirect_if(t, IF_NOT_EQUAL);
}

static void emit_jmp_indirect(struct jit_translator *t, const struct trace_step *step)
{
    asm_move(&t->as, 8, rsi, jit_place_of(t, step->insn->src));
    go_to_rsi(t, step);
}

static void emit_call_indirect(struct jit_translator *t, const struct trace_step *step)
{
    const uint32_t src = step->insn->src;
    if (src == OPERAND_MEMORY)
        turn_to_stack(t);
    emit_call(t, step);
    asm_move(&t->as, 8, rsi, src == OPERAND_MEMORY ? IN_FRAME(temporary) : jit_place_of(t, src));
    go_to_rsi(t, step);
}

static void emit_ret(struct jit_translator *t, const struct trace_step *step)
{
    asm_move(&t->as, 8, rsi, t->memory);
    move_stack_pointer(t, VM_RSP, 8 + (int32_t)step->insn->imm);
    go_to_rsi(t, step);
}

/* ---- What each does ---- */

static void use_stack(struct trace_step *step, emit_fn *emit, bool pushes)
{
    const struct insn *insn = step->insn;
    if (insn->size != 8)
        return;
    step->emit = emit;
    step->registers_written = register_bit(VM_RSP) | register_bit(insn->dst);
    step->may_exit = insn->src == OPERAND_MEMORY;
    step->keeps_rsi = true;
    step->reference =
        step->may_exit ? plan_operand_reference(insn, 8, false) : plan_stack_reference(pushes ? -8 : 0, pushes);
}

void jit_describe_control(struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (insn->op >= OP_JCC && insn->op <= OP_CALL && !is_canonical(insn->imm))
        return;

    switch (insn->op) {
    case OP_PUSH: use_stack(step, emit_push, true); break;
    case OP_PUSHF:
        use_stack(step, emit_pushf, true);
        step->may_exit = true;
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
