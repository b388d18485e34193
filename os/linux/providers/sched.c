/* The scheduler. */
#include "os/linux/providers/stable.h"
#include "probes/guest/scratch.h"

/* Linux's priorities count down from this, and the Guide's count up. */
#define LEAST_PRIORITY 139

enum departure {
    ANY_DEPARTURE,
    TO_SLEEP,
    PREEMPTED,
};

/* A task may be preempted between setting its state and sleeping. One that sleeps may linger on its queue. */
bool sched_falls_asleep(struct guest_view *view)
{
    const uint64_t task = linux_current(view);
    return linux_get(view, task, LINUX_TASK_STATE) != 0 &&
           (!linux_get(view, task, LINUX_TASK_QUEUED) ||
            (linux_has(view->guest, LINUX_TASK_LINGERS) && linux_get(view, task, LINUX_TASK_LINGERS)));
}

void sched_keep_memory(struct guest_view *view)
{
    view_use_page_table(view, linux_view_as(view, linux_current(view)).page_table);
}

/* (previous, next) */
TRAP(on_switch)
{
    struct guest_view *const view = &firing->view;
    const uint64_t previous = linux_current(view), next = trap_argument(firing, 1);
    if (datum != ANY_DEPARTURE &&
        (sched_falls_asleep(view) != (datum == TO_SLEEP) || linux_get(view, previous, LINUX_TASK_PID) == 0))
        return;
    sched_keep_memory(view);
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

/* (run queue) */
TRAP(on_reschedule)
{
    const uint64_t task = linux_get(&firing->view, trap_argument(firing, 0), LINUX_QUEUE_CURRENT);
    if (linux_get(&firing->view, task, LINUX_TASK_PID))
        PROBE_FIRE(context, firing, task, task);
}

/* ---- Staying on the CPU: the scheduler returns, and has not switched ---- */

TRAP(on_scheduled)
{
    if (!stable_note(context, linux_current(&firing->view), false))
        return;
    stable_forget(context, linux_current(&firing->view));
    stable_fire_plain(firing, context, 0);
}

TRAP(on_schedule)
{
    if (stable_note(context, linux_current(&firing->view), true))
        trap_return(firing, (struct trap){on_scheduled, .context = context});
}

TRAP(on_not_staying)
{
    stable_forget(context, linux_current(&firing->view));
}

/* ---- Priorities ---- */

/* `datum` is the task. As in the Guide, it is shown with its old priority. */
TRAP(on_priority_set)
{
    const struct stable_note *const note = stable_note(context, datum, false);
    const int32_t priority = (int32_t)linux_get(&firing->view, datum, LINUX_TASK_PRIORITY);
    const int32_t old = note ? (int32_t)note->words[0] : priority;
    stable_forget(context, datum);
    if (old == priority)
        return;
    scratch_write(firing_overlay(firing), datum + linux_offset(firing->view.guest, LINUX_TASK_PRIORITY), &old,
                  sizeof old);
    PROBE_FIRE(context, firing, datum, datum, (uint64_t)LEAST_PRIORITY - priority);
}

TRAP(on_priority_change)
{
    const uint64_t task = trap_argument(firing, 0);
    struct stable_note *const note = stable_note(context, task, true);
    if (!note)
        return;
    note->words[0] = linux_get(&firing->view, task, LINUX_TASK_PRIORITY);
    trap_return(firing, (struct trap){on_priority_set, context, .datum = task});
}

/* clang-format off */
#define ARG_CPU {"struct rq *", "cpuinfo_t *"}

const struct stable_probe sched_probes[] = {
    {"sleep", .hooks = {AT(FN_SWITCH_STACKS, on_switch, TO_SLEEP)}, SWITCH_NEEDS},
    {"preempt", .hooks = {AT(FN_SWITCH_STACKS, on_switch, PREEMPTED)}, SWITCH_NEEDS},
    {"off-cpu", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(FN_SWITCH_STACKS, on_switch, ANY_DEPARTURE)}, SWITCH_NEEDS},
    {"on-cpu", .hooks = {AT(FN_SWITCHED, stable_fire_plain)}},
    {"wakeup", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(TP_WAKING, on_waking)}},
    {"enqueue", {ARG_THREAD, ARG_PROCESS, ARG_CPU, ARG("int")}, .hooks = {AT(FN_ENQUEUE, on_queue_change)}},
    {"dequeue", {ARG_THREAD, ARG_PROCESS, ARG_CPU}, .hooks = {AT(FN_DEQUEUE, on_queue_change)}},
    {"tick", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(FN_TICK, on_tick)}},
    {"surrender", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(FN_RESCHEDULE, on_reschedule)},
        .needs = {LINUX_QUEUE_CURRENT, LINUX_TASK_PID}},
    {"remain-cpu", .hooks = {AT(FN_SCHEDULE, on_schedule), AT(FN_SWITCH_STACKS, on_not_staying)},
        .needs = {LINUX_FN_SCHEDULE, LINUX_FN_SWITCH_STACKS}},
    {"change-pri", {ARG_THREAD, ARG_PROCESS, ARG("int")}, .hooks = {AT(FN_PRIORITY_CHANGE, on_priority_change)},
        .needs = {LINUX_TASK_PRIORITY}},
    {0},
};
/* clang-format on */
