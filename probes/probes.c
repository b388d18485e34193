/* The life cycle of the probes, their messages, and the names of the kernel's addresses. */
#include "probes/crash.h"
#include "probes/guest/scratch.h"
#include "probes/providers/dtrace.h"
#include "probes/providers/watch.h"
#include "probes/source/locals.h"
#include "probes/starvation.h"
#include "probes/traps/traps.h"
#include "probes/window.h"

#define MAX_WARNINGS 200

struct probes *probes_create(const struct probes_config *config, struct error *err)
{
    const struct symtab *const symbols = kernel_symbols(config->kernel, err);
    if (!symbols)
        return NULL;
    struct probes *const probes = must_calloc(1, sizeof *probes);
    probes->config = *config;
    probes->guest = (struct guest){.os = config->os, .kernel = config->kernel, .symbols = symbols};
    probes->stop_requests = UINT32_MAX;
    probes->first_armed_at = VM_NEVER;
    probes->sites = sites_create(probes);
    probes->scratch = scratch_create();
    config->os->create(probes);
    if (config->model)
        locals_inherit(probes, config->model);
    return probes;
}

void probes_destroy(struct probes *probes)
{
    if (!probes)
        return;
    probes_disarm(probes);
    if (probes->guest.os->destroy)
        probes->guest.os->destroy(probes);
    if (probes->crash)
        crash_free(probes->crash);
    watch_free_ranges(probes->ranges);
    locals_free(probes->locals);
    scratch_destroy(probes->scratch);
    sites_destroy(probes->sites);
    VEC_FREE(&probes->all);
    VEC_FREE(&probes->enablings);
    map_free(&probes->by_id);
    map_free(&probes->by_name);
    map_free(&probes->core_patterns);
    map_free(&probes->warnings);
    map_free(&probes->strings);
    arena_free(&probes->arena);
    free(probes);
}

void probes_set_runtime(struct probes *probes, struct dif_runtime *runtime)
{
    probes->runtime = runtime;
}

void probes_stop_on(struct probes *probes, uint32_t requests)
{
    probes->stop_requests = requests;
}

/* ---- Events ---- */

void probes_tell(struct probes *probes, enum probes_event event, const char *message)
{
    if ((event == PROBES_PANIC || event == PROBES_STARVED || event == PROBES_BREAKPOINT || event == PROBES_EXITED) &&
        !probes->between_runs)
        vm_request_stop(probes->vm);
    if (probes->config.event)
        probes->config.event(probes->config.context, event, message);
}

void probes_warn(struct probes *probes, const char *format, ...)
{
    AUTO_TEXT struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);

    /* Names in it may be the guest's. */
    for (size_t i = 0; i < message.length; i++)
        if ((unsigned char)message.data[i] < ' ' || message.data[i] == '\x7f')
            message.data[i] = '?';
    if (probes->warnings.count > MAX_WARNINGS || map_get_name(&probes->warnings, text_string(&message)))
        return;
    map_put_name(&probes->warnings, arena_strdup(&probes->arena, text_string(&message)), probes);
    probes_tell(probes, PROBES_WARNING,
                probes->warnings.count > MAX_WARNINGS ? "further warnings are left out" : text_string(&message));
}

void probes_hint(struct probes *probes, const char *format, ...)
{
    AUTO_TEXT struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    probes_tell(probes, PROBES_HINT, text_string(&message));
}

/* ---- Tracing ---- */

bool probes_attach(struct probes *probes, struct vm *vm, enum probes_stage stage, struct error *err)
{
    if (probes->vm)
        return error_set(err, "the probes are attached to a machine already");
    probes->vm = probes->guest.vm = vm;
    probes->guest.cpu_count = probes->config.machine->cpus;
    probes->cpu = stage == PROBES_AT_INIT ? vm_stop_cpu(vm) : vm_cpu(vm, 0);
    if (stage == PROBES_AT_INIT) {
        struct guest_view view = view_of(&probes->guest, probes->cpu);
        probes->init = probes->config.host ? probes->config.host->init : view_thread(&view);
    }
    if (probes->guest.os->attach)
        probes->guest.os->attach(probes, stage);
    return true;
}

