/*
 * A write to a reader that has stalled may block for good, in stdio or in the library. Once the run is overdue and the
 * main thread has not run for a while, each output that is full is replaced with /dev/null, and the write is restarted.
 * The run then ends in the usual way. A reader that is only slow keeps waking that thread, and loses nothing.
 */
#include "consumer/cli/watchdog.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/cli/request.h"
#include "consumer/cli/say.h"

#define LOOK_PERIOD (100 * NS_PER_MS)
/* Looks are counted and not timed, so that the time for which the process is suspended does not count. */
#define LOOKS_OF_A_STALL 20
#define STACK_SIZE (256 * KIB)

static struct {
    pthread_t thread, watched;
    clockid_t watched_clock;
    sem_t news;
    int null;
    uint64_t started_at;
    bool running;

    _Atomic uint64_t timeout; /* 0 for none */
    atomic_int output;
    atomic_bool spared, signalled, stopping, gave_up;
} dog = {.output = -1};

static bool has_timed_out(void)
{
    return dog.timeout && host_time_ns() - dog.started_at >= dog.timeout;
}

static bool is_full(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) == 0;
}

/* The main thread may hold the lock of stderr. */
__attribute__((noreturn)) static void time_out(void)
{
    if (!is_full(STDERR_FILENO))
        dprintf(STDERR_FILENO, "vdtrace: timed out after %g s\n", (double)dog.timeout / NS_PER_SECOND);
    _exit(STATUS_TIMED_OUT);
}

static void on_nudge(__attribute__((unused)) int number)
{
}

/* If no output is to blame, the call fails with EINTR: it may be the open of a FIFO that has no reader. */
static void unblock(void)
{
    const int outputs[] = {dog.output, STDOUT_FILENO, STDERR_FILENO};
    struct sigaction nudge = {.sa_handler = on_nudge};
    for (size_t i = 0; i < ARRAY_LEN(outputs); i++) {
        if (is_full(outputs[i]) && dup2(dog.null, outputs[i]) >= 0) {
            dog.gave_up = true;
            nudge.sa_flags = SA_RESTART;
        }
    }
    sigaction(SIGALRM, &nudge, NULL);
    pthread_kill(dog.watched, SIGALRM);
}

static uint64_t time_run(void)
{
    struct timespec time = {0};
    clock_gettime(dog.watched_clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static void await_news(uint64_t deadline)
{
    const struct timespec end = timespec_from_ns(deadline);
    sem_clockwait(&dog.news, CLOCK_MONOTONIC, &end);
}

static void *watch(__attribute__((unused)) void *argument)
{
    while (!dog.stopping && !dog.signalled && !has_timed_out())
        await_news(dog.timeout ? dog.started_at + dog.timeout : UINT64_MAX);
    if (!dog.stopping && !dog.spared)
        time_out();

    uint64_t before = 0;
    for (uint32_t looks = 0; !dog.stopping; await_news(host_time_ns() + LOOK_PERIOD)) {
        const uint64_t now = time_run();
        looks = now == before ? looks + 1 : 0;
        before = now;
        if (looks == LOOKS_OF_A_STALL)
            unblock();
    }
    return NULL;
}

/* The thread takes no signals. Without it, the timeout still holds while the guest runs. */
void watchdog_start(void)
{
    sigset_t all, previous;
    pthread_attr_t attributes;
    dog.started_at = host_time_ns();
    dog.watched = pthread_self();
    dog.null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pthread_getcpuclockid(dog.watched, &dog.watched_clock);
    sem_init(&dog.news, 0, 0);

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    dog.running = pthread_create(&dog.thread, &attributes, watch, NULL) == 0;
    pthread_attr_destroy(&attributes);
    sigdelset(&previous, SIGALRM);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void watchdog_stop(void)
{
    dog.stopping = true;
    sem_post(&dog.news);
    if (dog.running)
        pthread_join(dog.thread, NULL);
}

void watchdog_follow_timeout(dtrace_hdl_t *dtp)
{
    dtrace_optval_t timeout;
    if (dtrace_getopt(dtp, "timeout", &timeout) == 0 && timeout != DTRACEOPT_UNSET)
        dog.timeout = timeout;
    sem_post(&dog.news);
}

void watchdog_spare(void)
{
    dog.spared = true;
}

void watchdog_watch_output(int fd)
{
    dog.output = fd;
}

void watchdog_note_signal(void)
{
    dog.signalled = true;
    sem_post(&dog.news);
}

int watchdog_judge(int status)
{
    if (!dog.gave_up)
        return status;
    say("the output is cut short: its reader had stalled when %s",
        has_timed_out() ? "the timeout passed" : "a signal came");
    return status == STATUS_CRASHED ? status : has_timed_out() ? STATUS_TIMED_OUT : STATUS_ERROR;
}
