/* The consumer's side of a run: waiting for news, taking deliveries, and stopping. */
#include <sys/stat.h>

#include "base/clock.h"
#include "session/internal.h"

/* How often a consumer that is not in lock step gets up to drain. */
#define DEFAULT_NAP (100 * NS_PER_MS)
/* A smaller delivery is printed sooner than the guest's thread is woken. */
#define LEAST_BYTES_ASIDE (16 * KIB)

static bool needs_consumer(const struct session *session)
{
    return session->has_news || session->outcome != VDTRACE_RUNNING || session_is_overdue(session);
}

void session_sleep(struct session *session)
{
    const struct session_visit visit = session_enter(session);
    const uint64_t rate = option_number(session->options, OPT_SWITCHRATE, DEFAULT_NAP);
    const uint64_t nap = session_in_lock_step(session) ? NS_PER_SECOND : MIN(rate, NS_PER_SECOND);
    const uint64_t deadline = MIN(session->timeout_at, host_time_ns() + nap);
    session_continue(session);
    if (session->outer_interrupts && session_thread_ops.may_run(session))
        session_thread_ops.run(session);
    else if (!session->outer_interrupts && !needs_consumer(session))
        bell_wait(session->handover.consumer_bell, -1, 0, deadline);
    session_leave(&visit);
}

/* ---- Deliveries ---- */

bool session_consumer_drains(const struct session *session)
{
    return !session_in_lock_step(session) || session_state_has_stopped(session->state);
}

bool session_may_deliver(const struct session *session)
{
    return session->has_news || session_consumer_drains(session);
}

bool session_collect(struct session *session)
{
    struct dif_runtime *const runtime = session->runtime;
    const bool stopped = session_state_has_stopped(session->state), drains = session_consumer_drains(session);
    const bool snaps = drains && (stopped || (dif_requests(runtime) & DIF_WANTS_DRAIN) ||
                                  option_is_set(session->options, OPT_AGGSIZE));
    struct dif_snapshot *const snapshot = snaps ? dif_snap(runtime) : NULL;
    delivery_queue_add(&session->deliveries, snapshot, drains ? dif_drain(runtime, stopped) : NULL, NULL);
    /* What is traced during this round waits for the next, so that a round ends. After END there is no next. */
    session->first_not_due = stopped ? UINT64_MAX : session->deliveries.next_number;
    return snaps;
}

struct delivery *session_take_delivery(struct session *session)
{
    struct error err;
    if (!session_await_system(session, true, &err))
        session_warn(session, "%s", err.message);
    session_pass_incidents(session);
    const struct delivery *const first = delivery_queue_first(&session->deliveries);
    if (!first || (first->number >= session->first_not_due && !session_may_pass_system(session, true)))
        return NULL;
    return delivery_queue_take(&session->deliveries);
}

static bool are_one_file(int first, int second)
{
    struct stat a, b;
    return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool session_may_run_ahead(const struct session *session, const struct delivery *delivery, int fd)
{
    const struct machine_console *const console = &session->machine->console;
    const bool is_alone = !session->host && !session->attached.count && !session->outer_interrupts &&
                          session->gdb == GDB_ABSENT && session->holds == 1;
    const bool is_all = !delivery->output.bytes && !session->output.bytes && !session->system.awaited &&
                        !delivery_queue_first(&session->deliveries) && !session_has_notices(session);
    return delivery->bytes >= LEAST_BYTES_ASIDE && session->state == SESSION_TRACING && session_in_lock_step(session) &&
           is_alone && is_all && !(console->log_path && are_one_file(console->log, fd));
}

void session_end_running_ahead(const struct session_visit *visit)
{
    session_leave(visit);
    visit->session->runs_ahead = false;
    bell_ring(visit->session->handover.machine_bell);
}

void session_finish_delivery(struct session *session, struct delivery *delivery)
{
    session_write_output(session, &delivery->output);
    delivery_free(delivery);
}

void session_catch_up(struct session *session)
{
    const struct delivery *const first = delivery_queue_first(&session->deliveries);
    if (first)
        session_tell_before(session, first->number);
    if (first || session->system.awaited > 0) {
        session->has_news = true;
        return;
    }
    if (session_consumer_writes(session))
        session_write_output(session, &session->output);
    session_check_strictly(session);
    session_tell(session);
    session->has_news = delivery_queue_first(&session->deliveries) || session_has_notices(session);
}

/* ---- The end ---- */

static void fire_end(struct session *session)
{
    struct probes *const probes = session->machine->probes;
    session_pass_end_on(session);
    session_leave_past(session);
    if (session->outcome == VDTRACE_CRASHED || session->outcome == VDTRACE_TIMED_OUT) {
        probes_fire_panic(probes, session->failure.message);
        if (!session->needs_no_report)
            session_write_report(session);
        session_write_core(session);
        session_pass_incidents(session);
    }
    probes_disarm(probes);
    probes_fire_end(probes);
    session_check_targets(session);
    probes_report(probes);
    session_state_advance(&session->state, SESSION_ON_END);
    session->has_news = true;
}

void session_stop(struct session *session)
{
    session_let_debugger_go(session);
    session_check_clocks(session);
    session_finish_rewind(session);
    session_end(session, VDTRACE_STOPPED);
    if (session->state == SESSION_ENDING)
        fire_end(session);
    session_catch_up(session);
}

/* As in libdtrace, asking for the status stops a run that has ended. */
static void look(struct session *session, bool too_late)
{
    SESSION_HELD(session);
    if (too_late)
        session_fail_deadman(session);
    session_check_clocks(session);
    if (session->state == SESSION_ENDING)
        fire_end(session);
    session_catch_up(session);
}

void session_poll(struct session *session)
{
    const bool too_late = host_time_ns() >= session->deadman_at;
    session_continue(session);
    if (too_late || needs_consumer(session))
        look(session, too_late);
    session_feed_deadman(session);
}

void session_flush(struct session *session)
{
    if (!session_state_has_begun(session->state))
        return;
    session->past.rewind = REWIND_NONE;
    session_end(session, VDTRACE_STOPPED);
    session_leave_past(session);
    probes_disarm(session->machine->probes);
    if (session->host)
        machine_leave_party(session->machine);
    else if (flush_begin(session->machine))
        session_state_advance(&session->state, SESSION_ON_FLUSH);
    while (session->state == SESSION_FLUSHING)
        session_step(session);
}

void session_shut_down(struct session *session)
{
    session_stop(session);
    session_flush(session);
    session_finish_log(session);
    session_check_strictly(session);
    session_tell(session);
    debugger_close(session->debugger, (uint8_t)session_exit_status(session));
    session->debugger = NULL;
}
