/* Writing what the guest's commands have printed, to readers that may be slow or gone. */
#include <errno.h>

#include "base/clock.h"
#include "session/internal.h"

static void note_failure(struct session *session, const struct error *err)
{
    if (err->errnum == EPIPE)
        session_end(session, VDTRACE_STOPPED);
    else if (!session_fail(session, VDTRACE_FAILED, err))
        session_reject(session, "%s", err->message);
}

void session_write_some_output(struct session *session, struct stream_queue *queue, int bell, uint64_t deadline)
{
    struct error err;
    if (!stream_queue_write(queue, bell, deadline, &err))
        note_failure(session, &err);
}

static bool write_patiently(struct session *session, struct stream_queue *queue, struct error *err)
{
    const int bell = session->handover.consumer_bell;
    SESSION_MAY_BLOCK(session);
    while (queue->bytes > 0 && !session_is_overdue(session))
        if (!stream_queue_write(queue, bell, session->timeout_at, err))
            return false;

    uint64_t deadline = host_time_ns() + OVERDUE_PATIENCE;
    while (queue->bytes > 0 && host_time_ns() < deadline) {
        const size_t before = queue->bytes;
        if (!stream_queue_write(queue, bell, deadline, err))
            return false;
        if (queue->bytes < before)
            deadline = host_time_ns() + OVERDUE_PATIENCE;
    }
    return true;
}

/* It takes the output out of the queue, to which a served guest may add more meanwhile. */
void session_write_output(struct session *session, struct stream_queue *queue)
{
    struct stream_queue taken = *queue;
    struct error err;
    *queue = (struct stream_queue){0};
    /* The reader may have been given up after this was queued. */
    if (taken.bytes > 0 && (session->streams.output >= 0 || session->streams.error >= 0)) {
        if (!write_patiently(session, &taken, &err))
            note_failure(session, &err);
        if (taken.bytes > 0) {
            session_reject(session, "the commands' output is cut short: its reader has stalled");
            session->streams.output = session->streams.error = -1;
        }
    }
    stream_queue_free(&taken);
}

/* A terminal that is ready may still block a write, and no signal reaches the machine's thread to end that. */
bool session_consumer_writes(const struct session *session)
{
    return session_state_has_stopped(session->state) ||
           (session_in_lock_step(session) && !session->host && stream_queue_has_terminal(&session->output));
}
