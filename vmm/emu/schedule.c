#include "base/random.h"
#include "vmm/emu/costs.h"
#include "vmm/emu/emu.h"

/* The quantum grows from the one to the other while no vCPU waits for another. */
#define LEAST_QUANTUM 1000
#define MOST_QUANTUM 8000
#define SPIN_LEAD 150

static void move_clock(struct cpu *cpu, uint64_t time)
{
    if (time > cpu_time(cpu))
        cpu_spend(cpu, time - cpu_time(cpu));
    cpu_yield(cpu);
}

static uint64_t due_time(const struct emu *emu, const struct emu_vcpu *vcpu)
{
    const uint64_t clock = cpu_time(&vcpu->cpu);
    if (vcpu->activity == ACTIVITY_RUNNING)
        return clock;
    const uint64_t timer = emu->irqchip.lapics[vcpu->vcpu.index].timer_deadline;
    return MAX(clock, vcpu->activity == ACTIVITY_HELD ? MIN(timer, vcpu->held_until) : timer);
}

static void find_others_due(struct emu *emu)
{
    struct schedule *const schedule = &emu->schedule;
    schedule->due[emu->cpu->regs.index] = schedule->others_due = VM_NEVER;
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        schedule->others_due = MIN(schedule->others_due, schedule->due[index]);
}

/* ---- Waking ---- */

static bool has_reason_to_wake(const struct emu *emu, const struct emu_vcpu *vcpu)
{
    const struct lapic *const apic = &emu->irqchip.lapics[vcpu->vcpu.index];
    const struct cpu_regs *const regs = &vcpu->cpu.regs;
    if (vcpu->activity == ACTIVITY_HELD && cpu_time(&vcpu->cpu) >= vcpu->held_until)
        return true;
    return (vcpu->activity == ACTIVITY_HALTED || vcpu->activity == ACTIVITY_HELD) &&
           ((apic->signals & LAPIC_SIGNAL_NMI && !regs->nmi_blocked) ||
            (apic->pending_vector && regs->flags & RFLAGS_IF));
}

static void wake(struct emu *emu, struct emu_vcpu *vcpu)
{
    struct schedule *const schedule = &emu->schedule;
    const uint64_t sent = MAX(schedule->now, schedule->ordered);
    vcpu->activity = ACTIVITY_RUNNING;
    if (emu->vcpu_count > 1 && sent > cpu_time(&vcpu->cpu))
        move_clock(&vcpu->cpu,
                   sent + COST_WAKE_LEAST + random_next(&schedule->random) % (COST_WAKE_MOST - COST_WAKE_LEAST));
    else
        move_clock(&vcpu->cpu, sent);
    cpu_spend(&vcpu->cpu, delays_lateness(emu->engine.delays, DELAY_WAKE, vcpu->vcpu.index, sent));
    cpu_yield(&vcpu->cpu);
}

static void take_signals(struct emu *emu, struct emu_vcpu *vcpu, struct lapic *apic)
{
    if (apic->signals & LAPIC_SIGNAL_INIT) {
        cpu_init(&vcpu->cpu.regs);
        vcpu->activity = ACTIVITY_AWAITING_STARTUP;
        vcpu->waits = false;
    }
    if (apic->signals & LAPIC_SIGNAL_STARTUP && vcpu->activity == ACTIVITY_AWAITING_STARTUP) {
        cpu_start_up(&vcpu->cpu.regs, apic->startup_vector);
        wake(emu, vcpu);
    }
    apic->signals &= ~(LAPIC_SIGNAL_INIT | LAPIC_SIGNAL_STARTUP);
    mmu_sync(&vcpu->cpu);
}

static void take_news(struct emu *emu)
{
    struct schedule *const schedule = &emu->schedule;
    schedule->has_news = false;
    emu->other_steps++;
    for (uint32_t index = 0; index < emu->vcpu_count; index++) {
        struct emu_vcpu *const vcpu = &emu->vcpus[index];
        struct lapic *const apic = &emu->irqchip.lapics[index];
        if (unlikely(apic->signals & (LAPIC_SIGNAL_INIT | LAPIC_SIGNAL_STARTUP)))
            take_signals(emu, vcpu, apic);
        if (has_reason_to_wake(emu, vcpu))
            wake(emu, vcpu);
        schedule->due[index] = due_time(emu, vcpu);
    }
    find_others_due(emu);
    schedule->turn_end = MIN(schedule->turn_end, saturating_add(schedule->others_due, schedule->quantum));
}

/* ---- Turns ---- */

static bool any_runs(const struct emu *emu)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        if (emu->vcpus[index].activity == ACTIVITY_RUNNING)
            return true;
    return false;
}

static void start_turn(struct emu *emu, uint32_t index)
{
    struct schedule *const schedule = &emu->schedule;
    emu->cpu = &emu->vcpus[index].cpu;
    find_others_due(emu);
    /* Turns of one length could fall in step with a loop. */
    const uint64_t length = schedule->quantum - random_next(&schedule->random) % (schedule->quantum / 4);
    schedule->turn_end = saturating_add(schedule->others_due, length);
}

