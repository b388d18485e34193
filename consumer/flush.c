/* After tracing: the guest writes out what it still holds for writable disks and shares. */
#include "base/clock.h"
#include "consumer/handle.h"

#define SLICE (10 * NS_PER_MS)
/* A guest that stores nothing for this much of its own time is stuck. */
#define GUEST_PATIENCE (20 * NS_PER_SECOND)
/* An honest guest stores each page once, and once more for a journal or a loop device. */
#define MOST_COPIES_OF_MEMORY 4

struct progress {
    uint64_t stored, guest_time, host_time;
};

static struct progress progress_of(struct vm *vm)
{
    struct vm_stats stats;
    vm_get_stats(vm, &stats);
    return (struct progress){stats.bytes_stored, vm_time(vm), host_time_ns()};
}

/* The host's clock counts only once the user wants the run to end, so that its load cannot fail a run otherwise. */
static bool has_stalled(const struct session *session, const struct progress *last, const struct progress *now)
{
    return now->guest_time - last->guest_time > GUEST_PATIENCE ||
           (session_is_overdue(session) && now->host_time - last->host_time > OVERDUE_PATIENCE);
}

static bool await_flush(struct session *session, struct error *err)
{
    struct progress last = progress_of(session->vm);
    const uint64_t most = last.stored + MOST_COPIES_OF_MEMORY * session->dtp->guest.config.memory;
    for (;;) {
        const enum vm_stop stop = vm_run(session->vm, vm_time(session->vm) + SLICE, err);
        if (stop == VM_STOP_FLUSHED || stop == VM_STOP_ERROR)
            return stop == VM_STOP_FLUSHED;
        if (session->guest_gone || stop == VM_STOP_POWER_OFF || stop == VM_STOP_TRIPLE_FAULT || stop == VM_STOP_HALTED)
            return error_set(err, "the guest went down");

        const struct progress now = progress_of(session->vm);
        if (now.stored != last.stored && now.stored <= most)
            last = now;
        if (has_stalled(session, &last, &now))
            return error_set(err, "the guest does not respond");
    }
}

void session_flush_storage(struct session *session)
{
    struct error err;
    if (session->flushing || session->guest_gone || !session_has_begun(session) || !vm_init_flush(session->vm))
        return;
    session->flushing = true;
    probes_disarm(session->dtp->guest.probes);
    if (!await_flush(session, &err))
        session_reject(session, "writes to a :rw disk or share may be lost: %s", err.message);
    session->guest_gone = true;
}
