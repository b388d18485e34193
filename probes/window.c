/* Probes that are on for only the later part of a run, and probes on a machine that has gone back in time. */
#include "probes/window.h"

#include "probes/crash.h"
#include "probes/providers/dtrace.h"
#include "probes/traps/traps.h"

static enum probe_lead lead_of(const struct probe *probe)
{
    return probe->provider->lead ? probe->provider->lead(probe) : LEAD_NONE;
}

void probes_wait_until(struct probes *probes, uint64_t time, enum probes_opening opening)
{
    probes->window.since = time;
    probes->window.opening = opening;
}

static void cancel_timers(struct probes *probes)
{
    for (uint32_t i = 0; i < probes->guest.cpu_count; i++) {
        if (probes->window.timers[i])
            vm_timer_cancel(probes->vm, probes->window.timers[i]);
        probes->window.timers[i] = NULL;
    }
}

/* All are planted anew, so that those at one instruction fire in their usual order. */
static void open_window(void *context, struct vcpu *cpu)
{
    struct probes *const probes = context;
    probes->cpu = cpu;
    probes->window.is_shut = false;
    vm_expect_breakpoints(probes->vm, false);
    cancel_timers(probes);
    probes_replant_kernel(probes);
    probes_tell(probes, PROBES_OPENED, "");
}

void window_update(struct probes *probes)
{
    struct probes_window *const window = &probes->window;
    cancel_timers(probes);
    window->is_shut = probes->armed && window->since > vm_latest_time(probes->vm);
    vm_expect_breakpoints(probes->vm, window->is_shut);
    for (uint32_t i = 0; window->is_shut && i < probes->guest.cpu_count; i++)
        window->timers[i] = vm_timer_start(probes->vm, i, window->since, 0, open_window, probes);
}

bool window_lets_plant(const struct probe *probe)
{
    const struct probes_window *const window = &probe->probes->window;
    return !window->is_shut || lead_of(probe) >= (window->since == VM_NEVER ? LEAD_CHANGES_GUEST : LEAD_BRIEF);
}

bool window_lets_fire(struct probes *probes, const struct firing *firing)
{
    const uint32_t id = firing->probe->info.id;
    if (id == DTRACE_PROBE_BEGIN || id == DTRACE_PROBE_END)
        return true;
    if (firing_time(firing) < probes->window.since)
        return false;
    if (probes->window.opening == PROBES_OPEN_TOGETHER)
        probes->window.since = 0;
    return true;
}

bool probes_need_whole_past(struct probes *probes)
{
    VEC_FOREACH (probe, &probes->all)
        if ((*probe)->clauses && lead_of(*probe) >= LEAD_WHOLE_PAST)
            return true;
    return probes->guest.os->needs_whole_past && probes->guest.os->needs_whole_past(probes);
}

/* ---- Going back ---- */

static bool has_come(struct vm_moment moment, struct vm_moment now)
{
    return !vm_moment_precedes(now, moment);
}

static void put_back_module(struct probes *probes, struct guest_module *module, struct vm_moment now)
{
    if (!has_come(module->loaded_at, now)) {
        module->loaded_at = VM_MOMENT_NEVER;
        for (size_t i = 0; module->loaded && i < module->region_count; i++)
            if (!module->regions[i].init || !module->init_freed)
                sites_drop(probes->sites, module->regions[i].start, module->regions[i].end);
    }
    module->loaded = has_come(module->loaded_at, now) && (module->loaded || !has_come(module->unloaded_at, now));
    module->init_freed &= has_come(module->init_freed_at, now);
}

bool probes_go_back(struct probes *probes, bool keeps_crash, struct error *err)
{
    const struct vm_moment now = vm_now(probes->vm);
    probes->cpu = vm_cpu(probes->vm, 0);
    probes_disarm(probes);
    sites_forget_calls(probes->sites);
    probes->panicked = false;
    if (probes->crash && !keeps_crash) {
        crash_free(probes->crash);
        probes->crash = NULL;
    }
    const bool had_booted = probes->guest.core->init_freed;
    put_back_module(probes, probes->guest.core, now);
    VEC_FOREACH (module, &probes->guest.modules)
        put_back_module(probes, *module, now);
    if (probes->guest.os->go_back)
        probes->guest.os->go_back(probes, had_booted && !probes->guest.core->init_freed);
    return probes_arm(probes, err);
}
