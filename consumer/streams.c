#include "consumer/streams.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "consumer/handover.h"

static void drop_chunks(struct streams *streams, size_t count)
{
    for (size_t i = 0; i < streams->queue.count; i++) {
        if (i < count)
            text_free(&streams->queue.items[i].bytes);
        else
            streams->queue.items[i - count] = streams->queue.items[i];
    }
    streams->queue.count -= count;
}

void streams_free(struct streams *streams)
{
    drop_chunks(streams, streams->queue.count);
    VEC_FREE(&streams->queue);
}

void streams_queue(struct streams *streams, int fd, const void *data, size_t size)
{
    if (fd < 0 || size == 0)
        return;
    if (streams->queue.count == 0 || VEC_LAST(&streams->queue).fd != fd)
        VEC_PUSH(&streams->queue, (struct stream_chunk){.fd = fd});
    text_append(&VEC_LAST(&streams->queue).bytes, data, size);
}

/* The descriptors are shared with other processes, so they stay blocking; a ready pipe takes PIPE_BUF at once. */
bool streams_flush(struct streams *streams, int bell, uint64_t deadline, struct error *err)
{
    while (streams->queue.count > 0) {
        struct stream_chunk *const chunk = &streams->queue.items[0];
        if (bell_wait(bell, chunk->fd, POLLOUT, deadline) != WAIT_READY)
            return true;
        const size_t size = MIN(chunk->bytes.length - chunk->written, PIPE_BUF);
        const ssize_t written = write(chunk->fd, chunk->bytes.data + chunk->written, size);
        if (written < 0 && errno != EAGAIN && errno != EINTR) {
            error_format_errno(err, "cannot write the output of the guest's command");
            streams_free(streams);
            return false;
        }
        chunk->written += MAX(written, 0);
        streams->written += MAX(written, 0);
        if (chunk->written == chunk->bytes.length)
            drop_chunks(streams, 1);
    }
    return true;
}

void streams_abandon(struct streams *streams)
{
    streams_free(streams);
    streams->output = streams->error = -1;
}

bool streams_await_terminal(const struct streams *streams)
{
    VEC_FOREACH (chunk, &streams->queue)
        if (isatty(chunk->fd))
            return true;
    return false;
}

ptrdiff_t streams_read(const struct streams *streams, void *data, size_t size, int bell, uint64_t deadline)
{
    if (streams->input < 0)
        return 0;
    if (bell_wait(bell, streams->input, POLLIN, deadline) != WAIT_READY)
        return -1;
    const ssize_t got = read(streams->input, data, size);
    return got >= 0 || errno == EAGAIN || errno == EINTR ? got : 0;
}
