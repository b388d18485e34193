/*
 * The engine's loop. Between two instructions, and in this order: traps of the last one, the end of the run, timers
 * and the choice of a vCPU, interrupts, the guest's own breakpoint, the tracer's. Coming here more often than needed
 * changes nothing, which is why probes, the JIT and the ends of runs are invisible.
 */
#include <stdatomic.h>

#include "vmm/emu/emu.h"
#include "vmm/emu/interp/system.h"
#include "vmm/emu/jit/jit.h"

/* How many instructions may run before vm_interrupt is noticed. */
#define MAX_BUDGET UINT64_C(1000000)

enum abandonment {
    BY_FAULT = 1,
    BY_WAIT,
};

/* ---- Exceptions ---- */

_Noreturn void cpu_fault(struct cpu *cpu, enum x86_vector vector, uint32_t error_code)
{
    cpu->exception.vector = vector;
    cpu->exception.error_code = error_code;
    longjmp(*cpu->on_exception, BY_FAULT);
}

/* No interrupt comes between, as none would if the instruction had gone on at once. */
_Noreturn void cpu_wait(struct cpu *cpu)
{
    cpu->budget++;
    cpu_yield(cpu);
    cpu->shadow_time = cpu_time(cpu);
    cpu->regs.rip = cpu->insn_rip;
    cpu->regs.delayed_traps = cpu->emu->debug_traps & DR6_MATCHES;
    cpu->emu->debug_traps = 0;
    vcpu_of_cpu(cpu)->waits = true;
    cpu->emu->in_focus = false;
    cpu->emu->other_steps++;
    watchpoints_forget_reads(cpu->emu);
    longjmp(*cpu->on_exception, BY_WAIT);
}

void cpu_repeat(struct cpu *cpu)
{
    cpu->regs.rip = cpu->insn_rip;
    cpu->regs.flags |= RFLAGS_RF;
    cpu->uncounted++;
    breakpoint_note_unfinished(cpu->emu);
    cpu_yield(cpu);
}

static bool is_contributory(uint32_t vector)
{
    return vector == X86_DE || (vector >= X86_TS && vector <= X86_GP);
}

static bool is_double_fault(uint32_t first, uint32_t second)
{
    if (first == X86_PF)
        return second == X86_PF || is_contributory(second);
    return is_contributory(first) && is_contributory(second);
}

static void deliver(struct emu *emu, struct cpu_event event)
{
    emu->cpu->insn = NULL;
    emu->cpu->insn_rip = emu->cpu->regs.rip;
    emu->delivering = event.kind == EVENT_EXTERNAL ? X86_NMI : event.vector;
    interrupt_deliver(emu->cpu, event);
    emu->delivering = NO_VECTOR;
    emu->other_steps++;
}

static void take_fault(struct emu *emu)
{
    struct cpu *cpu = emu->cpu;
    struct cpu_event event = {EVENT_FAULT, cpu->exception.vector, cpu->exception.error_code};

    if (emu->fetching) {
        cpu_spend(cpu, 1);
    } else {
        cpu->regs.rip = cpu->insn_rip;
        if (emu->delivering == NO_VECTOR) {
            cpu->uncounted++;
            breakpoint_note_unfinished(emu);
        }
    }
    cpu_yield(cpu);
    watchpoints_forget_reads(emu);
    emu->fetching = emu->breakpoint_fired = false;
    emu->debug_traps = cpu->regs.delayed_traps = 0;

    if (event.vector == X86_PF)
        cpu->regs.cr2 = cpu->exception.address;
    if (emu->delivering == X86_DF) {
        emu->delivering = NO_VECTOR;
        emu->shut_down = true;
        emu->other_steps++;
        return;
    }
    if (is_double_fault(emu->delivering, event.vector))
        event = (struct cpu_event){EVENT_FAULT, X86_DF, 0};
    deliver(emu, event);
}

static void raise_debug(struct emu *emu, uint64_t causes)
{
    uint64_t *status = &emu->cpu->regs.dr[6];
    *status = (*status & ~DR6_MATCHES) | causes;
    deliver(emu, (struct cpu_event){EVENT_TRAP, X86_DB, 0});
    emu->debug_traps = 0;
}

/* ---- Interrupts ---- */

static bool take_interrupt(struct emu *emu)
{
    struct cpu_regs *regs = &emu->cpu->regs;
    struct lapic *apic = current_lapic(emu);

    if (apic->signals & LAPIC_SIGNAL_NMI && !regs->nmi_blocked) {
        apic->signals &= ~LAPIC_SIGNAL_NMI;
        regs->nmi_blocked = true;
        deliver(emu, (struct cpu_event){EVENT_EXTERNAL, X86_NMI, 0});
        return true;
    }
    if (!apic->pending_vector || !(regs->flags & RFLAGS_IF))
        return false;
    deliver(emu, (struct cpu_event){EVENT_EXTERNAL, lapic_acknowledge(apic), 0});
    return true;
}

