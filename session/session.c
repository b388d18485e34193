/* A session's life, the signals and clocks that end its run, and that end. */
#include <unistd.h>

#include "base/clock.h"
#include "session/internal.h"

#define DEFAULT_DEADMAN (30 * NS_PER_SECOND)

bool session_init(struct session *session, struct machine *machine, const struct options *options,
                  const struct session_consumer *consumer)
{
    alloc_keep_reserve();
    *session = (struct session){
        .machine = machine,
        .options = options,
        .consumer = *consumer,
        .deadman_at = NO_DEADLINE,
        .opened_at = host_time_ns(),
        .timeout_at = NO_DEADLINE,
        .refusals = alloc_refusals(),
        .streams = {STDIN_FILENO, STDOUT_FILENO, .error = STDERR_FILENO},
    };
    delivery_queue_init(&session->deliveries);
    if (!handover_init(&session->handover, &session_thread_ops, session))
        return false;
    machine->listener = &session_listener;
    machine->listener_context = session;
    return true;
}

void session_deinit(struct session *session)
{
    if (session->host)
        session_detach(session);
    handover_deinit(&session->handover);
    session_let_debugger_go(session);
    debugger_close(session->debugger, EXIT_FAILURE);
    if (session->machine->probes)
        probes_disarm(session->machine->probes);
    session->machine->listener = NULL;

    delivery_queue_free(&session->deliveries);
    if (session->runtime)
        dif_runtime_destroy(session->runtime);
    VEC_FOREACH (notice, &session->notices)
        free(notice->message);
    VEC_FREE(&session->notices);
    session_drop_incidents(session);
    VEC_FREE(&session->attached);
    VEC_FREE(&session->programs);
    VEC_FREE(&session->processes);
    stream_queue_free(&session->output);
    stream_queue_free(&session->system.output);
    text_free(&session->rejection);
    text_free(&session->report);
}

/* ---- The consumer's visits ---- */

struct session_visit session_enter(struct session *session)
{
    const uint64_t deadline = atomic_exchange(&session->deadman_at, NO_DEADLINE), now = host_time_ns();
    return (struct session_visit){session, deadline == NO_DEADLINE ? NO_DEADLINE : deadline - MIN(now, deadline)};
}

void session_leave(const struct session_visit *visit)
{
    if (visit->deadman_left != NO_DEADLINE)
        visit->session->deadman_at = host_time_ns() + visit->deadman_left;
}

struct session_visit session_hold(struct session *session)
{
    const struct session_visit visit = session_enter(session);
    if (session->holds++ == 0)
        handover_hold(session_turn(session), session->host);
    return visit;
}

void session_release(const struct session_visit *visit)
{
    session_leave(visit);
    if (--visit->session->holds == 0)
        handover_release(session_turn(visit->session));
}

uint32_t session_step_aside(struct session *session)
{
    const uint32_t holds = session->holds;
    session->holds = 0;
    if (holds)
        handover_release(session_turn(session));
    return holds;
}

void session_step_back(struct session *session, uint32_t holds)
{
    if (holds)
        handover_hold(session_turn(session), session->host);
    session->holds += holds;
}

void session_set_timeout(struct session *session)
{
    if (option_is_set(session->options, OPT_TIMEOUT))
        session->timeout_at = session->opened_at + option_number(session->options, OPT_TIMEOUT, 0);
}

void session_feed_deadman(struct session *session)
{
    session->deadman_at = host_time_ns() + option_number(session->options, OPT_DEADMAN, DEFAULT_DEADMAN);
}

/* ---- What the consumer or a signal asks for ---- */

void session_continue(struct session *session)
{
    if (!session_state_advance(&session->state, SESSION_ON_CONTINUE))
        return;
    if (session->host)
        vm_interrupt(session->machine->vm);
    bell_ring(session->handover.machine_bell);
}

void session_resume(struct session *session)
{
    if (session_state_advance(&session->state, SESSION_ON_RESUME))
        bell_ring(session->handover.machine_bell);
}

void session_interrupt(struct session *session)
{
    session->interrupts++;
    if (session->machine->vm)
        vm_interrupt(session->machine->vm);
    bell_ring(session->handover.machine_bell);
    bell_ring(session->handover.consumer_bell);
}

/* ---- The end ---- */

bool session_end(struct session *session, vdtrace_outcome_t outcome)
{
    if (session->outcome != VDTRACE_RUNNING)
        return false;
    const enum session_delay delay = session_delay_end(session, &outcome);
    if (delay == END_LATER || delay == END_IS_KNOWN)
        return delay == END_LATER;
    session->outcome = outcome;
    session_state_advance(&session->state, SESSION_ON_OUTCOME);
    if (session->machine->vm)
        vm_interrupt(session->machine->vm);
    bell_ring(session->handover.consumer_bell);
    return delay == END_NOW;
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
    session->machine->down = true;
    session_fail(session, VDTRACE_CRASHED, &cause);
}

void session_fail_deadman(struct session *session)
{
    struct error cause;
    error_format(&cause, "Abort due to systemic unresponsiveness: dtrace_status was not called in time");
    session_fail(session, VDTRACE_FAILED, &cause);
}

static bool is_interrupted_from_outside(const struct session *session)
{
    return session->outer_interrupts && *session->outer_interrupts > 0;
}

bool session_is_overdue(const struct session *session)
{
    return session->interrupts > 0 || is_interrupted_from_outside(session) || host_time_ns() >= session->timeout_at;
}

void session_check_clocks(struct session *session)
{
    const uint64_t now = host_time_ns();
    struct error cause;
    if (is_interrupted_from_outside(session))
        session->interrupts = 1;
    if (session->interrupts > 0) {
        session_end(session, VDTRACE_STOPPED);
    } else if (now >= session->timeout_at) {
        error_format(&cause, "timed out after %g s",
                     (double)option_number(session->options, OPT_TIMEOUT, 0) / NS_PER_SECOND);
        session_fail(session, VDTRACE_TIMED_OUT, &cause);
    } else if (now >= session->deadman_at) {
        session_fail_deadman(session);
    } else if (alloc_refusals() != session->refusals) {
        error_format(&cause, "the host is out of memory");
        session_fail(session, VDTRACE_FAILED, &cause);
    }
}
