/*
 * SSE in ring 3, where the guest's vector registers and MXCSR are the host's. Instructions are encoded afresh from
 * the interpreter's table, so the host is given none that the interpreter does not know.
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

static void emit_vector(struct jit_translator *t, const struct trace_step *step)
{
    static const uint8_t prefixes[] = {[PREFIX_66] = 0x66, [PREFIX_F3] = 0xf3, [PREFIX_F2] = 0xf2};
    const struct insn *insn = step->insn;
    const struct simd_op *op = simd_find(insn);
    const uint32_t general = general_operand(insn, op);
    const bool wide = insn->rex & REX_W && (op->reg == SIMD_GPR || op->rm == SIMD_GPR);

    uint32_t reg = op->traits & SIMD_GROUP ? EXTENSION(insn->reg % 8) : insn->reg;
    struct asm_operand rm = insn->rm == OPERAND_MEMORY ? t->memory : host_register(insn->rm);
    if (op->reg == SIMD_GPR)
        reg = jit_prepare_operand(t, general, 8).base;
    else if (general != OPERAND_NONE)
        rm = jit_load_operand(t, general);

    asm_modrm(&t->as, WITH_PREFIX(prefixes[insn->prefix]) | IN_MAP(insn->map) | insn->opcode, wide ? 8 : 4, reg, rm);
    if (has_immediate(insn))
        asm_immediate(&t->as, insn->imm, 1);
    if (writes_general_operand(op))
        jit_store_operand(t, general);
}

/* The others want rax or rdi. */
static bool has_implicit_operands_at_home(const struct insn *insn)
{
    return insn->map == MAP_0F38 || (insn->map == MAP_0F3A && (insn->opcode == PCMPISTRM || insn->opcode == PCMPISTRI));
}

void jit_describe_vector(const struct jit *jit, struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct simd_op *op = is_user(step->block) ? simd_find(insn) : NULL;

    if (!op || op->reg == SIMD_MMX || op->rm == SIMD_MMX || op->traits & SIMD_VARIES)
        return;
    if ((op->traits & SIMD_FLOAT && !jit->native_floats) ||
        (op->traits & SIMD_IMPLICIT && !has_implicit_operands_at_home(insn)))
        return;

    step->emit = emit_vector;
    step->keeps_rsi = true;
    step->flags_written = op->traits & SIMD_FLAGS ? RFLAGS_STATUS : 0;
    step->registers_written = writes_general_operand(op) ? register_bit(general_operand(insn, op)) : 0;
    if (op->traits & SIMD_IMPLICIT)
        step->registers_written |= register_bit(VM_RCX);
    if (insn->rm == OPERAND_MEMORY) {
        step->reference = plan_operand_reference(insn, simd_width(op, insn), op->traits & SIMD_STORE);
        step->reference.aligned = op->width == 16 && !(op->traits & SIMD_UNALIGNED);
    }
}
