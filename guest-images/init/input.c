/*
 * The commands' stdin is a pipe. Asking the host for more stops the guest until there is some, and there may never
 * be, so init asks only when a process waits for it.
 *
 * Each read of a pipe sends SIGIO to its writer: one that comes while the pipe stays empty is such a process. Those
 * that wait in poll, select or epoll send nothing, and are looked for in /proc at growing intervals.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest-images/init/init.h"

#define FIRST_PATIENCE (20 * NS_PER_MS)
#define MIN_PATIENCE (100 * NS_PER_US)
#define MAX_PATIENCE NS_PER_SECOND
#define MAX_WATCHED 64
#define PATH_SIZE 64
#define MAX_PIDS (4 * MIB)

/* A bit for each process that is older than the commands, and so cannot be waiting for their input. */
static uint8_t old_processes[MAX_PIDS / CHAR_BIT];

static uint32_t id_of(const struct dirent *entry)
{
    return strtoul(entry->d_name, NULL, 10) % MAX_PIDS;
}

static void note_old_processes(void)
{
    DIR *const folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        old_processes[id_of(entry) / CHAR_BIT] |= 1 << id_of(entry) % CHAR_BIT;
    if (folder)
        closedir(folder);
}

static bool is_old(uint32_t id)
{
    return is_helper || party ? old_processes[id / CHAR_BIT] >> id % CHAR_BIT & 1 : id < CHANNEL_FIRST_PID;
}

int input_open(struct input *input)
{
    if (is_helper || party)
        note_old_processes();
    int ends[2];
    struct stat status;
    if (pipe2(ends, O_CLOEXEC) != 0 || fstat(ends[0], &status) != 0)
        fail("the guest cannot make a pipe: %m");
    fcntl(ends[1], F_SETOWN, getpid());
    fcntl(ends[1], F_SETFL, O_ASYNC | O_NONBLOCK);
    *input = (struct input){.fd = ends[1], .inode = status.st_ino, .seen_empty = true, .patience = FIRST_PATIENCE};
    return ends[0];
}

static bool is_input(const struct input *input, int thread, int fd)
{
    char path[PATH_SIZE];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, fd);
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_ino == input->inode;
}

static size_t peek(int thread, uint64_t address, void *out, size_t size)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/mem", thread);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = pread(fd, out, size, (off_t)address);
    close(fd);
    return MAX(length, 0);
}

static bool polls_input(const struct input *input, int thread, uint64_t address, uint64_t count)
{
    struct pollfd watched[MAX_WATCHED];
    count = peek(thread, address, watched, MIN(count, MAX_WATCHED) * sizeof *watched) / sizeof *watched;
    for (size_t i = 0; i < count; i++)
        if (watched[i].events & POLLIN && is_input(input, thread, watched[i].fd))
            return true;
    return false;
}

static bool selects_input(const struct input *input, int thread, uint64_t count, uint64_t address)
{
    uint64_t readers = 0;
    peek(thread, address, &readers, sizeof readers);
    for (int fd = 0; fd < (int)MIN(count, MAX_WATCHED); fd++)
        if (readers >> fd & 1 && is_input(input, thread, fd))
            return true;
    return false;
}

static bool epolls_input(const struct input *input, int thread, int fd)
{
    char path[PATH_SIZE], wanted[PATH_SIZE], list[8192];
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", thread, fd);
    snprintf(wanted, sizeof wanted, " ino:%lx ", input->inode);
    return strstr(read_file(path, list, sizeof list), wanted);
}

static bool thread_waits(const struct input *input, int thread)
{
    char path[PATH_SIZE], line[256], *rest;
    snprintf(path, sizeof path, "/proc/%d/syscall", thread);
    const long number = strtol(read_file(path, line, sizeof line), &rest, 10);
    if (rest == line)
        return false;
    const uint64_t first = strtoull(rest, &rest, 16), second = strtoull(rest, &rest, 16);
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_splice:
    case SYS_tee: return is_input(input, thread, (int)first);
    case SYS_poll:
    case SYS_ppoll: return polls_input(input, thread, first, second);
    case SYS_select:
    case SYS_pselect6: return selects_input(input, thread, first, second);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2: return epolls_input(input, thread, (int)first);
    default: return false;
    }
}

/* Over the processes or threads in a folder. */
static bool any_of(const struct input *input, const char *path, bool (*waits)(const struct input *input, int id))
{
    DIR *const folder = opendir(path);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = id_of(entry) && !is_old(id_of(entry)) && waits(input, (int)id_of(entry));
    if (folder)
        closedir(folder);
    return found;
}

static bool process_waits(const struct input *input, int process)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", process);
    return any_of(input, path, thread_waits);
}

/* The pipe is empty, and holds as much as a message. */
static void feed(struct input *input)
{
    const int32_t size = host_call(CHANNEL_GET_INPUT, 0, NULL, 0);
    if (size < 0) {
        input->patience = FIRST_PATIENCE;
    } else if (size > 0 && write(input->fd, message->data, size) == size) {
        input->seen_empty = false;
        input->patience = MAX_PATIENCE;
    } else {
        close(input->fd);
        input->fd = -1;
    }
}

/* Takes a SIGIO that has come since the wait, which a read of the last bytes may have sent. */
static void forget_reads(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGIO);
    sigtimedwait(&set, NULL, &(struct timespec){0});
}

void input_serve(struct input *input, bool read_from)
{
    int unread = 0;
    if (!input->seen_empty && ioctl(input->fd, FIONREAD, &unread) == 0 && unread > 0)
        return;
    const bool starved = read_from && input->seen_empty;
    if (!input->seen_empty)
        forget_reads();
    input->patience = input->seen_empty ? MIN(input->patience * 2, MAX_PATIENCE) : MIN_PATIENCE;
    input->seen_empty = true;
    if (starved || any_of(input, "/proc", process_waits))
        feed(input);
}
