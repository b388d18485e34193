/* The lives of processes and threads, and their signals. */
#include <signal.h>
#include <sys/wait.h>

#include "os/linux/providers/stable.h"
#include "os/linux/watch/watches.h"

/* A result of the tracepoint signal_generate. */
#define SIGNAL_IGNORED 1

static bool is_leader(struct firing *firing, uint64_t task)
{
    return linux_get(&firing->view, task, LINUX_TASK_LEADER) == task;
}

/* ---- Births ---- */

TRAP(on_new_process)
{
    const uint64_t task = trap_argument(firing, 0);
    if (is_leader(firing, task))
        PROBE_FIRE(context, firing, task);
}

TRAP(on_new_thread)
{
    PROBE_FIRE(context, firing, trap_argument(firing, 0), trap_argument(firing, 0));
}

TRAP(on_first_run)
{
    if (is_leader(firing, linux_current(&firing->view)))
        stable_fire_plain(firing, context, 0);
}

/* ---- Execs ---- */

/* (directory, struct filename, ...) */
TRAP(on_user_exec)
{
    const uint64_t name = linux_get(&firing->view, trap_argument(firing, 1), LINUX_FILENAME_NAME);
    if (name)
        PROBE_FIRE(context, firing, name);
}

TRAP(on_kernel_exec)
{
    PROBE_FIRE(context, firing, trap_argument(firing, 0));
}

/* `datum` is whether the probe is for success. */
TRAP(on_exec_done)
{
    const int32_t result = (int32_t)firing->args[0];
    if ((result >= 0) == datum)
        PROBE_FIRE(context, firing, result < 0 ? -(int64_t)result : 0);
}

TRAP(on_exec_begun)
{
    trap_return(firing, (struct trap){on_exec_done, context, .datum = datum});
}

/* ---- Exits ---- */

TRAP(on_exiting)
{
    struct guest_view *const view = &firing->view;
    if (!process_ends_now(firing))
        return;
    const uint64_t task = linux_current(view), leader = linux_get(view, task, LINUX_TASK_LEADER);
    const uint64_t life = linux_get(view, leader, LINUX_TASK_START_TIME) + 1;
    struct stable_note *const told = stable_note(context, leader, true);
    if (!told || told->words[0] == life)
        return;
    told->words[0] = life;

    /* Only the group's code says that another thread has dumped core. */
    const uint64_t group_status = linux_get(view, linux_get(view, task, LINUX_TASK_SIGNAL), LINUX_SIGNAL_EXIT_CODE);
    const int status = (int)(group_status ?: linux_get(view, task, LINUX_TASK_EXIT_CODE));
    PROBE_FIRE(context, firing, WIFEXITED(status) ? CLD_EXITED : WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED);
}

/* ---- Signals ---- */

/* (signal, info, task, group, result). `datum` is whether the probe is for those that are ignored. */
TRAP(on_signal_generated)
{
    const uint64_t *const args = firing->args;
    if (((uint32_t)args[4] == SIGNAL_IGNORED) == datum)
        PROBE_FIRE(context, firing, args[2], args[2], (uint32_t)args[0]);
}

/* (signal, info, action) */
TRAP(on_signal_delivered)
{
    const uint64_t *const args = firing->args;
    PROBE_FIRE(context, firing, (uint32_t)args[0], args[1], linux_get(&firing->view, args[2], LINUX_SIGACTION_HANDLER));
}

TRAP(on_signal_taken)
{
    if ((int32_t)firing->args[0] > 0)
        PROBE_FIRE(context, firing, (uint32_t)firing->args[0]);
}

TRAP(on_signal_wait)
{
    trap_return(firing, (struct trap){on_signal_taken, .context = context});
}

/* clang-format off */
const struct stable_probe proc_probes[] = {
    {"create", {ARG_PROCESS}, .hooks = {AT(FN_TASK_BORN, on_new_process)}, .needs = {LINUX_TASK_LEADER}},
    {"lwp-create", {ARG_THREAD, ARG_PROCESS}, .hooks = {AT(FN_TASK_BORN, on_new_thread)}},
    {"start", .hooks = {AT(FN_TASK_FIRST_RUN, on_first_run)}, .needs = {LINUX_TASK_LEADER}},
    {"lwp-start", .hooks = {AT(FN_TASK_FIRST_RUN, stable_fire_plain)}},
    {"exec", {ARG("char *")}, .hooks = {AT(FN_USER_EXEC, on_user_exec), AT(FN_KERNEL_EXEC, on_kernel_exec)},
        .needs = {LINUX_FN_USER_EXEC, LINUX_FILENAME_NAME}},
    {"exec-success", .hooks = {AT(FN_USER_EXEC, on_exec_begun, true), AT(FN_KERNEL_EXEC, on_exec_begun, true)},
        .needs = {LINUX_FN_USER_EXEC}},
    {"exec-failure", {ARG("int")},
        .hooks = {AT(FN_USER_EXEC, on_exec_begun, false), AT(FN_KERNEL_EXEC, on_exec_begun, false)},
        .needs = {LINUX_FN_USER_EXEC}},
    {"lwp-exit", .hooks = {AT(FN_TASK_EXIT, stable_fire_plain)}},
    {"exit", {ARG("int")}, .hooks = {AT(FN_TASK_LEAVES_MEMORY, on_exiting)},
        .needs = {LINUX_TASK_LEADER, LINUX_TASK_START_TIME, LINUX_TASK_EXIT_CODE, LINUX_TASK_SIGNAL, LINUX_SIGNAL_LIVE,
                  LINUX_SIGNAL_EXIT_CODE}},
    {"signal-send", {ARG_THREAD, ARG_PROCESS, ARG("int")},
        .hooks = {AT(TP_SIGNAL_GENERATED, on_signal_generated, false)}},
    {"signal-discard", {ARG_THREAD, ARG_PROCESS, ARG("int")},
        .hooks = {AT(TP_SIGNAL_GENERATED, on_signal_generated, true)}},
    {"signal-handle", {ARG("int"), ARG("siginfo_t *"), ARG("void *")},
        .hooks = {AT(TP_SIGNAL_DELIVERED, on_signal_delivered)}, .needs = {LINUX_SIGACTION_HANDLER}},
    {"signal-clear", {ARG("int")}, .hooks = {AT(FN_SIGNAL_WAIT, on_signal_wait)}},
    {0},
};
/* clang-format on */
