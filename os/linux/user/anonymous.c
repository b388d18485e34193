/*
 * pidN:anon:-:ADDRESS, for code that a process has unpacked or generated. That memory changes, and may be checked by
 * its owner, so no byte is written to it: where breakpoints would be seen, a debug register takes their place.
 */
#include <inttypes.h>

#include "os/linux/user/catalog.h"
#include "probes/firing/changes.h"
#include "vmm/debugging.h"

#define MODULE_NAME "anon"

/* A probe's `data`. Its `number` is the address. */
struct anonymous_probe {
    uint32_t pid;
    struct vm_breakpoint *breakpoint;
    struct vm_watchpoint *watchpoint;
};

static bool names_module(const char *pattern)
{
    return pattern_field_matches(pattern, MODULE_NAME) || streq(pattern, "a.out");
}

static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    return streq(pattern->provider, probe->info.provider) && names_module(pattern->module) &&
           streq(pattern->function, "-") && streq(pattern->name, probe->info.name);
}

static bool is_anonymous(struct user *user, struct guest_view *view, uint64_t address)
{
    struct mm_view space;
    struct mm_mapping mapping;
    const struct process *const process = process_current(user, view, &space);
    return process && !process->waits_to_exec && !process->is_namesake && mm_mapping_at(&space, address, &mapping) &&
           (mapping.anonymous || !process_image_at(process, address));
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (!streq(pattern->function, "-") || !starts_with(pattern->provider, "pid") || !names_module(pattern->module) ||
        !pid_is_hexadecimal(pattern->name))
        return;
    struct user *const user = user_of(probes);
    struct guest_view view;
    const struct anonymous_probe own = {.pid = (uint32_t)strtoul(pattern->provider + strlen("pid"), NULL, 10)};
    const uint64_t address = strtoull(pattern->name, NULL, 16);
    user->wants_anonymous = true;
    if (!probes->vm || !user_view_of(user, own.pid, &view) || !is_anonymous(user, &view, address))
        return;
    struct probe *const probe =
        probe_add(probes, &(struct probe){{0, pattern->provider, MODULE_NAME, "-", pattern->name},
                                          .provider = &anonymous_provider,
                                          .number = address});
    probe->data = probe->data ?: arena_memdup(&probes->arena, &own, sizeof own);
}

static void on_hit(void *context, struct vcpu *cpu)
{
    struct probe *const probe = context;
    struct firing firing;
    uint64_t pid;
    firing_init(&firing, probe->probes, cpu);
    if (!linux_current_get(&firing.view, LINUX_TASK_TGID, &pid) ||
        pid != ((const struct anonymous_probe *)probe->data)->pid ||
        !is_anonymous(user_of(probe->probes), &firing.view, probe->number))
        return;
    firing.arg_source = ARGS_OF_CALL;
    probe_fire(probe, &firing);
    if (firing.diversion.is_due)
        firing_divert(&firing);
}

static void on_access(void *context, const struct vm_access *access)
{
    on_hit(context, access->cpu);
}

static void plant(struct probe *probe)
{
    struct anonymous_probe *const own = probe->data;
    struct vm *const vm = probe->probes->vm;
    const struct vm_watch_request request = {
        .address = probe->number, .size = 1, .executes = true, .hit = on_access, .context = probe};
    struct error err;
    if (vm_breakpoints_visible(vm))
        own->watchpoint = vm_watchpoint_set(vm, &request, &err);
    else
        own->breakpoint = vm_breakpoint_set(vm, 0, probe->number, on_hit, probe, &err);
    if (!own->watchpoint && !own->breakpoint)
        probes_warn(probe->probes, PROBE_FORMAT " does not fire: %s", PROBE_FIELDS(probe), err.message);
}

static void unplant(struct probe *probe)
{
    struct anonymous_probe *const own = probe->data;
    if (own->watchpoint)
        vm_watchpoint_clear(probe->probes->vm, own->watchpoint);
    if (own->breakpoint)
        vm_breakpoint_clear(probe->probes->vm, own->breakpoint);
    *own = (struct anonymous_probe){.pid = own->pid};
}

static void report(struct probes *probes)
{
    VEC_FOREACH (probe, &probes->all)
        if ((*probe)->provider == &anonymous_provider && (*probe)->clauses && !(*probe)->firings)
            probes_hint(probes, PROBE_FORMAT " never fired: no instruction that ran starts there",
                        PROBE_FIELDS(*probe));
}

const struct provider anonymous_provider = {
    .provide = provide,
    .matches = matches,
    .plant = plant,
    .unplant = unplant,
    .report = report,
};
