/*
 * A guest whose commands can never run again. Linux is never quite still, since its housekeeping runs on timers. So
 * the guest counts as hung when no program has run for a while, no task is runnable, and each pending timer is one
 * that the kernel had before the commands started. Where that cannot be told, the guest is left to the timeout.
 */
#include "os/linux/read/culprit.h"
#include "os/linux/read/timers.h"
#include "os/linux/watch/watches.h"

/* The kernel rounds its timers to whole seconds, and a look should not always fall among them. */
#define LOOK_PERIOD (997 * NS_PER_MS)
#define QUIET_LOOKS 3
#define MAX_SHOWN_TASKS 32
#define TASK_UNINTERRUPTIBLE 2
#define TASK_NOLOAD 0x400

struct hangs {
    struct probes *probes;
    struct vm_timer *timer;
    struct map housekeeping; /* the address of a timer -> its function */
    uint64_t activity;       /* changes whenever a program's thread has run */
    uint32_t quiet_looks;
};

/* What one look at all tasks has found. */
struct census {
    VEC(uint64_t) sleepers; /* the threads of programs, oldest first */
    VEC(uint64_t) helpers;  /* the kernel's threads that are stuck, rather than idle */
    uint64_t activity;
    bool has_runnable;
};

void hangs_destroy(struct hangs *hangs)
{
    if (!hangs)
        return;
    vm_timer_cancel(hangs->probes->vm, hangs->timer);
    map_free(&hangs->housekeeping);
    free(hangs);
}

void hangs_go_back(struct hangs *hangs)
{
    if (hangs)
        hangs->quiet_looks = 0;
}

/* ---- Timers ---- */

static bool note_housekeeping(void *context, struct linux_timer timer)
{
    map_put(&((struct hangs *)context)->housekeeping, timer.address, (void *)(uintptr_t)timer.function);
    return true;
}

/* The bundled init has a timer on its stack while it looks for a command that waits for input. */
static bool is_harmless(void *context, struct linux_timer timer)
{
    struct probes *const probes = ((struct hangs *)context)->probes;
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    const char *const function = probes_kernel_symbol(probes, timer.function).name;
    return (uintptr_t)map_get(&((struct hangs *)context)->housekeeping, timer.address) == timer.function ||
           (function && linux_name_in(LINUX_HOUSEKEEPING, function)) ||
           linux_is_on_stack_of(&view, probes->init, timer.address);
}

/* ---- Tasks ---- */

static void count_thread(struct guest_view *view, uint64_t thread, struct census *census)
{
    const bool is_program = !linux_is_kernel_thread(view, thread);
    const uint64_t state = linux_get(view, thread, LINUX_TASK_STATE);
    if (linux_get(view, thread, LINUX_TASK_EXIT_STATE))
        return;
    census->has_runnable |= state == 0;
    if (is_program) {
        census->activity += thread + linux_get(view, thread, LINUX_TASK_VOLUNTARY_SWITCHES);
        VEC_PUSH(&census->sleepers, thread);
    } else if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE) {
        VEC_PUSH(&census->helpers, thread);
    }
}

static void take_census(struct guest_view *view, struct census *census)
{
    const uint64_t idle = linux_next_process(view, 0), init = linux_of(view->guest)->probes->init;
    uint32_t steps = 0;
    for (uint64_t leader = idle; (leader = linux_next_process(view, leader)) && steps++ < LINUX_MAX_PIDS;) {
        const uint64_t signal = linux_get(view, leader, LINUX_TASK_SIGNAL);
        const uint64_t head = signal + linux_offset(view->guest, LINUX_SIGNAL_THREADS);
        uint64_t link = leader == init ? head : linux_get(view, signal, LINUX_SIGNAL_THREADS);
        while (link && link != head && steps++ < LINUX_MAX_PIDS) {
            const uint64_t thread = link - linux_offset(view->guest, LINUX_TASK_NEXT_THREAD);
            count_thread(view, thread, census);
            link = linux_get(view, thread, LINUX_TASK_NEXT_THREAD);
        }
    }
}

/* Those that no signal can wake come first, and then the youngest, since the older ones mostly wait for them. */
static void tell(struct guest_view *view, const struct census *census)
{
    struct probes *const probes = linux_of(view->guest)->probes;
    struct crash crash = {.began = vm_now(probes->vm)};
    for (int stuck = 1; stuck >= 0; stuck--) {
        for (size_t i = census->sleepers.count; i-- > 0 && crash.sites.count < MAX_SHOWN_TASKS;) {
            const uint64_t thread = census->sleepers.items[i];
            struct crash_site site = {0};
            if (!!(linux_get(view, thread, LINUX_TASK_STATE) & TASK_UNINTERRUPTIBLE) == stuck &&
                culprit_of_blocked(view, thread, &site))
                VEC_PUSH(&crash.sites, site);
        }
    }
    VEC_FOREACH (thread, &census->helpers) {
        struct crash_site site = {0};
        if (crash.sites.count < MAX_SHOWN_TASKS && culprit_of_blocked(view, *thread, &site))
            VEC_PUSH(&crash.sites, site);
    }
    text_puts(&crash.title, "the guest is hung");
    culprit_name(probes, crash.sites.items, 0, &crash.title);
    text_puts(&crash.title, ": nothing can wake its commands");
    crash_tell_hang(probes, &crash);
    crash_free(&crash);
}

static bool all_cpus_idle(struct guest *guest)
{
    for (uint32_t i = 0; i < guest->cpu_count; i++) {
        struct guest_view view = view_of(guest, vm_cpu(guest->vm, i));
        if (vcpu_online(view.cpu) && linux_get(&view, linux_current(&view), LINUX_TASK_PID) != 0)
            return false;
    }
    return true;
}

static void look(void *context, struct vcpu *cpu)
{
    struct hangs *const hangs = context;
    struct firing firing;
    firing_init(&firing, hangs->probes, cpu);
    if (!all_cpus_idle(firing.view.guest))
        return;
    struct census census = {0};
    take_census(&firing.view, &census);
    hangs->quiet_looks = census.activity == hangs->activity ? hangs->quiet_looks + 1 : 0;
    hangs->activity = census.activity;
    if (hangs->quiet_looks >= QUIET_LOOKS && census.sleepers.count && !census.has_runnable &&
        linux_timers_visit(&firing.view, is_harmless, hangs))
        tell(&firing.view, &census);
    VEC_FREE(&census.sleepers);
    VEC_FREE(&census.helpers);
}

void hangs_watch(struct probes *probes)
{
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    if (!probes->init || !linux_supports(&probes->guest, LINUX_HANGS))
        return;
    struct hangs *const hangs = linux_of(&probes->guest)->hangs = must_calloc(1, sizeof *hangs);
    hangs->probes = probes;
    linux_timers_visit(&view, note_housekeeping, hangs);
    hangs->timer = vm_timer_start(probes->vm, 0, vm_time(probes->vm) + LOOK_PERIOD, LOOK_PERIOD, look, hangs);
}
