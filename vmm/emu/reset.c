/* The states in which a processor starts. */
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/system.h"

#define DEFAULT_PAT UINT64_C(0x0007040600070406)
#define MISC_ENABLE_FAST_STRINGS X86_BIT(0)
#define MTRR_ENABLED_WRITE_BACK 0x806

void cpu_power_on(struct cpu_regs *regs, uint32_t index)
{
    *regs = (struct cpu_regs){.index = index,
                              .xcr0 = XCR0_X87,
                              .pat = DEFAULT_PAT,
                              .misc_enable = MISC_ENABLE_FAST_STRINGS,
                              .default_memory_type = MTRR_ENABLED_WRITE_BACK};
    fp_reset(&regs->fp);
    cpu_init(regs);
}

void cpu_init(struct cpu_regs *regs)
{
    memset(regs->gpr, 0, sizeof regs->gpr);
    memset(regs->dr, 0, sizeof regs->dr);
    regs->gpr[VM_RDX] = CPU_SIGNATURE;
    regs->dr[6] = DR6_FIXED;
    regs->dr[7] = DR7_FIXED;
    regs->rip = regs->status = regs->cr2 = regs->cr3 = regs->cr4 = regs->efer = 0;
    regs->flags = RFLAGS_FIXED;
    regs->cr0 = CR0_ET | CR0_NW | CR0_CD;
    regs->cpl = 0;
    regs->nmi_blocked = false;

    for (uint32_t i = SEG_ES; i <= SEG_GS; i++)
        regs->segment[i] =
            (struct cpu_segment){.limit = UINT16_MAX, .attributes = i == SEG_CS ? SEGMENT_CODE : SEGMENT_DATA};
    regs->gdt = regs->idt = (struct cpu_segment){.limit = UINT16_MAX};
    regs->ldt = regs->tss = (struct cpu_segment){0};
    segment_update_sizes(regs);
}

void cpu_start_up(struct cpu_regs *regs, uint8_t vector)
{
    regs->segment[SEG_CS].selector = vector << 8;
    regs->segment[SEG_CS].base = vector << 12;
}

void cpu_boot(struct cpu_regs *regs, const struct boot_state *state)
{
    memcpy(regs->gpr, state->gpr, sizeof state->gpr);
    regs->rip = state->rip;
    regs->cr0 = state->cr0;
    regs->cr3 = state->cr3;
    regs->cr4 = state->cr4;
    regs->efer = state->efer;
    regs->gdt = (struct cpu_segment){.base = state->gdt_base, .limit = state->gdt_limit};

    for (uint32_t i = SEG_ES; i <= SEG_GS; i++)
        regs->segment[i] = flat_data_segment(state->data_selector, 0);
    regs->segment[SEG_CS] = flat_code_segment(state->code_selector, 0, state->efer & EFER_LMA);
    segment_update_sizes(regs);
}
