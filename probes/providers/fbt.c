/* The entry and the return of every function of the kernel and its modules. A probe covers all copies of its function.
 */
#include "probes/functions.h"
#include "probes/prototype.h"
#include "probes/units.h"

enum edge {
    EDGE_ENTRY,
    EDGE_RETURN,
    EDGE_COUNT,
};

static const char *const edge_names[EDGE_COUNT] = {"entry", "return"};

struct fbt_probe {
    enum edge edge;
    const struct symtab *symbols; /* with `first`, its first copy; NULL if it has only inlined ones */
    uint32_t first;
    bool inlined_too;
    bool result_known;
    struct width result;
};

/* ---- Providing ---- */

/* Tracing everything leaves inlined copies out: they outnumber the functions tenfold, and have no return. */
static bool wants_inlined(const struct unit *unit, const struct probe_pattern *pattern)
{
    return unit_is_core(unit) && !field_matches_all(pattern->function) && field_matches(pattern->name, "entry");
}

static struct fbt_probe *offer(struct probes *probes, const struct probe_pattern *pattern, struct probe_info info,
                               struct fbt_probe own)
{
    info.provider = "fbt";
    info.name = edge_names[own.edge];
    struct probe *const probe = probe_offer(probes, pattern, &(struct probe){info, .provider = PROVIDER_FBT});
    if (probe && !probe->data)
        probe->data = arena_memdup(&probes->arena, &own, sizeof own);
    return probe ? probe->data : NULL;
}

static bool offer_function(struct probes *probes, const struct unit *unit, const struct probe_pattern *pattern,
                           const char *name)
{
    struct copy_walk walk = function_copies(probes, unit->symbols, name);
    struct symbol first;
    if (!function_next_copy(&walk, &first))
        return false;
    for (enum edge edge = 0; edge < EDGE_COUNT; edge++) {
        const uint32_t id = unit_is_core(unit) ? FIRST_FBT_ID + first.index * EDGE_COUNT + edge : 0;
        offer(probes, pattern, (struct probe_info){id, .module = unit->name, .function = name},
              (struct fbt_probe){edge, unit->symbols, .first = first.index});
    }
    return true;
}

static bool offer_inlined(struct probes *probes, const struct probe_pattern *pattern, const char *name)
{
    offer(probes, pattern, (struct probe_info){.module = LINUX_CORE_NAME, .function = name},
          (struct fbt_probe){.edge = EDGE_ENTRY})
        ->inlined_too = true;
    return true;
}

static bool provide_inlined(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct symtab *const copies = kernel_inlined_copies(probes->guest.kernel);
    struct symbol copy;
    if (!copies || field_is_literal(pattern->function))
        return copies && symtab_find(copies, pattern->function, &copy) && offer_inlined(probes, pattern, copy.name);
    bool found = false;
    for (uint32_t i = 0; i < symtab_count(copies); i++)
        if (field_matches(pattern->function, (copy = symtab_get(copies, i)).name))
            found = offer_inlined(probes, pattern, copy.name);
    return found;
}

static bool provide_unit(struct probes *probes, const struct unit *unit, const struct probe_pattern *pattern)
{
    bool found = false;
    if (field_is_literal(pattern->function)) {
        found = offer_function(probes, unit, pattern, pattern->function);
    } else {
        for (uint32_t i = 0; i < symtab_count(unit->symbols); i++) {
            const struct symbol symbol = symtab_get(unit->symbols, i);
            char buffer[MAX_FUNCTION_NAME];
            const char *const name = function_name(symbol.name, buffer);
            if (symbol_is_text(&symbol) && field_matches(pattern->function, name))
                found |= offer_function(probes, unit, pattern, name);
        }
    }
    return (wants_inlined(unit, pattern) && provide_inlined(probes, pattern)) || found;
}

static void provide_id(struct probes *probes, const struct probe_pattern *pattern)
{
    const struct unit core = {LINUX_CORE_NAME, probes->guest.symbols, kernel_elf(probes->guest.kernel)};
    const uint32_t index = (pattern->id - FIRST_FBT_ID) / EDGE_COUNT;
    char buffer[MAX_FUNCTION_NAME];
    if (pattern->id >= FIRST_FBT_ID && index < symtab_count(core.symbols))
        offer_function(probes, &core, pattern, function_name(symtab_get(core.symbols, index).name, buffer));
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    if (pattern->id)
        provide_id(probes, pattern);
    else if (field_matches(pattern->provider, "fbt") &&
             (field_matches(pattern->name, "entry") || field_matches(pattern->name, "return")))
        units_provide(probes, pattern, pattern->function, provide_unit);
}

