/*
 * profile-N on every CPU, and tick-N on the first that is traced. They are the machine's timers, so masked interrupts
 * do not delay them.
 */
#include <ctype.h>
#include <strings.h>

#include "dif/runtime.h"
#include "probes/provider.h"

#define SHORTEST_PERIOD (200 * NS_PER_US)
#define LONGEST_PERIOD (UINT64_C(1) << 62)

struct timers {
    uint64_t period, origin, first;
    uint32_t count;
    struct vm_timer *running[VM_MAX_CPUS];
};

/* Of "5ms" or "997". It is 0 if there is no such timer. */
static uint64_t parse_period(const char *text)
{
    static const struct {
        const char *name, *long_name;
        uint64_t ns;
    } units[] = {
        {"ns", "nsec", 1},
        {"us", "usec", NS_PER_US},
        {"ms", "msec", NS_PER_MS},
        {"s", "sec", NS_PER_SECOND},
        {"m", "min", 60 * NS_PER_SECOND},
        {"h", "hour", 3600 * NS_PER_SECOND},
        {"d", "day", 86400 * NS_PER_SECOND},
    };
    char *unit;
    const uint64_t number = strtoull(text, &unit, 10);
    if (!isdigit((unsigned char)*text) || number == 0)
        return 0;
    if (!*unit || strcasecmp(unit, "hz") == 0)
        return NS_PER_SECOND / number;
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (strcasecmp(unit, units[i].name) == 0 || strcasecmp(unit, units[i].long_name) == 0)
            return number <= LONGEST_PERIOD / units[i].ns ? number * units[i].ns : 0;
    return 0;
}

static void offer(struct probes *probes, const struct probe_pattern *pattern, uint32_t id, const char *name)
{
    const bool timer = starts_with(name, "tick-") || starts_with(name, "profile-");
    const uint64_t period = timer ? parse_period(strchr(name, '-') + 1) : 0;
    if (period >= SHORTEST_PERIOD)
        probe_offer(probes, pattern,
                    &(struct probe){{id, "profile", "", "", name}, .provider = &profile_provider, .number = period});
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    static const char *const listed[] = {
        "profile-97", "profile-199", "profile-499", "profile-997", "profile-1999", "profile-4001", "profile-4999",
        "tick-1",     "tick-10",     "tick-100",    "tick-500",    "tick-1000",    "tick-5000",
    };
    for (uint32_t i = 0; i < ARRAY_LEN(listed); i++)
        offer(probes, pattern, FIRST_PROFILE_ID + i, listed[i]);
    if (pattern_field_is_literal(pattern->name))
        offer(probes, pattern, 0, pattern->name);
}

static void on_timer(void *context, struct vcpu *cpu)
{
    struct probe *const probe = context;
    const struct timers *const timers = probe->data;
    if (!vcpu_online(cpu))
        return;
    struct firing firing;
    firing_init(&firing, probe->probes, cpu);
    const uint64_t pc = vcpu_register(cpu, VM_RIP), now = vcpu_time(cpu);
    const bool in_kernel = vcpu_register(cpu, VM_CPL) == 0;
    const uint64_t lateness = now > timers->first ? (now - timers->first) % timers->period : 0;
    PROBE_FIRE(probe, &firing, in_kernel ? pc : 0, in_kernel ? 0 : pc, lateness);
}

static void plant(struct probe *probe)
{
    struct probes *const probes = probe->probes;
    struct timers *const timers = probe->data = probe->data ?: ARENA_NEW(&probes->arena, struct timers);
    timers->period = probe->number;
    /* It keeps its phase when the machine has gone back in time. */
    const uint64_t now = vm_latest_time(probes->vm);
    timers->origin = timers->origin ?: probes->window.since ? probes->first_armed_at : now;
    timers->first = now + timers->period - (now - MIN(now, timers->origin)) % timers->period;
    const int32_t only = dif_only_cpu(probes->runtime);
    const uint32_t first_cpu = only == DIF_UNSET ? 0 : (uint32_t)only;
    timers->count = only != DIF_UNSET || starts_with(probe->info.name, "tick-") ? 1 : probes->guest.cpu_count;
    for (uint32_t i = 0; i < timers->count; i++)
        timers->running[i] = vm_timer_start(probes->vm, first_cpu + i, timers->first, timers->period, on_timer, probe);
}

static void unplant(struct probe *probe)
{
    const struct timers *const timers = probe->data;
    for (uint32_t i = 0; i < timers->count; i++)
        vm_timer_cancel(probe->probes->vm, timers->running[i]);
}

static enum probe_lead lead(__attribute__((unused)) const struct probe *probe)
{
    return LEAD_BRIEF;
}

const struct provider profile_provider = {
    .provide = provide,
    .lead = lead,
    .plant = plant,
    .unplant = unplant,
};
