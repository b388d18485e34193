/* Probes, patterns and enablings. */
#include <fnmatch.h>

#include "dif/runtime.h"
#include "probes/traps/traps.h"
#include "probes/window.h"

/* ---- Patterns ---- */

bool pattern_field_is_literal(const char *pattern)
{
    return *pattern && !pattern[strcspn(pattern, "*?[\\")];
}

bool pattern_field_matches_all(const char *pattern)
{
    return !pattern[strspn(pattern, "*")];
}

static bool is_special(char character)
{
    return character == '*' || character == '?' || character == '[' || character == '\\';
}

bool pattern_field_matches(const char *pattern, const char *text)
{
    if (!*pattern || (*pattern == '*' && !pattern[1]))
        return true;
    size_t same = 0;
    while (pattern[same] == text[same] && pattern[same] && !is_special(pattern[same]))
        same++;
    return is_special(pattern[same]) ? fnmatch(pattern, text, 0) == 0 : pattern[same] == text[same];
}

bool pattern_matches(const struct probe_pattern *pattern, const struct probe_info *probe)
{
    if (pattern->id)
        return pattern->id == probe->id;
    return pattern_field_matches(pattern->function, probe->function) &&
           pattern_field_matches(pattern->name, probe->name) &&
           pattern_field_matches(pattern->provider, probe->provider) &&
           pattern_field_matches(pattern->module, probe->module);
}

static bool matches(const struct probe_pattern *pattern, const struct probe *probe)
{
    const struct provider *const provider = probe->provider;
    return provider->matches && !pattern->id ? provider->matches(probe, pattern)
                                             : pattern_matches(pattern, &probe->info);
}

struct probe_pattern pattern_normalized(const struct probe_pattern *pattern)
{
    struct probe_pattern normal = pattern->id ? (struct probe_pattern){.id = pattern->id} : *pattern;
    const char **const fields[] = {&normal.provider, &normal.module, &normal.function, &normal.name};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (!*fields[i])
            *fields[i] = "";
    return normal;
}

/* ---- Planting ---- */

static void plant(struct probe *probe)
{
    if (!probe->clauses || probe->planted || !probe->probes->armed || !window_lets_plant(probe))
        return;
    probe->planted = true;
    if (probe->provider->plant)
        probe->provider->plant(probe);
}

static void unplant(struct probe *probe)
{
    if (probe->planted && probe->provider->unplant)
        probe->provider->unplant(probe);
    probe->planted = false;
}

/* Planting may add probes, so these go by index. */
void probes_plant_all(struct probes *probes)
{
    for (size_t i = 0; i < probes->all.count; i++)
        plant(probes->all.items[i]);
}

static void remove_traps(struct probes *probes, bool for_good)
{
    if (for_good)
        returns_forget_probes(probes->sites);
    sites_remove_probes(probes->sites);
    if (probes->guest.os->traps_removed)
        probes->guest.os->traps_removed(probes, for_good);
}

void probes_unplant_all(struct probes *probes)
{
    for (size_t i = 0; i < probes->all.count; i++)
        unplant(probes->all.items[i]);
    remove_traps(probes, true);
}

void probes_replant_kernel(struct probes *probes)
{
    VEC_FOREACH (probe, &probes->all)
        if ((*probe)->provider->in_kernel_text)
            unplant(*probe);
    remove_traps(probes, false);
    probes_plant_all(probes);
}

void probes_add_module(struct probes *probes, struct guest_module *module)
{
    for (size_t i = 0; i < probes->all.count; i++) {
        struct probe *const probe = probes->all.items[i];
        if (probe->planted && probe->provider->plant_in_module)
            probe->provider->plant_in_module(probe, module);
    }
    probes->arriving = module;
    FOR_PROVIDERS (provider, probes)
        if ((*provider)->plant_in_module)
            probes_provide_enabled(probes, *provider);
    probes->arriving = NULL;
}

void probe_plant_in_own_module(struct probe *probe)
{
    struct guest_module *const module = guest_module_named(&probe->probes->guest, probe->info.module);
    if (module)
        probe->provider->plant_in_module(probe, module);
}

/* ---- Making probes ---- */

const char *probes_intern(struct probes *probes, const char *string)
{
    char *copy = map_get_name(&probes->strings, string);
    if (!copy) {
        copy = arena_strdup(&probes->arena, string);
        map_put_name(&probes->strings, copy, copy);
    }
    return copy;
}

static struct probe *make_probe(struct probes *probes, const struct probe *model)
{
    struct probe *const probe = ARENA_NEW(&probes->arena, struct probe);
    *probe = (struct probe){model->info, probes, model->provider, .data = model->data, .number = model->number};
    probe->info.id = model->info.id ?: FIRST_DYNAMIC_ID + probes->dynamic_ids++;
    map_put(&probes->by_id, probe->info.id, probe);
    VEC_PUSH(&probes->all, probe);
    return probe;
}

struct probe *probe_add_by_id(struct probes *probes, const struct probe *model)
{
    return map_get(&probes->by_id, model->info.id) ?: make_probe(probes, model);
}