/* Of several names for one address, a wildcard takes the first that it matches: a call is one firing. */
static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    const struct fbt_probe *const own = probe->data;
    if (!pattern_matches(pattern, &probe->info))
        return false;
    if (!own->symbols)
        return !field_matches_all(pattern->function);
    const uint64_t address = symtab_get(own->symbols, own->first).address;
    for (uint32_t i = own->first; i-- > 0 && !field_is_literal(pattern->function);) {
        const struct symbol alias = symtab_get(own->symbols, i);
        if (alias.address != address)
            break;
        if (field_matches(pattern->function, alias.name) && !streq(alias.name, probe->info.function) &&
            symbol_is_function(probe->probes, own->symbols, &alias))
            return false;
    }
    return true;
}

/* ---- Types ---- */

/* Returns the prototype, or 0 and why there is none. */
static uint32_t find_prototype(struct probe *probe, struct types **types, struct error *why)
{
    const struct fbt_probe *const own = probe->data;
    const char *const name = probe->info.function;
    if (!own->symbols)
        return error_set(why, "%s is only ever inlined, so its arguments have no known place", name);

    struct copy_walk walk = function_copies(probe->probes, own->symbols, name);
    struct symbol copy;
    if (!function_next_copy(&walk, &copy) || symbol_is_clone(&copy))
        return error_set(why, "the compiler may have changed the arguments of %s: use arg0 to arg9", copy.name);
    if (function_next_copy(&walk, &copy) && !symbol_is_clone(&copy))
        return error_set(why, "several functions are named %s, and their arguments may differ: use arg0 to arg9", name);

    *types = probes_module_types(probe->probes, probe->info.module, why);
    if (!*types)
        return 0;
    return prototype_of_function(*types, name) ?: error_set(why, "%s has no prototype: use arg0 to arg9", name);
}

static uint32_t result_type(const struct types *types, uint32_t prototype)
{
    return btf__type_by_id(types_btf(types), prototype)->type;
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    const struct fbt_probe *const own = probe->data;
    struct types *types;
    struct error why;
    const uint32_t prototype = find_prototype(probe, &types, &why);
    if (!prototype) {
        args->why_untyped = probes_intern(probe->probes, why.message);
    } else if (own->edge == EDGE_ENTRY) {
        probe_args_add_parameters(probe->probes, args, types, prototype, 0);
    } else {
        args->args[args->count++].native = "int";
        probe_args_add(probe->probes, args, types, result_type(types, prototype));
    }
}

/* A clone that still has a result has the original's. */
static void learn_result(struct probe *probe)
{
    struct fbt_probe *const own = probe->data;
    struct error untyped;
    const struct types *const types = probes_module_types(probe->probes, probe->info.module, &untyped);
    const uint32_t prototype = types ? prototype_of_function(types, probe->info.function) : 0;
    struct symbol namesake;
    own->result_known = true;
    if (prototype &&
        !(symtab_find(own->symbols, probe->info.function, &namesake) && symtab_find_next(own->symbols, &namesake)))
        own->result = width_of_type(types, result_type(types, prototype));
}

/* ---- Firing ---- */

/* `datum` says whether this copy is a clone. */
TRAP(on_entry)
{
    firing->untyped = datum ? UINT32_MAX : 0;
    probe_fire(context, firing);
}

TRAP(on_return)
{
    struct probe *const probe = context;
    const struct fbt_probe *const own = probe->data;
    if (unlikely(!own->result_known))
        learn_result(probe);
    firing->args[1] = width_extend(own->result, firing->args[1]);
    probe_fire(probe, firing);
}

TRAP(on_inlined_entry)
{
    firing->arg_source = ARGS_UNKNOWN;
    probe_fire(context, firing);
}

static void plant_inlined(struct probe *probe)
{
    struct probes *const probes = probe->probes;
    const struct symtab *const copies = kernel_inlined_copies(probes->guest.kernel);
    struct symbol copy;
    for (bool more = symtab_find(copies, probe->info.function, &copy); more; more = symtab_find_next(copies, &copy))
        trap_checked_instruction(probes, copy.address, (struct trap){on_inlined_entry, .context = probe});
}

static void plant_in_module(struct probe *probe, struct linux_module *module)
{
    struct probes *const probes = probe->probes;
    const struct fbt_probe *const own = probe->data;
    if (!streq(module->name, probe->info.module))
        return;
    struct symbol copy;
    for (struct copy_walk walk = function_copies(probes, module->symbols, probe->info.function);
         function_next_copy(&walk, &copy);) {
        if (own->edge == EDGE_ENTRY)
            trap_entry(probes, copy.address, (struct trap){on_entry, probe, .datum = symbol_is_clone(&copy)});
        else
            trap_exits(probes, copy.address, (struct trap){on_return, .context = probe});
    }
    if (own->inlined_too)
        plant_inlined(probe);
}

const struct provider fbt_provider = {
    .provide = provide,
    .matches = matches,
    .argument_types = argument_types,
    .plant = probe_plant_in_own_module,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
