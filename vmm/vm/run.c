/*
 * The run loop. The engine runs up to the next device event or timer; that fires with every vCPU standing still, and
 * the engine runs again. Events are the guest's, and timers are the observer's: no event waits for a timer or a stop.
 */
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "vmm/channel/channel.h"
#include "vmm/devices/console.h"
#include "vmm/history/internal.h"
#include "vmm/state/boot_cache.h"

/* A realtime guest that has fallen further behind the host than this does not try to catch up. */
#define MAX_LAG (100 * NS_PER_MS)

static void leave_engine(struct vm *vm)
{
    if (vm->in_engine)
        vm->engine->ops->request_stop(vm->engine);
}

struct device_event *vmm_add_event(struct vm *vm, void (*fire)(void *context), void *context)
{
    struct device_event *const event = must_malloc(sizeof *event);
    *event = (struct device_event){VM_NEVER, fire, context};
    VEC_PUSH(&vm->events, event);
    return event;
}

void vmm_schedule(struct vm *vm, struct device_event *event, uint64_t when)
{
    event->when = when;
    if (when < vm->deadline)
        leave_engine(vm);
}

bool vmm_is_scheduled(const struct device_event *event)
{
    return event->when != VM_NEVER;
}

struct vm_timer *vm_timer_start(struct vm *vm, uint32_t cpu, uint64_t first, uint64_t period, vm_hit_fn *fire,
                                void *context)
{
    struct vm_timer *const timer = must_malloc(sizeof *timer);
    *timer = (struct vm_timer){first, period, cpu, fire, context, .of_debugger = false};
    VEC_PUSH(&vm->timers, timer);
    if (first < vm_cpu(vm, cpu)->alarm)
        leave_engine(vm);
    return timer;
}

struct vm_timer *vm_debugger_timer_start(struct vm *vm, uint32_t cpu, uint64_t when, vm_hit_fn *fire, void *context)
{
    struct vm_timer *const timer = vm_timer_start(vm, cpu, when, 0, fire, context);
    timer->of_debugger = true;
    return timer;
}

static uint64_t time_of_timer(const struct vm *vm, const struct vm_timer *timer)
{
    return timer->of_debugger || !history_is_quiet(vm) ? timer->when : VM_NEVER;
}

void vm_timer_cancel(struct vm *vm, struct vm_timer *timer)
{
    size_t kept = 0;
    VEC_FOREACH (other, &vm->timers)
        if (*other != timer)
            vm->timers.items[kept++] = *other;
    vm->timers.count = kept;
    free(timer);
}

static struct device_event *next_event(const struct vm *vm)
{
    struct device_event *next = NULL;
    VEC_FOREACH (event, &vm->events)
        if ((*event)->when < (next ? next->when : VM_NEVER))
            next = *event;
    return next;
}

/* KVM's clock runs on while timers fire, so there it is read once. */
static uint64_t time_for(struct vm *vm, const struct vm_timer *timer, uint64_t stopped_at)
{
    return vm->engine->ops->cpu_time ? vcpu_time(vm_cpu(vm, timer->cpu)) : stopped_at;
}

/* The first of the timers that their vCPUs have reached, or NULL. */
static struct vm_timer *due_timer(struct vm *vm, uint64_t stopped_at)
{
    struct vm_timer *next = NULL;
    VEC_FOREACH (timer, &vm->timers)
        if (time_of_timer(vm, *timer) < (next ? next->when : VM_NEVER) &&
            (*timer)->when <= time_for(vm, *timer, stopped_at))
            next = *timer;
    return next;
}

/* Returns the first of them. */
static uint64_t set_alarms(struct vm *vm)
{
    uint64_t first = VM_NEVER;
    for (uint32_t i = 0; i < vm->config.cpus; i++)
        vm_cpu(vm, i)->alarm = VM_NEVER;
    VEC_FOREACH (timer, &vm->timers) {
        struct vcpu *const cpu = vm_cpu(vm, (*timer)->cpu);
        cpu->alarm = MIN(cpu->alarm, time_of_timer(vm, *timer));
        first = MIN(first, cpu->alarm);
    }
    return first;
}

/* False if none is due. */
static bool fire_event(struct vm *vm, uint64_t now)
{
    struct device_event *const event = next_event(vm);
    if (!event || event->when > now)
        return false;
    event->when = VM_NEVER;
    event->fire(event->context);
    if (vm->engine->ops->count_step)
        vm->engine->ops->count_step(vm->engine);
    return true;
}

