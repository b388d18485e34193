/* The API's calls that start a run, follow it and end it. */
#include "consumer/api/handle.h"
#include "consumer/search/search.h"

static bool has_begun(const dtrace_hdl_t *dtp)
{
    return session_state_has_begun(dtp->session.state);
}

static int not_begun(dtrace_hdl_t *dtp)
{
    return api_fail(dtp, API_INACTIVE, "tracing has not been started");
}

/* ---- Starting ---- */

int vdtrace_set_streams(dtrace_hdl_t *dtp, int input, int output, int error)
{
    if (dtp->session.state != SESSION_NEW)
        return api_fail(dtp, API_ACTIVE, "the streams must be set before dtrace_go");
    dtp->session.streams = (struct streams){input, output, .error = error};
    return 0;
}

bool api_start(dtrace_hdl_t *dtp)
{
    const bool started = session_start(&dtp->session, output_needs_threads(&dtp->options), &dtp->error);
    if (dtp->session.runtime)
        output_attach(dtp->output, dtp->session.runtime);
    return started;
}

/* A buffer of a fixed size is the script's alone. */
static bool follow_cpus(dtrace_hdl_t *dtp)
{
    const struct options *const options = &dtp->options;
    if (!output_draws_cpus(options) || option_is_set(options, OPT_BUFSIZE) || option_is_set(options, OPT_BUFPOLICY))
        return true;
    if (!api_open_machine(dtp, &dtp->error))
        return false;
    const char *const switches = dtp->machine.os->switch_probes;
    if (!switches)
        return true;
    AUTO_FREE char *text = must_asprintf("%s, dtrace:::END {}", switches);
    const struct dcc_source source = {
        {(const uint8_t *)text, strlen(text)}, .spec = DTRACE_PROBESPEC_NAME, .flags = DTRACE_C_ZDEFS};
    struct dcc_result compiled;
    if (!dcc_compile(dtp->compiler, &source, &compiled, &dtp->error))
        return false;
    output_follow_cpus(dtp->output, compiled.program);
    return session_add_program(&dtp->session, (struct session_program){compiled.program, true}, &dtp->error);
}

int dtrace_go(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (session->state != SESSION_NEW)
        return api_fail(dtp, API_ACTIVE, "dtrace_go has been called already");
    if (vdtrace_is_search(dtp))
        return api_fail(dtp, API_OPTION, "the options seeds and minimize need vdtrace_search, not dtrace_go");
    SESSION_HELD(session);
    return search_plan_one(dtp, &dtp->error) && follow_cpus(dtp) && api_start(dtp) ? 0 : api_failed(dtp, API_GUEST);
}

/* ---- Following ---- */

void dtrace_sleep(dtrace_hdl_t *dtp)
{
    session_sleep(&dtp->session);
}