/* ---- Instructions ---- */

/* Whether the instruction may go on to run. */
static bool pass_breakpoints(struct emu *emu)
{
    struct cpu *cpu = emu->cpu;
    const bool resuming = cpu->regs.flags & RFLAGS_RF;

    if (emu->breakpoint_fired) {
        emu->breakpoint_fired = false;
        return true;
    }
    const uint64_t matches = debug_match_fetch(&cpu->regs, fetch_address(&cpu->regs, cpu->regs.rip));
    if (matches && !resuming && !cpu->regs.delayed_traps) {
        cpu_spend(cpu, 1);
        raise_debug(emu, matches);
        return false;
    }
    struct engine_breakpoint *breakpoint = breakpoint_at(emu, cpu->regs.rip);
    const bool restarted = resuming && breakpoint_take_unfinished(emu);
    if (!breakpoint || restarted)
        return true;
    breakpoint_fire(cpu, breakpoint);
    return cpu->budget > 0;
}

/* Runs one instruction, with all that the faster ways leave out. */
static void run_one(struct emu *emu)
{
    struct cpu *cpu = emu->cpu;
    struct insn insn;

    block_fetch_insn(cpu, &insn);
    if ((unlikely(emu->engine.delays) && chaos_arrive(emu, &insn)) || !pass_breakpoints(emu))
        return;
    emu->debug_traps = (cpu->regs.delayed_traps & DR6_MATCHES) | (cpu->regs.flags & RFLAGS_TF ? DR6_SINGLE_STEP : 0);
    cpu->regs.delayed_traps = 0;
    cpu->regs.flags &= ~RFLAGS_RF;
    if (emu->debug_traps) {
        cpu->deadline = cpu_time(cpu) + 1;
        cpu->budget = 1;
    }
    cpu_execute(cpu, &insn);
    cpu->insn = NULL;
}

static void interpret(struct cpu *cpu, const struct block *block)
{
    if (unlikely(block->breakpoint))
        breakpoint_fire(cpu, block->breakpoint);
    block_interpret(cpu, block, 0, block->count);
}

static void run_blocks(struct emu *emu)
{
    struct cpu *cpu = emu->cpu;
    struct emu_vcpu *const vcpu = current_vcpu(emu);
    if (vcpu->mid_block) {
        vcpu->mid_block = false;
        uint32_t index;
        const struct block *const block = block_around(cpu, &index);
        if (block && index) /* lest a new block start here */
            block_interpret(cpu, block, index, block->count);
    }
    while (cpu->budget > 0) {
        struct block *block = block_fetch(cpu);
        if (unlikely(cpu->budget <= 0))
            break;
        if (unlikely(!block))
            run_one(emu);
        else if (!cpu->jit || unlikely(emu->observes) || !jit_run(cpu, block))
            interpret(cpu, block);
    }
}

static bool needs_single_step(const struct emu *emu)
{
    const struct cpu_regs *regs = &emu->cpu->regs;
    return emu->breakpoint_fired || emu->in_focus || regs->flags & (RFLAGS_TF | RFLAGS_RF) || regs->delayed_traps ||
           (debug_registers_armed(regs) && debug_watches_fetches(regs)) || cpu_checks_alignment(regs);
}

/* Each step takes time, so a budget of `most_steps` cannot go past them. */
static void run_vcpu(struct emu *emu, uint64_t until, uint64_t most_steps)
{
    struct cpu *cpu = emu->cpu;
    struct emu_vcpu *const vcpu = current_vcpu(emu);
    const struct lapic *apic = current_lapic(emu);
    const uint64_t now = cpu_time(cpu);
    /* The machine's time stands still while another vCPU is behind. */
    const uint64_t own_end = MIN(MIN(vcpu->vcpu.alarm, emu->schedule.turn_end), apic->timer_deadline);
    const uint64_t end = until <= emu->schedule.others_due ? MIN(until, own_end) : own_end;
    const bool held_back = cpu->shadow_time == now && (apic->pending_vector || apic->signals);

    if (unlikely(emu->code.needs_tidying))
        code_cache_tidy(emu);
    if (unlikely(cpu_checks_alignment(&cpu->regs) != vcpu->tlb.checks_alignment))
        mmu_check_alignment(cpu, !vcpu->tlb.checks_alignment);
    if (vcpu->waits) {
        vcpu->waits = false;
        emu->breakpoint_fired = breakpoint_at(emu, cpu->regs.rip) || debug_registers_armed(&cpu->regs);
    }
    const uint64_t allowance = unlikely(emu->engine.delays) ? chaos_allowance(emu) : UINT64_MAX;
    cpu->interrupt_waiting = apic->pending_vector;
    cpu->watches_system_calls = emu->engine.delays;
    emu->in_focus = emu->engine.focus.steps && emu->engine.focus.cpu == &vcpu->vcpu;
    cpu->budget = held_back || end <= now || emu->in_focus || !allowance
                      ? 1
                      : (int64_t)MIN(end - now, MIN(most_steps, allowance));
    cpu->deadline = now + cpu->budget;
    if (needs_single_step(emu) || !allowance)
        run_one(emu);
    else
        run_blocks(emu);
    cpu_yield(cpu);
}

