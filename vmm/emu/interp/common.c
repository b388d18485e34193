/* The forms that make up most 64-bit code, each with its size and its kinds of operand known in advance. */
#include "vmm/emu/interp/ops.h"

enum form {
    REG_REG,
    REG_IMM,
    REG_MEM,
    MEM_REG,
    MEM_IMM,
    FORM_COUNT,
};

ALWAYS_INLINE uint64_t offset64(const struct cpu *cpu, const struct insn *insn)
{
    return cpu->regs.gpr[insn->base] + (cpu->regs.gpr[insn->index] << insn->scale) + (uint64_t)insn->disp;
}

ALWAYS_INLINE uint64_t address64(const struct cpu *cpu, const struct insn *insn)
{
    return cpu->regs.segment[insn->segment].base + offset64(cpu, insn);
}

/* Whatever misses in the TLB goes to the general function, so the usual way needs no stack frame. */
ALWAYS_INLINE void binary(struct cpu *cpu, const struct insn *insn, enum insn_op op, uint32_t size, enum form form,
                          insn_fn *general)
{
    const bool stores = op != OP_CMP && op != OP_TEST, to_memory = form >= MEM_REG;
    uint64_t *gpr = cpu->regs.gpr;
    uint8_t *host = NULL;

    if (form >= REG_MEM) {
        host = tlb_lookup(cpu, address64(cpu, insn), size, stores && to_memory ? ACCESS_WRITE : ACCESS_READ);
        if (!host) {
            general(cpu, insn);
            return;
        }
    }
    uint64_t value = form == REG_MEM                      ? host_load(host, size)
                     : form == REG_IMM || form == MEM_IMM ? insn->imm
                                                          : gpr[insn->src];
    if (op != OP_MOV) {
        const struct alu_result outcome = alu(op, size, to_memory ? host_load(host, size) : gpr[insn->dst], value, 0);
        cpu->regs.status = outcome.status;
        value = outcome.value;
    }
    if (stores && to_memory)
        host_store(host, size, value);
    else if (stores)
        gpr[insn->dst] = (size < 4 ? gpr[insn->dst] & ~size_mask(size) : 0) | (value & size_mask(size));
}

#define BINARY_OPS(X) X(MOV) X(ADD) X(OR) X(AND) X(SUB) X(XOR) X(CMP) X(TEST)
#define FORMS(X, op, size)                                                                                             \
    X(op, size, REG_REG) X(op, size, REG_IMM) X(op, size, REG_MEM) X(op, size, MEM_REG) X(op, size, MEM_IMM)
#define VARIANTS(X, op) FORMS(X, op, 1) FORMS(X, op, 4) FORMS(X, op, 8)

#define DEFINE_VARIANT(op, size, form)                                                                                 \
    static void op##_##size##_##form(struct cpu *cpu, const struct insn *insn)                                         \
    {                                                                                                                  \
        binary(cpu, insn, OP_##op, size, form, op_##op);                                                               \
    }
#define DEFINE_VARIANTS(op) VARIANTS(DEFINE_VARIANT, op)
BINARY_OPS(DEFINE_VARIANTS)

#define LIST_VARIANT(op, size, form) [OP_##op][(size) / 4][form] = op##_##size##_##form,
#define LIST_VARIANTS(op) VARIANTS(LIST_VARIANT, op)
static insn_fn *const binary_variants[OP_MOV + 1][3][FORM_COUNT] = {BINARY_OPS(LIST_VARIANTS)};

static bool is_high_byte(uint32_t operand)
{
    return operand >= OPERAND_AH && operand <= OPERAND_BH;
}

static insn_fn *specialize_binary(const struct insn *insn)
{
    if (insn->op > OP_MOV || insn->size == 2 || is_high_byte(insn->dst) || is_high_byte(insn->src))
        return NULL;
    enum form form = insn->src == OPERAND_MEMORY ? REG_MEM : insn->src == OPERAND_IMMEDIATE ? REG_IMM : REG_REG;
    if (insn->dst == OPERAND_MEMORY)
        form = form == REG_IMM ? MEM_IMM : MEM_REG;
    return binary_variants[insn->op][insn->size / 4][form];
}

static void lea64(struct cpu *cpu, const struct insn *insn)
{
    cpu->regs.gpr[insn->dst] = offset64(cpu, insn);
}

ALWAYS_INLINE void push64(struct cpu *cpu, uint64_t value)
{
    mem_store(cpu, cpu->regs.gpr[VM_RSP] - 8, 8, value);
    cpu->regs.gpr[VM_RSP] -= 8;
}

ALWAYS_INLINE uint64_t pop64(struct cpu *cpu)
{
    const uint64_t value = mem_load(cpu, cpu->regs.gpr[VM_RSP], 8);
    cpu->regs.gpr[VM_RSP] += 8;
    return value;
}

static void push_register(struct cpu *cpu, const struct insn *insn)
{
    push64(cpu, cpu->regs.gpr[insn->src]);
}

static void pop_register(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t value = pop64(cpu);
    cpu->regs.gpr[insn->dst] = value;
}

static void call64(struct cpu *cpu, const struct insn *insn)
{
    push64(cpu, cpu->regs.rip);
    cpu->regs.rip = insn->imm;
}

static void ret64(struct cpu *cpu, const struct insn *insn)
{
    branch_to(cpu, mem_load(cpu, cpu->regs.gpr[VM_RSP], 8));
    cpu->regs.gpr[VM_RSP] += 8 + insn->imm;
}

insn_fn *interp_specialize(const struct insn *insn)
{
    if (insn->address_size != 8)
        return NULL;
    switch (insn->op) {
    case OP_LEA: return insn->size == 8 ? lea64 : NULL;
    case OP_PUSH: return insn->size == 8 && insn->src < OPERAND_NONE ? push_register : NULL;
    case OP_POP: return insn->size == 8 && insn->dst < OPERAND_NONE ? pop_register : NULL;
    case OP_CALL: return is_canonical(insn->imm) ? call64 : NULL;
    case OP_RET: return ret64;
    default: return specialize_binary(insn);
    }
}
