/* The kernel's own tracepoints, as sdt:MODULE:SUBSYSTEM:NAME, and as Oracle's sdt and rawtp:SUBSYSTEM::NAME. */
#include "os/linux/providers/providers.h"
#include "os/linux/read/module_files.h"
#include "os/linux/watch/attempts.h"
#include "os/linux/watch/tracepoints.h"
#include "probes/firing/prototype.h"
#include "probes/guest/scratch.h"
#include "probes/guest/units.h"

#define MAX_SUBSYSTEM_NAME 64

struct sdt_probe {
    const char *module;
    bool has_widths;
    struct width widths[PROBE_MAX_ARGS];
};

/* ---- Providing ---- */

/* A bare tracepoint has no event in tracefs, and so no subsystem. */
static void find_subsystem(struct probes *probes, const struct code_unit *unit, const char *name,
                           char subsystem[MAX_SUBSYSTEM_NAME])
{
    struct guest *const guest = &probes->guest;
    AUTO_FREE char *event_name = linux_name_for(LINUX_TRACE_EVENTS, name);
    uint64_t at = symtab_address(unit->symbols, event_name);
    at = at && linux_fact(guest, LINUX_EVENT_CLASS)->found && linux_fact(guest, LINUX_EVENT_CLASS_SYSTEM)->found ? at
                                                                                                                 : 0;
    at = at ? module_files_pointer(probes, unit, at + linux_offset(guest, LINUX_EVENT_CLASS)) : 0;
    at = at ? module_files_pointer(probes, unit, at + linux_offset(guest, LINUX_EVENT_CLASS_SYSTEM)) : 0;
    subsystem[at ? unit_read(probes, unit, at, subsystem, MAX_SUBSYSTEM_NAME - 1) : 0] = '\0';
}

/* A pattern that takes any provider is not to fire twice for an event. */
static bool is_for_rawtp(const struct probe_pattern *pattern)
{
    return pattern_field_matches(pattern->provider, "rawtp") && !pattern_field_matches(pattern->provider, "sdt");
}

static bool provide_unit(struct probes *probes, const struct code_unit *unit, const struct probe_pattern *pattern)
{
    AUTO_FREE char *wanted = linux_name_for(LINUX_TRACEPOINTS, pattern->name);
    if (pattern_field_is_literal(pattern->name) && !symtab_address(unit->symbols, wanted))
        return false;

    bool found = false;
    for (uint32_t i = 0, id = FIRST_SDT_ID; i < symtab_count(unit->symbols); i++) {
        const struct symbol symbol = symtab_get(unit->symbols, i);
        const bool is_data = symbol.kind == 'D' || symbol.kind == 'd';
        const char *const name = is_data ? linux_name_in(LINUX_TRACEPOINTS, symbol.name) : NULL;
        if (!name)
            continue;
        const uint32_t own_id = unit->is_core && id < FIRST_FBT_ID ? id++ : 0;
        if (!pattern_field_matches(pattern->name, name))
            continue;
        char subsystem[MAX_SUBSYSTEM_NAME];
        find_subsystem(probes, unit, name, subsystem);
        const bool is_raw = is_for_rawtp(pattern);
        const struct probe_info info = {own_id, is_raw ? "rawtp" : "sdt", unit->name, subsystem, name};
        if (!pattern_matches(pattern, &info))
            continue;
        const struct probe_info shown = is_raw ? (struct probe_info){0, "rawtp", subsystem, "", name} : info;
        struct probe *const probe = probe_add(probes, &(struct probe){shown, .provider = &sdt_provider});
        if (!probe->data)
            probe->data = arena_memdup(&probes->arena, &(struct sdt_probe){.module = probes_intern(probes, unit->name)},
                                       sizeof(struct sdt_probe));
        found = true;
    }
    return found;
}

/* The same in our own spelling, if the pattern may be in Oracle's. */
static bool respell(const struct probe_pattern *pattern, struct probe_pattern *own)
{
    *own = (struct probe_pattern){0, pattern->provider, "", pattern->module, pattern->name};
    return !pattern->id && pattern_field_matches_all(pattern->function) &&
           (is_for_rawtp(pattern) || (streq(pattern->provider, "sdt") && pattern_field_is_literal(pattern->module) &&
                                      !streq(pattern->module, LINUX_CORE_NAME)));
}

static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    struct probe_pattern own;
    if (streq(probe->info.provider, "rawtp"))
        return is_for_rawtp(pattern) && pattern_matches(pattern, &probe->info);
    return pattern_matches(pattern, &probe->info) || (respell(pattern, &own) && pattern_matches(&own, &probe->info));
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    const bool own_id = pattern->id >= FIRST_SDT_ID && pattern->id < FIRST_FBT_ID;
    if (pattern->id ? !own_id : !pattern_field_matches(pattern->provider, "sdt") && !is_for_rawtp(pattern))
        return;
    AUTO_FREE char *wanted = linux_name_for(LINUX_TRACEPOINTS, *pattern->name ? pattern->name : "*");
    struct probe_pattern own;
    if (!is_for_rawtp(pattern))
        units_provide(probes, pattern, wanted, provide_unit);
    if (!respell(pattern, &own))
        return;
    /* Most of the subsystems that are in a module have its name, which spares a search through all modules. */
    if (pattern_field_is_literal(pattern->module) && module_files_include(probes, pattern->module))
        own.module = pattern->module;
    units_provide(probes, &own, wanted, provide_unit);
}

/* ---- Types ---- */

