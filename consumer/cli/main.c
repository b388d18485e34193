/* The vdtrace command: a client of <dtrace.h> and <vdtrace.h> like any other. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"
#include "consumer/cli/terminal.h"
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

static bool apply_settings(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    VEC_FOREACH (setting, &request->settings)
        if (dtrace_setopt(dtp, setting->name, setting->value) != 0)
            return complain("failed to set %s: %s", setting->name, last_error(dtp));
    return true;
}

static bool add_processes(dtrace_hdl_t *dtp, const struct cli_request *request)
{
    VEC_FOREACH (process, &request->processes) {
        if (process->command && !dtrace_proc_create(dtp, process->command[0], process->command))
            return complain("failed to execute %s: %s", process->command[0], last_error(dtp));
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
static FILE *open_output(dtrace_hdl_t *dtp, const char *path)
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
    FILE *const out = open_output(dtp, request->output_path);
    if (!out)
        return STATUS_ERROR;

    watchdog_watch_output(fileno(out));
    int status = STATUS_DONE;
    if (!(request->mode == MODE_LIST ? cli_list_probes(dtp, request, out) : cli_enable_sources(dtp, request, out)))
        status = STATUS_ERROR;
    else if (request->mode == MODE_TRACE && !request->compile_only)
        status = cli_trace(dtp, request, out);

    const bool failed = ferror(out) | fflush(out);
    watchdog_watch_output(-1);
    if ((failed | fclose(out)) != 0 && !cli_output_ended(request, errno))
        status = STATUS_ERROR;
    return status;
}

static int serve(dtrace_hdl_t *dtp, struct cli_request *request)
{
    vdtrace_handle_notice(dtp, on_notice, dtp);
    if (!apply_settings(dtp, request))
        return STATUS_USAGE;
    if (request->mode == MODE_CHECK)
        return cli_check_kernel(dtp, request);
    watchdog_follow_timeout(dtp);
    if (!add_processes(dtp, request) || !cli_compile_sources(dtp, request))
        return STATUS_ERROR;
    watchdog_follow_timeout(dtp);
    if (request->mode == MODE_TRACE || request->mode == MODE_LIST)
        return list_or_trace(dtp, request);
    if (request->compile_only)
        return STATUS_DONE;
    const bool written =
        request->mode == MODE_HEADER ? cli_write_usdt_header(dtp, request) : cli_write_usdt_object(request);
    return written ? STATUS_DONE : STATUS_ERROR;
}

static int run(struct cli_request *request)
{
    if (request->mode == MODE_HELP) {
        request_print_help(stdout);
        return STATUS_DONE;
    }
    if (request->mode == MODE_VERSION) {
        printf("vdtrace: %s\n", _dtrace_version);
        return STATUS_DONE;
    }

    int error;
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, &error);
    if (!dtp) {
        say("failed to initialize: %s", dtrace_errmsg(NULL, error));
        return STATUS_ERROR;
    }
    watchdog_start();
    const int status = watchdog_judge(serve(dtp, request));
    watchdog_stop();
    dtrace_close(dtp);
    return status;
}

/* If a standard stream were closed, the next file to be opened would take its place: a guest's disk, say. */
static void plug_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

/* It must not allocate, and may run on any thread. */
static void end_for_lack_of_memory(void)
{
    terminal_restore();
    fputs("vdtrace: the host is out of memory\n", stderr);
    _exit(STATUS_ERROR);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        request_print_help(stderr);
        return STATUS_USAGE;
    }
    alloc_set_last_resort(end_for_lack_of_memory);
    plug_closed_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct cli_request request = {0};
    int status = STATUS_USAGE;
    if (request_parse(&request, argc, argv))
        status = run(&request);
    else
        fputs("Try 'vdtrace --help'.\n", stderr);
    request_free(&request);
    return status;
}