static enum schedule_choice pass_turn(struct emu *emu)
{
    struct schedule *const schedule = &emu->schedule;
    struct emu_vcpu *const leaving = current_vcpu(emu);
    const uint64_t own = due_time(emu, leaving), first = MIN(own, schedule->others_due);
    if (first > schedule->now && leaving->activity != ACTIVITY_RUNNING && !any_runs(emu))
        return SCHEDULE_IDLE;

    if (leaving->activity == ACTIVITY_RUNNING && schedule->turn_end != 0) {
        leaving->mid_block = true;
        schedule->quantum = MIN(schedule->quantum + schedule->quantum / 8, MOST_QUANTUM);
    }
    uint32_t index = 0;
    emu->other_steps++;
    schedule->due[leaving->vcpu.index] = own;
    while (schedule->due[index] != first)
        index++;
    start_turn(emu, index);

    struct emu_vcpu *const next = current_vcpu(emu);
    if (next->activity != ACTIVITY_RUNNING) {
        move_clock(&next->cpu, first);
        lapic_advance(current_lapic(emu), first);
        next->activity = has_reason_to_wake(emu, next) ? ACTIVITY_RUNNING : next->activity;
    }
    return SCHEDULE_AGAIN;
}

void schedule_advance(struct emu *emu, uint64_t until)
{
    struct schedule *const schedule = &emu->schedule;
    const uint64_t reached = MIN(cpu_time(emu->cpu), schedule->others_due);
    schedule->now = MAX(schedule->now, MIN(reached, until));
}

enum schedule_choice schedule_choose(struct emu *emu)
{
    struct schedule *const schedule = &emu->schedule;
    struct emu_vcpu *const vcpu = current_vcpu(emu);
    struct lapic *const apic = current_lapic(emu);
    const uint64_t clock = cpu_time(&vcpu->cpu);

    if (unlikely(clock >= apic->timer_deadline)) {
        lapic_advance(apic, clock);
        emu->other_steps++;
        return SCHEDULE_AGAIN;
    }
    if (unlikely(schedule->has_news)) {
        take_news(emu);
        return SCHEDULE_AGAIN;
    }
    if (vcpu->activity == ACTIVITY_RUNNING && likely(clock < schedule->turn_end))
        return SCHEDULE_RUN;
    return pass_turn(emu);
}

uint64_t schedule_next_timer(const struct emu *emu)
{
    return MIN(due_time(emu, current_vcpu(emu)), emu->schedule.others_due);
}

bool schedule_all_dead(const struct emu *emu)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        if (emu->vcpus[index].activity == ACTIVITY_HELD ||
            (emu->vcpus[index].activity != ACTIVITY_AWAITING_STARTUP && emu->vcpus[index].cpu.regs.flags & RFLAGS_IF))
            return false;
    return true;
}

/* ---- From instructions ---- */

void schedule_order(struct cpu *cpu)
{
    struct schedule *const schedule = &cpu->emu->schedule;
    if (!cpu->insn)
        return;
    if (cpu_time(cpu) - 1 > schedule->others_due) {
        schedule->turn_end = 0;
        cpu_wait(cpu);
    }
    schedule->ordered = cpu_time(cpu);
}

void schedule_note_news(struct emu *emu)
{
    emu->schedule.has_news = true;
    cpu_yield(emu->cpu);
}

void schedule_note_spin(struct cpu *cpu)
{
    struct schedule *const schedule = &cpu->emu->schedule;
    if (cpu_time(cpu) > saturating_add(schedule->others_due, SPIN_LEAD)) {
        schedule->turn_end = 0;
        cpu_yield(cpu);
    }
}

void schedule_note_stall(struct emu *emu)
{
    emu->schedule.quantum = LEAST_QUANTUM;
}

/* ---- Starting ---- */

void schedule_init(struct emu *emu)
{
    emu->schedule =
        (struct schedule){.turn_end = VM_NEVER, .others_due = VM_NEVER, .quantum = LEAST_QUANTUM, .has_news = true};
    emu->schedule.random = random_start(0, RANDOM_SCHEDULER);
}

/* A saved boot does not hold who has which page, so here all clocks meet and every page is shared again. */
void schedule_reseed(struct emu *emu, uint64_t seed)
{
    uint64_t latest = 0;
    emu->schedule.random = random_start(seed, RANDOM_SCHEDULER);
    emu->other_steps++;
    if (emu->vcpu_count == 1)
        return;
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        latest = MAX(latest, cpu_time(&emu->vcpus[index].cpu));
    for (uint32_t index = 0; index < emu->vcpu_count; index++) {
        struct cpu *const cpu = &emu->vcpus[index].cpu;
        cpu->shadow_time = cpu->shadow_time == cpu_time(cpu) ? latest : VM_NEVER;
        move_clock(cpu, latest);
    }
    sharing_reset(emu);
    schedule_note_news(emu);
}
