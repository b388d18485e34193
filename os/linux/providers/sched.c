/* The scheduler. */
#include "os/linux/providers/stable.h"

enum departure {
    ANY_DEPARTURE,
    TO_SLEEP,
    PREEMPTED,
};

/* (previous, next). The page tables are the next task's already, and clauses are to see those of the current one. */
TRAP(on_switch)
{
    struct guest_view *const view = &firing->view;
    const uint64_t previous = linux_current(view), next = trap_argument(firing, 1);
    const bool runnable = linux_get(view, previous, LINUX_TASK_STATE) == 0;
    if (datum != ANY_DEPARTURE && (runnable != (datum == PREEMPTED) || linux_get(view, previous, LINUX_TASK_PID) == 0))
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

#define ARG_CPU                                                                                                        \
    {                                                                                                                  \
        "struct rq *", "cpuinfo_t *"                                                                                   \
    }
#define OF_EACH_CLASS(verb) verb "_task_fair " verb "_task_rt " verb "_task_dl " verb "_task_stop " verb "_task_scx"

/* clang-format off */
const struct stable_probe sched_probes[] = {
    {"sleep", .hooks = {AT("__switch_to_asm", on_switch, TO_SLEEP)}},
    {"preempt", .hooks = {AT("__switch_to_asm", on_switch, PREEMPTED)}},
    {"off-cpu", {ARG_THREAD, ARG_PROCESS}, {AT("__switch_to_asm", on_switch, ANY_DEPARTURE)}},
    {"on-cpu", .hooks = {AT("finish_task_switch", stable_fire_plain)}},
    {"wakeup", {ARG_THREAD, ARG_PROCESS}, {AT_TRACEPOINT("sched_waking", on_waking)}},
    {"enqueue", {ARG_THREAD, ARG_PROCESS, ARG_CPU, ARG("int")}, {AT(OF_EACH_CLASS("enqueue"), on_queue_change)}},
    {"dequeue", {ARG_THREAD, ARG_PROCESS, ARG_CPU}, {AT(OF_EACH_CLASS("dequeue"), on_queue_change)}},
    {"tick", {ARG_THREAD, ARG_PROCESS}, {AT("scheduler_tick sched_tick", on_tick)}},
    {0},
};
/* clang-format on */