int dtrace_status(dtrace_hdl_t *dtp)
{
    struct session *const session = &dtp->session;
    if (!has_begun(dtp))
        return DTRACE_STATUS_NONE;
    if (session_state_has_stopped(session->state))
        return DTRACE_STATUS_STOPPED;
    session_poll(session);

    if (!session_state_has_stopped(session->state))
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

/* The output stops at each system() action, for the session to serve it. */
static bool print_batch(dtrace_hdl_t *dtp, struct dif_batch *batch, FILE *out, const struct output_callbacks *callbacks)
{
    bool printed = output_consume(dtp->output, batch, out, callbacks, &dtp->error);
    for (const struct output_request *request; printed && (request = output_request(dtp->output));) {
        struct error failure;
        const bool served = session_system(&dtp->session, request->command, request->ends_batch, &failure);
        printed = output_resume(dtp->output, served ? NULL : &failure, &dtp->error);
    }
    return printed;
}

/* A last batch that can be printed while the guest runs on is left in `*aside`. */
static bool print_deliveries(dtrace_hdl_t *dtp, FILE *out, const struct output_callbacks *callbacks,
                             struct dif_batch **aside)
{
    struct session *const session = &dtp->session;
    bool printed = true;
    for (struct delivery *delivery; printed && (delivery = session_take_delivery(session));) {
        output_merge(dtp->output, delivery->snapshot);
        if (delivery->batch && out && !callbacks && session_may_run_ahead(session, delivery, fileno(out)) &&
            output_needs_no_guest(dtp->output, delivery->batch))
            *aside = delivery->batch;
        else
            printed = !delivery->batch || print_batch(dtp, delivery->batch, out, callbacks);
        delivery->snapshot = NULL;
        delivery->batch = NULL;
        session_finish_delivery(session, delivery);
    }
    /* A snapshot may have brought drops, and no batch to report them with. */
    return printed && (!session_consumer_drains(session) || print_batch(dtp, NULL, out, callbacks));
}

static bool print_round(dtrace_hdl_t *dtp, FILE *out, const struct output_callbacks *callbacks,
                        struct dif_batch **aside)
{
    struct session *const session = &dtp->session;
    SESSION_HELD(session);
    dtp->snap_owed = !session_collect(session);
    if (!print_deliveries(dtp, out, callbacks, aside))
        return false;
    session->runs_ahead = *aside;
    session_catch_up(session);
    return true;
}

static bool print_aside(dtrace_hdl_t *dtp, struct dif_batch *batch, FILE *out)
{
    const struct session_visit visit = session_enter(&dtp->session);
    const bool printed = output_consume(dtp->output, batch, out, NULL, &dtp->error);
    session_end_running_ahead(&visit);
    return printed;
}

int dtrace_consume(dtrace_hdl_t *dtp, FILE *out, dtrace_consume_probe_f *on_probe, dtrace_consume_rec_f *on_record,
                   void *arg)
{
    struct session *const session = &dtp->session;
    if (!has_begun(dtp))
        return not_begun(dtp);
    session_continue(session);
    dtp->snap_owed = true;
    if (!session_may_deliver(session))
        return 0;

    const struct output_callbacks callbacks = {on_probe, on_record, arg};
    const bool as_command = dtp->prints_columns && !on_probe && !on_record;
    struct dif_batch *aside = NULL;
    if (!print_round(dtp, out, as_command ? NULL : &callbacks, &aside) || (aside && !print_aside(dtp, aside, out)))
        return api_failed(dtp, API_ABORTED);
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

void vdtrace_resume(dtrace_hdl_t *dtp)
{
    session_resume(&dtp->session);
}

/* ---- Ending ---- */

void vdtrace_interrupt(dtrace_hdl_t *dtp)
{
    session_interrupt(&dtp->session);
}

int dtrace_stop(dtrace_hdl_t *dtp)
{
    if (!has_begun(dtp))
        return not_begun(dtp);
    SESSION_HELD(&dtp->session);
    session_stop(&dtp->session);
    return 0;
}

void vdtrace_shut_down(dtrace_hdl_t *dtp)
{
    SESSION_HELD(&dtp->session);
    if (has_begun(dtp))
        session_shut_down(&dtp->session);
}

/* ---- Results ---- */

vdtrace_outcome_t vdtrace_outcome(dtrace_hdl_t *dtp)
{
    return dtp->session.outcome;
}

int vdtrace_exit_status(dtrace_hdl_t *dtp)
{
    SESSION_HELD(&dtp->session);
    return dtp->search && vdtrace_is_search(dtp) ? search_exit_status(dtp->search) : session_exit_status(&dtp->session);
}

const char *vdtrace_crash_report(dtrace_hdl_t *dtp)
{
    return dtp->session.report.data;
}

const char *vdtrace_statistics(dtrace_hdl_t *dtp)
{
    if (!session_state_has_stopped(dtp->session.state)) {
        api_fail(dtp, API_ACTIVE, "there are no statistics before tracing has stopped");
        return NULL;
    }
    SESSION_HELD(&dtp->session);
    text_truncate(&dtp->statistics, 0);
    session_describe_statistics(&dtp->session, output_own_drops(dtp->output), &dtp->statistics);
    return text_string(&dtp->statistics);
}
