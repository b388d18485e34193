/*
 * stopwatch wall|cpu|memory COMMAND...
 *
 * Runs a command and copies its output to stderr. For each line `mark NAME` there, it prints NAME and the seconds since
 * the last mark or the start: those of the host's clock, or the CPU time of all the command's threads.
 *
 * With `memory` it prints only the most MiB that the command had resident, leaving out the guest's RAM, which it takes
 * to be any mapping of GUEST_RAM or more.
 */
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"

#define GUEST_RAM (512 * MIB)
#define SAMPLE_MILLISECONDS 10

static double seconds(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void time_marks(FILE *output, clockid_t clock, double last)
{
    for (char line[4096], name[64]; fgets(line, sizeof line, output);) {
        const double now = seconds(clock);
        fputs(line, stderr);
        if (sscanf(line, "mark %63s", name) == 1) {
            printf("%s %.6f\n", name, now - last);
            last = now;
        }
    }
}

static uint64_t field(const char *line, const char *name)
{
    return strncmp(line, name, strlen(name)) == 0 ? KIB * strtoull(line + strlen(name), NULL, 10) : 0;
}

static uint64_t resident_beside_guest(pid_t pid)
{
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/smaps", pid);
    FILE *maps = fopen(line, "r");
    uint64_t total = 0, size = 0, last_start = 0;
    bool repeated = false;
    if (!maps)
        return 0;
    while (fgets(line, sizeof line, maps)) {
        /* A mapping that grows while we read is listed again. */
        char *end;
        const uint64_t start = strtoull(line, &end, 16);
        if (*end == '-') {
            repeated = start <= last_start;
            last_start = MAX(start, last_start);
        }
        size = field(line, "Size:") ?: size;
        total += size < GUEST_RAM && !repeated ? field(line, "Rss:") : 0;
    }
    fclose(maps);
    return total;
}

static void watch_memory(int output, pid_t pid)
{
    uint64_t peak = 0;
    for (;;) {
        const uint64_t resident = resident_beside_guest(pid);
        peak = MAX(peak, resident);
        if (poll(&(struct pollfd){.fd = output, .events = POLLIN}, 1, SAMPLE_MILLISECONDS) == 0)
            continue;
        char text[4096];
        const ssize_t size = read(output, text, sizeof text);
        if (size <= 0)
            break;
        fwrite(text, 1, size, stderr);
    }
    printf("memory %.1f\n", (double)peak / MIB);
}

static bool spawn(char **argv, pid_t *pid, int *output)
{
    posix_spawn_file_actions_t actions;
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const bool started = posix_spawnp(pid, argv[0], &actions, NULL, argv, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    *output = ends[0];
    return started;
}

int main(int argc, char **argv)
{
    const double start = seconds(CLOCK_MONOTONIC);
    clockid_t cpu_clock;
    pid_t pid;
    int output, status;

    if (argc < 3) {
        fputs("usage: stopwatch wall|cpu|memory COMMAND...\n", stderr);
        return 2;
    }
    if (!spawn(argv + 2, &pid, &output) || clock_getcpuclockid(pid, &cpu_clock) != 0) {
        fprintf(stderr, "stopwatch: cannot run %s\n", argv[2]);
        return 1;
    }
    if (strcmp(argv[1], "memory") == 0)
        watch_memory(output, pid);
    else if (strcmp(argv[1], "cpu") == 0)
        time_marks(fdopen(output, "r"), cpu_clock, 0);
    else
        time_marks(fdopen(output, "r"), CLOCK_MONOTONIC, start);
    return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
