/* Addition, logic, multiplication and division, and the decimal adjustments. */
#include "vmm/emu/interp/ops.h"

typedef unsigned __int128 uint128;
typedef __int128 int128;

static void store_outcome(struct cpu *cpu, const struct insn *insn, struct alu_result outcome)
{
    write_dst(cpu, insn, outcome.value);
    cpu->regs.status = outcome.status;
}

static void modify(struct cpu *cpu, const struct insn *insn)
{
    const uint64_t source = read_src(cpu, insn);
    store_outcome(cpu, insn, alu(insn->op, insn->size, read_dst_to_modify(cpu, insn), source, cpu->regs.status));
}

static void compare(struct cpu *cpu, const struct insn *insn)
{
    cpu->regs.status = alu(insn->op, insn->size, read_dst(cpu, insn), read_src(cpu, insn), 0).status;
}

SAME_AS(ADD, modify);
SAME_AS(OR, modify);
SAME_AS(ADC, modify);
SAME_AS(SBB, modify);
SAME_AS(AND, modify);
SAME_AS(SUB, modify);
SAME_AS(XOR, modify);
SAME_AS(CMP, compare);
SAME_AS(TEST, compare);

static void count(struct cpu *cpu, const struct insn *insn)
{
    struct alu_result outcome =
        alu(insn->op == OP_INC ? OP_ADD : OP_SUB, insn->size, read_dst_to_modify(cpu, insn), 1, 0);
    outcome.status = (outcome.status & ~RFLAGS_CF) | (cpu->regs.status & RFLAGS_CF);
    store_outcome(cpu, insn, outcome);
}

SAME_AS(INC, count);
SAME_AS(DEC, count);

OPERATION(NOT)
{
    write_dst(cpu, insn, ~read_dst_to_modify(cpu, insn));
}

OPERATION(NEG)
{
    store_outcome(cpu, insn, alu(OP_SUB, insn->size, 0, read_dst_to_modify(cpu, insn), 0));
}

/* ---- Exchanges ---- */

OPERATION(XADD)
{
    const uint64_t old = read_dst_to_modify(cpu, insn);
    store_outcome(cpu, insn, alu(OP_ADD, insn->size, old, read_src(cpu, insn), 0));
    if (insn->src != insn->dst)
        reg_write(cpu, insn->src, insn->size, old);
}

OPERATION(CMPXCHG)
{
    const uint64_t old = read_dst_to_modify(cpu, insn), expected = reg_read(cpu, VM_RAX, insn->size);
    if (old == expected) {
        write_dst(cpu, insn, read_src(cpu, insn));
    } else {
        if (insn->dst == OPERAND_MEMORY)
            write_dst(cpu, insn, old);
        reg_write(cpu, VM_RAX, insn->size, old);
    }
    cpu->regs.status = alu(OP_CMP, insn->size, expected, old, 0).status;
}

OPERATION(CMPXCHG8B)
{
    const uint32_t half = insn->size;
    const uint64_t address = insn_address(cpu, insn);
    uint8_t pair[16];

    if (half == 8 && address % 16)
        cpu_fault(cpu, X86_GP, 0);
    mem_probe(cpu, address, 2 * half, ACCESS_WRITE);
    mem_read(cpu, address, pair, 2 * half);
    const uint64_t low = host_load(pair, half), high = host_load(pair + half, half);
    const bool equal = low == reg_read(cpu, VM_RAX, half) && high == reg_read(cpu, VM_RDX, half);
    if (equal) {
        host_store(pair, half, cpu->regs.gpr[VM_RBX]);
        host_store(pair + half, half, cpu->regs.gpr[VM_RCX]);
    }
    mem_write(cpu, address, pair, 2 * half);
    if (!equal) {
        reg_write(cpu, VM_RAX, half, low);
        reg_write(cpu, VM_RDX, half, high);
    }
    cpu->regs.status = (cpu->regs.status & ~RFLAGS_ZF) | flag_if(equal, RFLAGS_ZF);
}

/* ---- Multiplication and division ---- */

/* The register above the accumulator. */
static uint32_t upper_half(uint32_t size)
{
    return size == 1 ? OPERAND_AH : VM_RDX;
}

static void write_pair(struct cpu *cpu, uint32_t size, uint64_t low, uint64_t high)
{
    reg_write(cpu, VM_RAX, size, low);
    reg_write(cpu, upper_half(size), size, high);
}

static int128 multiply_signed(struct cpu *cpu, uint32_t size, uint64_t a, uint64_t b)
{
    const int128 product = (int128)sign_extend(a, 8 * size) * sign_extend(b, 8 * size);
    cpu->regs.status = flag_if(product != sign_extend(product, 8 * size), RFLAGS_CF | RFLAGS_OF);
    return product;
}

