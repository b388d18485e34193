#include "debug/link.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "debug/packet.h"

#define SIGN_PERIOD_MS 500
/* A peer that takes nothing for this long has gone. */
#define SEND_PATIENCE_MS 10000

struct gdb_link {
    char *path; /* of the socket, while that exists */
    int listener, output;
    atomic_int input;

    pthread_t thread;
    bool has_thread;
    int closing;          /* an eventfd, which ends the thread */
    pthread_mutex_t lock; /* keeps a sign of life out of the middle of a packet */
    atomic_bool owes_answer;
};

/* ---- Bytes ---- */

int link_descriptor(const struct gdb_link *link)
{
    return link->input;
}

static bool is_ready(int fd, short events, int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = events}, 1, milliseconds)) > 0;
}

bool link_receive(struct gdb_link *link, struct text *out)
{
    char bytes[4 * KIB];
    if (!is_ready(link->input, POLLIN, 0))
        return true;
    const ssize_t size = TEMP_FAILURE_RETRY(read(link->input, bytes, sizeof bytes));
    text_append(out, bytes, MAX(size, 0));
    return size > 0;
}

/* A write of up to PIPE_BUF bytes does not block once there is room. */
bool link_send(struct gdb_link *link, const struct text *bytes)
{
    size_t done = 0;
    pthread_mutex_lock(&link->lock);
    for (ssize_t size = 1; done < bytes->length && size > 0; done += MAX(size, 0))
        size = is_ready(link->output, POLLOUT, SEND_PATIENCE_MS)
                   ? TEMP_FAILURE_RETRY(write(link->output, bytes->data + done, MIN(bytes->length - done, PIPE_BUF)))
                   : -1;
    pthread_mutex_unlock(&link->lock);
    return done == bytes->length;
}

void link_owe_answer(struct gdb_link *link, bool is_owed)
{
    link->owes_answer = is_owed;
}

/* ---- The thread ---- */

static void remove_socket(struct gdb_link *link)
{
    if (link->path)
        unlink(link->path);
    if (link->listener >= 0)
        close(link->listener);
    free(link->path);
    link->path = NULL;
    link->listener = -1;
}

/* The file's mode does not keep out root, or hold on every file system. */
static void accept_own_user(struct gdb_link *link)
{
    struct ucred peer;
    const int fd = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 || peer.uid != geteuid()) {
        close(fd);
        return;
    }
    remove_socket(link);
    link->output = fd;
    link->input = fd;
}

/* gdb ignores a notification that it does not know, and starts its wait afresh. */
static void *keep_company(void *argument)
{
    struct gdb_link *const link = argument;
    AUTO_TEXT struct text payload = {0}, sign = {0};
    text_puts(&payload, "Busy:");
    packet_frame('%', &payload, &sign);
    for (bool was_owed = false;;) {
        struct pollfd waits[] = {{.fd = link->closing, .events = POLLIN}, {.fd = link->listener, .events = POLLIN}};
        poll(waits, ARRAY_LEN(waits), SIGN_PERIOD_MS);
        if (waits[0].revents)
            return NULL;
        if (waits[1].revents)
            accept_own_user(link);
        else if (was_owed && link->owes_answer && link->input >= 0)
            link_send(link, &sign);
        was_owed = link->owes_answer;
    }
}

static bool start_thread(struct gdb_link *link, struct error *err)
{
    link->closing = eventfd(0, EFD_CLOEXEC);
    link->has_thread = link->closing >= 0 && thread_start(&link->thread, keep_company, link);
    return link->has_thread || error_errno(err, "cannot start a thread for gdb");
}

/* ---- Opening and closing ---- */

static bool take_standard_streams(struct gdb_link *link, struct error *err)
{
    if (isatty(STDIN_FILENO))
        return error_set(
            err, "--gdb - talks on standard input and output: in gdb, say `target remote | vdtrace --gdb - ...`");
    const int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    link->input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    link->output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    const bool taken = (null >= 0 && link->input >= 0 && link->output >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
                        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ||
                       error_errno(err, "cannot give standard input and output to gdb");
    if (null >= 0)
        close(null);
    return taken;
}

/* The file takes the mode that the socket has when it is bound. */
static bool listen_at(struct gdb_link *link, const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(err, "cannot make the socket %s: its name is over %zu bytes", path,
                         sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path));
    link->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link->listener >= 0 && fchmod(link->listener, S_IRUSR | S_IWUSR) == 0 &&
        bind(link->listener, (const struct sockaddr *)&address, sizeof address) == 0)
        link->path = must_strdup(path);
    errno = errno == EADDRINUSE ? EEXIST : errno;
    return (link->path && listen(link->listener, 1) == 0) || error_errno(err, "cannot make the socket %s", path);
}

struct gdb_link *link_open(const char *where, struct error *err)
{
    struct gdb_link *const link = must_malloc(sizeof *link);
    *link = (struct gdb_link){.listener = -1,
                              .output = -1,
                              .input = -1,
                              .closing = -1,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .owes_answer = true};
    if ((streq(where, "-") ? take_standard_streams(link, err) : listen_at(link, where, err)) && start_thread(link, err))
        return link;
    link_close(link);
    return NULL;
}

void link_close(struct gdb_link *link)
{
    if (!link)
        return;
    if (link->has_thread) {
        eventfd_write(link->closing, 1);
        pthread_join(link->thread, NULL);
    }
    remove_socket(link);
    const int descriptors[] = {link->closing, link->input, link->output == link->input ? -1 : link->output};
    for (size_t i = 0; i < ARRAY_LEN(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(link);
}
