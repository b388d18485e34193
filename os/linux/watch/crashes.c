/* Panics, oopses, and guests that probes leave no time to run. */
#include <inttypes.h>

#include "probes/providers/dtrace.h"
#include "probes/traps/traps.h"
#include "os/linux/watch/watches.h"

/* A vCPU is starved if, sample after sample, it is in an interrupt and probes keep firing. */
#define SAMPLE_PERIOD (250 * NS_PER_MS)
#define FIRINGS_WHEN_BUSY 100
#define STARVED_SCORE 120
#define PROGRESS_BONUS 8

#define MAX_FILE_NAME 256

struct crash_watch {
    bool panicked;
    struct sampler {
        struct probes *probes;
        struct vm_timer *timer;
        uint64_t firings;
        uint32_t score;
    } samplers[VM_MAX_CPUS];
    char *warning[VM_MAX_CPUS]; /* what each is printing */
};

struct crash_watch *crash_watch_create(void)
{
    return must_calloc(1, sizeof(struct crash_watch));
}

void crash_watch_destroy(struct crash_watch *watch)
{
    for (size_t cpu = 0; cpu < VM_MAX_CPUS; cpu++)
        free(watch->warning[cpu]);
    free(watch);
}

/* ---- Panics ---- */

/* Returns whether this is the first. */
static bool fire_panic(struct firing *firing, const char *cause)
{
    struct crash_watch *const watch = firing->probes->crash_watch;
    if (watch->panicked)
        return false;
    watch->panicked = true;
    dtrace_probe_fire(firing, DTRACE_PROBE_PANIC, cause);
    return true;
}

TRAP(on_panic)
{
    AUTO_TEXT struct text message = {0};
    linux_format_message(&firing->view, &message);
    AUTO_FREE char *cause = must_asprintf("kernel panic: %s", text_string(&message));
    if (fire_panic(firing, cause))
        probes_tell(context, PROBES_PANIC, cause);
}

void crash_on_request(struct firing *firing)
{
    const struct probe_info *const at = &firing->probe->info;
    AUTO_FREE char *cause =
        must_asprintf("panic action at probe %s:%s:%s:%s", at->provider, at->module, at->function, at->name);
    struct firing own = *firing;
    own.probes->panic_requested = false;
    if (fire_panic(&own, cause))
        probes_tell(own.probes, PROBES_PANIC, cause);
}

void probes_fire_panic(struct probes *probes, const char *cause)
{
    struct firing firing;
    firing_init(&firing, probes, vm_stop_cpu(probes->vm));
    probes->between_runs = true;
    fire_panic(&firing, cause);
    probes->between_runs = false;
}

/* ---- Oopses ---- */

TRAP(on_report_printed)
{
    dtrace_probe_fire(firing, DTRACE_PROBE_OOPS, context);
    probes_tell(firing->probes, PROBES_OOPS, context);
}

TRAP(on_report_begun)
{
    if (!trap_return(firing, (struct trap){on_report_printed, context, .watch = true}))
        on_report_printed(firing, context, 0);
}

static void on_warning_printed(struct firing *firing, void *context, uint64_t cpu)
{
    const struct crash_watch *const watch = context;
    on_report_printed(firing, watch->warning[cpu], 0);
}

/* __warn(file, line, caller, ...) */
TRAP(on_warning)
{
    struct crash_watch *const watch = context;
    const struct vcpu *const cpu = firing->view.cpu;
    const struct probes_symbol caller = probes_kernel_symbol(firing->probes, cpu->gpr[VM_RDX]);
    char file[MAX_FILE_NAME];
    AUTO_TEXT struct text line = {0};
    text_puts(&line, "kernel warning");
    if (caller.name)
        text_printf(&line, " in %s`%s", caller.module, caller.name);
    if (view_read_string(&firing->view, cpu->gpr[VM_RDI], file, sizeof file))
        text_printf(&line, " at %s:%" PRIu32, file, (uint32_t)cpu->gpr[VM_RSI]);
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] < ' ' || line.data[i] > '~')
            line.data[i] = '?';

    free(watch->warning[cpu->index]);
    watch->warning[cpu->index] = text_take(&line);
    if (!trap_return(firing, (struct trap){on_warning_printed, watch, cpu->index, true}))
        on_warning_printed(firing, watch, cpu->index);
}

void crash_watch_attach(struct probes *probes)
{
    static const struct {
        const char *function, *message;
    } reports[] = {
        {"oops_exit", "kernel oops"},
        {"kasan_report", "KASAN report"},
        {"kasan_report_invalid_free", "KASAN report"},
        {"kfence_report_error", "KFENCE report"},
        {"ubsan_epilogue", "UBSAN report"},
    };
    for (size_t i = 0; i < ARRAY_LEN(reports); i++)
        trap_entry_named(probes, reports[i].function,
                         (struct trap){on_report_begun, (void *)reports[i].message, .watch = true});
    trap_entry_named(probes, "__warn", (struct trap){on_warning, probes->crash_watch, .watch = true});
    trap_entry_named(probes, "panic", (struct trap){on_panic, probes, .watch = true});
}

/* ---- Starvation ---- */

static void sample(void *context, struct vcpu *cpu)
{
    struct sampler *const sampler = context;
    struct probes *const probes = sampler->probes;
    struct guest_view view = view_of(&probes->guest, cpu);
    const bool busy = probes->firings - sampler->firings >= FIRINGS_WHEN_BUSY && linux_in_interrupt(&view);
    sampler->firings = probes->firings;
    sampler->score = busy ? sampler->score + 1 : sampler->score - MIN(sampler->score, PROGRESS_BONUS);
    if (sampler->score < STARVED_SCORE)
        return;

    sampler->score = 0;
    AUTO_FREE char *message =
        must_asprintf("probes starve the guest: CPU %" PRIu32 " does nothing but take interrupts; "
                      "enable fewer probes in them, or use --engine emu",
                      cpu->index);
    probes_tell(probes, PROBES_STARVED, message);
}

/* Where breakpoints are invisible, hits take none of the guest's time. */
void crash_watch_starvation(struct probes *probes)
{
    if (!probes->guest.is_linux || !vm_breakpoints_visible(probes->vm))
        return;
    for (uint32_t cpu = 0; cpu < probes->guest.cpu_count; cpu++) {
        struct sampler *const sampler = &probes->crash_watch->samplers[cpu];
        if (sampler->timer)
            vm_timer_cancel(probes->vm, sampler->timer);
        *sampler = (struct sampler){.probes = probes};
        if (probes->armed)
            sampler->timer =
                vm_timer_start(probes->vm, cpu, vm_time(probes->vm) + SAMPLE_PERIOD, SAMPLE_PERIOD, sample, sampler);
    }
}
