/* The API's calls that start a run, follow it and end it. */
#include <errno.h>

#include "base/clock.h"
#include "consumer/handle.h"

/* How often a consumer that is not in lock step gets up to drain. */
#define DEFAULT_NAP (100 * NS_PER_MS)

static int not_begun(dtrace_hdl_t *dtp)
{
    return api_fail(dtp, API_INACTIVE, "tracing has not been started");
}

int vdtrace_set_streams(dtrace_hdl_t *dtp, int input, int output, int error)
{
    if (dtp->session.phase != PHASE_NEW)
        return api_fail(dtp, API_ACTIVE, "the streams must be set before dtrace_go");
    dtp->session.streams = (struct streams){.input = input, .output = output, .error = error};
    return 0;
}

int dtrace_go(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (session->phase != PHASE_NEW)
        return api_fail(dtp, API_ACTIVE, "dtrace_go has been called already");
    session->phase = PHASE_BOOTING;

    handover_hold(&session->handover);
    const bool started = session_start(session, &dtp->error);
    if (started) {
        session_feed_deadman(session);
    } else {
        /* A call that blocked may have been broken off for the timeout. */
        if (dtp->error.errnum == EINTR)
            session_check_clocks(session);
        session_fail(session, VDTRACE_FAILED, &dtp->error);
    }
    handover_release(&session->handover);
    return started ? 0 : api_failed(dtp, API_GUEST);
}

void vdtrace_interrupt(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    session->interrupts++;
    if (session->vm)
        vm_interrupt(session->vm);
    bell_ring(session->handover.machine_bell);
    bell_ring(session->handover.consumer_bell);
}

void vdtrace_resume(dtrace_hdl_t *dtp)
{
    dtp->session.paused = false;
    bell_ring(dtp->session.handover.machine_bell);
}

static bool needs_consumer(const struct session *session)
{
    return session->has_news || session->outcome != VDTRACE_RUNNING || session_is_overdue(session);
}

void dtrace_sleep(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    const struct visit visit = session_enter(session);
    const uint64_t rate = option_number(&dtp->options, OPT_SWITCHRATE, DEFAULT_NAP);
    const uint64_t nap = session->lock_step ? NS_PER_SECOND : rate;
    const uint64_t deadline = MIN(session->timeout_at, host_time_ns() + MIN(nap, NS_PER_SECOND));
    session_let_go(session);
    if (!needs_consumer(session))
        bell_wait(session->handover.consumer_bell, -1, 0, deadline);
    session_leave(&visit);
}

/* All that waits behind the delivery. */
static void catch_up(struct session *session)
{
    if (session->batch || session->snapshot)
        return;
    if (session_consumer_flushes(session))
        session_flush_streams(session);
    session_check_strictly(session);
    session_tell(session);
    session->has_news = false;
}

int dtrace_stop(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (!session_has_begun(session))
        return not_begun(dtp);
    SESSION_HELD(session);
    if (session->phase == PHASE_TRACING) {
        session_check_clocks(session);
        session_finish(session);
    }
    catch_up(session);
    return 0;
}

void vdtrace_shut_down(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (!session_has_begun(session))
        return;
    dtrace_stop(dtp);
    SESSION_HELD(session);
    session_flush_storage(session);
    session_check_strictly(session);
    session_tell(session);
}

/* As in libdtrace, this stops a run that has ended. */
static void look(struct session *session)
{
    const bool late = host_time_ns() >= session->deadman_at;
    SESSION_HELD(session);
    if (late)
        session_fail_deadman(session);
    session_check_clocks(session);
    if (session->outcome != VDTRACE_RUNNING && session->phase == PHASE_TRACING)
        session_finish(session);
    catch_up(session);
}

int dtrace_status(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (!session_has_begun(session))
        return DTRACE_STATUS_NONE;
    if (session->phase == PHASE_STOPPED)
        return DTRACE_STATUS_STOPPED;
    session_let_go(session);
    if (needs_consumer(session) || host_time_ns() >= session->deadman_at)
        look(session);
    session_feed_deadman(session);

    if (session->phase == PHASE_TRACING)
        return DTRACE_STATUS_OKAY;
    if (session->outcome != VDTRACE_FAILED)
        return session->outcome == VDTRACE_BUFFER_FILLED ? DTRACE_STATUS_FILLED : DTRACE_STATUS_EXITED;
    dtp->error = session->failure;
    return api_failed(dtp, API_GUEST);
}

void vdtrace_print_columns(dtrace_hdl_t *dtp)
{
    dtp->prints_columns = true;
}

static bool print_batch(dtrace_hdl_t *dtp, struct dif_batch *batch, FILE *out, const struct output_callbacks *callbacks)
{
    const bool whole = dtp->prints_columns && !callbacks->on_probe && !callbacks->on_record;
    return output_consume(dtp->output, batch, out, whole ? NULL : callbacks, &dtp->error);
}

static bool take_delivery(dtrace_hdl_t *dtp, FILE *out, const struct output_callbacks *callbacks)
{
    struct session *const session = &dtp->session;
    struct dif_batch *const batch = session->batch;
    output_merge(dtp->output, session->snapshot);
    session->snapshot = NULL;
    session->batch = NULL;
    return !batch || print_batch(dtp, batch, out, callbacks);
}

static bool take_the_rest(dtrace_hdl_t *dtp, FILE *out, const struct output_callbacks *callbacks)
{
    struct session *const session = &dtp->session;
    const bool final = session->phase == PHASE_STOPPED;
    session->snap_owed =
        !final && !(dif_requests(session->runtime) & DIF_WANTS_DRAIN) && !option_is_set(&dtp->options, OPT_AGGSIZE);
    if (!session->snap_owed)
        output_merge(dtp->output, dif_snap(session->runtime));
    return print_batch(dtp, dif_drain(session->runtime, final), out, callbacks);
}

int dtrace_consume(dtrace_hdl_t *dtp, FILE *out, dtrace_consume_probe_f *on_probe, dtrace_consume_rec_f *on_record,
                   void *arg)
{
    struct session *const session = &dtp->session;
    if (!session_has_begun(session))
        return not_begun(dtp);
    session_let_go(session);
    session->snap_owed = true;
    const bool drains = !session->lock_step || session->phase == PHASE_STOPPED;
    if (!drains && !session->has_news)
        return 0;

    SESSION_HELD(session);
    const struct output_callbacks callbacks = {on_probe, on_record, arg};
    if (!take_delivery(dtp, out, &callbacks) || (drains && !take_the_rest(dtp, out, &callbacks)))
        return api_failed(dtp, API_ABORTED);
    catch_up(session);
    return 0;
}

dtrace_workstatus_t dtrace_work(dtrace_hdl_t *dtp, FILE *out, dtrace_consume_probe_f *on_probe,
                                dtrace_consume_rec_f *on_record, void *arg)
{
    const int status = dtrace_status(dtp);
    if (status < 0 || dtrace_consume(dtp, out, on_probe, on_record, arg) != 0)
        return DTRACE_WORKSTATUS_ERROR;
    return status == DTRACE_STATUS_OKAY ? DTRACE_WORKSTATUS_OKAY : DTRACE_WORKSTATUS_DONE;
}

vdtrace_outcome_t vdtrace_outcome(dtrace_hdl_t *dtp)
{
    return dtp->session.outcome;
}
