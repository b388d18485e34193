#include "consumer/process.h"

#include "consumer/handle.h"

void processes_announce(dtrace_hdl_t *dtp)
{
    VEC_FOREACH (process, &dtp->processes)
        if (dtp->guest.probes && (*process)->argv)
            probes_expect_command(dtp->guest.probes, (*process)->pid, (*process)->argv[0]);
}

static struct ps_prochandle *add_process(dtrace_hdl_t *dtp, pid_t pid, const char *const *argv)
{
    if (dtp->session.phase != PHASE_NEW) {
        api_fail(dtp, API_ACTIVE, "processes must be created or grabbed before dtrace_go");
        return NULL;
    }
    struct ps_prochandle *const process = ARENA_NEW(&dtp->arena, struct ps_prochandle);
    *process = (struct ps_prochandle){.pid = pid, .argv = argv, .wait_status = -1, .continued = !argv};
    VEC_PUSH(&dtp->processes, process);
    processes_announce(dtp);
    return process;
}

struct ps_prochandle *dtrace_proc_create(dtrace_hdl_t *dtp, const char *file, char *const *argv)
{
    size_t count = 1;
    while (argv && argv[0] && argv[count])
        count++;
    const char **const copy = ARENA_ARRAY(&dtp->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = arena_strdup(&dtp->arena, i == 0 ? file : argv[i]);

    pid_t pid = VM_FIRST_COMMAND_PID;
    VEC_FOREACH (process, &dtp->processes)
        pid += (*process)->argv != NULL;
    return add_process(dtp, pid, copy);
}

struct ps_prochandle *dtrace_proc_grab(dtrace_hdl_t *dtp, pid_t pid, __attribute__((unused)) int flags)
{
    if (pid > 0)
        return add_process(dtp, pid, NULL);
    api_fail(dtp, API_GUEST, "%d is not a pid", pid);
    return NULL;
}

void dtrace_proc_continue(dtrace_hdl_t *dtp, struct ps_prochandle *process)
{
    process->continued = true;
    VEC_FOREACH (other, &dtp->processes)
        if (!(*other)->continued)
            return;
    session_let_go(&dtp->session);
}

/* Its memory is the handle's. */
void dtrace_proc_release(dtrace_hdl_t *dtp, struct ps_prochandle *process)
{
    dtrace_proc_continue(dtp, process);
    process->reported = true;
}

pid_t vdtrace_proc_pid(const struct ps_prochandle *process)
{
    return process->pid;
}

int vdtrace_proc_wait_status(const struct ps_prochandle *process)
{
    return process->reported ? process->wait_status : -1;
}

void process_note_exit(dtrace_hdl_t *dtp, pid_t pid, int wait_status)
{
    VEC_FOREACH (process, &dtp->processes) {
        if ((*process)->pid == pid && !(*process)->exited) {
            (*process)->exited = true;
            (*process)->wait_status = wait_status;
        }
    }
}

bool processes_have_news(const dtrace_hdl_t *dtp)
{
    VEC_FOREACH (process, &dtp->processes)
        if ((*process)->exited && !(*process)->reported)
            return true;
    return false;
}

void processes_report(dtrace_hdl_t *dtp)
{
    VEC_FOREACH (process, &dtp->processes) {
        if (!(*process)->exited || (*process)->reported)
            continue;
        (*process)->reported = true;
        if (dtp->on_process)
            dtp->on_process(*process, NULL, dtp->process_arg);
    }
}

const struct ps_prochandle *first_command(const dtrace_hdl_t *dtp)
{
    VEC_FOREACH (process, &dtp->processes)
        if ((*process)->argv)
            return *process;
    return NULL;
}

bool any_command_failed(const dtrace_hdl_t *dtp)
{
    VEC_FOREACH (process, &dtp->processes)
        if ((*process)->argv && (*process)->exited && (*process)->wait_status != 0)
            return true;
    return false;
}
