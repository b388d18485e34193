/*
 * Attached sessions. Each has its own probes, runtime, streams and consumer, and its commands are a party in the
 * guest. Only the host runs the guest: after each of its steps it makes their deliveries too (run.c).
 *
 * The guest never waits for their consumers, which give the turn up whenever they may block. Once too many deliveries
 * wait for one, its buffers are left to fill, and its commands' output waits in the guest.
 */
#include "base/clock.h"
#include "session/internal.h"

#define LONGEST_WAIT (100 * NS_PER_MS)

/* ---- Coming and going ---- */

bool session_attach(struct session *session, struct session *host, struct error *err)
{
    handover_hold(&host->handover, true);
    const bool serves = host->machine->config.has_parties && session_state_is_live(host->state);
    if (serves) {
        session->host = host;
        machine_join(session->machine, host->machine);
        VEC_PUSH(&host->attached, session);
    }
    handover_release(&host->handover);
    return serves || error_set(err, "the guest is not being served");
}

void session_detach(struct session *session)
{
    size_t kept = 0;
    VEC_FOREACH (other, &session->host->attached)
        if (*other != session)
            session->host->attached.items[kept++] = *other;
    session->host->attached.count = kept;
}

void session_pass_end_on(struct session *host)
{
    struct error cause;
    if (host->outcome == VDTRACE_RUNNING)
        return;
    VEC_FOREACH (each, &host->attached) {
        struct session *const session = *each;
        if (host->outcome == VDTRACE_CRASHED) {
            session_crash(session, "%s", host->failure.message);
        } else if (host->outcome == VDTRACE_POWERED_OFF) {
            session_note_power_off(session, "powered off or halted");
        } else {
            error_format(&cause, "the server has ended%s%s", host->outcome == VDTRACE_FAILED ? ": " : "",
                         host->outcome == VDTRACE_FAILED ? host->failure.message : "");
            session_fail(session, VDTRACE_FAILED, &cause);
        }
        session->machine->down = true;
        bell_ring(session->handover.consumer_bell);
    }
}

/* ---- News from the guest ---- */

bool session_is_behind(void *context)
{
    const struct session *const session = context;
    return session->runtime && session->deliveries.bytes + session->output.bytes + session->system.output.bytes >
                                   session_backlog_limit(session);
}

void session_on_party_news(void *context, enum vm_party_news news, uint32_t pid, const char *message)
{
    struct session *const session = context;
    struct error cause;
    switch (news) {
    case PARTY_FORKED:
    case PARTY_COPIED:
        session->party.forked = (pid_t)pid;
        session->party.has_answered = true;
        break;
    case PARTY_EXEC: session->party.is_at_exec = true; break;
    case PARTY_DONE: session_end(session, VDTRACE_PROCESSES_EXITED); break;
    case PARTY_FAILED:
        error_format(&cause, "%s", message);
        if (!session_fail(session, VDTRACE_FAILED, &cause))
            session_reject(session, "%s", message);
        session->machine->down = true;
        break;
    }
    bell_ring(session->handover.consumer_bell);
    vm_request_stop(session->machine->vm);
}

/* ---- Waiting for the guest ---- */

void session_await_host(struct session *session)
{
    SESSION_MAY_BLOCK(session);
    bell_wait(session->handover.consumer_bell, -1, 0, MIN(session->timeout_at, host_time_ns() + LONGEST_WAIT));
}

static bool is_running(struct session *session, struct error *err)
{
    session_check_clocks(session);
    if (session->outcome == VDTRACE_RUNNING)
        return true;
    *err = session->failure;
    if (session->outcome == VDTRACE_STOPPED || session->outcome == VDTRACE_POWERED_OFF)
        error_format(err, session->interrupts ? "attaching was cut short" : "the guest has powered off or halted");
    if (session->outcome == VDTRACE_PROCESSES_EXITED)
        error_format(err, "the process has exited");
    return false;
}

static bool await_answer(struct session *session, struct error *err)
{
    session->party.has_answered = false;
    while (is_running(session, err) && !session->party.has_answered)
        session_await_host(session);
    return is_running(session, err);
}

bool session_fork_command(struct session *session, const char *const *argv, pid_t *pid, struct error *err)
{
    struct machine *const machine = session->machine;
    session_set_timeout(session);
    if (!is_running(session, err) || !machine_party(machine, true, err) ||
        !vm_party_add_command(machine->party, argv, err) || !await_answer(session, err))
        return false;
    *pid = session->party.forked;
    machine_note_command(machine, argv, *pid);
    return true;
}

/* ---- Starting ---- */

typedef VEC(struct vm_page_of_process) page_list;

static void note_page(void *context, uint32_t pid, uint64_t address)
{
    VEC_PUSH((page_list *)context, (struct vm_page_of_process){pid, address});
}

/* A process that is running already has no more page faults at which the probes could get their pages. */
static bool copy_pages(struct session *session, struct error *err)
{
    page_list pages = {0};
    bool has_worked = true;
    probes_visit_shared_pages(session->machine->probes, note_page, &pages);
    for (size_t done = 0; has_worked && done < pages.count;) {
        struct vm_party *const party = machine_party(session->machine, false, err);
        done += party ? vm_party_copy_pages(party, pages.items + done, pages.count - done) : 0;
        has_worked = party && await_answer(session, err);
    }
    VEC_FREE(&pages);
    return has_worked;
}

bool session_prepare_attached(struct session *session, struct error *err)
{
    return is_running(session, err) && copy_pages(session, err);
}
