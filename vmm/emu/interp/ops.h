/* What the interpreter's files share: a function for each operation, the status flags and the stack. */
#pragma once

#include "vmm/emu/access.h"

#define X(name) insn_fn op_##name;
INSN_OPS(X)
#undef X

/* Starts the function for an operation. */
#define OPERATION(name)                                                                                                \
    void op_##name(struct cpu *cpu __attribute__((unused)), const struct insn *insn __attribute__((unused)))

/* Gives an operation a function that serves several. */
#define SAME_AS(name, function) insn_fn op_##name __attribute__((alias(#function)))

/* Returns a faster function for a common form of an instruction in 64-bit code, or NULL. */
insn_fn *interp_specialize(const struct insn *insn);

/* ---- Operands ---- */

ALWAYS_INLINE uint64_t read_dst(struct cpu *cpu, const struct insn *insn)
{
    return operand_read(cpu, insn, insn->dst, insn->size);
}

ALWAYS_INLINE uint64_t read_src(struct cpu *cpu, const struct insn *insn)
{
    return operand_read(cpu, insn, insn->src, insn->source_size);
}

ALWAYS_INLINE uint64_t read_dst_to_modify(struct cpu *cpu, const struct insn *insn)
{
    if (insn->dst == OPERAND_MEMORY)
        return mem_load_to_modify(cpu, insn_address(cpu, insn), insn->size);
    return reg_read(cpu, insn->dst, insn->size);
}

ALWAYS_INLINE void write_dst(struct cpu *cpu, const struct insn *insn, uint64_t value)
{
    operand_write(cpu, insn, insn->dst, insn->size, value);
}

/* ---- Status flags ---- */

ALWAYS_INLINE uint64_t flag_if(bool condition, uint64_t flag)
{
    return condition * flag;
}

ALWAYS_INLINE bool sign_of(uint64_t value, uint32_t size)
{
    return value >> (8 * size - 1) & 1;
}

/* Returns the flags that depend on the result alone: ZF, SF and PF. */
ALWAYS_INLINE uint64_t result_flags(uint64_t result, uint32_t size)
{
    return flag_if(!(result & size_mask(size)), RFLAGS_ZF) | flag_if(sign_of(result, size), RFLAGS_SF) |
           flag_if(!__builtin_parity((uint8_t)result), RFLAGS_PF);
}

/* Returns CF, AF and OF. Bit n of `carries` is the carry, or the borrow, out of bit n. */
ALWAYS_INLINE uint64_t carry_flags(uint64_t carries, uint32_t size)
{
    return flag_if(sign_of(carries, size), RFLAGS_CF) | (carries << 1 & RFLAGS_AF) |
           flag_if(sign_of(carries ^ carries << 1, size), RFLAGS_OF);
}

struct alu_result {
    uint64_t value, status;
};

/* `op` is one of OP_ADD to OP_CMP, or OP_TEST. */
ALWAYS_INLINE struct alu_result alu(enum insn_op op, uint32_t size, uint64_t a, uint64_t b, uint64_t status)
{
    const uint64_t carry = op == OP_ADC || op == OP_SBB ? status & RFLAGS_CF : 0;
    uint64_t result, carries = 0;

    switch (op) {
    case OP_ADD:
    case OP_ADC:
        result = a + b + carry;
        carries = (a & b) | ((a | b) & ~result);
        break;
    case OP_SUB:
    case OP_SBB:
    case OP_CMP:
        result = a - b - carry;
        carries = (~a & b) | ((~a | b) & result);
        break;
    case OP_OR: result = a | b; break;
    case OP_XOR: result = a ^ b; break;
    default: result = a & b; break;
    }
    return (struct alu_result){result & size_mask(size), result_flags(result, size) | carry_flags(carries, size)};
}

/* `code` is the low four bits of the opcode of jcc, cmov or setcc. */
ALWAYS_INLINE bool condition_holds(uint64_t status, uint32_t code)
{
    /* A flag that is never in `status` stands for SF != OF. */
    enum {
        LESS = RFLAGS_TF
    };
    static const uint16_t tested[] = {
        RFLAGS_OF, RFLAGS_CF, RFLAGS_ZF, RFLAGS_CF | RFLAGS_ZF, RFLAGS_SF, RFLAGS_PF, LESS, LESS | RFLAGS_ZF,
    };
    const uint64_t less = flag_if(!(status & RFLAGS_SF) != !(status & RFLAGS_OF), LESS);
    const bool any_set = (status | less) & tested[code >> 1 & 7];
    return any_set != (code & 1);
}

/* A branch to an address that is not canonical faults itself. A call has stored its return address by then. */
ALWAYS_INLINE void branch_to(struct cpu *cpu, uint64_t target)
{
    if (unlikely(!is_canonical(target)))
        cpu_fault(cpu, X86_GP, 0);
    cpu->regs.rip = target;
}

/* ---- The stack ---- */

/* These move a copy of the stack pointer, which stack_commit stores once nothing can fault any more. */
ALWAYS_INLINE uint64_t stack_address(const struct cpu *cpu, uint64_t pointer)
{
    if (likely(cpu->regs.stack_size == 8))
        return pointer;
    return linear_address(cpu, SEG_SS, pointer & size_mask(cpu->regs.stack_size));
}

ALWAYS_INLINE void stack_push(struct cpu *cpu, uint64_t *pointer, uint32_t size, uint64_t value)
{
    *pointer -= size;
    mem_store(cpu, stack_address(cpu, *pointer), size, value);
}

ALWAYS_INLINE uint64_t stack_pop(struct cpu *cpu, uint64_t *pointer, uint32_t size)
{
    *pointer += size;
    return mem_load(cpu, stack_address(cpu, *pointer - size), size);
}

ALWAYS_INLINE void stack_commit(struct cpu *cpu, uint64_t pointer)
{
    reg_write(cpu, VM_RSP, cpu->regs.stack_size, pointer);
}

ALWAYS_INLINE void push(struct cpu *cpu, uint32_t size, uint64_t value)
{
    uint64_t pointer = cpu->regs.gpr[VM_RSP];
    stack_push(cpu, &pointer, size, value);
    stack_commit(cpu, pointer);
}

ALWAYS_INLINE uint64_t pop(struct cpu *cpu, uint32_t size)
{
    uint64_t pointer = cpu->regs.gpr[VM_RSP];
    const uint64_t value = stack_pop(cpu, &pointer, size);
    stack_commit(cpu, pointer);
    return value;
}
