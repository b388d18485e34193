/*
 * The entry and the return of every function of the kernel and its modules. A probe covers all copies of its function.
 * Those that were inlined have a probe of their own, which only its very name matches: DWARF changes no other count.
 */
#include "probes/code/function_index.h"
#include "probes/code/functions.h"
#include "probes/firing/changes.h"
#include "probes/firing/prototype.h"
#include "probes/guest/units.h"
#include "probes/source/locals.h"
#include "probes/source/placed.h"

#define INLINE_NAME "inline"

enum edge {
    EDGE_ENTRY,
    EDGE_RETURN,
    EDGE_COUNT,
};

static const char *const edge_names[EDGE_COUNT] = {"entry", "return"};

struct fbt_probe {
    const struct symtab *symbols; /* with `first`, its first copy; NULL for an inline probe */
    uint32_t first;
    uint8_t edge;     /* enum edge */
    bool is_solitary; /* it is known to be SORT_SOLITARY */
};

/* A function's code in the guest. */
struct fbt_copy {
    struct probe_copy copy;
    struct probe *probe;
    const struct symtab *symbols;
    bool result_known;
    struct width result;
    struct fbt_copy *for_return; /* of an entry, once a call has been overridden */
};

/* ---- Providing ---- */

static void offer(struct probes *probes, const struct probe_pattern *pattern, struct probe_info info,
                  struct fbt_probe own)
{
    info.provider = "fbt";
    info.name = own.symbols ? edge_names[own.edge] : INLINE_NAME;
    if (!pattern_matches(pattern, &info))
        return;
    if (info.id && !own.is_solitary)
        info.function = probes_intern(probes, info.function);
    struct probe *const probe =
        (info.id ? probe_add_by_id : probe_add)(probes, &(struct probe){info, .provider = &fbt_provider});
    if (!probe->data)
        probe->data = arena_memdup(&probes->arena, &own, sizeof own);
}

static void offer_edges(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern,
                        const char *name, struct fbt_probe own)
{
    for (own.edge = 0; own.edge < EDGE_COUNT; own.edge++) {
        const uint32_t id = unit->is_core ? FIRST_FBT_ID + own.first * EDGE_COUNT + own.edge : 0;
        offer(probes, pattern, (struct probe_info){id, .module = unit->name, .function = name}, own);
    }
}

static bool offer_function(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern,
                           const char *name)
{
    struct copy_walk walk = function_copies(probes, unit->symbols, name);
    struct symbol first;
    if (!function_next_copy(&walk, &first))
        return false;
    offer_edges(probes, unit, pattern, name, (struct fbt_probe){unit->symbols, .first = first.index});
    return true;
}

static void offer_inlined(struct probes *probes, const struct probe_pattern *pattern, const char *name)
{
    offer(probes, pattern, (struct probe_info){.module = probes->guest.core->name, .function = name},
          (struct fbt_probe){0});
}

static void provide_inlined(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct symtab *const copies = kernel_inlined_copies(probes->guest.kernel);
    struct symbol copy;
    if (copies && !pattern_field_is_literal(pattern->function)) {
        for (uint32_t i = 0; i < symtab_count(copies); i++)
            offer_inlined(probes, pattern, symtab_get(copies, i).name);
    } else if (copies && symtab_find(copies, pattern->function, &copy)) {
        offer_inlined(probes, pattern, copy.name);
    }
}

static bool offer_matches(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern)
{
    const uint8_t *const sorts = unit->is_core ? function_index(probes) : NULL;
    const uint32_t count = symtab_count(unit->symbols);
    bool found = false;
    for (uint32_t i = 0; i < count; i++) {
        const enum symbol_sort sort = sorts ? sorts[i] : SORT_UNKNOWN;
        if (sort == SORT_NONE)
            continue;
        const struct symbol symbol = symtab_get(unit->symbols, i);
        char buffer[MAX_FUNCTION_NAME];
        const char *const name = sort == SORT_SOLITARY ? symbol.name : function_name(symbol.name, buffer);
        if (!symbol_is_text(&symbol) || !pattern_field_matches(pattern->function, name))
            continue;
        if (sort == SORT_SOLITARY)
            offer_edges(probes, unit, pattern, name, (struct fbt_probe){unit->symbols, i, .is_solitary = true});
        found |= sort == SORT_SOLITARY || offer_function(probes, unit, pattern, name);
    }
    return found;
}