/* ---- The loop ---- */

/* False if vm_interrupt ended the wait. */
static bool wait_idle(struct emu *emu, uint64_t until)
{
    const uint64_t wake = MIN(until, schedule_next_timer(emu));
    emu->schedule.now = vmm_idle(emu->vm, emu->schedule.now, wake);
    return emu->schedule.now == wake;
}

struct vm_moment emu_moment(struct engine *engine)
{
    const struct emu *const emu = emu_of(engine);
    struct vm_moment moment = {emu->other_steps, emu->schedule.now, emu->breakpoint_fired};
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        moment.step += cpu_instructions(&emu->vcpus[index].cpu);
    return moment;
}

static void tell_observers(struct emu *emu)
{
    const bool has_stepped = emu->in_focus && !emu->breakpoint_fired;
    emu->in_focus = false;
    if (emu->watchpoints.has_news)
        watchpoints_report(emu);
    if (has_stepped)
        vmm_stepped(&current_vcpu(emu)->vcpu);
}

/* The instruction was about to run when this moment was noted, so nothing comes between and its fetch cannot fault. */
static void enter_hit(struct emu *emu)
{
    struct insn insn;
    block_fetch_insn(emu->cpu, &insn);
    pass_breakpoints(emu);
    emu->breakpoint_fired = true;
}

/* The machine's time is brought up to date only now and then, so it may have been further behind the first time. */
static enum engine_stop stop_at_goal(struct emu *emu, const struct vm_moment *goal)
{
    const bool is_exact = emu_moment(&emu->engine).step == goal->step;
    if (is_exact && goal->time)
        emu->schedule.now = goal->time;
    if (is_exact && goal->in_hit && !emu->breakpoint_fired)
        enter_hit(emu);
    current_vcpu(emu)->mid_block = true;
    return emu->stop_requested ? ENGINE_STOP_REQUESTED : ENGINE_STOP_TIME;
}

static __attribute__((noinline)) enum engine_stop run_until(struct emu *emu, const uint64_t last_time)
{
    const struct vm_moment *const goal = emu->engine.goal;
    for (;;) {
        if (emu->debug_traps)
            raise_debug(emu, emu->debug_traps);
        if (unlikely(emu->in_focus || emu->watchpoints.has_news))
            tell_observers(emu);
        const int64_t steps_left = goal ? (int64_t)(goal->step - emu_moment(&emu->engine).step) : INT64_MAX;
        const uint64_t until = steps_left > 0 ? last_time : MIN(last_time, goal->time);
        schedule_advance(emu, until);
        if (emu->shut_down)
            return ENGINE_STOP_TRIPLE_FAULT;
        if (emu->stop_requested || atomic_load_explicit(&emu->interrupted, memory_order_relaxed))
            return ENGINE_STOP_REQUESTED;
        if (unlikely(steps_left < 0 || (steps_left == 0 && emu->schedule.now >= goal->time)))
            return stop_at_goal(emu, goal);
        if (emu->schedule.now >= until || cpu_time(emu->cpu) >= current_vcpu(emu)->vcpu.alarm)
            return ENGINE_STOP_TIME;

        const enum schedule_choice choice = emu->breakpoint_fired ? SCHEDULE_RUN : schedule_choose(emu);
        if (choice == SCHEDULE_RUN) {
            if (emu->breakpoint_fired || emu->cpu->shadow_time == cpu_time(emu->cpu) || !take_interrupt(emu))
                run_vcpu(emu, until, MIN((uint64_t)MAX(steps_left, 1), MAX_BUDGET));
        } else if (choice == SCHEDULE_IDLE) {
            if (schedule_all_dead(emu) || MIN(until, schedule_next_timer(emu)) == VM_NEVER)
                return ENGINE_STOP_HALTED;
            if (!wait_idle(emu, until))
                return ENGINE_STOP_REQUESTED;
        }
    }
}

enum engine_stop emu_run(struct emu *emu, uint64_t until)
{
    emu->is_running = true;
    if (setjmp(emu->on_exception) == BY_FAULT)
        take_fault(emu);

    const enum engine_stop stop = run_until(emu, until);
    if (stop == ENGINE_STOP_REQUESTED) {
        emu->stop_requested = false;
        atomic_store(&emu->interrupted, false);
    }
    emu->is_running = false;
    return stop;
}
