/* The run: from dtrace_go to the last aggregation. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "consumer/cli/confine.h"
#include "consumer/cli/modes.h"
#include "consumer/cli/replay.h"
#include "consumer/cli/say.h"
#include "consumer/cli/serve/server.h"
#include "consumer/cli/signals.h"
#include "consumer/cli/terminal.h"
#include "consumer/cli/watchdog.h"

struct cli_run {
    dtrace_hdl_t *dtp;
    const struct cli_request *request;
    FILE *out;
    struct server *server; /* with --serve */
    bool reader_left;
};

static int on_error(const dtrace_errdata_t *data, __attribute__((unused)) void *arg)
{
    say("%s", data->dteda_msg);
    return DTRACE_HANDLE_OK;
}

static int on_drop(const dtrace_dropdata_t *data, __attribute__((unused)) void *arg)
{
    say("%s", data->dtdda_msg);
    return DTRACE_HANDLE_OK;
}

static void on_process(struct ps_prochandle *process, const char *message, void *arg)
{
    const int pid = vdtrace_proc_pid(process), status = vdtrace_proc_wait_status(process);
    if (message)
        say("pid %d: %s", pid, message);
    else if (status > 0 && WIFSIGNALED(status))
        say("pid %d terminated by SIG%s", pid, sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else if (option_on(arg, "quiet"))
        return;
    else if (status > 0)
        say("pid %d exited with status %d", pid, WEXITSTATUS(status));
    else
        say("pid %d has exited", pid);
}

/* The command's output repeats exactly. Someone who watches an idle guest expects tick-1s to take a second,
 * and so do clients and the peers on a network. */
static void choose_pace(const struct cli_run *run)
{
    bool watched = isatty(STDOUT_FILENO);
    VEC_FOREACH (process, &run->request->processes)
        watched &= !process->command;
    for (const char *const *live = (const char *[]){"console", "forward", "net", "serve", NULL}; *live; live++)
        watched |= option_on(run->dtp, *live);
    if (!option_on(run->dtp, "lockstep"))
        dtrace_setopt(run->dtp, "lockstep", "on");
    if (!option_on(run->dtp, "realtime"))
        dtrace_setopt(run->dtp, "realtime", watched ? "on" : "off");
}

static bool start(struct cli_run *run)
{
    dtrace_hdl_t *const dtp = run->dtp;
    dtrace_handle_err(dtp, on_error, NULL);
    dtrace_handle_drop(dtp, on_drop, NULL);
    dtrace_handle_proc(dtp, on_process, dtp);
    vdtrace_print_columns(dtp);
    if (run->request->client_out)
        return dtrace_go(dtp) == 0 || complain("%s", last_error(dtp));
    if (vdtrace_open_guest(dtp) != 0)
        return complain("%s", last_error(dtp));
    if (request_setting(run->request, "serve") &&
        !(run->server = server_prepare(dtp, request_setting(run->request, "serve"))))
        return false;
    choose_pace(run);
    watchdog_spare(run->request->watchdog);
    signals_catch(dtp, run->request->watchdog);
    cli_confine(dtp, CONFINE_FOR_BOOT);
    if ((vdtrace_is_search(dtp) ? vdtrace_search_start(dtp) : dtrace_go(dtp)) != 0)
        return complain("%s", last_error(dtp));
    if (run->server && !server_listen(run->server))
        return false;
    cli_confine(dtp, CONFINE_FOR_RUN);
    if (run->server && !server_start(run->server))
        return false;
    if (option_on(dtp, "console") && terminal_hand_to_guest())
        say("the guest has this terminal; Ctrl-] ends tracing");
    return true;
}

static bool failed(struct cli_run *run, const char *what)
{
    const int error = dtrace_errno(run->dtp);
    run->reader_left = error == EPIPE;
    if (ferror(run->out)) {
        clearerr(run->out);
        return cli_output_ended(run->request, error);
    }
    return run->reader_left || complain("%s: %s", what, last_error(run->dtp));
}

/* Whatever went wrong before, what has been traced is still printed, unless the output itself is what failed. */
static bool follow(struct cli_run *run)
{
    dtrace_hdl_t *const dtp = run->dtp;
    dtrace_workstatus_t status;
    do {
        dtrace_sleep(dtp);
        if (!run->request->client_out && signals_saw_interrupt() && isatty(fileno(run->out)))
            fputc('\n', run->out);
        status = dtrace_work(dtp, run->out, NULL, NULL, NULL);
    } while (status == DTRACE_WORKSTATUS_OKAY);
    if (!run->request->client_out)
        terminal_restore();

    const bool output_failed = ferror(run->out);
    const bool worked = status == DTRACE_WORKSTATUS_DONE || failed(run, "processing aborted");
    if (dtrace_stop(dtp) != 0)
        return failed(run, "couldn't stop tracing");
    if (output_failed || run->reader_left)
        return worked;
    if (status == DTRACE_WORKSTATUS_ERROR && dtrace_consume(dtp, run->out, NULL, NULL, NULL) != 0)
        return failed(run, "processing aborted");
    if (vdtrace_finish_output(dtp, run->out) != 0)
        return failed(run, "failed to print aggregations");
    return worked;
}

static char *on_failure(const vdtrace_failure_t *failure, void *arg)
{
    const struct cli_run *const run = arg;
    return replay_command(run->dtp, run->request, failure);
}

static bool search(struct cli_run *run)
{
    const bool searched = vdtrace_search(run->dtp, run->out, on_failure, run) == 0, output_failed = ferror(run->out);
    const bool worked = searched || failed(run, "the search has ended");
    if (output_failed || run->reader_left || vdtrace_finish_output(run->dtp, run->out) == 0)
        return worked;
    return failed(run, "failed to print aggregations");
}

static bool can_be_replayed(const struct cli_request *request)
{
    VEC_FOREACH (source, &request->sources)
        if (source->spec == DTRACE_PROBESPEC_NONE && streq(source->argument, "-"))
            return complain("a search's replay line must name its script, so that cannot come from standard input");
    return true;
}

static void say_lines(const char *text)
{
    while (*text) {
        const size_t length = strcspn(text, "\n");
        say("%.*s", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

int cli_trace(dtrace_hdl_t *dtp, const struct cli_request *request, FILE *out)
{
    struct cli_run run = {.dtp = dtp, .request = request, .out = out};
    const bool is_search = vdtrace_is_search(dtp);
    const bool started = (!is_search || can_be_replayed(request)) && start(&run);
    const bool followed = started && (is_search ? search(&run) : follow(&run));

    const char *const report = vdtrace_crash_report(dtp);
    if (report)
        say("%s", report);
    if (started && !is_search && option_on(dtp, "stats"))
        say_lines(vdtrace_statistics(dtp));
    server_stop(run.server);
    vdtrace_shut_down(dtp);
    if (!request->client_out)
        signals_release();
    const int status = vdtrace_exit_status(dtp);
    return followed || status == STATUS_TIMED_OUT || status == STATUS_CRASHED ? status : STATUS_ERROR;
}
