/* The kernel adds up a thread's time at ticks and switches only, so we keep a finer count from the switches. */
#include "os/linux/watch/watches.h"
#include "probes/traps/traps.h"

#define MAX_THREADS (UINT32_C(1) << 22)

struct run_time {
    uint64_t thread; /* its key: a task_struct is used again */
    uint64_t total;
};

struct run_times {
    bool watching;
    uint64_t switched_at[VM_MAX_CPUS];
    struct map by_task;
    struct arena arena;
};

struct run_times *run_times_create(void)
{
    return must_calloc(1, sizeof(struct run_times));
}

void run_times_destroy(struct run_times *times)
{
    map_free(&times->by_task);
    arena_free(&times->arena);
    free(times);
}

/* NULL if it has not been asked for and `create` is false. A count starts from the kernel's, and is never 0. */
static struct run_time *record_of_current(struct run_times *times, struct firing *firing, bool create)
{
    struct guest_view *const view = &firing->view;
    struct run_time *record = map_get(&times->by_task, linux_current(view));
    if (record && record->thread == lives_thread_key(firing))
        return record;
    if (!create || (!record && times->by_task.count == MAX_THREADS))
        return NULL;
    if (!record) {
        record = ARENA_NEW(&times->arena, struct run_time);
        map_put(&times->by_task, linux_current(view), record);
    }
    uint64_t so_far = 0;
    if (linux_has(view->guest, LINUX_TASK_RUNTIME))
        linux_current_get(view, LINUX_TASK_RUNTIME, &so_far);
    *record = (struct run_time){lives_thread_key(firing), so_far + 1};
    return record;
}

TRAP(on_switch)
{
    struct run_times *const times = context;
    uint64_t *const switched_at = &times->switched_at[firing->view.cpu->index];
    const uint64_t now = vm_time(firing->probes->vm);
    struct run_time *const leaving = record_of_current(times, firing, false);
    if (leaving)
        leaving->total += now - *switched_at;
    *switched_at = now;
}

uint64_t run_times_of_current(struct firing *firing)
{
    struct probes *const probes = firing->probes;
    struct run_times *const times = linux_of(&probes->guest)->run_times;
    const uint64_t now = vm_time(probes->vm);
    if (!times->watching) {
        times->watching = true;
        for (size_t cpu = 0; cpu < VM_MAX_CPUS; cpu++)
            times->switched_at[cpu] = now;
        linux_trap(probes, LINUX_FN_SWITCH, (struct trap){on_switch, times, .watch = true});
    }
    const struct run_time *const record = record_of_current(times, firing, true);
    const uint64_t running = firing->view.borrowed ? 0 : now - times->switched_at[firing->view.cpu->index];
    return record ? record->total + running : now;
}
