/* The kernel adds up a thread's time at ticks and switches only, so we keep a finer count from the switches. */
#include "os/linux/watch/watches.h"
#include "probes/traps/traps.h"

#define MAX_THREADS (UINT32_C(1) << 22)

struct run_time {
    uint64_t thread; /* its key: a task_struct is used again */
    struct run_amounts total;
    uint32_t nesting; /* in handlers of interrupts, as it left its CPU */
};

struct run_times {
    bool watching;
    uint32_t *counters, own_counters; /* how many sets of probes count instructions on this machine */
    bool counts_instructions;         /* every thread has a record then, from its first switch on */
    struct run_amounts switched_at[VM_MAX_CPUS];
    struct map by_task;
    struct arena arena;
};

struct run_times *run_times_create(void)
{
    return must_calloc(1, sizeof(struct run_times));
}

void run_times_destroy(struct run_times *times)
{
    if (times->counters)
        --*times->counters;
    map_free(&times->by_task);
    arena_free(&times->arena);
    free(times);
}

/* NULL if it has not been asked for and `create` is false. Its time starts from the kernel's, and is never 0. */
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
    *record = (struct run_time){lives_thread_key(firing), .total.time = so_far + 1};
    return record;
}

static struct run_amounts amounts_of(struct vcpu *cpu)
{
    struct run_amounts amounts = {.time = vcpu_time(cpu)};
    vcpu_instructions(cpu, &amounts.instructions);
    return amounts;
}

static struct run_amounts with_present_turn(const struct run_times *times, struct vcpu *cpu, struct run_amounts total)
{
    const struct run_amounts now = amounts_of(cpu), *const start = &times->switched_at[cpu->index];
    return (struct run_amounts){total.time + now.time - start->time,
                                total.instructions + now.instructions - start->instructions};
}

/* (the task that leaves, the task that comes) */
TRAP(on_switch)
{
    struct run_times *const times = context;
    struct vcpu *const cpu = firing->view.cpu;
    struct run_time *const leaving = record_of_current(times, firing, times->counts_instructions);
    const struct run_time *const coming =
        times->counts_instructions ? map_get(&times->by_task, trap_argument(firing, 1)) : NULL;
    const uint32_t nesting = vcpu_swap_nesting(cpu, coming ? coming->nesting : 0);
    if (leaving) {
        leaving->total = with_present_turn(times, cpu, leaving->total);
        /* The next thread to have this task_struct starts outside any handler. */
        leaving->nesting =
            nesting && !linux_get(&firing->view, linux_current(&firing->view), LINUX_TASK_EXIT_STATE) ? nesting : 0;
    }
    times->switched_at[cpu->index] = amounts_of(cpu);
}

static uint32_t *counters_of(struct probes *probes)
{
    return &linux_of(&(probes->config.host ?: probes)->guest)->run_times->own_counters;
}

/* Other probes may have kept the depths of the handlers right. */
static void start_turns(struct probes *probes)
{
    const bool is_alone = *counters_of(probes) == (linux_of(&probes->guest)->run_times->counters != NULL);
    for (uint32_t i = 0; i < probes->guest.cpu_count; i++) {
        if (is_alone)
            vcpu_swap_nesting(vm_cpu(probes->vm, i), 0);
        linux_of(&probes->guest)->run_times->switched_at[i] = amounts_of(vm_cpu(probes->vm, i));
    }
}

static void follow(struct probes *probes)
{
    struct run_times *const times = linux_of(&probes->guest)->run_times;
    if (times->watching)
        return;
    times->watching = true;
    if (times->counts_instructions)
        ++*(times->counters = counters_of(probes));
    start_turns(probes);
    linux_trap(probes, LINUX_FN_SWITCH, (struct trap){on_switch, times, .watch = true});
}

void run_times_need_instructions(struct probes *probes)
{
    linux_of(&probes->guest)->run_times->counts_instructions = true;
    if (probes->vm)
        run_times_attach(probes);
}

bool run_times_count_instructions(struct probes *probes)
{
    return linux_of(&probes->guest)->run_times->counts_instructions;
}

void run_times_go_back(struct probes *probes)
{
    struct run_times *const times = linux_of(&probes->guest)->run_times;
    map_free(&times->by_task);
    if (times->watching)
        start_turns(probes);
}

void run_times_attach(struct probes *probes)
{
    if (linux_of(&probes->guest)->run_times->counts_instructions && linux_supports(&probes->guest, LINUX_RUN_TIMES))
        follow(probes);
}

struct run_amounts run_times_of_current(struct firing *firing)
{
    struct run_times *const times = linux_of(firing->view.guest)->run_times;
    follow(firing->probes);
    const struct run_time *const record = record_of_current(times, firing, true);
    if (!record)
        return amounts_of(firing->view.cpu);
    return firing->view.borrowed ? record->total : with_present_turn(times, firing->view.cpu, record->total);
}
