/* The system flags, control and debug registers, and waiting. */
#include "vmm/emu/costs.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/ops.h"
#include "vmm/emu/interp/system.h"

/* ---- RFLAGS ---- */

uint64_t rflags_writable(const struct cpu_regs *regs, uint32_t size)
{
    const uint64_t always = RFLAGS_STATUS | RFLAGS_TF | RFLAGS_DF | RFLAGS_NT | RFLAGS_AC | RFLAGS_ID;
    return (always | flag_if(has_io_privilege(regs), RFLAGS_IF) | flag_if(regs->cpl == 0, RFLAGS_IOPL)) &
           size_mask(size);
}

void rflags_load(struct cpu *cpu, uint64_t value, uint64_t mask)
{
    const uint64_t rflags = (cpu_rflags(&cpu->regs) & ~mask) | (value & mask);
    cpu->regs.status = rflags & RFLAGS_STATUS;
    cpu->regs.flags = rflags & ~RFLAGS_STATUS;
    if (rflags & (RFLAGS_TF | RFLAGS_RF | RFLAGS_AC) || (rflags & RFLAGS_IF && cpu->interrupt_waiting))
        cpu_yield(cpu);
}

OPERATION(POPF)
{
    rflags_load(cpu, pop(cpu, insn->size), rflags_writable(&cpu->regs, insn->size));
}

OPERATION(CLI)
{
    require(cpu, has_io_privilege(&cpu->regs));
    cpu->regs.flags &= ~RFLAGS_IF;
}

OPERATION(STI)
{
    require(cpu, has_io_privilege(&cpu->regs));
    if (!(cpu->regs.flags & RFLAGS_IF))
        cpu->shadow_time = cpu_time(cpu);
    rflags_load(cpu, RFLAGS_IF, RFLAGS_IF);
}

static void set_smap_override(struct cpu *cpu, const struct insn *insn)
{
    if (cpu->regs.cpl != 0)
        cpu_fault(cpu, X86_UD, 0);
    cpu->regs.flags = (cpu->regs.flags & ~RFLAGS_AC) | flag_if(insn->op == OP_STAC, RFLAGS_AC);
}

SAME_AS(CLAC, set_smap_override);
SAME_AS(STAC, set_smap_override);

/* ---- Waiting ---- */

OPERATION(HLT)
{
    require_ring0(cpu);
    if (!(cpu->regs.flags & RFLAGS_TF))
        current_vcpu(cpu->emu)->activity = ACTIVITY_HALTED;
    schedule_note_news(cpu->emu);
}

OPERATION(PAUSE)
{
    cpu_spend(cpu, COST_PAUSE - 1);
    schedule_note_spin(cpu);
}

/* There is no cache, and the TLB is never stale. */
OPERATION(WBINVD)
{
    require_ring0(cpu);
}

OPERATION(INVLPG)
{
    require_ring0(cpu);
}

/* ---- Control registers ---- */

#define CR0_STATUS_WORD (CR0_PE | CR0_MP | CR0_EM | CR0_TS)
#define CR0_WRITABLE (CR0_STATUS_WORD | CR0_NE | CR0_WP | CR0_AM | CR0_NW | CR0_CD | CR0_PG)
#define CR4_WRITABLE                                                                                                   \
    (CR4_TSD | CR4_DE | CR4_PSE | CR4_PAE | CR4_MCE | CR4_PGE | CR4_PCE | CR4_OSFXSR | CR4_OSXMMEXCPT | CR4_SMEP)
#define CR4_OF_V3 (CR4_UMIP | CR4_OSXSAVE | CR4_SMAP)

static void write_cr0(struct cpu *cpu, uint64_t value)
{
    struct cpu_regs *regs = &cpu->regs;
    const bool paging = value & CR0_PG, long_mode = paging && regs->efer & EFER_LME;

    require(cpu, value <= UINT32_MAX && (!paging || value & CR0_PE) && (value & (CR0_NW | CR0_CD)) != CR0_NW);
    require(cpu, long_mode ? regs->cr4 & CR4_PAE : regs->code_size != 8);
    regs->cr0 = (value & CR0_WRITABLE) | CR0_ET;
    regs->efer = (regs->efer & ~EFER_LMA) | flag_if(long_mode, EFER_LMA);
    segment_update_sizes(regs);
}

