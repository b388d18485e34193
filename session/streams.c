#include "session/streams.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "session/handover.h"

/* No bell reaches a run that waits for another's read. */
#define LONGEST_SHARED_WAIT (100 * NS_PER_MS)

void stream_queue_free(struct stream_queue *queue)
{
    VEC_FOREACH (chunk, &queue->chunks)
        text_free(&chunk->bytes);
    VEC_FREE(&queue->chunks);
    queue->bytes = 0;
}

void stream_queue_add(struct stream_queue *queue, int fd, const void *data, size_t size)
{
    if (fd < 0 || size == 0)
        return;
    if (queue->chunks.count == 0 || VEC_LAST(&queue->chunks).fd != fd)
        VEC_PUSH(&queue->chunks, (struct stream_chunk){.fd = fd});
    text_append(&VEC_LAST(&queue->chunks).bytes, data, size);
    queue->bytes += size;
}

static void drop_first_chunk(struct stream_queue *queue)
{
    struct stream_chunk *const chunks = queue->chunks.items;
    text_free(&chunks[0].bytes);
    memmove(chunks, chunks + 1, --queue->chunks.count * sizeof *chunks);
}

/* The descriptors are shared with other processes, so they stay blocking; a ready pipe takes PIPE_BUF at once. */
bool stream_queue_write(struct stream_queue *queue, int bell, uint64_t deadline, struct error *err)
{
    while (queue->chunks.count > 0) {
        struct stream_chunk *const chunk = &queue->chunks.items[0];
        if (bell_wait(bell, chunk->fd, POLLOUT, deadline) != WAIT_READY)
            return true;
        const size_t size = MIN(chunk->bytes.length - chunk->written, PIPE_BUF);
        const ssize_t written = write(chunk->fd, chunk->bytes.data + chunk->written, size);
        if (written < 0 && errno != EAGAIN && errno != EINTR) {
            error_format_errno(err, "cannot write the output of the guest's command");
            stream_queue_free(queue);
            return false;
        }
        chunk->written += MAX(written, 0);
        queue->bytes -= MAX(written, 0);
        if (chunk->written == chunk->bytes.length)
            drop_first_chunk(queue);
    }
    return true;
}

bool stream_queue_has_terminal(const struct stream_queue *queue)
{
    VEC_FOREACH (chunk, &queue->chunks)
        if (isatty(chunk->fd))
            return true;
    return false;
}

static ptrdiff_t read_from(int fd, void *data, size_t size, int bell, uint64_t deadline)
{
    if (fd < 0)
        return 0;
    if (bell_wait(bell, fd, POLLIN, deadline) != WAIT_READY)
        return -1;
    const ssize_t got = read(fd, data, size);
    return got >= 0 || errno == EAGAIN || errno == EINTR ? got : 0;
}

ptrdiff_t streams_read(struct streams *streams, void *data, size_t size, int bell, uint64_t deadline)
{
    struct shared_input *const shared = streams->shared;
    if (!shared)
        return read_from(streams->input, data, size, bell, deadline);
    pthread_mutex_lock(&shared->lock);
    ptrdiff_t got = (ptrdiff_t)MIN(size, shared->bytes.length - streams->shared_offset);
    if (got) {
        memcpy(data, shared->bytes.data + streams->shared_offset, got);
    } else {
        got = read_from(shared->fd, data, size, bell, MIN(deadline, host_time_ns() + LONGEST_SHARED_WAIT));
        text_append(&shared->bytes, data, MAX(got, 0));
        shared->fd = got ? shared->fd : -1;
    }
    pthread_mutex_unlock(&shared->lock);
    streams->shared_offset += MAX(got, 0);
    return got;
}
