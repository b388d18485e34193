#include <errno.h>
#include <inttypes.h>

#include "consumer/search/internal.h"

#define MOST_MESSAGES 200

struct search_job {
    struct search *search;
    const atomic_uint *interrupts;
    dtrace_hdl_t *dtp; /* NULL until the first run */
    VEC(struct ps_prochandle) processes;
    struct run_result *result; /* of the run that is under way */
    bool shows_progress;
};

struct search_job *job_create(struct search *search, const atomic_uint *interrupts)
{
    struct search_job *const job = must_calloc(1, sizeof *job);
    job->search = search;
    job->interrupts = interrupts;
    return job;
}

void job_set_interrupts(struct search_job *job, const atomic_uint *interrupts)
{
    job->interrupts = interrupts;
}

void job_destroy(struct search_job *job)
{
    if (!job)
        return;
    dtrace_close(job->dtp);
    VEC_FREE(&job->processes);
    free(job);
}

dtrace_hdl_t *job_handle(struct search_job *job)
{
    return job->dtp;
}

void run_result_free(struct run_result *result)
{
    if (!result)
        return;
    text_free(&result->title);
    text_free(&result->printed);
    VEC_FOREACH (message, &result->messages)
        free(*message);
    VEC_FREE(&result->messages);
    output_harvest_free(result->harvest);
    free(result);
}

/* ---- What a silent run says ---- */

static int keep_message(struct search_job *job, const char *message)
{
    if (job->result->messages.count < MOST_MESSAGES)
        VEC_PUSH(&job->result->messages, must_strdup(message));
    return DTRACE_HANDLE_OK;
}

static int keep_error(const dtrace_errdata_t *data, void *arg)
{
    return keep_message(arg, data->dteda_msg);
}

static int keep_drop(const dtrace_dropdata_t *data, void *arg)
{
    return keep_message(arg, data->dtdda_msg);
}

static void keep_notice(vdtrace_notice_t kind, const char *message, void *arg)
{
    struct search_job *const job = arg;
    if (kind == VDTRACE_NOTICE_WARNING)
        keep_message(job, message);
    else if (kind == VDTRACE_NOTICE_PROGRESS && job->shows_progress)
        search_notify(job->search, kind, "%s", message);
}

static ssize_t keep_text(void *cookie, const char *data, size_t size)
{
    const struct search_job *const job = cookie;
    if (job->result->printed.length + size >
        (uint64_t)option_number(&job->dtp->options, OPT_MAXMEM, DIF_DEFAULT_MAXMEM)) {
        errno = EFBIG;
        return 0;
    }
    text_append(&job->result->printed, data, size);
    return (ssize_t)size;
}

/* ---- Setting a run up ---- */

static void set_number(struct options *options, enum option option, bool set, int64_t number)
{
    options->values[option].set = set;
    options->values[option].number = number;
}

/* This also undoes the last run's setopt() actions. */
static void choose_options(struct search_job *job, const struct run_order *order)
{
    const struct options *const model = &job->search->dtp->options;
    struct options *const options = &job->dtp->options;
    for (enum option option = 0; option < OPT_COUNT; option++)
        set_number(options, option, model->values[option].set, model->values[option].number);
    set_number(options, OPT_FAIL_ON_OOPS, true, true);
    set_number(options, OPT_ANY_STATUS, true, true);
    set_number(options, OPT_LOCKSTEP, true, true);
    set_number(options, OPT_REALTIME, true, false);
    options->values[OPT_GDB].set = options->values[OPT_REWIND].set = false;
    options->values[OPT_STRICT].set &= !order->is_survey;
    options->values[OPT_TIMEOUT].set &= !order->shown_in;
    options->values[OPT_CORE].set &= order->shown_in != NULL;
    options->values[OPT_CONSOLE_LOG].set &= order->shown_in != NULL;
}

static bool power_on(struct search_job *job, const struct run_order *order, struct error *err)
{
    const dtrace_hdl_t *const model = job->search->dtp;
    struct machine *const machine = &job->dtp->machine;
    AUTO_TEXT struct text no_note = {0};
    machine_copy_set_up(machine, &model->machine);
    if (!machine_configure(machine, err) || !machine_check_init(machine, err) ||
        !machine_choose_engine(machine, &no_note, err))
        return false;
    const bool restarts_at_init = machine_has_init(machine) && !option_is_set(&model->options, OPT_FROM_BOOT);
    machine->config.restart = order->shown_in    ? VM_RESTART_NEVER
                              : restarts_at_init ? VM_RESTART_AT_INIT
                                                 : VM_RESTART_AT_POWER_ON;
    machine->config.seed = order->variation.seed;
    machine->config.schedule = order->variation.schedule;
    return machine_power_on(machine, model->session.streams.input >= 0, err);
}

static bool prepare_handle(struct search_job *job, const struct run_order *order, struct error *err)
{
    int code;
    const bool is_new = !job->dtp;
    if (is_new && !(job->dtp = dtrace_open(DTRACE_VERSION, 0, &code)))
        return error_set(err, "cannot start a job: %s", dtrace_errmsg(NULL, code));
    if (is_new)
        options_copy(&job->dtp->options, &job->search->dtp->options);
    choose_options(job, order);
    if (is_new && !power_on(job, order, err))
        return false;
    return order->shown_in || (api_renew(job->dtp, err) && machine_restart(&job->dtp->machine, &order->variation, err));
}

