/* --gdb: when the debugger gets the guest, and what its coming and going means for the run. */
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "session/internal.h"

/* In host time. */
#define CONNECTION_LOOK (20 * NS_PER_MS)

bool session_open_debugger(struct session *session, struct error *err)
{
    const char *const where = option_string(session->options, OPT_GDB);
    if (!where || session->debugger || session->state > SESSION_BOOTING)
        return true;
    session->debugger = debugger_open(where, err);
    session->gdb = session->debugger ? GDB_WAITING : GDB_ABSENT;
    return session->debugger;
}

static void complain(void *context, const char *message)
{
    session_notify(context, VDTRACE_NOTICE_WARNING, "%s", message);
}

static void describe_stack(void *context, uint32_t cpu, struct text *out)
{
    session_describe_cpu(context, cpu, out);
}

bool session_await_debugger(struct session *session, struct error *err)
{
    const struct machine *const machine = session->machine;
    if (!session->debugger)
        return true;
    debugger_prepare(session->debugger, &(struct debugger_host){machine->vm, &machine->config, machine->probes,
                                                                machine->kernel, session, complain, describe_stack});
    if (debugger_descriptor(session->debugger) < 0)
        session_notify(session, VDTRACE_NOTICE_INFO, "waiting for gdb: target remote %s",
                       option_string(session->options, OPT_GDB));
    session_tell(session);
    while (debugger_descriptor(session->debugger) < 0) {
        if (session_is_overdue(session)) {
            error_format(err, "gdb has not connected");
            err->errnum = EINTR;
            return false;
        }
        bell_wait(session->handover.consumer_bell, -1, 0, host_time_ns() + CONNECTION_LOOK);
    }
    return true;
}

static void tell_of_crash(struct session *session)
{
    if (session->past.is_news && session->past.outcome == VDTRACE_CRASHED)
        debugger_note_crash(session->debugger, session->failure.message);
    session->past.is_news = false;
}

void session_attach_debugger(struct session *session)
{
    tell_of_crash(session);
    session->gdb = GDB_ATTACHED;
    debugger_attach(session->debugger, session->past.has_opened ? &session->past.opened_at : NULL);
}

void session_let_debugger_go(struct session *session)
{
    if (session->gdb != GDB_ABSENT)
        debugger_let_go(session->debugger);
    session->gdb = GDB_ABSENT;
}

static void act_on(struct session *session, enum debugger_presence presence, struct error *err)
{
    if (presence == DEBUGGER_STAYS)
        return;
    session_let_debugger_go(session);
    if (presence == DEBUGGER_VANISHED)
        session_reject(session, "gdb has gone without detaching");
    if (presence == DEBUGGER_FAILED ||
        (presence == DEBUGGER_DETACHED && !vm_return_to_present(session->machine->vm, err)))
        session_fail(session, VDTRACE_FAILED, err);
    else if (presence != DEBUGGER_DETACHED)
        session_end(session, VDTRACE_STOPPED);
}

bool session_debugger_holds(const struct session *session)
{
    return session->gdb == GDB_ATTACHED && debugger_holds_guest(session->debugger);
}

void session_serve_debugger(struct session *session)
{
    struct error err;
    if (!debugger_has_work(session->debugger) &&
        bell_wait(session->handover.machine_bell, debugger_descriptor(session->debugger), POLLIN,
                  session->timeout_at) != WAIT_READY)
        return;
    const enum debugger_presence presence = debugger_serve(session->debugger, &err);
    if (session_notice_new_future(session) && !probes_go_back(session->machine->probes, false, &err))
        session_fail(session, VDTRACE_FAILED, &err);
    act_on(session, presence, &err);
}

void session_follow_debugger(struct session *session, enum vm_stop stop)
{
    struct error err;
    if (session->gdb == GDB_ABSENT)
        return;
    tell_of_crash(session);
    act_on(session, debugger_follow(session->debugger, stop, &err), &err);
    if (session->gdb == GDB_WAITING && session->past.has_opened && session->past.rewind == REWIND_NONE)
        session_attach_debugger(session);
}
