/* The life cycle, and the reports. */
#include <inttypes.h>

#include "os/linux/watch/attempts.h"
#include "probes/code/decode.h"
#include "probes/code/functions.h"
#include "probes/providers/dtrace.h"
#include "probes/guest/scratch.h"
#include "probes/traps/traps.h"
#include "os/linux/watch/tracepoints.h"
#include "probes/guest/units.h"
#include "os/linux/user/user.h"
#include "os/linux/watch/watches.h"

#define MAX_WARNINGS 200

struct probes *probes_create(const struct probes_config *config, struct error *err)
{
    struct probes *const probes = must_calloc(1, sizeof *probes);
    if (!linux_guest_init(&probes->guest, config->kernel, err)) {
        free(probes);
        return NULL;
    }
    probes->config = *config;
    probes->stop_requests = UINT32_MAX;
    linux_modules_init(&probes->guest, &probes->guest);
    probes->module_files = module_files_create();
    probes->functions = function_index_create();
    probes->tracepoints = tracepoints_create();
    probes->patching = patching_create();
    probes->sites = sites_create(probes);
    probes->decoder = decoder_create();
    probes->scratch = scratch_create();
    probes->run_times = run_times_create();
    probes->lives = lives_create();
    probes->attempts = attempts_create();
    probes->crash_watch = crash_watch_create();
    for (size_t i = 0; i < PROVIDER_COUNT; i++)
        if (providers[i]->create)
            probes->states[i] = providers[i]->create(probes);
    return probes;
}

void probes_destroy(struct probes *probes)
{
    if (!probes)
        return;
    probes_disarm(probes);
    for (size_t i = &count_provider; i-- > 0;)
        if (providers[i]->destroy)
            providers[i]->destroy(probes->states[i]);
    crash_watch_destroy(probes->crash_watch);
    attempts_destroy(probes->attempts);
    lives_destroy(probes->lives);
    run_times_destroy(probes->run_times);
    scratch_destroy(probes->scratch);
    decoder_destroy(probes->decoder);
    sites_destroy(probes->sites);
    patching_destroy(probes->patching);
    tracepoints_destroy(probes->tracepoints);
    function_index_destroy(probes->functions);
    module_files_destroy(probes->module_files);
    linux_modules_free(&probes->modules);
    VEC_FREE(&probes->all);
    VEC_FREE(&probes->enablings);
    VEC_FREE(&probes->watched_pids);
    map_free(&probes->by_id);
    map_free(&probes->by_name);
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
    if (event != PROBES_WARNING && event != PROBES_HINT && event != PROBES_OOPS && !probes->between_runs)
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

/* ---- Watched processes ---- */

TRAP(on_exiting)
{
    struct probes *const probes = context;
    uint64_t pid;
    if (!linux_process_is_ending(firing) || !linux_current_get(&firing->view, LINUX_TASK_TGID, &pid))
        return;
    const size_t before = probes->watched_pids.count;
    for (size_t i = before; i-- > 0;)
        if (probes->watched_pids.items[i] == pid)
            probes->watched_pids.items[i] = probes->watched_pids.items[--probes->watched_pids.count];
    if (before > 0 && probes->watched_pids.count == 0) {
        AUTO_FREE char *message = must_asprintf("pid %" PRIu64 " has exited", pid);
        probes_tell(probes, PROBES_EXITED, message);
    }
}

static void watch_exits(struct probes *probes)
{
    if (!trap_entry_named(probes, EXITING_FUNCTION, (struct trap){on_exiting, probes, .watch = true}))
        probes_warn(probes, "the end of a process cannot be seen: the kernel has no " EXITING_FUNCTION);
}

void probes_watch_process(struct probes *probes, uint32_t pid)
{
    VEC_PUSH(&probes->watched_pids, pid);
    lives_note_target(probes, pid);
    if (probes->vm && probes->watched_pids.count == 1)
        watch_exits(probes);
}

bool probes_process_exists(struct probes *probes, uint32_t pid)
{
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    return linux_find_process(&view, pid) != 0;
}

bool probes_process_was_seen(struct probes *probes, uint32_t pid)
{
    VEC_FOREACH (awaited, &probes->watched_pids)
        if (*awaited == pid)
            return probes_process_exists(probes, pid);
    return true;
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
        probes->init = linux_current(&view);
    }
    if (probes->guest.is_linux) {
        modules_attach(probes, stage);
        patching_attach(probes, stage);
        crash_watch_attach(probes);
        lives_attach(probes);
    }
    if (probes->watched_pids.count)
        watch_exits(probes);
    for (size_t i = 0; i < PROVIDER_COUNT; i++)
        if (providers[i]->attach)
            providers[i]->attach(probes, stage);
    return true;
}

bool probes_arm(struct probes *probes, struct error *err)
{
    if (!probes->vm)
        return error_set(err, "probes cannot be armed before there is a machine");
    probes->armed = true;
    probes_plant_all(probes);
    crash_watch_starvation(probes);
    return true;
}

void probes_disarm(struct probes *probes)
{
    if (!probes->armed)
        return;
    probes->armed = false;
    probes_unplant_all(probes);
    crash_watch_starvation(probes);
}

static void fire_as_init(struct probes *probes, enum dtrace_probe which)
{
    if (!probes->vm)
        return;
    struct firing firing;
    firing_init(&firing, probes, vm_stop_cpu(probes->vm));
    if (probes->init && linux_current(&firing.view) != probes->init)
        firing.view = linux_view_as(&firing.view, probes->init);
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

struct probes_symbol probes_kernel_symbol(struct probes *probes, uint64_t address)
{
    const struct guest_module *const module = guest_module_that_held(&probes->guest, address);
    struct symbol symbol;
    if (!module)
        return (struct probes_symbol){0};
    if (!symtab_at(module->symbols, address, &symbol))
        return (struct probes_symbol){module->name, NULL, module->regions[0].start};
    return (struct probes_symbol){module->name, symbol.name, symbol.address};
}

struct probes_symbol probes_user_symbol(struct probes *probes, uint64_t space, uint64_t address)
{
    return user_symbol(probes, space, address);
}

size_t probes_cpu_stack(struct probes *probes, uint32_t cpu, uint64_t *frames, size_t capacity, struct text *task)
{
    struct guest_view view = view_of(&probes->guest, vm_cpu(probes->vm, cpu));
    char name[LINUX_COMM_SIZE];
    uint64_t pid;
    if (task && linux_current_name(&view, name) && linux_current_get(&view, LINUX_TASK_PID, &pid)) {
        for (const char *at = name; *at; at++)
            text_putc(task, *at >= ' ' && *at <= '~' ? *at : '?');
        text_printf(task, " (pid %" PRIu64 ")", pid);
    }
    if (capacity > 0 && vcpu_register(view.cpu, VM_CPL) != 0) {
        frames[0] = vcpu_register(view.cpu, VM_RIP);
        return 1;
    }
    return linux_unwind(&probes->guest, &view, UNWIND_FROM_RIP, frames, capacity);
}

void probes_get_stats(const struct probes *probes, struct probes_stats *stats)
{
    *stats = (struct probes_stats){.sites = sites_count(probes->sites), .firings = probes->firings};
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
    for (size_t i = 0; i < PROVIDER_COUNT; i++)
        if (providers[i]->report)
            providers[i]->report(probes);
    sites_report(probes->sites);
    tracepoints_report(probes);
}
