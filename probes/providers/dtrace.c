#include "probes/providers/dtrace.h"

#include "probes/guest/scratch.h"

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    static const char *const names[] = {
        [DTRACE_PROBE_BEGIN] = "BEGIN", [DTRACE_PROBE_END] = "END",   [DTRACE_PROBE_ERROR] = "ERROR",
        [DTRACE_PROBE_PANIC] = "PANIC", [DTRACE_PROBE_OOPS] = "OOPS",
    };
    for (uint32_t id = DTRACE_PROBE_BEGIN; id < ARRAY_LEN(names); id++)
        probe_offer(probes, pattern, &(struct probe){{id, "dtrace", "", "", names[id]}, .provider = &dtrace_provider});
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    if (probe->info.id >= DTRACE_PROBE_PANIC)
        args->args[args->count++].native = "char *";
}

void dtrace_probe_fire(struct firing *firing, enum dtrace_probe which, const char *message)
{
    struct probes *const probes = firing->probes;
    struct probe *const probe = map_get(&probes->by_id, which);
    if (!probe || !probe->clauses)
        return;
    firing->arg_source = ARGS_LISTED;
    firing->arg_count = 0;
    if (message) {
        scratch_put_text(firing_overlay(firing), message);
        firing->args[firing->arg_count++] = SCRATCH_TEXT_ADDRESS;
    }
    probe_run_clauses(probe, firing);
}

/* OOPS fires at the end of a report, which must have been followed from its heading on. */
static enum probe_lead lead(const struct probe *probe)
{
    return probe->info.id == DTRACE_PROBE_OOPS ? LEAD_WHOLE_PAST : LEAD_NONE;
}

const struct provider dtrace_provider = {
    .provide = provide,
    .argument_types = argument_types,
    .lead = lead,
};