/* A timer that is late by whole periods fires once, or its firings alone could keep a KVM guest from running. */
static void fire_timers(struct vm *vm, uint64_t stopped_at)
{
    for (struct vm_timer *timer; !vm->stop_requested && (timer = due_timer(vm, stopped_at));) {
        const uint64_t now = time_for(vm, timer, stopped_at);
        timer->when =
            timer->period ? saturating_add(now - (now - timer->when) % timer->period, timer->period) : VM_NEVER;
        timer->fire(timer->context, vm_cpu(vm, timer->cpu));
    }
}

void vmm_stop(struct vm *vm, struct vcpu *cpu, enum vm_stop reason)
{
    if (vm->stop_pending)
        return;
    vm->stop_pending = true;
    vm->stop = reason;
    vm->stop_cpu = cpu ? cpu->index : 0;
    leave_engine(vm);
}

void vmm_fail(struct vm *vm, const char *format, ...)
{
    if (vm->stop_pending && vm->stop == VM_STOP_ERROR)
        return;
    va_list args;
    va_start(args, format);
    vm->failure.errnum = 0;
    vsnprintf(vm->failure.message, sizeof vm->failure.message, format, args);
    va_end(args);
    vm->stop_pending = false;
    vmm_stop(vm, NULL, VM_STOP_ERROR);
}

void vm_request_stop(struct vm *vm)
{
    vm->stop_requested = true;
    leave_engine(vm);
}

static void wake_for(struct vm *vm, atomic_bool *reason)
{
    const int saved = errno;
    atomic_store(reason, true);
    vm->engine->ops->interrupt(vm->engine);
    sem_post(&vm->wake);
    errno = saved;
}

void vm_interrupt(struct vm *vm)
{
    wake_for(vm, &vm->interrupted);
}

void vmm_poke(struct vm *vm)
{
    wake_for(vm, &vm->poked);
}

static bool is_poked(const struct vm *vm)
{
    return unlikely(vm->poked) && !vm_in_past(vm);
}

static void attend(struct vm *vm, __attribute__((unused)) struct span nothing)
{
    VEC_FOREACH (device, &vm->devices)
        if ((*device)->attend)
            (*device)->attend(*device);
}

static void answer_poke(struct vm *vm)
{
    struct error err;
    vm->poked = false;
    if (!history_intervene(vm, INTERVENTION_AS_REQUEST, attend, (struct span){(const uint8_t *)"", 0}, &err))
        vmm_fail(vm, "%s", err.message);
}

struct vcpu *vm_stop_cpu(struct vm *vm)
{
    return vm_cpu(vm, vm->stop_cpu);
}

/* False if vm_interrupt or vmm_poke came first. */
static bool sleep_until(struct vm *vm, uint64_t host_time)
{
    const struct timespec end = timespec_from_ns(host_time);
    while (!atomic_load(&vm->interrupted) && !is_poked(vm))
        if (sem_clockwait(&vm->wake, CLOCK_MONOTONIC, &end) != 0 && errno == ETIMEDOUT)
            return true;
    return false;
}

uint64_t vmm_idle(struct vm *vm, uint64_t now, uint64_t wake)
{
    const bool booting = vm->channel && channel_booting(vm->channel);
    if (wake <= now || (wake != VM_NEVER && (!vm->config.realtime || booting || vm_in_past(vm))))
        return wake;

    const uint64_t start = host_time_ns();
    if (!vm->pace_host || start - vm->pace_host > now - vm->pace_guest + MAX_LAG) {
        vm->pace_host = start;
        vm->pace_guest = now;
    }
    if (sleep_until(vm, saturating_add(vm->pace_host, wake - vm->pace_guest)))
        return wake;
    return vm->config.realtime ? MIN(now + (host_time_ns() - start), wake - 1) : now;
}

