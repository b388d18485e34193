/* After tracing: the guest writes out what it still holds for writable disks and shares. */
#include "base/clock.h"
#include "consumer/handle.h"

#define LOST_WRITES "writes to a :rw disk or share may be lost: %s"
#define SLICE (10 * NS_PER_MS)
/* A guest that stores nothing for this much of its own time is stuck. */
#define GUEST_PATIENCE (20 * NS_PER_SECOND)
/* A kernel answers SysRq within this time, and a sync that has stored nothing for as long is over. */
#define SYSRQ_PATIENCE NS_PER_SECOND
/* SysRq's sync only starts a journal's commit, and that only dirties the file behind a loop device. */
#define SYSRQ_ROUNDS 3
/* An honest guest stores each page once, and once more for a journal or a loop device. */
#define MOST_COPIES_OF_MEMORY 4

struct flush {
    struct session *session;
    uint64_t stored, most_stored;
    uint64_t guest_time, host_time; /* of the last progress */
    bool done;                      /* by init's word */
};

static uint64_t bytes_stored(struct vm *vm)
{
    struct vm_stats stats;
    vm_get_stats(vm, &stats);
    return stats.bytes_stored;
}

static void note_progress(struct flush *flush)
{
    flush->stored = bytes_stored(flush->session->vm);
    flush->guest_time = vm_time(flush->session->vm);
    flush->host_time = host_time_ns();
}

/* The host's clock counts only once the user wants the run to end, so that its load cannot fail a run otherwise. */
static bool has_stalled(const struct flush *flush)
{
    return vm_time(flush->session->vm) - flush->guest_time > GUEST_PATIENCE ||
           (session_is_overdue(flush->session) && host_time_ns() - flush->host_time > OVERDUE_PATIENCE);
}

static bool run_slice(struct flush *flush, struct error *err)
{
    struct vm *const vm = flush->session->vm;
    const enum vm_stop stop = vm_run(vm, vm_time(vm) + SLICE, err);
    flush->done = stop == VM_STOP_FLUSHED;
    if (flush->done || stop == VM_STOP_ERROR)
        return flush->done;
    if (flush->session->guest_gone || stop == VM_STOP_POWER_OFF || stop == VM_STOP_TRIPLE_FAULT ||
        stop == VM_STOP_HALTED)
        return error_set(err, "the guest went down");
    if (bytes_stored(vm) != flush->stored && bytes_stored(vm) <= flush->most_stored)
        note_progress(flush);
    return !has_stalled(flush) || error_set(err, "the guest does not respond");
}

static bool flush_by_init(struct flush *flush, struct error *err)
{
    while (!flush->done)
        if (!run_slice(flush, err))
            return false;
    return true;
}

/* A quiet console shows that the sync has begun, but not that it is done. */
static bool sync_by_sysrq(struct flush *flush, struct error *err)
{
    struct console *const console = &flush->session->console;
    struct vm *const vm = flush->session->vm;
    const uint64_t asked_at = vm_time(vm);
    console->sync_begun = console->sync_done = false;
    vm_send_sysrq(vm, 's');
    note_progress(flush);
    while (!console->sync_done && !(console->sync_begun && vm_time(vm) - flush->guest_time >= SYSRQ_PATIENCE)) {
        if (!console->sync_begun && vm_time(vm) - asked_at >= SYSRQ_PATIENCE)
            return error_set(err, "the guest does not answer SysRq's sync on its serial console");
        if (!run_slice(flush, err))
            return false;
    }
    return true;
}

static bool flush_by_sysrq(struct flush *flush, struct error *err)
{
    for (int round = 0; round < SYSRQ_ROUNDS; round++)
        if (!sync_by_sysrq(flush, err))
            return false;
    return true;
}

void session_flush_storage(struct session *session)
{
    const struct guest *const guest = &session->dtp->guest;
    if (session->guest_gone || !session_has_begun(session))
        return;
    const bool has_init = guest_has_init(guest);
    if (has_init ? !vm_init_flush(session->vm) : !guest->config.kernel.release || !vm_may_hold_writes(session->vm))
        return;

    session->flushing = true;
    probes_disarm(guest->probes);
    struct flush flush = {
        .session = session,
        .most_stored = bytes_stored(session->vm) + MOST_COPIES_OF_MEMORY * guest->config.memory,
    };
    note_progress(&flush);
    struct error err;
    if (has_init && !flush_by_init(&flush, &err))
        session_reject(session, LOST_WRITES, err.message);
    /* Nothing obliges a system of the user's own to answer. */
    if (!has_init && !flush_by_sysrq(&flush, &err))
        session_warn(session, LOST_WRITES, err.message);
    session->guest_gone = true;
}
