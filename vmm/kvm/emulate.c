/*
 * The displaced instruction, run on the host by the emulator's interpreter. The int3 stays in place, so other vCPUs
 * run on and miss nothing. We stand in for the MMU: we check rights, set accessed and dirty bits, and raise faults.
 */
#include "vmm/kvm/kvm.h"

#define PTE_KEY (UINT64_C(15) << 59)

struct host_mmu {
    const struct kvm_cpu *cpu;
    bool faulted;
    uint64_t fault_address;
    uint32_t fault_code;
    struct paging_walk walk; /* the last */
};

static uint8_t *page_fault(struct host_mmu *mmu, uint64_t address, bool write, bool present)
{
    mmu->faulted = true;
    mmu->fault_address = address;
    mmu->fault_code =
        (present ? PF_ERROR_PRESENT : 0) | (write ? PF_ERROR_WRITE : 0) | (mmu->cpu->regs.cpl == 3 ? PF_ERROR_USER : 0);
    return NULL;
}

static bool is_allowed(const struct kvm_cpu *cpu, uint64_t rights, bool write)
{
    const struct kvm_sregs *sregs = kvm_sregs(cpu);
    const bool user = cpu->regs.cpl == 3;
    if (write && !(rights & PTE_WRITABLE) && (user || (sregs->cr0 & CR0_WP)))
        return false;
    if (user)
        return rights & PTE_USER;
    return !(rights & PTE_USER) || !(sregs->cr4 & CR4_SMAP) || (cpu->regs.rflags & RFLAGS_AC);
}

/* Sets the accessed bits, and for a write the dirty bit. False if another vCPU has changed an entry since the walk. */
static bool mark_used(const struct paging_walk *walk, bool write)
{
    for (uint32_t i = 0; i < walk->depth; i++) {
        const uint64_t bits = write && i == walk->depth - 1 ? PTE_ACCESSED | PTE_DIRTY : PTE_ACCESSED;
        _Atomic uint64_t *const slot = walk->steps[i].slot;
        uint64_t entry = walk->steps[i].entry;
        if ((entry & bits) != bits && !atomic_compare_exchange_strong(slot, &entry, entry | bits))
            return false;
    }
    return true;
}

/* Called only in long mode. A NULL with no fault noted leaves the instruction to the processor. */
static uint8_t *map_address(void *context, uint64_t address, bool write)
{
    struct host_mmu *mmu = context;
    const struct kvm_sregs *sregs = kvm_sregs(mmu->cpu);
    const struct paging paging = paging_of(mmu->cpu->kvm->ram, sregs->cr0, sregs->cr3, sregs->cr4, sregs->efer);
    const struct paging_walk *const walk = &mmu->walk;
    if (kvm_watches_near(mmu->cpu->kvm, address))
        return NULL;
    const enum paging_result result = paging_walk(&paging, address, &mmu->walk);
    if (result != PAGING_MAPPED)
        return result == PAGING_INVALID ? NULL : page_fault(mmu, address, write, false);
    if (walk->steps[walk->depth - 1].entry & PTE_KEY)
        return NULL;
    if (!is_allowed(mmu->cpu, walk->rights, write))
        return page_fault(mmu, address, write, true);
    return mark_used(walk, write) ? ram_at(paging.ram, walk->physical, 1) : NULL;
}

static void raise_page_fault(struct kvm_cpu *cpu, const struct host_mmu *mmu)
{
    struct kvm_vcpu_events events;
    kvm_store_regs(cpu);
    kvm_sregs(cpu)->cr2 = mmu->fault_address;
    if (!kvm_flush_regs(cpu) || !KVM_CPU_CALL(cpu, KVM_SET_SREGS, kvm_sregs(cpu)) ||
        !KVM_CPU_CALL(cpu, KVM_GET_VCPU_EVENTS, &events))
        return;
    events.flags = 0;
    events.exception.injected = true;
    events.exception.nr = X86_PF;
    events.exception.has_error_code = true;
    events.exception.error_code = mmu->fault_code;
    KVM_CPU_CALL(cpu, KVM_SET_VCPU_EVENTS, &events);
    kvm_expect_restart(cpu, cpu->regs.rip, cpu->regs.gpr[VM_RSP]);
}

/* The guest may have rewritten the bytes after the first. */
static bool is_decoded(const struct trap_site *site)
{
    const struct planted_breakpoint *breakpoint = site->breakpoint;
    const size_t length = breakpoint->insn.length;
    bool is_same = breakpoint->decoded && site->address == breakpoint->base.address &&
                   site->address % VM_PAGE_SIZE + length <= VM_PAGE_SIZE;
    for (size_t i = 1; is_same && i < length; i++)
        is_same = site->byte[i] == breakpoint->code[i];
    return is_same;
}

