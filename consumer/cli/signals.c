#include "consumer/cli/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <vdtrace.h>

#include "base/clock.h"
#include "consumer/cli/terminal.h"
#include "consumer/cli/watchdog.h"

static dtrace_hdl_t *volatile traced;
static struct watchdog *volatile watching;
static volatile sig_atomic_t first_signal;
static volatile uint64_t first_signal_time;

static volatile int server = -1;

static void tell_server(int number)
{
    const int saved = errno;
    send(server, &(uint8_t){number}, 1, MSG_DONTWAIT);
    errno = saved;
}

static void die_of(int number)
{
    terminal_restore();
    signal(number, SIG_DFL);
    raise(number);
}

/* A second request kills, in case the end takes long; but not at once, since timeout(1) sends its signal twice. */
static void on_end(int number)
{
    if (!first_signal) {
        first_signal = number;
        first_signal_time = host_time_ns();
        if (watching)
            watchdog_note_signal(watching);
    } else if (host_time_ns() - first_signal_time > NS_PER_SECOND) {
        die_of(number);
    }
    if (traced)
        vdtrace_interrupt(traced);
    if (server >= 0)
        tell_server(number);
}

static void on_continue(__attribute__((unused)) int number)
{
    if (traced)
        vdtrace_resume(traced);
}

/* A signal that the parent had ignored, as nohup does, stays ignored; SIGINT aside, which `sh &` ignores. */
static void handle(int number, void (*handler)(int))
{
    struct sigaction old, action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    if (sigaction(number, NULL, &old) == 0 && (old.sa_handler == SIG_DFL || number == SIGINT))
        sigaction(number, &action, NULL);
}

static void handle_all(void)
{
    handle(SIGINT, on_end);
    handle(SIGTERM, on_end);
    handle(SIGHUP, on_end);
    handle(SIGCONT, on_continue);
    handle(SIGQUIT, die_of);
    handle(SIGABRT, die_of);
}

void signals_catch(dtrace_hdl_t *dtp, struct watchdog *dog)
{
    traced = dtp;
    watching = dog;
    handle_all();
}

void signals_pass_on(int socket)
{
    server = socket;
    handle_all();
}

void signals_release(void)
{
    traced = NULL;
    watching = NULL;
    server = -1;
}

bool signals_saw_interrupt(void)
{
    return first_signal == SIGINT;
}
