#include "os/linux/providers/stable.h"

#include "os/linux/providers/providers.h"

#define IDS_PER_PROVIDER 50
#define MAX_NOTES (UINT32_C(1) << 20)

struct stable_state {
    const struct stable_probe *definition;
    struct map notes;
};

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    static const struct {
        const char *name;
        const struct stable_probe *table;
    } tables[] = {
        {"proc", proc_probes},     {"sched", sched_probes},       {"io", io_probes},
        {"vminfo", vminfo_probes}, {"lockstat", lockstat_probes},
    };
    for (uint32_t i = 0; i < ARRAY_LEN(tables); i++) {
        uint32_t id = FIRST_STABLE_ID + i * IDS_PER_PROVIDER;
        for (const struct stable_probe *each = tables[i].table; each->name; each++, id++) {
            const struct probe model = {{id, tables[i].name, LINUX_CORE_NAME, "", each->name},
                                        .provider = &stable_provider};
            struct probe *const probe = probe_offer(probes, pattern, &model);
            if (probe && !probe->data)
                probe->data = arena_memdup(&probes->arena, &(struct stable_state){.definition = each},
                                           sizeof(struct stable_state));
        }
    }
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    const struct stable_arg *const own = ((const struct stable_state *)probe->data)->definition->args;
    for (; args->count < STABLE_MAX_ARGS && own[args->count].native; args->count++)
        args->args[args->count] =
            (struct probe_arg){.native = own[args->count].native, .translated = own[args->count].translated};
}

/* Returns the fact for want of which the probe cannot fire, or LINUX_NO_FACT. */
static enum linux_fact plant_hooks(struct probe *probe)
{
    struct probes *const probes = probe->probes;
    const struct stable_probe *const definition = ((const struct stable_state *)probe->data)->definition;
    static const enum linux_fact always[] = {LINUX_TASK_SIZE, LINUX_CURRENT_TASK, LINUX_NO_FACT};
    const enum linux_fact lack =
        linux_first_lack(&probes->guest, always) ?: linux_first_lack(&probes->guest, definition->needs);
    if (lack)
        return lack;
    bool found = false;
    for (const struct stable_hook *hook = definition->hooks; hook < definition->hooks + STABLE_MAX_HOOKS && hook->run;
         hook++)
        found |= linux_trap(probes, hook->place, (struct trap){hook->run, probe, .datum = hook->datum}) ||
                 linux_has(&probes->guest, hook->place);
    return found ? LINUX_NO_FACT : definition->hooks[0].place;
}

static void plant(struct probe *probe)
{
    const enum linux_fact lack = plant_hooks(probe);
    if (!lack)
        return;
    AUTO_TEXT struct text cause = {0};
    linux_explain_lack(&probe->probes->guest, lack, &cause);
    probes_warn(probe->probes, "%s:::%s does not fire: %s", probe->info.provider, probe->info.name,
                text_string(&cause));
}

static void unplant(struct probe *probe)
{
    struct stable_state *const state = probe->data;
    if (probe->probes->armed) /* it is about to be planted again */
        return;
    MAP_FOREACH (entry, &state->notes)
        free(entry->value);
    map_free(&state->notes);
}

/* All but sched have probes that end what an earlier hook has seen begin. */
static enum probe_lead lead(const struct probe *probe)
{
    return streq(probe->info.provider, "sched") ? LEAD_NONE : LEAD_WHOLE_PAST;
}

void stable_fire_plain(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    firing->arg_source = ARGS_LISTED;
    firing->arg_count = 0;
    probe_fire(context, firing);
}

struct stable_note *stable_note(struct probe *probe, uint64_t key, bool create)
{
    struct stable_state *const state = probe->data;
    struct stable_note *note = map_get(&state->notes, key);
    if (note || !create)
        return note;
    if (state->notes.count == MAX_NOTES) {
        probes_warn(probe->probes, "%s:::%s misses events: too many are under way", probe->info.provider,
                    probe->info.name);
        return NULL;
    }
    note = must_calloc(1, sizeof *note);
    map_put(&state->notes, key, note);
    return note;
}

void stable_forget(struct probe *probe, uint64_t key)
{
    free(map_remove(&((struct stable_state *)probe->data)->notes, key));
}

const struct provider stable_provider = {
    .provide = provide,
    .argument_types = argument_types,
    .lead = lead,
    .plant = plant,
    .unplant = unplant,
    .in_kernel_text = true,
};
