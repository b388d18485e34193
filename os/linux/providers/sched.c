/* The scheduler. */
#include "os/linux/providers/stable.h"

enum departure {
    ANY_DEPARTURE,
    TO_SLEEP,
    PREEMPTED,
};

/* A task may be preempted between setting its state and sleeping. One that sleeps may linger on its queue. */
static bool falls_asleep(struct guest_view *view, uint64_t task)
{
    return linux_get(view, task, LINUX_TASK_STATE) != 0 &&
           (!linux_get(view, task, LINUX_TASK_QUEUED) ||
            (linux_has(view->guest, LINUX_TASK_LINGERS) && linux_get(view, task, LINUX_TASK_LINGERS)));
}

/* (previous, next). The page tables are the next task's already, and clauses are to see those of the current one. */
TRAP(on_switch)
{
    struct guest_view *const view = &firing->view;
    const uint64_t previous = linux_current(view), next = trap_argument(firing, 1);
    if (datum != ANY_DEPARTURE &&
        (falls_asleep(view, previous) != (datum == TO_SLEEP) || linux_get(view, previous, LINUX_TASK_PID) == 0))
        return;
    view->page_table = linux_view_as(view, previous).page_table;
    if (datum == ANY_DEPARTURE)
        PROBE_FIRE(context, firing, next, next);
    else
        stable_fire_plain(firing, context, 0);
}

TRAP(on_waking)
{
    PROBE_FIRE(context, firing, firing->args[0], firing->args[0]);
}

/* (run queue, task, flags) */
TRAP(on_queue_change)
{
    PROBE_FIRE(context, firing, trap_argument(firing, 1), trap_argument(firing, 1), trap_argument(firing, 0));
}

TRAP(on_tick)
{
    PROBE_FIRE(context, firing, linux_current(&firing->view), linux_current(&firing->view));
}

/* clang-format off */
#define ARG_CPU {"struct rq *", "cpuinfo_t *"}
#define SWITCH_NEEDS .needs = {LINUX_TASK_STATE, LINUX_TASK_QUEUED, LINUX_TASK_PID, LINUX_TASK_MM, LINUX_MM_PGD}

const struct stable_probe sched_probes[] = {
    {"sleep", .hooks = {AT(FN_SWITCH_STACKS, on_switch, TO_SLEEP)}, SWITCH_NEEDS},
    {"preempt", .hooks = {AT(FN_SWITCH_STACKS, on_switch, PREEMPTED)}, SWITCH_NEEDS},
    {"off-cpu", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(FN_SWITCH_STACKS, on_switch, ANY_DEPARTURE)}, SWITCH_NEEDS},
    {"on-cpu", .hooks = {AT(FN_SWITCHED, stable_fire_plain)}},
    {"wakeup", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(TP_WAKING, on_waking)}},
    {"enqueue", {ARG_THREAD, ARG_PROCESS, ARG_CPU, ARG("int")}, .hooks = {AT(FN_ENQUEUE, on_queue_change)}},
    {"dequeue", {ARG_THREAD, ARG_PROCESS, ARG_CPU}, .hooks = {AT(FN_DEQUEUE, on_queue_change)}},
    {"tick", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(FN_TICK, on_tick)}},
    {0},
};
/* clang-format on */