struct probe *probe_add(struct probes *probes, const struct probe *model)
{
    const struct probe_info *const info = &model->info;
    const char *const fields[] = {info->provider, info->module, info->function, info->name};
    AUTO_TEXT struct text key = {0};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        text_puts(&key, fields[i]);
        text_putc(&key, ':');
    }
    struct probe *probe = map_get_name(&probes->by_name, key.data);
    if (probe)
        return probe;

    probe = make_probe(probes, model);
    /* The fields are a second copy of the key, cut at its colons. */
    char *copy = arena_memdup(&probes->arena, key.data, key.length);
    const char **const copies[] = {&probe->info.provider, &probe->info.module, &probe->info.function,
                                   &probe->info.name};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        *copies[i] = copy;
        copy += strlen(fields[i]);
        *copy++ = '\0';
    }
    map_put_name(&probes->by_name, arena_strdup(&probes->arena, key.data), probe);
    return probe;
}

struct probe *probe_sibling(const struct probe *probe, const char *name)
{
    const struct probe_info *const info = &probe->info;
    AUTO_FREE char *key = must_asprintf("%s:%s:%s:%s:", info->provider, info->module, info->function, name);
    struct probe *const sibling = map_get_name(&probe->probes->by_name, key);
    return sibling && sibling->planted ? sibling : NULL;
}

struct probe *probe_offer(struct probes *probes, const struct probe_pattern *pattern, const struct probe *model)
{
    return pattern_matches(pattern, &model->info) ? probe_add(probes, model) : NULL;
}

static void enable_if_matched(struct probe *probe, struct enabling *enabling)
{
    if (!matches(&enabling->pattern, probe))
        return;
    const struct probe_info *const info = &probe->info;
    if (!probe->clauses)
        probe->clauses =
            dif_probe_create(probe->probes->runtime, &(struct dif_probe_name){info->id, info->provider, info->module,
                                                                              info->function, info->name});
    dif_enable(probe->probes->runtime, probe->clauses, enabling->clause);
    enabling->matched++;
}

static void settle_new_probes(struct probes *probes)
{
    while (probes->settled < probes->all.count) {
        struct probe *const probe = probes->all.items[probes->settled++];
        VEC_FOREACH (enabling, &probes->enablings)
            enable_if_matched(probe, enabling);
        plant(probe);
    }
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (pattern->id && map_get(&probes->by_id, pattern->id))
        return;
    FOR_PROVIDERS (provider, probes)
        (*provider)->provide(probes, pattern);
    settle_new_probes(probes);
}

void probes_provide_enabled(struct probes *probes, const struct provider *provider)
{
    VEC_FOREACH (enabling, &probes->enablings)
        if (!enabling->pattern.id)
            provider->provide(probes, &enabling->pattern);
    settle_new_probes(probes);
}

/* ---- Finding and enabling ---- */

static int compare_ids(const void *a, const void *b)
{
    const uint32_t first = (*(struct probe *const *)a)->info.id, second = (*(struct probe *const *)b)->info.id;
    return (first > second) - (first < second);
}

size_t probes_match(struct probes *probes, const struct probe_pattern *pattern, probe_visit_fn *visit, void *context)
{
    const struct probe_pattern normal = pattern_normalized(pattern);
    provide(probes, &normal);

    VEC(struct probe *) found = {0};
    VEC_FOREACH (probe, &probes->all)
        if (matches(&normal, *probe))
            VEC_PUSH(&found, *probe);
    const size_t count = found.count;
    if (visit) {
        VEC_SORT(&found, compare_ids);
        for (size_t i = 0; i < count && visit(context, &found.items[i]->info);)
            i++;
    }
    VEC_FREE(&found);
    return count;
}

bool probes_may_match_later(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct probe_pattern normal = pattern_normalized(pattern);
    FOR_PROVIDERS (provider, probes)
        if (!pattern->id && (*provider)->may_provide && (*provider)->may_provide(probes, &normal))
            return true;
    return false;
}

const struct probe_info *probes_by_id(struct probes *probes, uint32_t id)
{
    const struct probe *const probe = map_get(&probes->by_id, id);
    return probe ? &probe->info : NULL;
}

void probes_argument_types(struct probes *probes, const struct probe_info *probe, struct probe_args *out)
{
    struct probe *const known = map_get(&probes->by_id, probe->id);
    *out = (struct probe_args){0};
    if (known && known->provider->argument_types)
        known->provider->argument_types(known, out);
}

bool probes_enable(struct probes *probes, const struct probe_pattern *pattern, const struct dif_clause *clause,
                   size_t *matched, struct error *err)
{
    if (!probes->runtime)
        return error_set(err, "probes cannot be enabled before there is a runtime");
    struct enabling enabling = {pattern_normalized(pattern), clause, 0};
    struct probe_pattern *const own = &enabling.pattern;
    own->provider = arena_strdup(&probes->arena, own->provider);
    own->module = arena_strdup(&probes->arena, own->module);
    own->function = arena_strdup(&probes->arena, own->function);
    own->name = arena_strdup(&probes->arena, own->name);

    if (probes->guest.os->prepare_clause)
        probes->guest.os->prepare_clause(probes, clause);
    provide(probes, own);
    VEC_FOREACH (probe, &probes->all)
        enable_if_matched(*probe, &enabling);
    VEC_PUSH(&probes->enablings, enabling);
    if (probes->armed)
        probes_plant_all(probes);
    *matched = enabling.matched;
    return true;
}