static const struct insn *decode(struct kvm_cpu *cpu, const struct trap_site *site)
{
    struct planted_breakpoint *breakpoint = site->breakpoint;
    if (is_decoded(site))
        return &breakpoint->insn;
    const size_t size = kvm_read_code(cpu, site, breakpoint->code);
    const bool known = step_decode(breakpoint->code, size, site->address, &breakpoint->insn);
    breakpoint->decoded = known && site->address == breakpoint->base.address;
    return known ? &breakpoint->insn : NULL;
}

static void set_sti_shadow(struct kvm_cpu *cpu, bool on)
{
    struct kvm_vcpu_events events;
    if (!KVM_CPU_CALL(cpu, KVM_GET_VCPU_EVENTS, &events))
        return;
    events.flags = KVM_VCPUEVENT_VALID_SHADOW;
    events.interrupt.shadow = on ? KVM_X86_SHADOW_INT_STI : 0;
    KVM_CPU_CALL(cpu, KVM_SET_VCPU_EVENTS, &events);
}

/* These three are about interrupts, which a single step holds off. */
static bool emulate_privileged(struct kvm_cpu *cpu, const struct trap_site *site)
{
    enum {
        X86_HLT = 0xf4,
        X86_CLI = 0xfa,
        X86_STI = 0xfb
    };
    if (cpu->regs.cpl != 0)
        return false;
    switch (site->breakpoint->original) {
    case X86_HLT:
        set_sti_shadow(cpu, false);
        KVM_CPU_CALL(cpu, KVM_SET_MP_STATE, &(struct kvm_mp_state){KVM_MP_STATE_HALTED});
        break;
    case X86_CLI:
        set_sti_shadow(cpu, false);
        cpu->regs.rflags &= ~RFLAGS_IF;
        break;
    case X86_STI:
        set_sti_shadow(cpu, !(cpu->regs.rflags & RFLAGS_IF));
        cpu->regs.rflags |= RFLAGS_IF;
        break;
    default: return false;
    }
    cpu->regs.rip++;
    return true;
}

/* A kernel page that is writable and marked as written stays so while no entry of its walk changes. */
static uint8_t *find_stack_again(const struct kvm_cpu *cpu, uint64_t address)
{
    const struct known_stack *const known = &cpu->stack;
    if (!known->host || known->page != align_down(address, VM_PAGE_SIZE) || known->cr3 != kvm_sregs(cpu)->cr3 ||
        cpu->regs.cpl != 0 || kvm_watches_near(cpu->kvm, address))
        return NULL;
    for (const struct paging_step *step = known->walk.steps; step < known->walk.steps + known->walk.depth; step++)
        if (__atomic_load_n((const uint64_t *)step->slot, __ATOMIC_RELAXED) != step->entry)
            return NULL;
    return known->host + address % VM_PAGE_SIZE;
}

static uint8_t *find_stack(struct kvm_cpu *cpu, uint64_t address, struct host_mmu *mmu)
{
    uint8_t *const host = map_address(mmu, address, true);
    const bool lasts =
        host && mmu->walk.rights == PTE_WRITABLE && mmu->walk.steps[mmu->walk.depth - 1].entry & PTE_DIRTY;
    if (lasts)
        cpu->stack = (struct known_stack){kvm_sregs(cpu)->cr3, align_down(address, VM_PAGE_SIZE),
                                          host - address % VM_PAGE_SIZE, mmu->walk};
    return host;
}

/* Most functions start with one, and the interpreter would take a fifth of the hit. */
static bool emulate_push(struct kvm_cpu *cpu, const struct insn *insn, struct host_mmu *mmu)
{
    const uint64_t top = cpu->regs.gpr[VM_RSP] - sizeof top;
    if (insn->op != OP_PUSH || insn->src >= VM_GPR_COUNT || insn->size != sizeof top || top % sizeof top ||
        (cpu->regs.rflags & RFLAGS_TF))
        return false;
    uint8_t *const slot = find_stack_again(cpu, top) ?: find_stack(cpu, top, mmu);
    if (!slot)
        return false;
    memcpy(slot, &cpu->regs.gpr[insn->src], sizeof top);
    cpu->regs.gpr[VM_RSP] = top;
    cpu->regs.rip += insn->length;
    return true;
}

bool kvm_emulate(struct kvm_cpu *cpu, const struct trap_site *site)
{
    struct host_mmu mmu;
    mmu.cpu = cpu;
    mmu.faulted = false;
    const struct step_memory memory = {.context = &mmu, .map = map_address};
    if (!emulate_privileged(cpu, site)) {
        const struct insn *insn = kvm_in_64bit_code(cpu) ? decode(cpu, site) : NULL;
        if (!insn || !(emulate_push(cpu, insn, &mmu) || step_execute(cpu->kvm->stepper, insn, &cpu->regs, &memory))) {
            if (mmu.faulted)
                raise_page_fault(cpu, &mmu);
            return mmu.faulted;
        }
    }
    cpu->regs.rflags &= ~RFLAGS_RF;
    kvm_store_regs(cpu);
    return true;
}