static void choose_handlers(struct search_job *job, bool is_shown)
{
    dtrace_hdl_t *const dtp = job->dtp, *const model = job->search->dtp;
    dtp->prints_columns = model->prints_columns;
    *output_handlers(dtp->output) =
        is_shown ? *output_handlers(model->output)
                 : (struct output_handlers){keep_error, keep_drop, .error_arg = job, .drop_arg = job};
    dtp->on_notice = is_shown ? model->on_notice : keep_notice;
    dtp->notice_arg = is_shown ? model->notice_arg : job;
    dtp->on_process = is_shown ? model->on_process : NULL;
    dtp->process_arg = model->process_arg;
}

static bool prepare_session(struct search_job *job, const struct run_order *order, struct error *err)
{
    const struct session *const model = &job->search->dtp->session;
    struct session *const session = &job->dtp->session;
    session->outer_interrupts = job->interrupts;
    session->needs_no_report = !order->shown_in;
    session->opened_at = model->opened_at;
    session->streams = order->shown_in ? model->streams : (struct streams){model->streams.input, -1, .error = -1};
    session->streams.shared = &job->search->input;
    VEC_RESERVE(&job->processes, model->processes.count);
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct session_process *const process = model->processes.items[i];
        job->processes.items[i].process = (struct session_process){process->pid, .created = process->created};
        session_add_process(session, &job->processes.items[i].process);
    }
    for (size_t i = 0; !order->is_survey && i < model->programs.count; i++)
        if (!session_add_program(session, model->programs.items[i], err))
            return false;
    return true;
}

/* ---- Running ---- */

static bool start(struct search_job *job, const struct run_order *order, struct error *err)
{
    if (!prepare_handle(job, order, err) || !prepare_session(job, order, err))
        return false;
    dtrace_hdl_t *const dtp = job->dtp;
    choose_handlers(job, order->shown_in);
    output_make_part(dtp->output,
                     &(struct output_part){order->variation.seed, order->shown_in, job->search->to_terminal});
    if (api_start(dtp))
        return true;
    if (dtp->session.report.length)
        error_format(err, "%s: %s", dtp->error.message, dtp->session.report.data);
    else
        *err = dtp->error;
    return false;
}

static bool follow(struct search_job *job, const struct run_order *order, FILE *out)
{
    dtrace_hdl_t *const dtp = job->dtp;
    dtrace_workstatus_t status;
    do {
        dtrace_sleep(dtp);
        if ((order->is_survey && chaos_survey_is_sated(job->search->survey)) ||
            (order->time_limit && vm_time(dtp->machine.vm) > order->time_limit))
            vdtrace_interrupt(dtp);
        status = dtrace_work(dtp, out, NULL, NULL, NULL);
    } while (status == DTRACE_WORKSTATUS_OKAY);
    return status == DTRACE_WORKSTATUS_DONE && dtrace_stop(dtp) == 0 &&
           output_end_part(dtp->output, out, &job->result->harvest, &dtp->error);
}

static enum run_end end_of(const struct session *session, bool has_worked)
{
    if (session->outcome == VDTRACE_TIMED_OUT)
        return RUN_TIMED_OUT;
    if (session->outcome == VDTRACE_STOPPED && session->interrupts)
        return RUN_INTERRUPTED;
    return !has_worked ? RUN_BROKEN : session_exit_status(session) ? RUN_FAILED : RUN_PASSED;
}

static void take_results(struct search_job *job, bool has_worked, const struct error *err)
{
    struct run_result *const result = job->result;
    const struct session *const session = job->dtp ? &job->dtp->session : NULL;
    struct vm *const vm = job->dtp ? job->dtp->machine.vm : NULL;
    result->end = vm ? end_of(session, has_worked) : RUN_BROKEN;
    if (result->end == RUN_BROKEN) {
        text_puts(&result->title, err->errnum == EFBIG ? "its records are more than maxmem" : err->message);
        result->status = err->errnum;
        return;
    }
    result->status = session_exit_status(session);
    if (result->end == RUN_FAILED)
        session_name_failure(session, &result->title);
    result->first_delay = vm_past_delays(vm, &result->delays);
    result->end_time = vm_time(vm);
    result->asked_for_input = session->input_asked_at;
    result->input_size = session->streams.shared_offset;
}

struct run_result *job_run(struct search_job *job, const struct run_order *order)
{
    struct error err = {0};
    struct run_result *const result = job->result = must_calloc(1, sizeof *result);
    FILE *const out = order->shown_in ?: fopencookie(job, "w", (cookie_io_functions_t){.write = keep_text});
    result->seed = order->variation.seed;
    bool has_worked = out ? start(job, order, &err) : error_errno(&err, "cannot keep a seed's records");
    if (has_worked && !(has_worked = follow(job, order, out)))
        err = job->dtp->error;
    if (out && !order->shown_in)
        fclose(out);
    take_results(job, has_worked, &err);
    return result;
}

bool job_boot(struct search_job *job, struct error *err)
{
    job->result = must_calloc(1, sizeof *job->result);
    job->shows_progress = true;
    const bool has_booted = start(job, &(struct run_order){.is_survey = true}, err);
    job->shows_progress = false;
    run_result_free(job->result);
    job->result = NULL;
    return has_booted;
}