static void run_engine(struct vm *vm, const struct vm_moment *goal, uint64_t until)
{
    struct vm_moment next_stop;
    if (history_is_kept(vm)) {
        history_consider_checkpoint(vm, goal);
        next_stop = history_next_stop(vm, goal);
        vm->engine->goal = &next_stop;
    }
    const struct device_event *const event = next_event(vm);
    const uint64_t alarm = set_alarms(vm);
    vm->deadline = MIN(until, MIN(event ? event->when : VM_NEVER, alarm));

    struct error err;
    uint32_t cpu = 0;
    vm->in_engine = true;
    const enum engine_stop stop = vm->engine->ops->run(vm->engine, vm->deadline, &cpu, &err);
    vm->in_engine = false;
    vm->engine->goal = NULL;

    if (stop == ENGINE_STOP_TRIPLE_FAULT)
        vmm_stop(vm, vm_cpu(vm, cpu), VM_STOP_TRIPLE_FAULT);
    else if (stop == ENGINE_STOP_HALTED)
        vmm_stop(vm, vm_cpu(vm, cpu), VM_STOP_HALTED);
    else if (stop == ENGINE_STOP_ERROR)
        vmm_fail(vm, "%s", err.message);
}

static enum vm_stop take_stop(struct vm *vm, struct error *err)
{
    if (vm->stop == VM_STOP_INIT_READY) {
        if (vm->restored)
            console_replay(vm->console);
        else if (!vm_in_past(vm))
            boot_cache_save(vm);
        console_end_boot(vm->console);
        vmm_reseed(vm);
    }
    vm->stop_pending = false;
    if (vm->stop == VM_STOP_INIT_READY && vm->config.restart == VM_RESTART_AT_INIT)
        history_mark_start(vm);
    if (vm->stop == VM_STOP_INIT_SET_UP && vm->engine->delays)
        vm->engine->ops->begin_delays(vm->engine);
    if (vm->stop == VM_STOP_ERROR)
        *err = vm->failure;
    return vm->stop;
}

/* A guest that can go no further before the present has not repeated its past. */
static bool is_old_news(struct vm *vm, enum vm_stop stop)
{
    const bool is_final = stop == VM_STOP_HALTED || stop == VM_STOP_TRIPLE_FAULT;
    return history_is_quiet(vm) && stop != VM_STOP_ERROR && (!is_final || history_is_caught_up(vm));
}

/* Does the next thing that needs no engine. False if there is none, or if the machine stands at a goal. */
static bool catch_up(struct vm *vm, const struct vm_moment *goal, uint64_t now)
{
    if (goal && history_has_reached(vm, *goal))
        return false;
    if (!vm->stop_pending && history_has_due_intervention(vm)) {
        history_repeat_intervention(vm);
        return true;
    }
    return !history_is_caught_up(vm) && fire_event(vm, now);
}

static enum vm_stop run_until_stop(struct vm *vm, const struct vm_moment *goal, uint64_t until, struct error *err)
{
    for (;;) {
        const uint64_t now = vm_time(vm);
        while (catch_up(vm, goal, now))
            continue;
        if (vm->stop_pending) {
            const enum vm_stop stop = take_stop(vm, err);
            if (!is_old_news(vm, stop))
                return stop;
            continue;
        }
        fire_timers(vm, now);
        if (vm->stop_pending)
            continue;
        const bool has_arrived = history_is_caught_up(vm);
        if (has_arrived)
            history_arrive(vm);
        if (goal && history_has_reached(vm, *goal))
            return VM_STOP_GOAL;
        if (has_arrived)
            return VM_STOP_PRESENT;
        if (atomic_exchange(&vm->interrupted, false) || vm->stop_requested)
            return VM_STOP_REQUESTED;
        if (now >= until)
            return VM_STOP_TIME;
        if (is_poked(vm))
            answer_poke(vm);
        if (!vm->stop_pending)
            run_engine(vm, goal, until);
    }
}

static enum vm_stop run_and_flush(struct vm *vm, const struct vm_moment *goal, uint64_t until, struct error *err)
{
    const enum vm_stop stop = run_until_stop(vm, goal, until, err);
    if (stop == VM_STOP_REQUESTED || stop == VM_STOP_GOAL || stop == VM_STOP_PRESENT)
        vm->stop_requested = false;
    console_flush(vm->console);
    return stop;
}

enum vm_stop vm_run(struct vm *vm, uint64_t until, struct error *err)
{
    return run_and_flush(vm, NULL, until, err);
}

enum vm_stop vm_run_to(struct vm *vm, struct vm_moment goal, uint64_t until, struct error *err)
{
    return run_and_flush(vm, &goal, until, err);
}
