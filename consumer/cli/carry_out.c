/* From a request to its exit status, on the command's own handle or on one that a server has opened for a client. */
#include <errno.h>

#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"
#include "consumer/cli/watchdog.h"

static void on_notice(vdtrace_notice_t kind, const char *message, void *arg)
{
    if (kind != VDTRACE_NOTICE_WARNING && kind != VDTRACE_NOTICE_PROGRESS && option_on(arg, "quiet"))
        return;
    if (kind == VDTRACE_NOTICE_PROGRESS)
        say_progress(message);
    else
        say("%s", message);
}

bool cli_apply_settings(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    VEC_FOREACH (setting, &request->settings)
        if (!streq(setting->name, "attach") && dtrace_setopt(dtp, setting->name, setting->value) != 0)
            return complain("failed to set %s: %s", setting->name, last_error(dtp));
    return true;
}

static bool add_processes(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    VEC_FOREACH (process, &request->processes) {
        if (process->command && !dtrace_proc_create(dtp, process->command[0], process->command))
            return say_failure(dtp, "failed to execute %s", process->command[0]);
        if (!process->command && !dtrace_proc_grab(dtp, process->pid, 0))
            return complain("failed to grab pid %d: %s", process->pid, last_error(dtp));
    }
    return true;
}

bool cli_output_ended(const struct cli_request *request, int errnum)
{
    return errnum == EPIPE ||
           complain("failed to write to %s: %s", request->output_path ?: "standard output", strerror(errnum));
}

/* Text is appended, as by dtrace(1). A second document of another format would only spoil the first. */
FILE *cli_open_output(dtrace_hdl_t *dtp, const char *path)
{
    dtrace_optval_t format;
    const bool is_text = dtrace_getopt(dtp, "format", &format) != 0 || format <= 0;
    FILE *const out = path ? fopen(path, is_text ? "ae" : "we") : stdout;
    if (!out)
        say("failed to open output file %s: %s", path, strerror(errno));
    return out;
}

static int list_or_trace(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    FILE *const out = request->client_out ?: cli_open_output(dtp, request->output_path);
    if (!out)
        return STATUS_ERROR;

    watchdog_watch_output(request->watchdog, fileno(out));
    int status = STATUS_DONE;
    if (!(request->mode == MODE_LIST ? cli_list_probes(dtp, request, out) : cli_enable_sources(dtp, request, out)))
        status = STATUS_ERROR;
    else if (request->mode == MODE_TRACE && !request->compile_only)
        status = cli_trace(dtp, request, out);

    const bool failed = ferror(out) | fflush(out);
    if (!request->client_out)
        watchdog_watch_output(request->watchdog, -1);
    if ((failed || (!request->client_out && fclose(out) != 0)) && !cli_output_ended(request, errno))
        status = STATUS_ERROR;
    return status;
}

int cli_carry_out(dtrace_hdl_t *dtp, struct cli_request *request)
{
    vdtrace_handle_notice(dtp, on_notice, dtp);
    if (!cli_apply_settings(dtp, request))
        return STATUS_USAGE;
    if (request->mode == MODE_CHECK)
        return cli_check_kernel(dtp, request);
    watchdog_follow_timeout(request->watchdog, dtp);
    if (!add_processes(dtp, request) || !cli_compile_sources(dtp, request))
        return vdtrace_outcome(dtp) == VDTRACE_RUNNING ? STATUS_ERROR : vdtrace_exit_status(dtp);
    watchdog_follow_timeout(request->watchdog, dtp);
    if (request->mode == MODE_TRACE || request->mode == MODE_LIST)
        return list_or_trace(dtp, request);
    if (request->compile_only)
        return STATUS_DONE;
    const bool written =
        request->mode == MODE_HEADER ? cli_write_usdt_header(dtp, request) : cli_write_usdt_object(request);
    return written ? STATUS_DONE : STATUS_ERROR;
}
