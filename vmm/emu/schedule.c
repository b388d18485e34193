/*
 * Which vCPU runs. They take turns in order, and the seed draws the length of each turn. The clock is shared, so two
 * busy vCPUs each run at half speed.
 */
#include "base/random.h"
#include "vmm/emu/emu.h"

#define SHORTEST_TURN 1000
#define LONGEST_TURN 100000

static void take_signals(struct emu *emu, uint32_t index)
{
    struct lapic *apic = &emu->irqchip.lapics[index];
    struct emu_vcpu *vcpu = &emu->vcpus[index];

    if (apic->signals & LAPIC_SIGNAL_INIT) {
        cpu_init(vcpu_regs(emu, index));
        vcpu->activity = ACTIVITY_AWAITING_STARTUP;
    }
    if (apic->signals & LAPIC_SIGNAL_STARTUP && vcpu->activity == ACTIVITY_AWAITING_STARTUP) {
        cpu_start_up(vcpu_regs(emu, index), apic->startup_vector);
        vcpu->activity = ACTIVITY_RUNNING;
    }
    apic->signals &= ~(LAPIC_SIGNAL_INIT | LAPIC_SIGNAL_STARTUP);
    if (index == emu->current)
        mmu_sync(emu);
}

static bool can_run(struct emu *emu, uint32_t index)
{
    const enum activity activity = emu->vcpus[index].activity;
    if (activity != ACTIVITY_HALTED)
        return activity == ACTIVITY_RUNNING;

    const struct lapic *apic = &emu->irqchip.lapics[index];
    const struct cpu_regs *regs = vcpu_regs(emu, index);
    return (apic->signals & LAPIC_SIGNAL_NMI && !regs->nmi_blocked) ||
           (apic->pending_vector && regs->flags & RFLAGS_IF);
}

static void switch_to(struct emu *emu, uint32_t index)
{
    struct emu_vcpu *previous = current_vcpu(emu), *next = &emu->vcpus[index];
    previous->parked = emu->cpu.regs;
    previous->vcpu.gpr = previous->parked.gpr;
    emu->cpu.regs = next->parked;
    next->vcpu.gpr = emu->cpu.regs.gpr;
    emu->current = index;
    mmu_sync(emu);
}

static void start_turn(struct emu *emu, uint32_t index, uint64_t now)
{
    if (index != emu->current)
        switch_to(emu, index);
    current_vcpu(emu)->activity = ACTIVITY_RUNNING;
    emu->turn_end = VM_NEVER;
    if (emu->vcpu_count > 1)
        emu->turn_end = now + SHORTEST_TURN + random_next(&emu->random) % (LONGEST_TURN - SHORTEST_TURN);
}

bool schedule_next_vcpu(struct emu *emu, uint64_t now)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++) {
        struct lapic *apic = &emu->irqchip.lapics[index];
        if (now >= apic->timer_deadline)
            lapic_advance(apic, now);
        if (unlikely(apic->signals & (LAPIC_SIGNAL_INIT | LAPIC_SIGNAL_STARTUP)))
            take_signals(emu, index);
    }
    if (current_vcpu(emu)->activity == ACTIVITY_RUNNING && (now < emu->turn_end || emu->cpu.shadow_time == now))
        return true;

    for (uint32_t step = 1; step <= emu->vcpu_count; step++) {
        const uint32_t index = (emu->current + step) % emu->vcpu_count;
        if (can_run(emu, index)) {
            start_turn(emu, index, now);
            return true;
        }
    }
    return false;
}

uint64_t schedule_next_timer(const struct emu *emu)
{
    uint64_t deadline = VM_NEVER;
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        deadline = MIN(deadline, emu->irqchip.lapics[index].timer_deadline);
    return deadline;
}

bool schedule_all_dead(struct emu *emu)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        if (emu->vcpus[index].activity != ACTIVITY_AWAITING_STARTUP && vcpu_regs(emu, index)->flags & RFLAGS_IF)
            return false;
    return true;
}

void schedule_end_turn(struct cpu *cpu)
{
    struct emu *emu = cpu->emu;
    for (uint32_t index = 0; index < emu->vcpu_count; index++) {
        if (index != emu->current && can_run(emu, index)) {
            emu->turn_end = cpu_time(cpu);
            cpu_yield(cpu);
            return;
        }
    }
}