OPERATION(MUL)
{
    const uint128 product = (uint128)read_src(cpu, insn) * reg_read(cpu, VM_RAX, insn->size);
    write_pair(cpu, insn->size, product, product >> 8 * insn->size);
    cpu->regs.status = flag_if(product > size_mask(insn->size), RFLAGS_CF | RFLAGS_OF);
}

OPERATION(IMUL1)
{
    const int128 product = multiply_signed(cpu, insn->size, read_src(cpu, insn), cpu->regs.gpr[VM_RAX]);
    write_pair(cpu, insn->size, product, product >> 8 * insn->size);
}

OPERATION(IMUL)
{
    const uint64_t factor = operand_read(cpu, insn, insn->third, insn->size);
    reg_write(cpu, insn->dst, insn->size, multiply_signed(cpu, insn->size, read_src(cpu, insn), factor));
}

OPERATION(DIV)
{
    const uint32_t size = insn->size;
    const uint64_t divisor = read_src(cpu, insn);
    const uint64_t high = reg_read(cpu, upper_half(size), size), low = reg_read(cpu, VM_RAX, size);
    if (high >= divisor)
        cpu_fault(cpu, X86_DE, 0);

    const uint64_t quotient = high ? ((uint128)high << 8 * size | low) / divisor : low / divisor;
    write_pair(cpu, size, quotient, low - quotient * divisor);
    cpu->regs.status = 0;
}

OPERATION(IDIV)
{
    const uint32_t size = insn->size, bits = 8 * size;
    const int64_t divisor = sign_extend(read_src(cpu, insn), bits);
    const int64_t high = sign_extend(reg_read(cpu, upper_half(size), size), bits);
    const uint128 dividend = (uint128)high << bits | reg_read(cpu, VM_RAX, size);
    if (!divisor || dividend == (uint128)1 << 127)
        cpu_fault(cpu, X86_DE, 0);

    const int128 quotient = (int128)dividend / divisor;
    if (quotient != sign_extend(quotient, bits))
        cpu_fault(cpu, X86_DE, 0);
    write_pair(cpu, size, quotient, dividend - quotient * divisor);
    cpu->regs.status = 0;
}

/* ---- Decimal ---- */

static bool low_digit_overflowed(const struct cpu *cpu)
{
    return (cpu->regs.gpr[VM_RAX] & 0xf) > 9 || cpu->regs.status & RFLAGS_AF;
}

static void adjust_packed(struct cpu *cpu, const struct insn *insn)
{
    const uint8_t old = cpu->regs.gpr[VM_RAX];
    const bool low = low_digit_overflowed(cpu), high = old > 0x99 || cpu->regs.status & RFLAGS_CF;
    const uint8_t adjustment = (low ? 0x06 : 0) | (high ? 0x60 : 0);
    const uint8_t result = insn->op == OP_DAA ? old + adjustment : old - adjustment;
    const bool carry = high || (insn->op == OP_DAS && low && old < 6);

    reg_write(cpu, VM_RAX, 1, result);
    cpu->regs.status = result_flags(result, 1) | flag_if(low, RFLAGS_AF) | flag_if(carry, RFLAGS_CF);
}

static void adjust_unpacked(struct cpu *cpu, const struct insn *insn)
{
    const bool carry = low_digit_overflowed(cpu);
    const uint64_t old = cpu->regs.gpr[VM_RAX], adjustment = carry ? 0x106 : 0;
    reg_write(cpu, VM_RAX, 2, (insn->op == OP_AAA ? old + adjustment : old - adjustment) & 0xff0f);
    cpu->regs.status = flag_if(carry, RFLAGS_AF | RFLAGS_CF);
}

SAME_AS(DAA, adjust_packed);
SAME_AS(DAS, adjust_packed);
SAME_AS(AAA, adjust_unpacked);
SAME_AS(AAS, adjust_unpacked);

OPERATION(AAM)
{
    const uint8_t value = cpu->regs.gpr[VM_RAX];
    if (!insn->imm)
        cpu_fault(cpu, X86_DE, 0);
    write_pair(cpu, 1, value % insn->imm, value / insn->imm);
    cpu->regs.status = result_flags(value % insn->imm, 1);
}

OPERATION(AAD)
{
    const uint8_t value = reg_read(cpu, OPERAND_AH, 1) * insn->imm + reg_read(cpu, VM_RAX, 1);
    write_pair(cpu, 1, value, 0);
    cpu->regs.status = result_flags(value, 1);
}
