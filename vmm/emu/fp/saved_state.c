#include "vmm/emu/fp/saved_state.h"

#include "vmm/emu/access.h"
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/fp/x87.h"

enum state_operation {
    FXSAVE,
    FXRSTOR,
    LDMXCSR,
    STMXCSR,
    XSAVE,
    XRSTOR,
};

/* fxsave's area is the start of this. */
struct saved_area {
    uint16_t control, status;
    uint8_t valid, reserved;
    uint16_t opcode;
    uint64_t instruction_pointer, data_pointer;
    uint32_t mxcsr, mxcsr_mask;
    struct float80 stack[8];
    union vector xmm[16];
    uint8_t for_software[96];
    uint64_t components, must_be_zero[2], more_reserved[5];
    union vector upper_halves[16];
};
_Static_assert(offsetof(struct saved_area, upper_halves) == XSAVE_AVX_OFFSET, "as CPUID tells it");

#define AT(member) offsetof(struct saved_area, member)

static size_t vector_bytes(const struct cpu *cpu)
{
    return simd_register_count(cpu) * sizeof(union vector);
}

static void require_zero(struct cpu *cpu, uint64_t bits)
{
    if (bits)
        cpu_fault(cpu, X86_GP, 0);
}

/* ---- Saving ---- */

static void fill(const struct fp_state *fp, struct saved_area *area)
{
    memset(area, 0, AT(stack));
    area->control = fp->control;
    area->status = fp->status;
    area->valid = fp->valid;
    area->mxcsr = fp->mxcsr;
    area->mxcsr_mask = MXCSR_WRITABLE;
    for (uint32_t i = 0; i < 8; i++)
        area->stack[i] = fp->x87[x87_physical(fp, i)];
    for (uint32_t i = 0; i < 16; i++) {
        area->xmm[i] = fp->ymm[i][0];
        area->upper_halves[i] = fp->ymm[i][1];
    }
}

static void write_part(struct cpu *cpu, uint64_t address, const struct saved_area *area, size_t start, size_t end)
{
    mem_write(cpu, address + start, (const uint8_t *)area + start, end - start);
}

/* Only the upper halves are ever reported to be in their initial state. */
static void xsave(struct cpu *cpu, uint64_t address, uint64_t wanted)
{
    const struct fp_state *const fp = &cpu->regs.fp;
    const uint64_t in_use = XCR0_X87 | XCR0_SSE | (fp->uses_upper_halves ? XCR0_AVX : 0);
    struct saved_area area;

    fill(fp, &area);
    area.components =
        (mem_load_to_modify(cpu, address + AT(components), sizeof area.components) & ~wanted) | (in_use & wanted);
    if (wanted & XCR0_AVX)
        write_part(cpu, address, &area, AT(upper_halves), AT(upper_halves) + vector_bytes(cpu));
    if (wanted & XCR0_X87) {
        write_part(cpu, address, &area, 0, AT(mxcsr));
        write_part(cpu, address, &area, AT(stack), AT(xmm));
    }
    if (wanted & (XCR0_SSE | XCR0_AVX))
        write_part(cpu, address, &area, AT(mxcsr), AT(stack));
    if (wanted & XCR0_SSE)
        write_part(cpu, address, &area, AT(xmm), AT(xmm) + vector_bytes(cpu));
    write_part(cpu, address, &area, AT(components), AT(must_be_zero));
}

/* ---- Loading ---- */

static void set_mxcsr(struct cpu *cpu, uint32_t mxcsr)
{
    require_zero(cpu, mxcsr & ~MXCSR_WRITABLE);
    cpu->regs.fp.mxcsr = mxcsr;
}

static void load_x87(struct fp_state *fp, const struct saved_area *area)
{
    fp->status = area->status;
    fp->valid = area->valid;
    x87_set_control(fp, area->control);
    for (uint32_t i = 0; i < 8; i++)
        memcpy(&fp->x87[x87_physical(fp, i)], &area->stack[i], X87_REGISTER_BYTES);
}

