/* Writing what the guest's commands have printed, to readers that may be slow or gone. */
#include <errno.h>

#include "base/clock.h"
#include "session/internal.h"

void session_write_some_output(struct session *session, struct stream_queue *queue, int bell, uint64_t deadline)
{
    struct error err;
    if (stream_queue_write(queue, bell, deadline, &err))
        return;
    if (err.errnum == EPIPE)
        session_end(session, VDTRACE_STOPPED);
    else if (!session_fail(session, VDTRACE_FAILED, &err))
        session_reject(session, "%s", err.message);
}

void session_write_output(struct session *session, struct stream_queue *queue)
{
    const int bell = session->handover.consumer_bell;
    /* The reader was given up after this was queued. */
    if (session->streams.output < 0 && session->streams.error < 0)
        stream_queue_free(queue);
    while (queue->bytes > 0 && !session_is_overdue(session))
        session_write_some_output(session, queue, bell, session->timeout_at);

    uint64_t deadline = host_time_ns() + OVERDUE_PATIENCE;
    while (queue->bytes > 0 && host_time_ns() < deadline) {
        const size_t before = queue->bytes;
        session_write_some_output(session, queue, bell, deadline);
        if (queue->bytes < before)
            deadline = host_time_ns() + OVERDUE_PATIENCE;
    }
    if (queue->bytes > 0) {
        session_reject(session, "the commands' output is cut short: its reader has stalled");
        stream_queue_free(queue);
        session->streams.output = session->streams.error = -1;
    }
}

/* A terminal that is ready may still block a write, and no signal reaches the machine's thread to end that. */
bool session_consumer_writes(const struct session *session)
{
    return session_state_has_stopped(session->state) ||
           (session_in_lock_step(session) && stream_queue_has_terminal(&session->output));
}
