/* A session's life, its end, and its notices. */
#include "consumer/session.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/handle.h"

#define DEFAULT_DEADMAN (30 * NS_PER_SECOND)

bool session_init(struct session *session, dtrace_hdl_t *dtp)
{
    alloc_keep_reserve();
    session->dtp = dtp;
    session->refusals = alloc_refusals();
    session->opened_at = host_time_ns();
    session->timeout_at = NO_DEADLINE;
    session->deadman_at = NO_DEADLINE;
    session->streams = (struct streams){.input = STDIN_FILENO, .output = STDOUT_FILENO, .error = STDERR_FILENO};
    return handover_init(&session->handover, &session_machine_ops, session);
}

void session_join(struct session *session)
{
    handover_join(&session->handover);
}

void session_deinit(struct session *session)
{
    if (session->batch)
        dif_batch_free(session->batch);
    if (session->snapshot)
        dif_snapshot_free(session->snapshot);
    if (session->runtime)
        dif_runtime_destroy(session->runtime);
    if (session->vm)
        vm_destroy(session->vm);
    VEC_FOREACH (notice, &session->notices)
        free(notice->message);
    VEC_FREE(&session->notices);
    streams_free(&session->streams);
    console_free(&session->console);
    text_free(&session->report);
    handover_deinit(&session->handover);
}

struct visit session_enter(struct session *session)
{
    const uint64_t deadline = atomic_exchange(&session->deadman_at, NO_DEADLINE), now = host_time_ns();
    return (struct visit){session, deadline == NO_DEADLINE ? NO_DEADLINE : deadline - MIN(now, deadline)};
}

void session_leave(const struct visit *visit)
{
    if (visit->deadman_left != NO_DEADLINE)
        visit->session->deadman_at = host_time_ns() + visit->deadman_left;
}

struct visit session_hold(struct session *session)
{
    const struct visit visit = session_enter(session);
    handover_hold(&session->handover);
    return visit;
}

void session_release(const struct visit *visit)
{
    session_leave(visit);
    handover_release(&visit->session->handover);
}

void session_feed_deadman(struct session *session)
{
    session->deadman_at = host_time_ns() + option_number(&session->dtp->options, OPT_DEADMAN, DEFAULT_DEADMAN);
}

void session_let_go(struct session *session)
{
    if (atomic_exchange(&session->held_at_start, false))
        bell_ring(session->handover.machine_bell);
}

bool session_end(struct session *session, vdtrace_outcome_t outcome)
{
    if (session->outcome != VDTRACE_RUNNING)
        return false;
    session->outcome = outcome;
    if (session->vm)
        vm_interrupt(session->vm);
    bell_ring(session->handover.consumer_bell);
    return true;
}

bool session_fail(struct session *session, vdtrace_outcome_t outcome, const struct error *cause)
{
    if (!session_end(session, outcome))
        return false;
    session->failure = *cause;
    return true;
}

void session_crash(struct session *session, const char *format, ...)
{
    struct error cause = {0};
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    session->guest_gone = true;
    session_fail(session, VDTRACE_CRASHED, &cause);
}

void session_fail_deadman(struct session *session)
{
    struct error cause;
    error_format(&cause, "Abort due to systemic unresponsiveness: dtrace_status was not called in time");
    session_fail(session, VDTRACE_FAILED, &cause);
}

bool session_is_overdue(const struct session *session)
{
    return session->interrupts > 0 || host_time_ns() >= session->timeout_at;
}

void session_check_clocks(struct session *session)
{
    const uint64_t now = host_time_ns();
    struct error cause;
    if (session->interrupts > 0) {
        session_end(session, VDTRACE_STOPPED);
    } else if (now >= session->timeout_at) {
        error_format(&cause, "timed out after %g s",
                     (double)option_number(&session->dtp->options, OPT_TIMEOUT, 0) / NS_PER_SECOND);
        session_fail(session, VDTRACE_TIMED_OUT, &cause);
    } else if (now >= session->deadman_at) {
        session_fail_deadman(session);
    } else if (alloc_refusals() != session->refusals) {
        error_format(&cause, "the host is out of memory");
        session_fail(session, VDTRACE_FAILED, &cause);
    }
}

static void add_notice(struct session *session, vdtrace_notice_t kind, const char *format, va_list args)
{
    struct text message = {0};
    text_vprintf(&message, format, args);
    VEC_PUSH(&session->notices, (struct notice){kind, text_take(&message)});
}

void session_notify(struct session *session, vdtrace_notice_t kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_notice(session, kind, format, args);
    va_end(args);
}

void session_warn(struct session *session, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_notice(session, VDTRACE_NOTICE_WARNING, format, args);
    va_end(args);
    session->warned = true;
}

void session_reject(struct session *session, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_notice(session, VDTRACE_NOTICE_WARNING, format, args);
    va_end(args);
    session->rejected = true;
}

/* DTrace's messages for drops would send the user to a size that is not the cause. */
static void explain_drops(struct session *session)
{
    const struct dif_budget *const budget = session->runtime ? dif_budget(session->runtime) : NULL;
    if (!budget || !budget->exhausted || session->told_exhausted)
        return;
    session->told_exhausted = true;
    session_notify(session, VDTRACE_NOTICE_WARNING, "%s %" PRIu64 " MiB: what does not fit is dropped",
                   budget->lowered ? "the host is short of memory, and has lowered maxmem to"
                                   : "tracing has used up maxmem,",
                   budget->limit / MIB);
}

void session_tell(struct session *session)
{
    dtrace_hdl_t *const dtp = session->dtp;
    explain_drops(session);
    for (size_t i = 0; i < session->notices.count; i++) {
        AUTO_FREE char *const message = session->notices.items[i].message;
        if (dtp->on_notice)
            dtp->on_notice(session->notices.items[i].kind, message, dtp->notice_arg);
    }
    session->notices.count = 0;
    processes_report(dtp);
}