OPERATION(MOV_TO_CR)
{
    struct cpu_regs *regs = &cpu->regs;
    const uint64_t value = read_src(cpu, insn);

    require_ring0(cpu);
    switch (insn->reg) {
    case 0: write_cr0(cpu, value); break;
    case 2: regs->cr2 = value; break;
    case 3:
        require(cpu, value < X86_BIT(PHYSICAL_ADDRESS_BITS));
        regs->cr3 = value;
        break;
    case 4:
        require(cpu, !(value & ~(CR4_WRITABLE | flag_if(cpu->emu->isa == VM_ISA_V3, CR4_OF_V3))) &&
                         (value & CR4_PAE || !in_long_mode(regs)));
        regs->cr4 = value;
        break;
    case 8:
        require(cpu, value < 16);
        lapic_set_cr8(current_lapic(cpu->emu), value);
        break;
    default: cpu_fault(cpu, X86_UD, 0);
    }
    mmu_sync(cpu);
    cpu_yield(cpu);
}

OPERATION(MOV_FROM_CR)
{
    require_ring0(cpu);
    switch (insn->reg) {
    case 0: write_dst(cpu, insn, cpu->regs.cr0); break;
    case 2: write_dst(cpu, insn, cpu->regs.cr2); break;
    case 3: write_dst(cpu, insn, cpu->regs.cr3); break;
    case 4: write_dst(cpu, insn, cpu->regs.cr4); break;
    case 8: write_dst(cpu, insn, lapic_cr8(current_lapic(cpu->emu))); break;
    default: cpu_fault(cpu, X86_UD, 0);
    }
}

OPERATION(XGETBV)
{
    if (!(cpu->regs.cr4 & CR4_OSXSAVE))
        cpu_fault(cpu, X86_UD, 0);
    require(cpu, (uint32_t)cpu->regs.gpr[VM_RCX] == 0);
    cpu->regs.gpr[VM_RAX] = cpu->regs.xcr0;
    cpu->regs.gpr[VM_RDX] = 0;
}

OPERATION(XSETBV)
{
    const uint64_t value = read_edx_eax(cpu);
    if (!(cpu->regs.cr4 & CR4_OSXSAVE))
        cpu_fault(cpu, X86_UD, 0);
    require_ring0(cpu);
    require(cpu, (uint32_t)cpu->regs.gpr[VM_RCX] == 0);
    require(cpu, value == XCR0_X87 || value == (XCR0_X87 | XCR0_SSE) || value == XSAVE_COMPONENTS);
    cpu->regs.xcr0 = value;
}

OPERATION(SMSW)
{
    require_unguarded(cpu);
    operand_write(cpu, insn, insn->dst, insn->dst == OPERAND_MEMORY ? 2 : insn->size, cpu->regs.cr0);
}

OPERATION(LMSW)
{
    require_ring0(cpu);
    const uint64_t kept = cpu->regs.cr0 & (~CR0_STATUS_WORD | CR0_PE);
    cpu->regs.cr0 = kept | (read_src(cpu, insn) & CR0_STATUS_WORD);
    cpu_yield(cpu);
}

OPERATION(CLTS)
{
    require_ring0(cpu);
    cpu->regs.cr0 &= ~CR0_TS;
    cpu_yield(cpu);
}

/* ---- Debug registers ---- */

#define DR6_WRITABLE UINT64_C(0xe00f)
#define DR7_WRITABLE UINT64_C(0xffff23ff)

static uint32_t debug_register(struct cpu *cpu, uint32_t number)
{
    const bool alias = number == 4 || number == 5;
    if (number > 7 || (alias && cpu->regs.cr4 & CR4_DE))
        cpu_fault(cpu, X86_UD, 0);
    require_ring0(cpu);
    if (cpu->regs.dr[7] & DR7_GENERAL_DETECT) {
        cpu->regs.dr[6] = (cpu->regs.dr[6] & ~DR6_MATCHES) | DR6_DETECTED;
        cpu_fault(cpu, X86_DB, 0);
    }
    return alias ? number + 2 : number;
}

OPERATION(MOV_FROM_DR)
{
    write_dst(cpu, insn, cpu->regs.dr[debug_register(cpu, insn->reg)]);
}

OPERATION(MOV_TO_DR)
{
    const uint32_t number = debug_register(cpu, insn->reg);
    uint64_t value = read_src(cpu, insn);

    require(cpu, number < 6 || value <= UINT32_MAX);
    if (number == 6)
        value = (value & DR6_WRITABLE) | DR6_FIXED;
    else if (number == 7)
        value = (value & DR7_WRITABLE) | DR7_FIXED;
    cpu->regs.dr[number] = value;
    mmu_sync(cpu);
}
