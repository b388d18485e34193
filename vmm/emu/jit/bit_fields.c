/* BMI1, BMI2, lzcnt and movbe, on a host that has them. */
#include "vmm/emu/jit/translator.h"

static void emit_legacy(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    /* A prefix of 66 comes with the size. */
    const uint32_t opcode = insn->op == OP_MOVBE ? IN_MAP(insn->map) | insn->opcode : host_opcode_of(insn);
    if (insn->dst == OPERAND_MEMORY) {
        asm_modrm(&t->as, opcode, insn->size, jit_load_operand(t, insn->src).base, t->memory);
        return;
    }
    asm_modrm(&t->as, opcode, insn->size, jit_prepare_operand(t, insn->dst, insn->size).base,
              jit_place_of(t, insn->src));
    jit_store_operand(t, insn->dst);
}

/* The destination is only written, so it may share rax with a source. */
static void emit_vex(struct jit_translator *t, const struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const uint32_t dst = jit_prepare_operand(t, insn->dst, insn->size).base;
    const bool is_group = insn->op >= OP_BLSR && insn->op <= OP_BLSI;
    const uint32_t second = is_group ? dst : insn->op == OP_RORX ? 0 : jit_load_operand(t, insn->third).base;

    asm_vex(&t->as, host_opcode_of(insn), insn->size, is_group ? EXTENSION(insn->reg % 8) : dst, second,
            jit_place_of(t, insn->src));
    if (insn->op == OP_RORX)
        asm_immediate(&t->as, insn->imm, 1);
    if (insn->op == OP_MULX)
        jit_store_operand(t, insn->third);
    jit_store_operand(t, insn->dst);
}

static uint16_t defined_flags(enum insn_op op)
{
    switch (op) {
    case OP_TZCNT:
    case OP_LZCNT: return RFLAGS_CF | RFLAGS_ZF;
    case OP_BEXTR: return RFLAGS_CF | RFLAGS_ZF | RFLAGS_OF;
    case OP_ANDN:
    case OP_BZHI:
    case OP_BLSR ... OP_BLSI: return RFLAGS_CF | RFLAGS_ZF | RFLAGS_SF | RFLAGS_OF;
    default: return 0;
    }
}

void jit_describe_bit_fields(const struct jit *jit, struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const bool two_spilled =
        insn->op == OP_MULX && is_spilled(insn->dst) && is_spilled(insn->third) && insn->dst != insn->third;
    if (!jit->native_v3 || (insn->op >= OP_XGETBV && insn->op <= OP_STAC) || two_spilled)
        return;

    step->emit = insn->vex ? emit_vex : emit_legacy;
    step->keeps_rsi = true;
    step->registers_written = register_bit(insn->dst) | (insn->op == OP_MULX ? register_bit(insn->third) : 0);
    if (defined_flags(insn->op)) {
        step->flags_written = RFLAGS_STATUS;
        step->flags_cleared = RFLAGS_STATUS & ~defined_flags(insn->op);
    }
    if (insn->rm == OPERAND_MEMORY)
        step->reference = plan_operand_reference(insn, insn->size, insn->dst == OPERAND_MEMORY);
}
