/* The main loop of init, the helper or an attendant: output and exits go to the host, input and jobs come from it. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "guest-images/init/init.h"

/* How often a kernel without a serial driver has init ask for jobs. */
#define NO_DOORBELL_PERIOD (100 * NS_PER_MS)
#define CANNOT_FORK_STATUS (127 << 8)
#define BUSY_ROUNDS 16
#define SLOW_READER_PAUSE (20 * NS_PER_MS)

/* The streams have the numbers of CHANNEL_OUTPUT. */
enum source {
    SOURCE_DOORBELL,
    SOURCE_STDOUT,
    SOURCE_STDERR,
    SOURCE_SCRIPT_STDOUT, /* opened for the first script */
    SOURCE_SCRIPT_STDERR,
    SOURCE_COUNT,
};

struct relay {
    struct plan *plan;
    struct pollfd sources[SOURCE_COUNT];
    int source_count;
    int streams[SOURCE_COUNT]; /* stdin, and the end of each stream that processes write to */
    int null;
    struct input input;
    uint32_t running, busy_rounds;
    bool exited[CHANNEL_MAX_COMMANDS];
    pid_t script, shell;
};

static int doorbell;
static volatile sig_atomic_t child_exited, input_read;

static void note_signal(int number)
{
    if (number == SIGCHLD)
        child_exited = true;
    else if (number == SIGIO)
        input_read = true;
}

/* They are handled only inside ppoll. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGIO, SIGUSR1};
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_NOCLDSTOP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        sigaddset(&set, numbers[i]);
        sigaction(numbers[i], &action, NULL);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
}

void relay_open_doorbell(void)
{
    struct termios mode;
    doorbell = openat(devices, "ttyS1", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (doorbell >= 0 && tcgetattr(doorbell, &mode) == 0) {
        cfmakeraw(&mode);
        tcsetattr(doorbell, TCSANOW, &mode);
    } else {
        doorbell = -1;
    }
}

static void open_pipes(struct relay *relay, int last)
{
    for (; relay->source_count <= last; relay->source_count++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            fail("the guest cannot make a pipe: %m");
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        relay->sources[relay->source_count] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        relay->streams[relay->source_count] = ends[1];
    }
}

static void open_streams(struct relay *relay)
{
    relay->null = openat(devices, "null", O_RDONLY | O_CLOEXEC);
    relay->input.fd = -1;
    const bool input = relay->plan->fixed.flags & PLAN_INPUT && (relay->running || party);
    relay->streams[STDIN_FILENO] = input ? input_open(&relay->input) : relay->null;
    relay->sources[SOURCE_DOORBELL] = (struct pollfd){.fd = party ? -1 : doorbell, .events = POLLIN};
    relay->source_count = SOURCE_STDOUT;
    open_pipes(relay, SOURCE_STDERR);
}

/* Returns whether there may be more. */
static bool forward(const struct relay *relay, enum source stream)
{
    const ssize_t size = read(relay->sources[stream].fd, message->data, CHANNEL_DATA_SIZE);
    while (size > 0 && host_call(CHANNEL_OUTPUT, stream, message->data, size) == CHANNEL_LATER)
        sleep_ns(SLOW_READER_PAUSE);
    return size == CHANNEL_DATA_SIZE;
}

/* Asking for a pipe's size is a system call, which only one that holds much is worth. */
static bool is_within_pipe(int fd, size_t taken)
{
    return taken < MIB || (ssize_t)taken < fcntl(fd, F_GETPIPE_SZ);
}

/* A process that lives on could write for ever, so this takes no more than the pipe holds. */
static void drain(const struct relay *relay)
{
    for (int stream = SOURCE_STDOUT; stream < relay->source_count; stream++)
        for (size_t taken = 0; is_within_pipe(relay->sources[stream].fd, taken) && forward(relay, stream);)
            taken += CHANNEL_DATA_SIZE;
}

static void report_exit(const struct relay *relay, uint32_t pid, int32_t status)
{
    drain(relay);
    host_call(CHANNEL_EXITED, pid, &status, sizeof status);
}

static void run_script(struct relay *relay)
{
    char *const script = strdup(message->data); /* a child does not have the message */
    open_pipes(relay, SOURCE_SCRIPT_STDERR);
    const int streams[] = {relay->null, relay->streams[SOURCE_SCRIPT_STDOUT], relay->streams[SOURCE_SCRIPT_STDERR]};
    relay->script = script ? start_script(script, streams) : -1;
    free(script);
    if (relay->script < 0)
        report_exit(relay, 0, CANNOT_FORK_STATUS);
}