/* The compiler and then the session ask for the same pattern, and the core's functions are always the same. */
static bool offer_matches_once(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern)
{
    AUTO_FREE char *key = must_asprintf("%s:%s", pattern->function, pattern->name);
    const bool *found = map_get_name(&probes->core_patterns, key);
    if (!found) {
        found = arena_memdup(&probes->arena, &(bool){offer_matches(probes, unit, pattern)}, sizeof *found);
        map_put_name(&probes->core_patterns, arena_strdup(&probes->arena, key), (void *)found);
    }
    return *found;
}

static bool provide_unit(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern)
{
    if (pattern_field_is_literal(pattern->function))
        return offer_function(probes, unit, pattern, pattern->function);
    return (unit->is_core && !pattern->id ? offer_matches_once : offer_matches)(probes, unit, pattern);
}

static void provide_id(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct code_unit core = unit_of(probes, probes->guest.core);
    const uint32_t index = (pattern->id - FIRST_FBT_ID) / EDGE_COUNT;
    char buffer[MAX_FUNCTION_NAME];
    if (pattern->id >= FIRST_FBT_ID && index < symtab_count(core.symbols))
        offer_function(probes, &core, pattern, function_name(symtab_get(core.symbols, index).name, buffer));
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (!pattern_field_matches(pattern->provider, "fbt"))
        return;
    if (pattern->id)
        provide_id(probes, pattern);
    else if (streq(pattern->name, INLINE_NAME))
        provide_inlined(probes, pattern);
    else if (pattern_field_matches(pattern->name, "entry") || pattern_field_matches(pattern->name, "return"))
        units_provide(probes, pattern, pattern->function, provide_unit);
}

/* Of several names for one address, a wildcard takes the first that it matches: a call is one firing. */
static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    const struct fbt_probe *const own = probe->data;
    if (!pattern_matches(pattern, &probe->info))
        return false;
    if (!own->symbols)
        return streq(pattern->name, INLINE_NAME);
    const uint64_t address = symtab_get(own->symbols, own->first).address;
    for (uint32_t i = own->first; i-- > 0 && !pattern_field_is_literal(pattern->function);) {
        const struct symbol alias = symtab_get(own->symbols, i);
        if (alias.address != address)
            break;
        if (pattern_field_matches(pattern->function, alias.name) && !streq(alias.name, probe->info.function) &&
            function_starts_at(probe->probes, own->symbols, &alias))
            return false;
    }
    return true;
}

/* ---- Types ---- */

static const char no_arguments[] = "the arguments of an inlined copy have no fixed place";

static struct function_identity identify(const struct probe *probe, const struct fbt_copy *own)
{
    struct probes *const probes = probe->probes;
    uint32_t originals = 0;
    struct symbol each;
    for (struct copy_walk walk = function_copies(probes, own->symbols, probe->info.function);
         function_next_copy(&walk, &each);)
        originals += prototype_alteration(each.name) == ALTERED_NOTHING;
    const bool in_core = own->symbols == probes->guest.symbols;
    return (struct function_identity){own->copy.symbol,
                                      in_core ? own->copy.address - kernel_slide(probes->guest.kernel) : 0,
                                      .has_namesakes = originals > 1};
}

static void copy_argument_types(struct probe *probe, const struct probe_copy *copy, struct probe_args *args)
{
    const struct fbt_probe *const own = probe->data;
    struct error why;
    const struct types *const types = probes_module_types(probe->probes, probe->info.module, &why);
    if (types)
        probe_args_of_function(probe->probes, args, types, identify(probe, CONTAINER_OF(copy, struct fbt_copy, copy)),
                               own->edge == EDGE_RETURN);
    else
        args->why_untyped = probes_intern(probe->probes, why.message);
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    const struct fbt_probe *const own = probe->data;
    if (!own->symbols) {
        args->why_untyped = no_arguments;
        return;
    }
    struct symbol each;
    for (struct copy_walk walk = function_copies(probe->probes, own->symbols, probe->info.function);
         function_next_copy(&walk, &each);) {
        const struct fbt_copy copy = {{each.name, .address = each.address}, .symbols = own->symbols};
        probe_args_add_copy(probe, args, &copy.copy);
    }
}

/* A clone that still has a result has the original's. */
static void learn_result(struct fbt_copy *own)
{
    struct probe *const probe = own->probe;
    struct error untyped;
    const struct types *const types = probes_module_types(probe->probes, probe->info.module, &untyped);
    const uint32_t function = types ? prototype_find_function(types, identify(probe, own)).id : 0;
    own->result_known = true;
    if (function) {
        const struct btf *const btf = types_btf(types);
        own->result = prototype_width(types, btf__type_by_id(btf, btf__type_by_id(btf, function)->type)->type);
    }
}

