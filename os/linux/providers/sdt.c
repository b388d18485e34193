/* The kernel's own tracepoints, as sdt:MODULE:SUBSYSTEM:NAME. */
#include "os/linux/providers/providers.h"
#include "os/linux/read/module_files.h"
#include "os/linux/watch/attempts.h"
#include "os/linux/watch/tracepoints.h"
#include "probes/firing/prototype.h"
#include "probes/guest/scratch.h"
#include "probes/guest/units.h"

#define MAX_SUBSYSTEM_NAME 64

struct sdt_probe {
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
        found |= probe_offer(
                     probes, pattern,
                     &(struct probe){{own_id, "sdt", unit->name, subsystem, name}, .provider = &sdt_provider}) != NULL;
    }
    return found;
}

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    const bool own_id = pattern->id >= FIRST_SDT_ID && pattern->id < FIRST_FBT_ID;
    if (pattern->id ? !own_id : !pattern_field_matches(pattern->provider, "sdt"))
        return;
    AUTO_FREE char *wanted = linux_name_for(LINUX_TRACEPOINTS, *pattern->name ? pattern->name : "*");
    units_provide(probes, pattern, wanted, provide_unit);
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
    struct probe *enter, *exit;
};

static bool on_call_begun(struct firing *firing, __attribute__((unused)) const struct attempt *attempt)
{
    const struct sdt_system_calls *const own = linux_of(firing->view.guest)->sdt;
    return own->exit != NULL;
}

static void on_call_admitted(struct firing *firing, const struct attempt *attempt)
{
    const struct sdt_system_calls *const own = linux_of(firing->view.guest)->sdt;
    if (!own->enter)
        return;
    /* At some gates the kernel has yet to put the number and the sixth argument among the saved registers. */
    struct scratch *const scratch = firing->probes->scratch;
    if (attempt->abi == LINUX_ABI_IA32) {
        const uint64_t number = (uint32_t)attempt->number;
        scratch_begin(scratch, &firing->view);
        scratch_write(scratch, attempt->frame + offsetof(struct guest_regs, orig_ax), &number, sizeof number);
        scratch_write(scratch, attempt->frame + offsetof(struct guest_regs, bp), &attempt->args[5], sizeof(uint32_t));
        firing->scratch = scratch;
    }
    PROBE_FIRE(own->enter, firing, attempt->frame, (uint64_t)attempt->number);
    firing->scratch = NULL;
}

static void on_call_leaving(struct firing *firing, uint64_t frame, const struct guest_regs *regs)
{
    const struct sdt_system_calls *const own = linux_of(firing->view.guest)->sdt;
    if (own->exit)
        PROBE_FIRE(own->exit, firing, frame, regs->ax);
}

static bool plant_system_calls(struct probe *probe)
{
    static const struct attempt_watch watch = {on_call_begun, on_call_admitted, .leaving = on_call_leaving};
    struct linux_state *const state = linux_of(&probe->probes->guest);
    const bool is_exit = streq(probe->info.name, "sys_exit");
    if (!is_exit && !streq(probe->info.name, "sys_enter"))
        return false;
    state->sdt = state->sdt ?: ARENA_NEW(&probe->probes->arena, struct sdt_system_calls);
    *(is_exit ? &state->sdt->exit : &state->sdt->enter) = probe;
    attempts_watch(probe->probes, &watch, ATTEMPTS_ALL);
    return true;
}

static void plant_uses(struct probe *probe, const struct guest_module *user)
{
    struct probes *const probes = probe->probes;
    const struct guest_module *const owner = guest_module_named(&probes->guest, probe->info.module);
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
    .argument_types = argument_types,
    .lead = lead,
    .plant = plant,
    .plant_in_module = plant_in_module,
    .in_kernel_text = true,
};