static void add_command(struct relay *relay)
{
    struct plan *const plan = relay->plan;
    const uint32_t index = plan->fixed.command_count++;
    plan->commands[index] = take_command();
    fork_command(plan, index, relay->streams);
    relay->running++;
    host_call(CHANNEL_JOB_DONE, plan->pids[index], NULL, 0);
}

/* What a command has left behind lives on. */
__attribute__((noreturn)) static void leave(const struct relay *relay)
{
    for (uint32_t i = 0; i < relay->plan->fixed.command_count; i++)
        if (!relay->exited[i])
            kill(-relay->plan->pids[i], SIGKILL);
    if (relay->script > 0)
        kill(-relay->script, SIGKILL);
    _exit(0);
}

/* Scripts run one at a time, in order. Returns whether there may be another job. */
static bool take_job(struct relay *relay)
{
    switch (host_call(CHANNEL_GET_JOB, relay->script > 0, NULL, 0)) {
    case JOB_SCRIPT: run_script(relay); return true;
    case JOB_ATTEND: start_attendant(load_u32(message->data)); return true;
    case JOB_WAKE: kill((pid_t)load_u32(message->data), SIGUSR1); return true;
    case JOB_COMMAND: add_command(relay); return true;
    case JOB_START: release_commands(); return true;
    case JOB_COPY:
        copy_pages((const struct channel_page *)message->data, message->header.size / sizeof(struct channel_page));
        host_call(CHANNEL_JOB_DONE, 0, NULL, 0);
        return true;
    case JOB_LEAVE: leave(relay);
    case JOB_FLUSH:
        flush_storage();
        host_call(CHANNEL_FLUSHED, 0, NULL, 0);
        return false;
    default: return false;
    }
}

static void command_exited(struct relay *relay, uint32_t index, int status)
{
    check_exec(relay->plan, index);
    relay->exited[index] = true;
    report_exit(relay, relay->plan->pids[index], status);
    if (--relay->running > 0)
        return;
    if (relay->plan->fixed.flags & PLAN_SYNC)
        sync();
    host_call(CHANNEL_COMMANDS_DONE, 0, NULL, 0);
}

static void reap(struct relay *relay)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        uint32_t index = 0;
        while (index < relay->plan->fixed.command_count && (relay->plan->pids[index] != child || relay->exited[index]))
            index++;
        if (child == relay->script) {
            relay->script = 0;
            report_exit(relay, 0, status);
        } else if (child == relay->shell) {
            tcdrain(STDOUT_FILENO);
            sync();
            reboot(RB_POWER_OFF);
        } else if (index < relay->plan->fixed.command_count) {
            command_exited(relay, index, status);
        } else if (relay->plan->fixed.flags & PLAN_PARTIES) {
            host_call(CHANNEL_REAPED, child, NULL, 0);
        }
    }
}

static void serve(struct relay *relay)
{
    sigset_t none;
    sigemptyset(&none);
    const uint64_t patience = relay->input.fd >= 0     ? relay->input.patience
                              : doorbell < 0 && !party ? NO_DOORBELL_PERIOD
                                                       : 0;
    const struct timespec timeout = timespec_from_ns(patience);
    const int ready = ppoll(relay->sources, relay->source_count, patience ? &timeout : NULL, &none);

    char rings[64];
    if (ready > 0 && relay->sources[SOURCE_DOORBELL].revents && read(doorbell, rings, sizeof rings) == 0)
        relay->sources[SOURCE_DOORBELL].fd = doorbell = -1; /* hung up */
    for (int stream = SOURCE_STDOUT; ready > 0 && stream < relay->source_count; stream++)
        if (relay->sources[stream].revents)
            forward(relay, stream);
    /* ppoll delivers no signal while there is output, and a process that lives on may never stop writing. */
    if (ready > 0 && ++relay->busy_rounds % BUSY_ROUNDS == 0)
        ppoll(NULL, 0, &(struct timespec){0}, &none);

    if (child_exited)
        reap(relay);
    if (relay->input.fd >= 0 && (input_read || ready == 0))
        input_serve(&relay->input, input_read);
    child_exited = input_read = false;
}

void relay(struct plan *plan)
{
    struct relay state = {.plan = plan, .running = plan->fixed.command_count};
    catch_signals();
    open_streams(&state);
    for (uint32_t i = 0; i < plan->fixed.command_count; i++)
        fork_command(plan, i, state.streams);
    if (!party)
        release_commands();
    if (plan->fixed.flags & PLAN_SHELL)
        state.shell = start_shell();
    for (;;) {
        while (take_job(&state))
            continue;
        serve(&state);
    }
}