/* The components that are `wanted` but not `saved` get their initial state. */
static void load(struct cpu *cpu, const struct saved_area *area, uint64_t wanted, uint64_t saved)
{
    struct fp_state *const fp = &cpu->regs.fp;
    if (wanted & (XCR0_SSE | XCR0_AVX))
        set_mxcsr(cpu, area->mxcsr);
    if (wanted & saved & XCR0_X87) {
        load_x87(fp, area);
    } else if (wanted & XCR0_X87) {
        x87_initialize(fp);
        memset(fp->x87, 0, sizeof fp->x87);
    }
    for (uint32_t i = 0; wanted & XCR0_SSE && i < simd_register_count(cpu); i++)
        fp->ymm[i][0] = saved & XCR0_SSE ? area->xmm[i] : (union vector){0};
    for (uint32_t i = 0; wanted & XCR0_AVX && i < simd_register_count(cpu); i++)
        fp->ymm[i][1] = saved & XCR0_AVX ? area->upper_halves[i] : (union vector){0};
    if (wanted & XCR0_AVX)
        fp->uses_upper_halves = saved & XCR0_AVX || (fp->uses_upper_halves && cpu->regs.code_size != 8);
}

static void xrstor(struct cpu *cpu, uint64_t address, uint64_t wanted)
{
    struct saved_area area;
    mem_read(cpu, address, &area, AT(upper_halves));
    require_zero(cpu, (area.components & ~cpu->regs.xcr0) | area.must_be_zero[0] | area.must_be_zero[1]);
    if (wanted & area.components & XCR0_AVX)
        mem_read(cpu, address + AT(upper_halves), area.upper_halves, vector_bytes(cpu));
    load(cpu, &area, wanted, area.components);
}

/* ---- For a debugger ---- */

_Static_assert(offsetof(struct vm_float_registers, ymm_upper) == AT(for_software), "they start alike");

void saved_state_export(const struct fp_state *fp, struct vm_float_registers *out)
{
    struct saved_area area;
    fill(fp, &area);
    memcpy(out, &area, AT(for_software));
    memcpy(out->ymm_upper, area.upper_halves, sizeof out->ymm_upper);
}

void saved_state_import(struct fp_state *fp, const struct vm_float_registers *registers)
{
    struct saved_area area;
    memcpy(&area, registers, AT(for_software));
    load_x87(fp, &area);
    fp->mxcsr = area.mxcsr & MXCSR_WRITABLE;
    for (uint32_t i = 0; i < 16; i++) {
        fp->ymm[i][0] = area.xmm[i];
        memcpy(&fp->ymm[i][1], registers->ymm_upper[i], sizeof fp->ymm[i][1]);
        fp->uses_upper_halves |= registers->ymm_upper[i][0] || registers->ymm_upper[i][1];
    }
}

/* ---- The way in ---- */

static void check_enabled(struct cpu *cpu, const struct insn *insn, enum state_operation operation)
{
    const struct cpu_regs *const regs = &cpu->regs;
    const bool of_sse = operation == LDMXCSR || operation == STMXCSR;
    if (insn->rm != OPERAND_MEMORY || insn->prefix != PREFIX_NONE ||
        (operation >= XSAVE && !(regs->cr4 & CR4_OSXSAVE)) ||
        (of_sse && !insn->vex && (regs->cr0 & CR0_EM || !(regs->cr4 & CR4_OSFXSR))))
        cpu_fault(cpu, X86_UD, 0);
    if (insn->vex)
        simd_check_avx(cpu);
    else if (regs->cr0 & (operation >= XSAVE ? CR0_TS : CR0_EM | CR0_TS))
        cpu_fault(cpu, X86_NM, 0);
}

void saved_state_execute(struct cpu *cpu, const struct insn *insn)
{
    const enum state_operation operation = insn->reg & 7;
    const uint64_t address = insn_address(cpu, insn), wanted = read_edx_eax(cpu) & cpu->regs.xcr0;
    const size_t legacy_size = AT(xmm) + vector_bytes(cpu);
    struct saved_area area;

    check_enabled(cpu, insn, operation);
    require_zero(cpu, address % (operation <= FXRSTOR ? 16 : operation >= XSAVE ? 64 : 1));
    switch (operation) {
    case FXSAVE:
        fill(&cpu->regs.fp, &area);
        mem_write(cpu, address, &area, legacy_size);
        break;
    case FXRSTOR:
        mem_read(cpu, address, &area, legacy_size);
        load(cpu, &area, XCR0_X87 | XCR0_SSE, XCR0_X87 | XCR0_SSE);
        break;
    case LDMXCSR: set_mxcsr(cpu, mem_load(cpu, address, 4)); break;
    case STMXCSR: mem_store(cpu, address, 4, cpu->regs.fp.mxcsr); break;
    case XSAVE: xsave(cpu, address, wanted); break;
    case XRSTOR: xrstor(cpu, address, wanted); break;
    }
}
