/* Shifts, rotations and operations on single bits. */
#include "vmm/emu/interp/ops.h"

typedef unsigned __int128 uint128;

static uint32_t shift_count(struct cpu *cpu, const struct insn *insn, uint32_t operand)
{
    return operand_read(cpu, insn, operand, 1) & (insn->size == 8 ? 63 : 31);
}

/* OF says whether a shift by one changed the sign, and is undefined for any other count. */
static uint64_t shifted_out_flags(bool carry, uint32_t count, uint64_t old, uint64_t result, uint32_t size)
{
    return flag_if(carry, RFLAGS_CF) | flag_if(count == 1 && sign_of(old ^ result, size), RFLAGS_OF);
}

static void shift(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t size = insn->size, bits = 8 * size, count = shift_count(cpu, insn, insn->src);
    const uint64_t old = read_dst_to_modify(cpu, insn);
    if (!count) {
        write_dst(cpu, insn, old);
        return;
    }

    uint64_t result;
    bool carry;
    if (insn->op == OP_SAR) {
        result = sign_extend(old, bits) >> count;
        carry = sign_extend(old, bits) >> (count - 1) & 1;
    } else if (insn->op == OP_SHR) {
        result = old >> count;
        carry = count < bits && old >> (count - 1) & 1;
    } else {
        result = old << count;
        carry = count < bits && old >> (bits - count) & 1;
    }
    write_dst(cpu, insn, result);
    cpu->regs.status = result_flags(result, size) | shifted_out_flags(carry, count, old, result, size);
}

SAME_AS(SHL, shift);
SAME_AS(SAL, shift);
SAME_AS(SHR, shift);
SAME_AS(SAR, shift);

static void rotate(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t size = insn->size, bits = 8 * size, count = shift_count(cpu, insn, insn->src);
    const uint64_t old = read_dst_to_modify(cpu, insn);
    const uint32_t left = (insn->op == OP_ROL ? count : -count) & (bits - 1);
    const uint64_t result = left ? old << left | old >> (bits - left) : old;

    write_dst(cpu, insn, result);
    if (!count)
        return;
    const bool carry = insn->op == OP_ROL ? result & 1 : sign_of(result, size);
    cpu->regs.status &= ~(RFLAGS_CF | RFLAGS_OF);
    cpu->regs.status |= shifted_out_flags(carry, count, old, result, size);
}

static void rotate_through_carry(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t size = insn->size, width = 8 * size + 1, count = shift_count(cpu, insn, insn->src);
    const uint64_t old = read_dst_to_modify(cpu, insn);
    const uint32_t left = insn->op == OP_RCL ? count % width : width - count % width;
    const uint128 wide = (uint128)(cpu->regs.status & RFLAGS_CF) << (width - 1) | old;
    const uint128 result = wide << left | wide >> (width - left);

    write_dst(cpu, insn, result);
    if (!count)
        return;
    cpu->regs.status &= ~(RFLAGS_CF | RFLAGS_OF);
    cpu->regs.status |= shifted_out_flags(result >> (width - 1) & 1, count, old, result, size);
}

SAME_AS(ROL, rotate);
SAME_AS(ROR, rotate);
SAME_AS(RCL, rotate_through_carry);
SAME_AS(RCR, rotate_through_carry);

static void shift_double(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t size = insn->size, bits = 8 * size, count = shift_count(cpu, insn, insn->third);
    const uint64_t old = read_dst_to_modify(cpu, insn), filler = read_src(cpu, insn);
    if (!count) {
        write_dst(cpu, insn, old);
        return;
    }

    /* Only a 16-bit operand can be shifted by more than its width, and then the two have changed places. */
    const bool too_far = count > bits;
    const uint64_t near = too_far ? filler : old, far = too_far ? old : filler;
    const uint32_t by = too_far ? count - bits : count;
    const bool left = insn->op == OP_SHLD;
    const uint64_t result = left ? near << by | far >> (bits - by) : near >> by | far << (bits - by);
    const bool carry = near >> (left ? bits - by : by - 1) & 1;

    write_dst(cpu, insn, result);
    cpu->regs.status = too_far ? 0 : result_flags(result, size) | shifted_out_flags(carry, count, old, result, size);
}

SAME_AS(SHLD, shift_double);
SAME_AS(SHRD, shift_double);

/* ---- Single bits ---- */

static uint64_t change_bit(enum insn_op op, uint64_t value, uint64_t bit)
{
    return op == OP_BTS ? value | bit : op == OP_BTR ? value & ~bit : value ^ bit;
}

/* A bit number in a register may reach beyond the memory operand, in either direction. */
static uint64_t bit_address(const struct cpu *cpu, const struct insn *insn, uint64_t number)
{
    uint64_t offset = insn_offset(cpu, insn);
    if (insn->src != OPERAND_IMMEDIATE)
        offset += align_down(sign_extend(number, 8 * insn->size) >> 3, insn->size);
    return linear_address(cpu, insn->segment, offset & size_mask(insn->address_size));
}

static void test_bit(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t size = insn->size;
    const uint64_t number = read_src(cpu, insn), bit = X86_BIT(number & (8 * size - 1));
    uint64_t old;

    if (insn->dst != OPERAND_MEMORY) {
        old = reg_read(cpu, insn->dst, size);
        if (insn->op != OP_BT)
            reg_write(cpu, insn->dst, size, change_bit(insn->op, old, bit));
    } else if (insn->op == OP_BT) {
        old = mem_load(cpu, bit_address(cpu, insn, number), size);
    } else {
        const uint64_t address = bit_address(cpu, insn, number);
        old = mem_load_to_modify(cpu, address, size);
        mem_store(cpu, address, size, change_bit(insn->op, old, bit));
    }
    cpu->regs.status = (cpu->regs.status & RFLAGS_ZF) | flag_if(old & bit, RFLAGS_CF);
}

SAME_AS(BT, test_bit);
SAME_AS(BTS, test_bit);
SAME_AS(BTR, test_bit);
SAME_AS(BTC, test_bit);

static void scan_bits(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t value = read_src(cpu, insn);
    if (value)
        reg_write(cpu, insn->dst, insn->size,
                  insn->op == OP_BSF ? __builtin_ctzll(value) : 63 - __builtin_clzll(value));
    cpu->regs.status = flag_if(!value, RFLAGS_ZF);
}

SAME_AS(BSF, scan_bits);
SAME_AS(BSR, scan_bits);

OPERATION(POPCNT)
{
    const uint64_t value = read_src(cpu, insn);
    reg_write(cpu, insn->dst, insn->size, __builtin_popcountll(value));
    cpu->regs.status = flag_if(!value, RFLAGS_ZF);
}

OPERATION(BSWAP)
{
    const uint64_t value = cpu->regs.gpr[insn->dst];
    reg_write(cpu, insn->dst, insn->size, insn->size == 2 ? 0 : __builtin_bswap64(value) >> (64 - 8 * insn->size));
}

OPERATION(CRC32)
{
    const uint32_t castagnoli = 0x82f63b78;
    uint64_t crc = read_src(cpu, insn) ^ (uint32_t)cpu->regs.gpr[insn->dst];
    for (uint32_t bit = 0; bit < 8 * insn->source_size; bit++)
        crc = crc >> 1 ^ (crc & 1 ? castagnoli : 0);
    cpu->regs.gpr[insn->dst] = crc;
}
