/* The integer instructions of x86-64-v3: BMI1, BMI2, lzcnt and movbe. */
#include "vmm/emu/interp/ops.h"

static uint64_t read_third(struct cpu *cpu, const struct insn *insn)
{
    return operand_read(cpu, insn, insn->third, insn->size);
}

static void finish(struct cpu *cpu, const struct insn *insn, uint64_t result, uint64_t defined, bool carry)
{
    reg_write(cpu, insn->dst, insn->size, result);
    cpu->regs.status = (result_flags(result, insn->size) & defined) | flag_if(carry, RFLAGS_CF);
}

static uint64_t low_bits(uint64_t value, uint32_t count)
{
    return count < 64 ? value & (X86_BIT(count) - 1) : value;
}

static void count_zeros(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t value = read_src(cpu, insn);
    const int bits = 8 * insn->size;
    const int count = !value                 ? bits
                      : insn->op == OP_TZCNT ? __builtin_ctzll(value)
                                             : __builtin_clzll(value) - (64 - bits);
    finish(cpu, insn, count, RFLAGS_ZF, !value);
}

SAME_AS(TZCNT, count_zeros);
SAME_AS(LZCNT, count_zeros);

OPERATION(MOVBE)
{
    write_dst(cpu, insn, __builtin_bswap64(read_src(cpu, insn)) >> (64 - 8 * insn->size));
}

OPERATION(ANDN)
{
    finish(cpu, insn, read_src(cpu, insn) & ~read_third(cpu, insn), RFLAGS_ZF | RFLAGS_SF, false);
}

OPERATION(BEXTR)
{
    const uint64_t value = read_src(cpu, insn), control = read_third(cpu, insn);
    const uint8_t start = control, length = control >> 8;
    finish(cpu, insn, start < 64 ? low_bits(value >> start, length) : 0, RFLAGS_ZF, false);
}

OPERATION(BZHI)
{
    const uint8_t count = read_third(cpu, insn);
    finish(cpu, insn, low_bits(read_src(cpu, insn), count), RFLAGS_ZF | RFLAGS_SF, count >= 8 * insn->size);
}

static void lowest_bit(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t value = read_src(cpu, insn);
    const uint64_t result = insn->op == OP_BLSR     ? value & (value - 1)
                            : insn->op == OP_BLSMSK ? value ^ (value - 1)
                                                    : value & -value;
    finish(cpu, insn, result, RFLAGS_ZF | RFLAGS_SF, !value != (insn->op == OP_BLSI));
}

SAME_AS(BLSR, lowest_bit);
SAME_AS(BLSMSK, lowest_bit);
SAME_AS(BLSI, lowest_bit);

static void move_by_mask(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t value = read_third(cpu, insn);
    uint64_t result = 0, packed = 1;
    for (uint64_t mask = read_src(cpu, insn); mask; mask &= mask - 1, packed <<= 1) {
        const uint64_t spread = mask & -mask;
        result |= insn->op == OP_PDEP ? flag_if(value & packed, spread) : flag_if(value & spread, packed);
    }
    reg_write(cpu, insn->dst, insn->size, result);
}

SAME_AS(PDEP, move_by_mask);
SAME_AS(PEXT, move_by_mask);

static void shift_plainly(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t bits = 8 * insn->size, count = read_third(cpu, insn) % bits;
    const uint64_t value = read_src(cpu, insn);
    reg_write(cpu, insn->dst, insn->size,
              insn->op == OP_SHLX   ? value << count
              : insn->op == OP_SHRX ? value >> count
              : insn->op == OP_SARX ? (uint64_t)(sign_extend(value, bits) >> count)
                                    : value >> count | value << (bits - count) % bits);
}

SAME_AS(SHLX, shift_plainly);
SAME_AS(SHRX, shift_plainly);
SAME_AS(SARX, shift_plainly);
SAME_AS(RORX, shift_plainly);

OPERATION(MULX)
{
    const unsigned __int128 product = (unsigned __int128)read_src(cpu, insn) * reg_read(cpu, VM_RDX, insn->size);
    reg_write(cpu, insn->third, insn->size, (uint64_t)product);
    reg_write(cpu, insn->dst, insn->size, (uint64_t)(product >> 8 * insn->size));
}
