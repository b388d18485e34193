/* The way in, and the instructions that control the unit. */
#include "vmm/emu/fp/fp.h"

#include "vmm/emu/access.h"
#include "vmm/emu/fp/saved_state.h"
#include "vmm/emu/fp/simd.h"
#include "vmm/emu/fp/x87.h"

#define X87_CONTROL_INITIAL 0x037f
#define X87_CONTROL_WRITABLE 0x1f3f
#define X87_CONTROL_FIXED 0x0040

enum tag {
    TAG_VALID,
    TAG_ZERO,
    TAG_SPECIAL,
    TAG_EMPTY,
};

void x87_initialize(struct fp_state *fp)
{
    fp->control = X87_CONTROL_INITIAL;
    fp->status = 0;
    fp->valid = 0;
}

void fp_reset(struct fp_state *fp)
{
    *fp = (struct fp_state){.mxcsr = MXCSR_MASKS};
    x87_initialize(fp);
}

void x87_set_control(struct fp_state *fp, uint16_t control)
{
    fp->control = (control & X87_CONTROL_WRITABLE) | X87_CONTROL_FIXED;
    x87_update_pending(fp);
}

/* ---- fnstenv, fldenv, fnsave and frstor ---- */

#define ENVIRONMENT_FIELDS 7
#define SAVE_AREA_MAX (ENVIRONMENT_FIELDS * 4 + 8 * X87_REGISTER_BYTES)

static uint16_t tag_word(const struct fp_state *fp)
{
    uint16_t word = 0;
    for (uint32_t i = 0; i < 8; i++) {
        const struct real value = real_unpack80(fp->x87[i]);
        enum tag tag = value.kind == REAL_FINITE && !value.denormal ? TAG_VALID : TAG_SPECIAL;
        if (value.kind == REAL_ZERO)
            tag = TAG_ZERO;
        word |= (fp->valid >> i & 1 ? tag : TAG_EMPTY) << 2 * i;
    }
    return word;
}

static void store_environment(struct cpu *cpu, const struct insn *insn, bool with_registers)
{
    struct fp_state *fp = &cpu->regs.fp;
    const uint32_t field = insn->size == 2 ? 2 : 4, filler = 0xffff0000;
    const uint32_t fields[ENVIRONMENT_FIELDS] = {filler | fp->control, filler | fp->status,
                                                 filler | tag_word(fp), [6] = filler};
    uint8_t image[SAVE_AREA_MAX], *end = image;

    for (uint32_t i = 0; i < ENVIRONMENT_FIELDS; i++, end += field)
        host_store(end, field, fields[i]);
    for (uint32_t i = 0; with_registers && i < 8; i++, end += X87_REGISTER_BYTES)
        memcpy(end, &fp->x87[x87_physical(fp, i)], X87_REGISTER_BYTES);
    mem_write(cpu, insn_address(cpu, insn), image, end - image);

    if (with_registers)
        x87_initialize(fp);
    else
        x87_set_control(fp, fp->control | FLOAT_EXCEPTIONS);
}

static void load_environment(struct cpu *cpu, const struct insn *insn, bool with_registers)
{
    struct fp_state *fp = &cpu->regs.fp;
    const uint32_t field = insn->size == 2 ? 2 : 4, size = ENVIRONMENT_FIELDS * field;
    uint8_t image[SAVE_AREA_MAX];

    x87_check_pending(cpu);
    mem_read(cpu, insn_address(cpu, insn), image, size + (with_registers ? 8 * X87_REGISTER_BYTES : 0));
    fp->status = load_u16(image + field);
    x87_set_control(fp, load_u16(image));
    fp->valid = 0;
    for (uint32_t i = 0; i < 8; i++) {
        fp->valid |= ((load_u16(image + 2 * field) >> 2 * i & 3) != TAG_EMPTY) << i;
        if (with_registers)
            memcpy(&fp->x87[x87_physical(fp, i)], image + size + i * X87_REGISTER_BYTES, X87_REGISTER_BYTES);
    }
}