void probes_watch_for_hang(struct probes *probes)
{
    if (probes->guest.os->watch_for_hang)
        probes->guest.os->watch_for_hang(probes);
}

bool probes_arm(struct probes *probes, struct error *err)
{
    if (!probes->vm)
        return error_set(err, "probes cannot be armed before there is a machine");
    probes->armed = true;
    probes->first_armed_at = MIN(probes->first_armed_at, vm_latest_time(probes->vm));
    window_update(probes);
    probes_plant_all(probes);
    starvation_update(probes);
    return true;
}

void probes_disarm(struct probes *probes)
{
    if (!probes->armed)
        return;
    probes->armed = false;
    window_update(probes);
    probes_unplant_all(probes);
    starvation_update(probes);
}

static void fire_as_init(struct probes *probes, enum dtrace_probe which)
{
    if (!probes->vm)
        return;
    struct firing firing;
    firing_init(&firing, probes, vm_stop_cpu(probes->vm));
    if (probes->init && view_thread(&firing.view) != probes->init)
        firing.view = probes->guest.os->threads->view_as(&firing.view, probes->init);
    probes->between_runs = true;
    dtrace_probe_fire(&firing, which, NULL);
    probes->between_runs = false;
}

void probes_fire_begin(struct probes *probes)
{
    fire_as_init(probes, DTRACE_PROBE_BEGIN);
}

void probes_fire_end(struct probes *probes)
{
    fire_as_init(probes, DTRACE_PROBE_END);
}

/* ---- Addresses and reports ---- */

bool probes_is_per_cpu(struct probes *probes, uint64_t address)
{
    return probes->guest.os->is_per_cpu && probes->guest.os->is_per_cpu(&probes->guest, address);
}

struct probes_symbol probes_kernel_symbol(struct probes *probes, uint64_t address)
{
    const struct guest_module *const module = guest_module_that_held(&probes->guest, address);
    struct symbol symbol;
    const struct os *const os = probes->guest.os;
    const struct probes_symbol generated = os->generated_symbol && (!module || !module->loaded)
                                               ? os->generated_symbol(probes, address)
                                               : (struct probes_symbol){0};
    if (!module || generated.name)
        return generated;
    if (!symtab_at(module->symbols, address, &symbol))
        return (struct probes_symbol){.module = module->name};
    return (struct probes_symbol){module->name, symbol.name, .start = symbol.address};
}

struct types *probes_module_types(struct probes *probes, const char *module, struct error *err)
{
    struct guest *const guest = &probes->guest;
    const bool is_core = streq(module, guest->core->name);
    if (!is_core && guest->os->modules)
        return guest->os->modules->types(probes, module, err);
    if (!is_core)
        error_format(err, "the kernel has no module %s", module);
    else if (!guest_types(guest))
        *err = guest->why_no_types;
    return is_core ? guest->types : NULL;
}

bool probes_module_symbol(struct probes *probes, const char *module, const char *name, struct probes_module_symbol *out,
                          struct error *err)
{
    const struct os_modules *const modules = probes->guest.os->modules;
    if (!modules && *module)
        return error_set(err, "the kernel has no module %s", module);
    return modules && modules->symbol(probes, module, name, out, err);
}

bool probes_clause_matched(const struct probes *probes, const struct dif_clause *clause)
{
    VEC_FOREACH (enabling, &probes->enablings)
        if (enabling->clause == clause && enabling->matched > 0)
            return true;
    return false;
}

void probes_report(struct probes *probes)
{
    FOR_PROVIDERS (provider, probes)
        if ((*provider)->report)
            (*provider)->report(probes);
    sites_report(probes->sites);
    if (probes->guest.os->report)
        probes->guest.os->report(probes);
}
