/* Fetches an MMX, SSE or AVX instruction's operands, has it computed, and stores the result. */
#include "vmm/emu/fp/simd.h"

#include "vmm/emu/access.h"
#include "vmm/emu/fp/x87.h"

static void read_register(const struct simd *s, enum simd_register kind, uint32_t number, union vector out[2])
{
    const struct cpu *const cpu = s->cpu;
    if (kind == SIMD_XMM)
        memcpy(out, cpu->regs.fp.ymm[number], sizeof cpu->regs.fp.ymm[number]);
    else if (kind == SIMD_MMX)
        out->u64[0] = cpu->regs.fp.x87[number % 8].significand;
    else
        out->u64[0] = reg_read(cpu, number, s->insn->rex & REX_W ? 8 : 4);
}

static void write_register(const struct simd *s, enum simd_register kind, uint32_t number)
{
    struct cpu *const cpu = s->cpu;
    const uint64_t low = s->whole_result->u64[0];
    if (kind == SIMD_XMM && s->insn->vex)
        memcpy(cpu->regs.fp.ymm[number], s->whole_result, sizeof s->whole_result);
    else if (kind == SIMD_XMM)
        cpu->regs.fp.ymm[number][0] = s->whole_result[0];
    else if (kind == SIMD_MMX)
        cpu->regs.fp.x87[number % 8] = (struct float80){.significand = low, .sign_exponent = UINT16_MAX};
    else
        reg_write(cpu, number, s->insn->rex & REX_W ? 8 : 4, low);
}

static uint64_t operand_address(const struct simd *s, const struct simd_op *op)
{
    const uint64_t address = insn_address(s->cpu, s->insn);
    if (address & (simd_alignment(op, s->insn) - 1))
        cpu_fault(s->cpu, X86_GP, 0);
    return address;
}

void simd_check_avx(struct cpu *cpu)
{
    if (!cpu_has_avx_on(&cpu->regs))
        cpu_fault(cpu, X86_UD, 0);
    if (cpu->regs.cr0 & CR0_TS)
        cpu_fault(cpu, X86_NM, 0);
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
    const bool store = op->traits & SIMD_STORE, in_memory = insn->rm == OPERAND_MEMORY;
    union vector *const rm = store ? s->whole_a : s->whole_b;

    s->whole_a[0] = s->whole_a[1] = s->whole_b[0] = s->whole_b[1] = (union vector){0};
    read_register(s, op->reg, insn->reg, store ? s->whole_b : s->whole_a);
    if (!in_memory)
        read_register(s, op->rm, insn->rm, rm);
    else if (!store && s->width <= sizeof(uint64_t))
        rm->u64[0] = mem_load(s->cpu, insn_address(s->cpu, insn), s->width);
    else if (!store && !(op->traits & SIMD_MASKED))
        mem_read(s->cpu, operand_address(s, op), rm, s->width);
    if (insn->vex && !(op->traits & (SIMD_GROUP | SIMD_NO_RESULT | SIMD_MOVE)))
        read_register(s, SIMD_XMM, insn->vex_register, s->whole_a);
}

static void store_result(struct simd *s, const struct simd_op *op)
{
    const struct insn *insn = s->insn;
    if (!(op->traits & SIMD_STORE))
        write_register(s, op->reg, insn->reg);
    else if (insn->rm != OPERAND_MEMORY)
        write_register(s, op->rm, insn->vex && op->traits & SIMD_GROUP ? insn->vex_register : insn->rm);
    else if (s->width <= sizeof(uint64_t))
        mem_store(s->cpu, insn_address(s->cpu, insn), s->width, s->whole_result->u64[0]);
    else if (!(op->traits & SIMD_MASKED))
        mem_write(s->cpu, operand_address(s, op), s->whole_result, s->width);
}

static void compute_half(struct simd *s, const struct simd_op *op, uint32_t half)
{
    s->half = half;
    s->result = s->a = s->whole_a[half];
    s->b = s->whole_b[op->traits & SIMD_ONE_SOURCE ? 0 : half];
    if (half && op->traits & SIMD_WIDENS)
        s->b = (union vector){.u64 = {load_u64(s->whole_b->u8 + op->width)}};
    op->compute(s);
    if (half && op->traits & SIMD_NARROWS)
        s->whole_result->u64[1] = s->result.u64[0];
    else
        s->whole_result[half] = s->result;
}

void simd_execute(struct cpu *cpu, const struct insn *insn)
{
    const struct simd_op *op = simd_find(insn);
    if (!op)
        cpu_fault(cpu, X86_UD, 0);
    const bool uses_xmm = op->reg == SIMD_XMM || op->rm == SIMD_XMM;
    const bool uses_mmx = op->reg == SIMD_MMX || (op->rm == SIMD_MMX && insn->rm != OPERAND_MEMORY);
    if (insn->vex)
        simd_check_avx(cpu);
    else
        check_enabled(cpu, uses_xmm, uses_mmx);

    struct simd s;
    s.cpu = cpu;
    s.insn = insn;
    s.imm = insn->imm;
    s.size = op->reg == SIMD_MMX || op->rm == SIMD_MMX ? 8 : 16;
    s.width = simd_width(op, insn);
    s.lane = op->lane ? op->lane : insn->rex & REX_W ? 8 : 4;
    s.count = op->traits & SIMD_SCALAR ? 1 : s.size >> __builtin_ctz(s.lane);
    s.status = cpu->regs.status;
    fetch_operands(&s, op);
    s.whole_result[1] = (union vector){0};
    if (op->traits & SIMD_FLOAT)
        s.env = float_env_of(cpu->regs.fp.mxcsr);

    compute_half(&s, op, 0);
    if (simd_is_256(op, insn))
        compute_half(&s, op, 1);

    if (op->traits & SIMD_FLOAT)
        report_exceptions(cpu, &s.env);
    if (!(op->traits & SIMD_NO_RESULT))
        store_result(&s, op);
    cpu->regs.status = s.status;
    cpu->regs.fp.uses_upper_halves |= simd_is_256(op, insn);
    if (uses_mmx) {
        cpu->regs.fp.status &= ~X87_TOP;
        cpu->regs.fp.valid = UINT8_MAX;
    }
}