/* ---- Control instructions of the x87 ---- */

static bool control_with_memory(struct cpu *cpu, const struct insn *insn)
{
    struct fp_state *fp = &cpu->regs.fp;
    const bool whole = insn->opcode == 0xdd;
    const uint32_t which = insn->reg & 7;

    if ((insn->opcode != 0xd9 && !whole) || which < 4 || (whole && which == 5))
        return false;
    if (which == 4) {
        load_environment(cpu, insn, whole);
    } else if (which == 5) {
        x87_check_pending(cpu);
        x87_set_control(fp, mem_load(cpu, insn_address(cpu, insn), 2));
    } else if (which == 6) {
        store_environment(cpu, insn, whole);
    } else {
        mem_store(cpu, insn_address(cpu, insn), 2, whole ? fp->status : fp->control);
    }
    return true;
}

static bool control_without_memory(struct cpu *cpu, const struct insn *insn)
{
    struct fp_state *fp = &cpu->regs.fp;
    switch (insn->opcode << 8 | insn->modrm) {
    case 0xdbe0: /* feni, fdisi and fsetpm do nothing since the 80387 */
    case 0xdbe1:
    case 0xdbe4: return true;
    case 0xdbe2: fp->status &= X87_CONDITIONS | X87_TOP; return true;
    case 0xdbe3: x87_initialize(fp); return true;
    case 0xdfe0: reg_write(cpu, VM_RAX, 2, fp->status); return true;
    default: return false;
    }
}

static void execute_escape(struct cpu *cpu, const struct insn *insn)
{
    if (cpu->regs.cr0 & (CR0_EM | CR0_TS))
        cpu_fault(cpu, X86_NM, 0);
    if (!(insn->rm == OPERAND_MEMORY ? control_with_memory(cpu, insn) : control_without_memory(cpu, insn)))
        x87_execute(cpu, insn);
}

static void execute_wait(struct cpu *cpu)
{
    if ((cpu->regs.cr0 & CR0_MP) && (cpu->regs.cr0 & CR0_TS))
        cpu_fault(cpu, X86_NM, 0);
    x87_check_pending(cpu);
}

static void execute_emms(struct cpu *cpu, const struct insn *insn)
{
    if (insn->prefix != PREFIX_NONE || (cpu->regs.cr0 & CR0_EM))
        cpu_fault(cpu, X86_UD, 0);
    if (cpu->regs.cr0 & CR0_TS)
        cpu_fault(cpu, X86_NM, 0);
    x87_check_pending(cpu);
    cpu->regs.fp.status &= ~X87_TOP;
    cpu->regs.fp.valid = 0;
}

/* vzeroupper, or with 256 bits vzeroall. */
static void execute_vzero(struct cpu *cpu, const struct insn *insn)
{
    struct fp_state *const fp = &cpu->regs.fp;
    if (insn->prefix != PREFIX_NONE || insn->vex_register)
        cpu_fault(cpu, X86_UD, 0);
    simd_check_avx(cpu);
    for (uint32_t i = 0; i < simd_register_count(cpu); i++)
        for (uint32_t half = !insn->vex_256; half < 2; half++)
            fp->ymm[i][half] = (union vector){0};
    fp->uses_upper_halves &= cpu->regs.code_size != 8;
}

void fp_execute(struct cpu *cpu, const struct insn *insn)
{
    if (insn->map == MAP_ONE_BYTE && insn->opcode == 0x9b)
        execute_wait(cpu);
    else if (insn->map == MAP_ONE_BYTE)
        execute_escape(cpu, insn);
    else if (insn->map == MAP_0F && insn->opcode == 0x77)
        (insn->vex ? execute_vzero : execute_emms)(cpu, insn);
    else if (insn->map == MAP_0F && insn->opcode == 0xae)
        saved_state_execute(cpu, insn);
    else
        simd_execute(cpu, insn);
}
