/*
 * A write to a reader that has stalled may block for good, in stdio or in the library. Once the run is overdue and the
 * watched thread has not run for a while, each output that is full is replaced with /dev/null, and the write is
 * restarted. The run then ends in the usual way. A reader that is only slow keeps waking that thread, and loses
 * nothing.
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

struct watchdog {
    pthread_t thread, watched;
    clockid_t watched_clock;
    sem_t news;
    int null, streams[2];
    bool is_for_client;
    uint64_t started_at;
    bool running;

    _Atomic uint64_t timeout; /* 0 for none */
    atomic_int output;
    atomic_bool spared, signalled, stopping, gave_up;
};

static bool has_timed_out(const struct watchdog *dog)
{
    return dog->timeout && host_time_ns() - dog->started_at >= dog->timeout;
}

static bool is_full(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) == 0;
}

/* The main thread may hold the lock of stderr. */
__attribute__((noreturn)) static void time_out(struct watchdog *dog)
{
    if (!is_full(STDERR_FILENO))
        dprintf(STDERR_FILENO, "vdtrace: timed out after %g s\n", (double)dog->timeout / NS_PER_SECOND);
    _exit(STATUS_TIMED_OUT);
}

static void on_nudge(__attribute__((unused)) int number)
{
}

/* Returns whether it has replaced any. */
static bool replace_outputs(struct watchdog *dog, bool only_if_full)
{
    const int outputs[] = {dog->output, dog->streams[0], dog->streams[1]};
    bool has_replaced = false;
    for (size_t i = 0; i < ARRAY_LEN(outputs); i++)
        has_replaced |= (!only_if_full || is_full(outputs[i])) && dup2(dog->null, outputs[i]) >= 0;
    return has_replaced;
}

static void nudge(const struct watchdog *dog, bool restarts)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_nudge, .sa_flags = restarts ? SA_RESTART : 0}, NULL);
    pthread_kill(dog->watched, SIGALRM);
}

/* If no output is to blame, the call fails with EINTR: it may be the open of a FIFO that has no reader. */
static void unblock(struct watchdog *dog)
{
    const bool has_replaced = replace_outputs(dog, true);
    dog->gave_up |= has_replaced;
    nudge(dog, has_replaced || dog->is_for_client);
}

void watchdog_drop_outputs(struct watchdog *dog)
{
    replace_outputs(dog, false);
    nudge(dog, true);
}

static uint64_t time_run(struct watchdog *dog)
{
    struct timespec time = {0};
    clock_gettime(dog->watched_clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static void await_news(struct watchdog *dog, uint64_t deadline)
{
    const struct timespec end = timespec_from_ns(deadline);
    sem_clockwait(&dog->news, CLOCK_MONOTONIC, &end);
}

static void *watch(void *argument)
{
    struct watchdog *const dog = argument;
    while (!dog->stopping && !dog->signalled && !has_timed_out(dog))
        await_news(dog, dog->timeout ? dog->started_at + dog->timeout : UINT64_MAX);
    if (!dog->stopping && !dog->spared)
        time_out(dog);

    uint64_t before = 0;
    for (uint32_t looks = 0; !dog->stopping; await_news(dog, host_time_ns() + LOOK_PERIOD)) {
        const uint64_t now = time_run(dog);
        looks = now == before ? looks + 1 : 0;
        before = now;
        if (looks == LOOKS_OF_A_STALL)
            unblock(dog);
    }
    return NULL;
}

/* The thread takes no signals. Without it, the timeout still holds while the guest runs. */
struct watchdog *watchdog_start(int output, int error, bool is_for_client)
{
    struct watchdog *const dog = must_malloc(sizeof *dog);
    *dog = (struct watchdog){
        .streams = {output, error}, .is_for_client = is_for_client, .output = -1, .spared = is_for_client};
    sigset_t all, previous;
    /* The first call is made before there are threads, and before a file can no longer be opened to write. */
    static int null = -1;
    if (null < 0)
        null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pthread_attr_t attributes;
    dog->started_at = host_time_ns();
    dog->watched = pthread_self();
    dog->null = null;
    pthread_getcpuclockid(dog->watched, &dog->watched_clock);
    sem_init(&dog->news, 0, 0);

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    dog->running = pthread_create(&dog->thread, &attributes, watch, dog) == 0;
    pthread_attr_destroy(&attributes);
    sigdelset(&previous, SIGALRM);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return dog;
}

void watchdog_stop(struct watchdog *dog)
{
    dog->stopping = true;
    sem_post(&dog->news);
    if (dog->running)
        pthread_join(dog->thread, NULL);
    free(dog);
}

void watchdog_follow_timeout(struct watchdog *dog, dtrace_hdl_t *dtp)
{
    dtrace_optval_t timeout;
    if (dtrace_getopt(dtp, "timeout", &timeout) == 0 && timeout != DTRACEOPT_UNSET)
        dog->timeout = timeout;
    sem_post(&dog->news);
}

void watchdog_spare(struct watchdog *dog)
{
    dog->spared = true;
}

void watchdog_watch_output(struct watchdog *dog, int fd)
{
    dog->output = fd;
}

void watchdog_note_signal(struct watchdog *dog)
{
    dog->signalled = true;
    sem_post(&dog->news);
}

int watchdog_judge(struct watchdog *dog, int status)
{
    if (!dog->gave_up)
        return status;
    say("the output is cut short: its reader had stalled when %s", has_timed_out(dog)   ? "the timeout passed"
                                                                   : dog->is_for_client ? "the run was to end"
                                                                                        : "a signal came");
    return status == STATUS_CRASHED ? status : has_timed_out(dog) ? STATUS_TIMED_OUT : STATUS_ERROR;
}
