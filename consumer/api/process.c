/* The API's processes: those in the guest that a consumer has created or grabbed. */
#include "consumer/api/handle.h"

static bool may_add_process(dtrace_hdl_t *dtp)
{
    if (dtp->session.state != SESSION_NEW)
        api_fail(dtp, API_ACTIVE, "processes must be created or grabbed before dtrace_go");
    return dtp->session.state == SESSION_NEW;
}

static struct ps_prochandle *add_process(dtrace_hdl_t *dtp, pid_t pid, const char *command)
{
    SESSION_HELD(&dtp->session);
    struct ps_prochandle *const handle = ARENA_NEW(&dtp->arena, struct ps_prochandle);
    handle->process = (struct session_process){.pid = pid, .created = command};
    handle->title = command ? arena_strdup(&dtp->arena, command) : arena_printf(&dtp->arena, "pid %d", pid);
    session_add_process(&dtp->session, &handle->process);
    return handle;
}

struct ps_prochandle *dtrace_proc_create(dtrace_hdl_t *dtp, const char *file, char *const *argv)
{
    if (!may_add_process(dtp))
        return NULL;
    VEC(const char *) words = {0};
    AUTO_TEXT struct text command = {0};
    VEC_PUSH(&words, file);
    text_puts(&command, basename(file));
    for (size_t i = 1; argv && argv[0] && argv[i]; i++) {
        VEC_PUSH(&words, argv[i]);
        text_printf(&command, " %s", argv[i]);
    }
    VEC_PUSH(&words, NULL);
    SESSION_HELD(&dtp->session);
    pid_t pid = dtp->session.host ? 0 : machine_add_command(&dtp->machine, words.items);
    if (!pid && !session_fork_command(&dtp->session, words.items, &pid, &dtp->error))
        api_failed(dtp, API_GUEST);
    VEC_FREE(&words);
    return pid ? add_process(dtp, pid, text_string(&command)) : NULL;
}

struct ps_prochandle *dtrace_proc_grab(dtrace_hdl_t *dtp, pid_t pid, __attribute__((unused)) int flags)
{
    if (pid > 0)
        return may_add_process(dtp) ? add_process(dtp, pid, NULL) : NULL;
    api_fail(dtp, API_GUEST, "%d is not a pid", pid);
    return NULL;
}

void dtrace_proc_continue(dtrace_hdl_t *dtp, struct ps_prochandle *process)
{
    process->process.continued = true;
    VEC_FOREACH (other, &dtp->session.processes)
        if (!(*other)->continued)
            return;
    session_continue(&dtp->session);
}

/* Its memory is the handle's. */
void dtrace_proc_release(dtrace_hdl_t *dtp, struct ps_prochandle *process)
{
    dtrace_proc_continue(dtp, process);
    process->process.reported = true;
}

pid_t vdtrace_proc_pid(const struct ps_prochandle *process)
{
    return process->process.pid;
}

int vdtrace_proc_wait_status(const struct ps_prochandle *process)
{
    return process->process.reported ? process->process.wait_status : -1;
}
