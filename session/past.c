/*
 * --since and --rewind, and a run whose end is put off.
 *
 * With --rewind the guest first runs to its end with the probes off. The session keeps that outcome, goes back, and
 * traces the last stretch. A crash under gdb is kept in the same way. Either takes effect when the guest is at the
 * present and would run on, unless a new future has begun by then.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "session/internal.h"

/* In guest time: how long before the window the replay starts at the latest, for the probes that need a brief lead. */
#define LEAD_TIME NS_PER_MS

bool session_check_past(const struct session *session, struct error *err)
{
    return !option_is_set(session->options, OPT_SINCE) || !option_is_set(session->options, OPT_REWIND) ||
           error_set(err, "only one of --since and --rewind can be given");
}

bool session_arm(struct session *session, struct error *err)
{
    const struct machine *const machine = session->machine;
    const bool rewinds = option_is_set(session->options, OPT_REWIND);
    const uint64_t since = rewinds ? VM_NEVER : (uint64_t)option_number(session->options, OPT_SINCE, 0);
    probes_wait_until(machine->probes, since, PROBES_OPEN_BY_TIMESTAMP);
    if (!probes_arm(machine->probes, err))
        return false;
    if (machine->config.history)
        vm_keep_history(machine->vm);
    session->past.rewind = rewinds ? REWIND_RUNNING_AHEAD : REWIND_NONE;
    session->past.is_armed = true;
    if (since <= vm_latest_time(machine->vm))
        session_note_opening(session);
    return true;
}

void session_note_opening(struct session *session)
{
    session->past.has_opened = true;
    session->past.opened_at = vm_now(session->machine->vm);
    if (session->debugger)
        vm_request_stop(session->machine->vm);
}

/* ---- Outcomes ---- */

bool session_notice_new_future(struct session *session)
{
    struct session_past *const past = &session->past;
    struct vm *const vm = session->machine->vm;
    if (past->future_number == vm_future_number(vm))
        return false;
    past->future_number = vm_future_number(vm);
    past->outcome = VDTRACE_RUNNING;
    past->rewind = REWIND_NONE;
    session->machine->down = past->was_down = false;
    VEC_FOREACH (process, &session->processes)
        if ((*process)->exited && vm_moment_precedes(vm_now(vm), (*process)->exited_at))
            (*process)->exited = (*process)->reported = false;
    if (session->debugger)
        debugger_forget_future(session->debugger);
    return true;
}

enum session_delay session_delay_end(struct session *session, vdtrace_outcome_t *outcome)
{
    struct session_past *const past = &session->past;
    const bool by_guest =
        *outcome == VDTRACE_CRASHED || *outcome == VDTRACE_PROCESSES_EXITED || *outcome == VDTRACE_POWERED_OFF;
    const bool by_host = *outcome == VDTRACE_STOPPED || *outcome == VDTRACE_TIMED_OUT;
    if (!past->is_armed || !(by_guest || by_host))
        return END_NOW;
    if (session->gdb != GDB_ATTACHED)
        session_notice_new_future(session);

    if (past->outcome != VDTRACE_RUNNING && by_guest)
        return END_IS_KNOWN;
    if (past->outcome != VDTRACE_RUNNING) {
        if (past->rewind != REWIND_NONE)
            session_warn(session, "--rewind was cut short, so the last records are missing");
        *outcome = past->outcome;
        return END_NOW_AS_KNOWN;
    }
    if (past->rewind != REWIND_RUNNING_AHEAD && (*outcome != VDTRACE_CRASHED || session->gdb == GDB_ABSENT))
        return END_NOW;
    past->outcome = *outcome;
    past->was_down = session->machine->down;
    past->is_news = true;
    /* The replay has the same time again, and a signal of its own. */
    session->interrupts = 0;
    if (*outcome == VDTRACE_TIMED_OUT)
        session->timeout_at = host_time_ns() + option_number(session->options, OPT_TIMEOUT, 0);
    vm_interrupt(session->machine->vm);
    return END_LATER;
}

/* ---- Going back ---- */

/* A crash is where its report begins, since printing that can take longer than all that led to it. */
static uint64_t time_of_end(const struct session *session)
{
    struct probes_fault fault;
    return session->past.outcome == VDTRACE_CRASHED && probes_fault(session->machine->probes, &fault)
               ? fault.began.time
               : vm_latest_time(session->machine->vm);
}

static bool rewind_guest(struct session *session, struct error *err)
{
    struct machine *const machine = session->machine;
    const uint64_t end = time_of_end(session),
                   since = end - MIN(end, (uint64_t)option_number(session->options, OPT_REWIND, 0));
    const struct vm_moment start = probes_need_whole_past(machine->probes)
                                       ? vm_history_start(machine->vm)
                                       : vm_checkpoint_before_time(machine->vm, since - MIN(since, LEAD_TIME));
    if (session->past.oops_time && session->past.oops_time < since && session->past.outcome != VDTRACE_CRASHED)
        session_notify(
            session, VDTRACE_NOTICE_WARNING,
            "the oops came before the stretch that is traced; with --fail-on-oops, --rewind counts from there");
    session->past.rewind = REWIND_TRACING;
    machine->down = false;
    probes_wait_until(machine->probes, since, PROBES_OPEN_TOGETHER);
    if (!vm_approach(machine->vm, start, VM_REPLAY_OBSERVED, err) || !probes_go_back(machine->probes, true, err))
        return false;
    session_note_opening(session);
    return true;
}

bool session_settle_end(struct session *session)
{
    struct session_past *const past = &session->past;
    struct error err;
    session_notice_new_future(session);
    if (past->outcome == VDTRACE_RUNNING || vm_in_past(session->machine->vm))
        return false;
    if (past->rewind == REWIND_RUNNING_AHEAD) {
        if (!rewind_guest(session, &err))
            session_fail(session, VDTRACE_FAILED, &err);
        return true;
    }
    past->rewind = REWIND_NONE;
    if (session->gdb == GDB_WAITING)
        session_attach_debugger(session);
    else
        session_end(session, VDTRACE_STOPPED);
    return true;
}

void session_finish_rewind(struct session *session)
{
    if (session->past.rewind == REWIND_RUNNING_AHEAD)
        session_end(session, VDTRACE_STOPPED);
    while (session->past.rewind != REWIND_NONE && session->past.outcome != VDTRACE_RUNNING &&
           session_state_is_live(session->state)) {
        session_step(session);
        session_check_clocks(session);
    }
}

void session_leave_past(struct session *session)
{
    struct error err;
    session_let_debugger_go(session);
    session->machine->down |= session->past.was_down;
    if (!vm_return_to_present(session->machine->vm, &err)) {
        session->machine->down = true;
        session_reject(session, "%s", err.message);
    }
}