/* That of its handlers, which have one more argument in front. */
static uint32_t find_prototype(const struct types *types, const char *name)
{
    AUTO_FREE char *type_name = linux_name_for(LINUX_TRACEPOINT_TYPES, name);
    AUTO_FREE char *iterator = linux_name_for(LINUX_TRACEPOINT_ITERATORS, name);
    const struct btf *const btf = types_btf(types);
    const struct btf_type *const pointer =
        btf__type_by_id(btf, types_resolve(types, types_find(types, type_name, BTF_KIND_TYPEDEF)));
    if (btf_is_ptr(pointer) && btf_is_func_proto(btf__type_by_id(btf, pointer->type)))
        return pointer->type;
    return prototype_of_function(types, iterator);
}

/* Returns the types that `args` are of, or NULL. */
static const struct types *describe(struct probe *probe, struct probe_args *args)
{
    struct error why;
    const struct types *const types =
        probes_module_types(probe->probes, ((const struct sdt_probe *)probe->data)->module, &why);
    const uint32_t prototype = types ? find_prototype(types, probe->info.name) : 0;
    if (!prototype) {
        args->why_untyped = probes_intern(probe->probes, types ? "the tracepoint has no prototype" : why.message);
        return NULL;
    }
    probe_args_add_parameters(probe->probes, args, types, prototype, 1);
    return types;
}

static void argument_types(struct probe *probe, struct probe_args *args)
{
    describe(probe, args);
}

static const struct sdt_probe *widths_of(struct probe *probe)
{
    struct sdt_probe *const own = probe->data;
    if (unlikely(!own->has_widths)) {
        own->has_widths = true;
        struct probe_args args = {0};
        const struct types *const types = describe(probe, &args);
        for (uint32_t i = 0; i < args.count; i++)
            own->widths[i] = prototype_width(types, args.args[i].type);
    }
    return probe->data;
}

/* ---- Firing ---- */

TRAP(on_tracepoint)
{
    const struct sdt_probe *const own = widths_of(context);
    for (uint32_t i = 0; i < firing->arg_count; i++)
        firing->args[i] = width_extend(own->widths[i], firing->args[i]);
    probe_fire(context, firing);
}

/* The kernel comes to these two only for tasks that its own tracer has flagged, so they fire from our own record. */
struct sdt_system_calls {
    struct probe *enter[2], *exit[2]; /* sdt's and rawtp's */
};

static void fire_both(struct probe *const probes[2], struct firing *firing, uint64_t frame, uint64_t value)
{
    for (int i = 0; i < 2; i++)
        if (probes[i])
            PROBE_FIRE(probes[i], firing, frame, value);
}

static bool on_call_begun(struct firing *firing, __attribute__((unused)) const struct attempt *attempt)
{
    const struct sdt_system_calls *const own = linux_of(firing->view.guest)->sdt;
    return own->exit[0] || own->exit[1];
}

static void on_call_admitted(struct firing *firing, const struct attempt *attempt)
{
    const struct sdt_system_calls *const own = linux_of(firing->view.guest)->sdt;
    if (!own->enter[0] && !own->enter[1])
        return;
    /* At some gates the kernel has yet to put the number and the sixth argument among the saved registers. */
    if (attempt->abi == LINUX_ABI_IA32) {
        const uint64_t number = (uint32_t)attempt->number;
        struct scratch *const scratch = firing_overlay(firing);
        scratch_write(scratch, attempt->frame + offsetof(struct guest_regs, orig_ax), &number, sizeof number);
        scratch_write(scratch, attempt->frame + offsetof(struct guest_regs, bp), &attempt->args[5], sizeof(uint32_t));
    }
    fire_both(own->enter, firing, attempt->frame, (uint64_t)attempt->number);
    firing->scratch = NULL;
}

static void on_call_leaving(struct firing *firing, uint64_t frame, const struct guest_regs *regs)
{
    const struct sdt_system_calls *const own = linux_of(firing->view.guest)->sdt;
    fire_both(own->exit, firing, frame, regs->ax);
}

static bool plant_system_calls(struct probe *probe)
{
    static const struct attempt_watch watch = {on_call_begun, on_call_admitted, .leaving = on_call_leaving};
    struct linux_state *const state = linux_of(&probe->probes->guest);
    const bool is_exit = streq(probe->info.name, "sys_exit");
    if (!is_exit && !streq(probe->info.name, "sys_enter"))
        return false;
    state->sdt = state->sdt ?: ARENA_NEW(&probe->probes->arena, struct sdt_system_calls);
    (is_exit ? state->sdt->exit : state->sdt->enter)[streq(probe->info.provider, "rawtp")] = probe;
    attempts_watch(probe->probes, &watch, ATTEMPTS_ALL);
    return true;
}

static void plant_uses(struct probe *probe, const struct guest_module *user)
{
    struct probes *const probes = probe->probes;
    const struct guest_module *const owner =
        guest_module_named(&probes->guest, ((const struct sdt_probe *)probe->data)->module);
    if (owner)
        tracepoints_trap(probes, owner, probe->info.name, user, (struct trap){on_tracepoint, .context = probe});
}

static void plant(struct probe *probe)
{
    if (!plant_system_calls(probe))
        plant_uses(probe, NULL);
}

static void plant_in_module(struct probe *probe, struct guest_module *module)
{
    plant_uses(probe, module);
}

static enum probe_lead lead(const struct probe *probe)
{
    return streq(probe->info.name, "sys_exit") || streq(probe->info.name, "sys_enter") ? LEAD_WHOLE_PAST : LEAD_NONE;
}

const struct provider sdt_provider = {
    .provide = provide,
    .matches = matches,
    .argument_types = argument_types,
    .lead = lead,
    .plant = plant,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
