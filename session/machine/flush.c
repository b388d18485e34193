#include "session/machine/flush.h"

#include "base/clock.h"
#include "session/machine/machine.h"

/* A guest that stores nothing for this much of its own time is stuck. */
#define GUEST_PATIENCE (20 * NS_PER_SECOND)
/* A kernel answers a request to sync within this time, and a sync that has stored nothing for as long is over. */
#define SYNC_PATIENCE NS_PER_SECOND
/* One sync may only start a journal's commit, and that may only dirty the file behind a loop device. */
#define SYNCS 3
/* An honest guest stores each page once, and once more for a journal or a loop device. */
#define MOST_COPIES_OF_MEMORY 4

static uint64_t bytes_stored(struct vm *vm)
{
    struct vm_stats stats;
    vm_get_stats(vm, &stats);
    return stats.bytes_stored;
}

static void note_progress(struct machine *machine)
{
    machine->flush.stored = bytes_stored(machine->vm);
    machine->flush.guest_time = vm_time(machine->vm);
    machine->flush.host_time = host_time_ns();
}

static void ask_for_sync(struct machine *machine)
{
    machine->flush.asked_at = vm_time(machine->vm);
    machine->console.sync_begun = machine->console.sync_done = false;
    machine->os->console->request_sync(machine->vm);
    note_progress(machine);
}

bool flush_begin(struct machine *machine)
{
    const bool has_init = machine_has_init(machine) && (!machine->config.has_helper || vm_init_is_up(machine->vm));
    if (machine->down ||
        (has_init ? !vm_init_flush(machine->vm) : !machine->os->console || !vm_may_hold_writes(machine->vm)))
        return false;
    machine->flush = (struct machine_flush){
        .is_by_init = has_init,
        .most_stored = bytes_stored(machine->vm) + MOST_COPIES_OF_MEMORY * machine->config.memory,
    };
    note_progress(machine);
    if (!has_init)
        ask_for_sync(machine);
    return true;
}

static enum flush_status fail(struct error *err, const char *cause)
{
    error_format(err, "%s", cause);
    return FLUSH_FAILED;
}

/* A quiet console shows that the sync has begun, but not that it is done. */
static enum flush_status follow_sync(struct machine *machine, struct error *err)
{
    const struct machine_console *const console = &machine->console;
    const uint64_t now = vm_time(machine->vm);
    if (console->sync_done || (console->sync_begun && now - machine->flush.guest_time >= SYNC_PATIENCE)) {
        if (++machine->flush.syncs == SYNCS)
            return FLUSH_DONE;
        ask_for_sync(machine);
    } else if (!console->sync_begun && now - machine->flush.asked_at >= SYNC_PATIENCE) {
        error_format(err, "the guest does not answer %s on its serial console", machine->os->console->sync_name);
        return FLUSH_FAILED;
    }
    return FLUSH_GOING;
}

enum flush_status flush_follow(struct machine *machine, enum vm_stop stop, bool overdue, struct error *err)
{
    const struct machine_flush *const flush = &machine->flush;
    if (stop == VM_STOP_FLUSHED || stop == VM_STOP_ERROR)
        return stop == VM_STOP_FLUSHED ? FLUSH_DONE : FLUSH_FAILED;
    if (machine->down)
        return fail(err, "the guest went down");

    const uint64_t stored = bytes_stored(machine->vm);
    if (stored != flush->stored && stored <= flush->most_stored)
        note_progress(machine);
    /* The host's clock counts only once the user wants the run to end, so that its load cannot fail a run otherwise. */
    if (vm_time(machine->vm) - flush->guest_time > GUEST_PATIENCE ||
        (overdue && host_time_ns() - flush->host_time > OVERDUE_PATIENCE))
        return fail(err, "the guest does not respond");
    return flush->is_by_init ? FLUSH_GOING : follow_sync(machine, err);
}
