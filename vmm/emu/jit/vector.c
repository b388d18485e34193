/*
 * SSE and AVX in ring 3, where the guest's vector registers and MXCSR are the host's. Instructions are encoded afresh
 * from the interpreter's table, so the host is given none that the interpreter does not know.
 */
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"

#define PCMPISTRM 0x62
#define PCMPISTRI 0x63

static bool has_immediate(const struct insn *insn)
{
    return insn->third == OPERAND_IMMEDIATE;
}

/* The general register among its operands, or OPERAND_NONE. */
static uint32_t general_operand(const struct insn *insn, const struct simd_op *op)
{
    if (op->reg == SIMD_GPR)
        return insn->reg;
    return op->rm == SIMD_GPR && insn->rm != OPERAND_MEMORY ? insn->rm : OPERAND_NONE;
}

static bool writes_general_operand(const struct simd_op *op)
{
    return op->reg == SIMD_GPR || op->traits & SIMD_STORE;
}

/* It comes after the step's last way out, since the interpreter sets the flag only if the instruction completes. */
static void note_upper_halves(struct jit_translator *t, bool in_use)
{
    if (!in_use || !t->uses_upper_halves)
        asm_store_immediate(&t->as, 1, IN_CPU(regs.fp.uses_upper_halves), in_use);
    t->uses_upper_halves = in_use;
}

void vector_load_registers(struct jit_translator *t)
{
    flags_release(t);
    asm_alu_immediate(&t->as, ALU_CMP, 1, IN_FRAME(vectors_in_host), false);
    uint8_t *const are_loaded = asm_short_jump(&t->as, IF_NOT_EQUAL);
    asm_alu_immediate(&t->as, ALU_CMP, 1, IN_FRAME(may_use_vectors), false);
    jit_fall_back_if(t, IF_EQUAL);
    asm_call(&t->as, t->jit->gates.load_vectors);
    asm_land_short(&t->as, are_loaded);
}

static void emit_instruction(struct jit_translator *t, const struct insn *insn, const struct simd_op *op)
{
    const uint32_t general = general_operand(insn, op);
    const bool wide = insn->rex & REX_W && (op->reg == SIMD_GPR || op->rm == SIMD_GPR || op->traits & SIMD_VEX_ONLY);

    uint32_t reg = op->traits & SIMD_GROUP ? EXTENSION(insn->reg % 8) : insn->reg;
    struct asm_operand rm = insn->rm == OPERAND_MEMORY ? t->memory : host_register(insn->rm);
    if (op->reg == SIMD_GPR)
        reg = jit_prepare_operand(t, general, 8).base;
    else if (general != OPERAND_NONE)
        rm = jit_load_operand(t, general);

    if (insn->vex)
        asm_vex(&t->as, host_opcode_of(insn) & (simd_is_256(op, insn) ? UINT32_MAX : ~VEX_256), wide ? 8 : 4, reg,
                insn->vex_register, rm);
    else
        asm_modrm(&t->as, host_opcode_of(insn), wide ? 8 : 4, reg, rm);
    if (has_immediate(insn))
        asm_immediate(&t->as, insn->imm, 1);
    if (writes_general_operand(op))
        jit_store_operand(t, general);
}

static void emit_vector(struct jit_translator *t, const struct trace_step *step)
{
    const struct simd_op *op = simd_find(step->insn);
    emit_instruction(t, step->insn, op);
    if (simd_is_256(op, step->insn))
        note_upper_halves(t, true);
}

static void emit_vzero(struct jit_translator *t, const struct trace_step *step)
{
    asm_vzero(&t->as, step->insn->vex_256);
    note_upper_halves(t, false);
}

/* ---- Fused multiplication ---- */

void vector_prepare_frame(struct jit_frame *frame)
{
    for (uint32_t i = 0; i < ARRAY_LEN(frame->zeros); i++) {
        frame->exponent_masks[0][i] = 0x7f800000;
        frame->exponent_masks[1][i] = i % 2 ? 0x7ff00000 : 0;
    }
}

static void move_saved(struct jit_translator *t, uint32_t opcode, uint32_t reg, uint32_t slot)
{
    asm_vex(&t->as, opcode | VEX_256, 4, reg, 0, displaced(IN_FRAME(saved_vectors), slot * sizeof(union vector[2])));
}