static void survey(struct probe *probe, struct locals_survey *survey)
{
    struct probes *const probes = probe->probes;
    struct named_source source;
    struct symbol each;
    if (!placed_source_named(probes, probe->info.module, false, &source)) {
        locals_survey_place(survey, NULL, 0, 0);
    } else if (((const struct fbt_probe *)probe->data)->symbols) {
        for (struct copy_walk walk = function_copies(probes, source.symbols, probe->info.function);
             function_next_copy(&walk, &each);)
            locals_survey_place(survey, source.file, each.address - source.bias, VARIABLES_OF_OUTERMOST);
    } else {
        const struct symtab *const copies = kernel_inlined_copies(probes->guest.kernel);
        for (bool more = symtab_find(copies, probe->info.function, &each); more; more = symtab_find_next(copies, &each))
            locals_survey_place(survey, source.file, each.address - source.bias, VARIABLES_OF_ANY);
    }
}

/* ---- Firing ---- */

TRAP(on_entry)
{
    struct fbt_copy *const own = context;
    firing->copy = &own->copy;
    probe_fire(own->probe, firing);
}

TRAP(on_return)
{
    struct fbt_copy *const own = context;
    if (unlikely(!own->result_known))
        learn_result(own);
    firing->args[1] = width_extend(own->result, firing->args[1]);
    firing->copy = &own->copy;
    probe_fire(own->probe, firing);
}

static void return_at_once(struct firing *firing, void *context)
{
    struct fbt_copy *const entry = context;
    const uint32_t id = entry->probe->info.id;
    struct probe *const probe = id < FIRST_DYNAMIC_ID ? map_get(&firing->probes->by_id, id + EDGE_RETURN)
                                                      : probe_sibling(entry->probe, edge_names[EDGE_RETURN]);
    if (!probe || !probe->planted)
        return;
    if (!entry->for_return) {
        entry->for_return = ARENA_NEW(&firing->probes->arena, struct fbt_copy);
        *entry->for_return =
            (struct fbt_copy){{entry->copy.symbol, .address = entry->copy.address}, probe, .symbols = entry->symbols};
    }
    firing->args[firing->arg_count++] = 0;
    firing->args[firing->arg_count++] = firing->view.cpu->gpr[VM_RAX];
    on_return(firing, entry->for_return, 0);
}

static const char * override(struct firing *firing, uint64_t value)
{
    return firing_skip_call(firing, value, return_at_once, CONTAINER_OF(firing->copy, struct fbt_copy, copy));
}

TRAP(on_inlined_entry)
{
    firing->unknown = UINT32_MAX;
    firing->why_unknown = no_arguments;
    probe_fire(context, firing);
}

static void plant_copy(struct probe *probe, const struct symtab *symbols, const struct symbol *symbol)
{
    struct probes *const probes = probe->probes;
    const struct fbt_probe *const own = probe->data;
    struct fbt_copy *const copy = ARENA_NEW(&probes->arena, struct fbt_copy);
    *copy = (struct fbt_copy){{symbol->name, .address = symbol->address}, probe, .symbols = symbols};
    if (own->edge == EDGE_RETURN)
        (probes->window.is_shut ? trap_tail_calls : trap_exits)(probes, symbol->address,
                                                                (struct trap){on_return, .context = copy});
    else
        trap_entry_sized(probes, symbol->address, own->is_solitary ? symbol->size : 0,
                         (struct trap){on_entry, .context = copy});
}

static void plant_in_module(struct probe *probe, struct guest_module *module)
{
    struct probes *const probes = probe->probes;
    const struct fbt_probe *const own = probe->data;
    if (!streq(module->name, probe->info.module))
        return;
    if (!own->symbols) {
        trap_inlined_copies(probe->probes, probe->info.function, true,
                            (struct trap){on_inlined_entry, .context = probe});
        return;
    }
    if (own->is_solitary && module == probes->guest.core) {
        const struct symbol only = symtab_get(own->symbols, own->first);
        plant_copy(probe, own->symbols, &only);
        return;
    }
    struct symbol each;
    for (struct copy_walk walk = function_copies(probes, module->symbols, probe->info.function);
         function_next_copy(&walk, &each);)
        plant_copy(probe, module->symbols, &each);
}

/* A function that has ended in a tail call returns when its callee does. */
static enum probe_lead lead(const struct probe *probe)
{
    return ((const struct fbt_probe *)probe->data)->edge == EDGE_RETURN ? LEAD_WHOLE_PAST : LEAD_NONE;
}

const struct provider fbt_provider = {
    .provide = provide,
    .matches = matches,
    .argument_types = argument_types,
    .copy_argument_types = copy_argument_types,
    .survey = survey,
    .lead = lead,
    .override = override,
    .plant = probe_plant_in_own_module,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
