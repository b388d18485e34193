/* An int3 has trapped: fire its breakpoint once and get past it, or hand it to the guest whose own it is. */
#include "vmm/kvm/kvm.h"

#define X86_INT 0xcd

static void drop_restart(struct kvm *kvm, uint32_t index)
{
    kvm->restart_count--;
    memmove(&kvm->restarts[index], &kvm->restarts[index + 1], (kvm->restart_count - index) * sizeof *kvm->restarts);
}

/* A fault that is never retried leaves its entry behind, so the oldest makes room. */
void kvm_expect_restart(struct kvm_cpu *cpu, uint64_t rip, uint64_t rsp)
{
    struct kvm *kvm = cpu->kvm;
    if (kvm->restart_count == MAX_RESTARTS)
        drop_restart(kvm, 0);
    struct kvm_restart *restart = &kvm->restarts[kvm->restart_count++];
    restart->rip = rip;
    memcpy(restart->gpr, cpu->regs.gpr, sizeof restart->gpr);
    restart->gpr[VM_RSP] = rsp;
}

static bool is_restart(const struct kvm_cpu *cpu)
{
    struct kvm *kvm = cpu->kvm;
    for (uint32_t i = 0; i < kvm->restart_count; i++) {
        const struct kvm_restart *restart = &kvm->restarts[i];
        if (restart->rip == cpu->regs.rip && memcmp(restart->gpr, cpu->regs.gpr, sizeof restart->gpr) == 0) {
            drop_restart(kvm, i);
            return true;
        }
    }
    return false;
}

/* KVM pushes the address after the instruction. */
static void hand_back(struct kvm_cpu *cpu)
{
    kvm_set_debug(cpu, KVM_GUESTDBG_INJECT_BP);
}

/* If the byte has gone since it trapped, the vCPU just runs what is there now. AMD traps `int $3` too. */
static bool stands_at_int3(struct kvm_cpu *cpu)
{
    const uint8_t *first = kvm_byte_at(cpu, kvm_pc(cpu));
    if (!first || *first != X86_INT)
        return first && *first == X86_INT3;
    const uint8_t *vector = kvm_byte_at(cpu, kvm_pc(cpu) + 1);
    return vector && *vector == X86_BP;
}

/* The hit may have cleared or replaced its breakpoint, so this looks again. */
void kvm_pay_step(struct kvm_cpu *cpu)
{
    struct trap_site site;
    cpu->kvm->current = cpu;
    cpu->owes_step = false;
    if (kvm_pc(cpu) != cpu->owed_address || !kvm_find_site(cpu, &site))
        return;
    if (site.breakpoint->original == X86_INT3)
        hand_back(cpu);
    else if (!kvm_emulate(cpu, &site))
        cpu->owes_step = !kvm_single_step(cpu, &site);
}

/* False if it has fired for this instruction already. */
static bool fire(struct kvm_cpu *cpu, const struct trap_site *site)
{
    cpu->owes_step = true;
    cpu->owed_address = site->address;
    if (is_restart(cpu))
        return false;
    cpu->kvm->hits++;
    vmm_hit(&cpu->vcpu, &site->breakpoint->base);
    return true;
}

void kvm_step_in_focus(struct kvm_cpu *cpu)
{
    struct trap_site site;
    bool is_done = true;
    cpu->kvm->current = cpu;
    if (kvm_find_site(cpu, &site)) {
        if (!cpu->owes_step || cpu->owed_address != site.address)
            fire(cpu, &site);
        if (cpu->kvm->stop != ENGINE_STOP_TIME)
            return;
        kvm_pay_step(cpu);
        is_done = !cpu->owes_step;
    } else if (stands_at_int3(cpu)) {
        hand_back(cpu);
    } else {
        cpu->owes_step = false;
        is_done = kvm_single_step(cpu, &(struct trap_site){NULL, site.address, kvm_byte_at(cpu, site.address)});
    }
    if (is_done)
        vmm_stepped(&cpu->vcpu);
}

void kvm_handle_trap(struct kvm_cpu *cpu)
{
    struct kvm *kvm = cpu->kvm;
    struct trap_site site;
    if (cpu->run->debug.arch.exception == X86_DB)
        kvm_handle_debug_trap(cpu);
    if (cpu->run->debug.arch.exception != X86_BP)
        return;
    if (!kvm_find_site(cpu, &site)) {
        if (stands_at_int3(cpu))
            hand_back(cpu);
        return;
    }

    kvm->hit_exits++;
    if (kvm->stop != ENGINE_STOP_TIME)
        return; /* another vCPU has ended the run; this one traps again in the next */
    const uint64_t clearings = kvm->clearings;
    if (!fire(cpu, &site))
        return;

    /* Mostly the hit has left all as it was, and kvm_pay_step need not look again. */
    if (kvm->clearings == clearings && kvm->stop == ENGINE_STOP_TIME && kvm_pc(cpu) == site.address &&
        kvm_emulate(cpu, &site))
        cpu->owes_step = false;
    else
        kvm_store_regs(cpu); /* it may have changed some */
}