/* Each sets ZF unless the register holds a NaN or an infinity. */
static void test_scalar(struct jit_translator *t, uint32_t reg, bool is_double)
{
    const struct asm_operand rax = host_register(RAX);
    asm_vex(&t->as, HOST_MOVD_STORE, is_double ? 8 : 4, reg, 0, rax);
    asm_shift(&t->as, SHIFT_RIGHT, 8, rax, is_double ? 52 : 23);
    asm_alu_immediate(&t->as, ALU_AND, 4, rax, is_double ? 0x7ff : 0xff);
    asm_alu_immediate(&t->as, ALU_ADD, 4, rax, 1);
    asm_test_immediate(&t->as, 4, rax, is_double ? 0x800 : 0x100);
}

static void test_packed(struct jit_translator *t, uint32_t reg, bool is_double)
{
    const uint32_t scratch = reg ^ 1;
    const struct asm_operand exponents = is_double ? IN_FRAME(exponent_masks[1]) : IN_FRAME(exponent_masks[0]);
    move_saved(t, HOST_MOVUPS_STORE, scratch, 1);
    asm_vex(&t->as, HOST_PANDN | VEX_256, 4, scratch, reg, exponents);
    asm_vex(&t->as, HOST_PCMPEQD | VEX_256, 4, scratch, scratch, IN_FRAME(zeros));
    asm_vex(&t->as, HOST_PTEST | VEX_256, 4, scratch, 0, exponents);
    move_saved(t, HOST_MOVUPS_LOAD, scratch, 1);
}

/* Hosts differ in which NaN this gives, so then it is taken back and interpreted. */
static void emit_fused(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct simd_op *op = simd_find(insn);
    flags_release(t);
    move_saved(t, HOST_MOVUPS_STORE, insn->reg, 0);
    emit_instruction(t, insn, op);
    (op->traits & SIMD_SCALAR ? test_scalar : test_packed)(t, insn->reg, insn->rex & REX_W);
    uint8_t *const is_finite = asm_jump(&t->as, IF_EQUAL, NULL);
    move_saved(t, HOST_MOVUPS_LOAD, insn->reg, 0);
    jit_fall_back_if(t, IF_NOT_EQUAL);
    asm_aim(is_finite, t->as.next);
    if (simd_is_256(op, insn))
        note_upper_halves(t, true);
}

/* ---- What each does ---- */

/* The others want rax or rdi. */
static bool has_implicit_operands_at_home(const struct insn *insn)
{
    return insn->map == MAP_0F38 || (insn->map == MAP_0F3A && (insn->opcode == PCMPISTRM || insn->opcode == PCMPISTRI));
}

static bool host_has(struct jit *jit, const struct insn *insn)
{
    struct insn older = *insn;
    insn_restrict_to_v2(&older);
    if (!insn->vex)
        return jit->native_v3 || older.op == OP_FP;
    jit->has_avx_code |= jit->native_v3 && cpu_has_avx_on(&jit->cpu->regs);
    return jit->native_v3 && jit->has_avx_code;
}

void jit_describe_vector(struct jit *jit, struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (!host_has(jit, insn))
        return;
    step->may_exit = !is_user(step->block);
    if (insn->vex && insn->map == MAP_0F && insn->opcode == 0x77 && insn->prefix == PREFIX_NONE &&
        !insn->vex_register) {
        step->emit = emit_vzero;
        return;
    }
    const struct simd_op *op = simd_find(insn);
    if (!op || op->reg == SIMD_MMX || op->rm == SIMD_MMX || op->traits & (SIMD_VARIES | SIMD_MASKED))
        return;
    if ((op->traits & SIMD_FLOAT && !jit->native_floats) ||
        (op->traits & SIMD_IMPLICIT && !has_implicit_operands_at_home(insn)))
        return;

    step->emit = op->traits & SIMD_FUSED ? emit_fused : emit_vector;
    step->may_exit |= (op->traits & SIMD_FUSED) != 0;
    step->keeps_rsi = true;
    step->flags_written = op->traits & SIMD_FLAGS ? RFLAGS_STATUS : 0;
    step->registers_written = writes_general_operand(op) ? register_bit(general_operand(insn, op)) : 0;
    if (op->traits & SIMD_IMPLICIT)
        step->registers_written |= register_bit(VM_RCX);
    if (insn->rm == OPERAND_MEMORY) {
        step->reference = plan_operand_reference(insn, simd_width(op, insn), op->traits & SIMD_STORE);
        step->reference.aligned = simd_alignment(op, insn) > 1;
    }
}
