#include "os/linux/providers/stable.h"

#include "os/linux/providers/providers.h"

#define MAX_NOTES (UINT32_C(1) << 20)

struct stable_state {
    const struct stable_probe *definition;
    struct map notes;
};

static const struct {
    const char *name;
    const struct stable_probe *table;
    uint32_t first_id;
} tables[] = {
    {"proc", proc_probes, 0},       {"sched", sched_probes, 50},        {"io", io_probes, 100},
    {"vminfo", vminfo_probes, 150}, {"lockstat", lockstat_probes, 200}, {"sysinfo", sysinfo_probes, 250},
    {"ip", ip_probes, 300},         {"udp", udp_probes, 310},           {"tcp", tcp_probes, 320},
    {"mib", mib_probes, 350},
};

bool stable_has_provider(const char *pattern)
{
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        if (pattern_field_matches(pattern, tables[i].name))
            return true;
    return false;
}

/* These probes mean the same as on Solaris, so they go by the names of its kernel's two halves too. */
static struct probe_pattern with_own_module(const struct probe_pattern *pattern)
{
    struct probe_pattern own = *pattern;
    if (streq(own.module, "genunix") || streq(own.module, "unix"))
        own.module = *own.provider ? LINUX_CORE_NAME : own.module;
    return own;
}

static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    const struct probe_pattern own = with_own_module(pattern);
    return pattern_matches(&own, &probe->info);
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct probe_pattern own = with_own_module(pattern);
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        uint32_t id = FIRST_STABLE_ID + tables[i].first_id;
        for (const struct stable_probe *each = tables[i].table; each->name; each++, id++) {
            const struct probe model = {{id, tables[i].name, LINUX_CORE_NAME, "", each->name},
                                        .provider = &stable_provider};
            struct probe *const probe = probe_offer(probes, &own, &model);
            if (probe && !probe->data)
                probe->data = arena_memdup(&probes->arena, &(struct stable_state){.definition = each},
                                           sizeof(struct stable_state));
        }
    }
}

static const struct stable_probe *definition_of(const struct probe *probe)
{
    return ((const struct stable_state *)probe->data)->definition;
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    const struct stable_arg *const own = definition_of(probe)->args;
    for (; args->count < STABLE_MAX_ARGS && own[args->count].native; args->count++)
        args->args[args->count] =
            (struct probe_arg){.native = own[args->count].native, .translated = own[args->count].translated};
}

#define FOR_HOOKS(hook, definition)                                                                                    \
    for (const struct stable_hook *hook = (definition)->hooks;                                                         \
         hook < (definition)->hooks + STABLE_MAX_HOOKS && hook->run; hook++)

static enum linux_fact first_lack(struct guest *guest, const struct stable_probe *definition)
{
    static const enum linux_fact always[] = {LINUX_TASK_SIZE, LINUX_CURRENT_TASK, LINUX_NO_FACT};
    return linux_first_lack(guest, always) ?: linux_lack_of(guest, definition->feature) ?: linux_first_lack(guest, definition->needs);
}

static bool plant_counters(struct probe *probe, const struct guest_module *module)
{
    const struct counter *const counters = definition_of(probe)->counters;
    bool found = false;
    for (size_t i = 0; i < STABLE_MAX_COUNTERS && counters[i].array; i++)
        found |= counter_trap(probe, &counters[i], module);
    return found;
}

static void plant_in_module(struct probe *probe, struct guest_module *module)
{
    if (!module->loaded || first_lack(&probe->probes->guest, definition_of(probe)))
        return;
    plant_counters(probe, module);
    FOR_HOOKS (hook, definition_of(probe))
        linux_trap_in_module(probe->probes, module, hook->place, (struct trap){hook->run, probe, .datum = hook->datum});
}

/* Returns the fact for want of which the probe cannot fire, or LINUX_NO_FACT. */
static enum linux_fact plant_hooks(struct probe *probe)
{
    struct guest *const guest = &probe->probes->guest;
    const struct stable_probe *const definition = definition_of(probe);
    const struct counter *const counter = definition->counters;
    const enum linux_fact lack = first_lack(guest, definition);
    if (lack)
        return lack;
    bool found = plant_counters(probe, guest->core);
    FOR_HOOKS (hook, definition) {
        if (!hook->only_with || linux_has(guest, hook->only_with))
            found |= linux_trap(probe->probes, hook->place, (struct trap){hook->run, probe, .datum = hook->datum}) ||
                     linux_has(guest, hook->place);
    }
    VEC_FOREACH (module, &guest->modules)
        plant_in_module(probe, *module);
    if (found)
        return LINUX_NO_FACT;
    return !counter->array                    ? definition->hooks[0].place
           : linux_has(guest, counter->array) ? counter->index
                                              : counter->array;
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

/* Most providers have probes that end what an earlier hook has seen begin. */
static enum probe_lead lead(const struct probe *probe)
{
    const char *const provider = probe->info.provider;
    if (streq(provider, "sched"))
        return streq(probe->info.name, "remain-cpu") || streq(probe->info.name, "change-pri") ? LEAD_BRIEF : LEAD_NONE;
    return definition_of(probe)->feature == LINUX_PACKETS || streq(provider, "mib") ? LEAD_BRIEF : LEAD_WHOLE_PAST;
}

void stable_fire_plain(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    firing->arg_source = ARGS_LISTED;
    firing->arg_count = 0;
    probe_fire(context, firing);
}

void stable_fire_once(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    PROBE_FIRE(context, firing, 1);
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
    note = must_calloc(1, MAX(sizeof *note, state->definition->note_size));
    map_put(&state->notes, key, note);
    return note;
}

void stable_forget(struct probe *probe, uint64_t key)
{
    free(map_remove(&((struct stable_state *)probe->data)->notes, key));
}

const struct map *stable_notes(const struct probe *probe)
{
    return &((const struct stable_state *)probe->data)->notes;
}

const struct provider stable_provider = {
    .provide = provide,
    .matches = matches,
    .argument_types = argument_types,
    .lead = lead,
    .plant = plant,
    .unplant = unplant,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
