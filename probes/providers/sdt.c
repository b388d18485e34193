/* The kernel's own tracepoints, as sdt:MODULE:SUBSYSTEM:NAME. */
#include "probes/prototype.h"
#include "probes/tracepoints.h"
#include "probes/units.h"

#define MAX_SUBSYSTEM_NAME 64

struct sdt_probe {
    struct width widths[PROBE_MAX_ARGS];
};

/* ---- Providing ---- */

/* A bare tracepoint has no event in tracefs, and so no subsystem. */
static void find_subsystem(struct probes *probes, const struct unit *unit, const char *name,
                           char subsystem[MAX_SUBSYSTEM_NAME])
{
    AUTO_FREE char *event_name = must_asprintf("event_%s", name);
    const struct linux_field class = linux_field(&probes->guest, LINUX_EVENT_CLASS);
    const struct linux_field system = linux_field(&probes->guest, LINUX_EVENT_CLASS_SYSTEM);
    uint64_t at = class.size ? symtab_address(unit->symbols, event_name) : 0;
    at = at ? unit_pointer(probes, unit, at + class.offset) : 0;
    at = at ? unit_pointer(probes, unit, at + system.offset) : 0;
    subsystem[at ? unit_read(probes, unit, at, subsystem, MAX_SUBSYSTEM_NAME - 1) : 0] = '\0';
}

static bool provide_unit(struct probes *probes, const struct unit *unit, const struct probe_pattern *pattern)
{
    AUTO_FREE char *wanted = must_asprintf(TRACEPOINT_PREFIX "%s", pattern->name);
    if (field_is_literal(pattern->name) && !symtab_address(unit->symbols, wanted))
        return false;

    bool found = false;
    for (uint32_t i = 0, id = FIRST_SDT_ID; i < symtab_count(unit->symbols); i++) {
        const struct symbol symbol = symtab_get(unit->symbols, i);
        if ((symbol.kind != 'D' && symbol.kind != 'd') || !starts_with(symbol.name, TRACEPOINT_PREFIX))
            continue;
        const char *const name = symbol.name + strlen(TRACEPOINT_PREFIX);
        const uint32_t own_id = unit_is_core(unit) && id < FIRST_FBT_ID ? id++ : 0;
        if (!field_matches(pattern->name, name))
            continue;
        char subsystem[MAX_SUBSYSTEM_NAME];
        find_subsystem(probes, unit, name, subsystem);
        found |= probe_offer(probes, pattern,
                             &(struct probe){{own_id, "sdt", unit->name, subsystem, name}, .provider = PROVIDER_SDT}) !=
                 NULL;
    }
    return found;
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    const bool own_id = pattern->id >= FIRST_SDT_ID && pattern->id < FIRST_FBT_ID;
    if (!probes->guest.is_linux || (pattern->id ? !own_id : !field_matches(pattern->provider, "sdt")))
        return;
    AUTO_FREE char *wanted = must_asprintf(TRACEPOINT_PREFIX "%s", *pattern->name ? pattern->name : "*");
    units_provide(probes, pattern, wanted, provide_unit);
}

/* ---- Types ---- */

/* That of its handlers, which have one more argument in front. */
static uint32_t find_prototype(const struct types *types, const char *name)
{
    AUTO_FREE char *type_name = must_asprintf("btf_trace_%s", name);
    AUTO_FREE char *iterator = must_asprintf("__traceiter_%s", name);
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
    const struct types *const types = probes_module_types(probe->probes, probe->info.module, &why);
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
    if (unlikely(!probe->data)) {
        struct sdt_probe *const own = probe->data = ARENA_NEW(&probe->probes->arena, struct sdt_probe);
        struct probe_args args = {0};
        const struct types *const types = describe(probe, &args);
        for (uint32_t i = 0; i < args.count; i++)
            own->widths[i] = width_of_type(types, args.args[i].type);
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

TRAP(on_system_call_done)
{
    PROBE_FIRE(context, firing, datum, firing->args[0]);
}

/* The dispatchers take the saved registers and the call's number. */
TRAP(on_system_call)
{
    const uint64_t *const gpr = firing->view.cpu->gpr;
    if (datum)
        trap_return(firing, (struct trap){on_system_call_done, context, .datum = gpr[VM_RDI]});
    else
        PROBE_FIRE(context, firing, gpr[VM_RDI], (uint32_t)gpr[VM_RSI]);
}

/* The kernel comes to these two only for tasks that its own tracer has flagged. */
static bool plant_system_calls(struct probe *probe)
{
    const bool is_exit = streq(probe->info.name, "sys_exit");
    if (!is_exit && !streq(probe->info.name, "sys_enter"))
        return false;
    const struct trap trap = {on_system_call, probe, .datum = is_exit};
    trap_entry_named(probe->probes, "ia32_sys_call", trap);
    if (!trap_entry_named(probe->probes, "x64_sys_call", trap))
        probes_warn(probe->probes, "sdt:::%s does not fire on this kernel: use the syscall provider", probe->info.name);
    return true;
}

static void plant_uses(struct probe *probe, const struct linux_module *user)
{
    struct probes *const probes = probe->probes;
    const struct linux_module *const owner = linux_module_named(&probes->modules, probe->info.module);
    if (owner &&
        !trap_tracepoint(probes, owner, probe->info.name, user, (struct trap){on_tracepoint, .context = probe}) &&
        !linux_types(&probes->guest))
        probes_warn(probes, "tracepoints do not fire: %s", probes->guest.why_no_types.message);
}

static void plant(struct probe *probe)
{
    if (!plant_system_calls(probe))
        plant_uses(probe, NULL);
}

static void plant_in_module(struct probe *probe, struct linux_module *module)
{
    plant_uses(probe, module);
}

const struct provider sdt_provider = {
    .provide = provide,
    .argument_types = argument_types,
    .plant = plant,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
