/* Fetches an MMX or SSE instruction's operands, has it computed, and stores the result. */
#include "vmm/emu/fp/simd.h"

#include "vmm/emu/access.h"
#include "vmm/emu/fp/x87.h"

static union vector read_register(const struct cpu *cpu, const struct insn *insn, uint32_t kind, uint32_t number)
{
    if (kind == SIMD_XMM)
        return cpu->regs.fp.xmm[number];
    if (kind == SIMD_MMX)
        return (union vector){.u64 = {cpu->regs.fp.x87[number % 8].significand}};
    return (union vector){.u64 = {reg_read(cpu, number, insn->rex & REX_W ? 8 : 4)}};
}

static void write_register(struct cpu *cpu, const struct insn *insn, uint32_t kind, uint32_t number, union vector value)
{
    if (kind == SIMD_XMM)
        cpu->regs.fp.xmm[number] = value;
    else if (kind == SIMD_MMX)
        cpu->regs.fp.x87[number % 8] = (struct float80){.significand = value.u64[0], .sign_exponent = UINT16_MAX};
    else
        reg_write(cpu, number, insn->rex & REX_W ? 8 : 4, value.u64[0]);
}

static uint64_t operand_address(struct cpu *cpu, const struct insn *insn, const struct simd_op *op)
{
    const uint64_t address = insn_address(cpu, insn);
    if (op->width == 16 && address % 16 && !(op->traits & SIMD_UNALIGNED))
        cpu_fault(cpu, X86_GP, 0);
    return address;
}

static void check_enabled(struct cpu *cpu, bool uses_xmm, bool uses_mmx)
{
    if ((cpu->regs.cr0 & CR0_EM) || (uses_xmm && !(cpu->regs.cr4 & CR4_OSFXSR)))
        cpu_fault(cpu, X86_UD, 0);
    if (cpu->regs.cr0 & CR0_TS)
        cpu_fault(cpu, X86_NM, 0);
    if (uses_mmx)
        x87_check_pending(cpu);
}

static struct float_env float_env_of(uint32_t mxcsr)
{
    const uint32_t masked = (mxcsr & MXCSR_MASKS) >> MXCSR_MASK_SHIFT;
    return (struct float_env){.rounding = mxcsr >> MXCSR_ROUNDING_SHIFT & 3,
                              .masked = masked,
                              .denormals_are_zero = mxcsr & MXCSR_DAZ,
                              .flush_to_zero = mxcsr & MXCSR_FTZ};
}

static void report_exceptions(struct cpu *cpu, const struct float_env *env)
{
    const uint32_t unmasked = env->raised & ~env->masked;
    cpu->regs.fp.mxcsr |= env->raised & (unmasked & FLOAT_OPERAND_EXCEPTIONS ? FLOAT_OPERAND_EXCEPTIONS : ~0u);
    if (unmasked)
        cpu_fault(cpu, cpu->regs.cr4 & CR4_OSXMMEXCPT ? X86_XM : X86_UD, 0);
}

static void fetch_operands(struct simd *s, const struct simd_op *op)
{
    const struct insn *insn = s->insn;
    const bool store = op->traits & SIMD_STORE;
    union vector *rm = store ? &s->a : &s->b;

    *(store ? &s->b : &s->a) = read_register(s->cpu, insn, op->reg, insn->reg);
    *rm = (union vector){0};
    if (insn->rm != OPERAND_MEMORY)
        *rm = read_register(s->cpu, insn, op->rm, insn->rm);
    else if (!store && op->width == 16)
        mem_read(s->cpu, operand_address(s->cpu, insn, op), rm, 16);
    else if (!store)
        rm->u64[0] = mem_load(s->cpu, insn_address(s->cpu, insn), simd_width(op, insn));
}

static void store_result(struct simd *s, const struct simd_op *op)
{
    const struct insn *insn = s->insn;
    if (!(op->traits & SIMD_STORE))
        write_register(s->cpu, insn, op->reg, insn->reg, s->result);
    else if (insn->rm != OPERAND_MEMORY)
        write_register(s->cpu, insn, op->rm, insn->rm, s->result);
    else if (op->width == 16)
        mem_write(s->cpu, operand_address(s->cpu, insn, op), &s->result, 16);
    else
        mem_store(s->cpu, insn_address(s->cpu, insn), simd_width(op, insn), s->result.u64[0]);
}

void simd_execute(struct cpu *cpu, const struct insn *insn)
{
    const struct simd_op *op = simd_find(insn);
    if (!op)
        cpu_fault(cpu, X86_UD, 0);
    const bool uses_xmm = op->reg == SIMD_XMM || op->rm == SIMD_XMM;
    const bool uses_mmx = op->reg == SIMD_MMX || (op->rm == SIMD_MMX && insn->rm != OPERAND_MEMORY);
    check_enabled(cpu, uses_xmm, uses_mmx);

    struct simd s;
    s.cpu = cpu;
    s.insn = insn;
    s.imm = insn->imm;
    s.size = op->reg == SIMD_MMX || op->rm == SIMD_MMX ? 8 : 16;
    s.lane = op->lane ? op->lane : simd_width(op, insn);
    s.count = op->traits & SIMD_SCALAR ? 1 : s.size >> __builtin_ctz(s.lane);
    s.status = cpu->regs.status;
    fetch_operands(&s, op);
    s.result = s.a;
    if (op->traits & SIMD_FLOAT)
        s.env = float_env_of(cpu->regs.fp.mxcsr);

    op->compute(&s);

    if (op->traits & SIMD_FLOAT)
        report_exceptions(cpu, &s.env);
    if (!(op->traits & SIMD_NO_RESULT))
        store_result(&s, op);
    cpu->regs.status = s.status;
    if (uses_mmx) {
        cpu->regs.fp.status &= ~X87_TOP;
        cpu->regs.fp.valid = UINT8_MAX;
    }
}
