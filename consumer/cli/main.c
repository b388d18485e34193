/* The vdtrace command: a client of <dtrace.h> and <vdtrace.h> like any other. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "consumer/cli/modes.h"
#include "consumer/cli/say.h"
#include "consumer/cli/terminal.h"
#include "consumer/cli/watchdog.h"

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
    request->watchdog = watchdog_start(STDOUT_FILENO, STDERR_FILENO, false);
    const int status = watchdog_judge(request->watchdog,
                                      request_server(request) ? cli_attach(dtp, request) : cli_carry_out(dtp, request));
    watchdog_stop(request->watchdog);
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
