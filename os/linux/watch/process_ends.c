/* The processes that -p names, and their ends. */
#include <inttypes.h>

#include "os/linux/watch/watches.h"

/* By then an exiting task no longer counts as live, but still has its memory. */
bool process_ends_now(struct firing *firing)
{
    uint64_t signal, live;
    return linux_current_get(&firing->view, LINUX_TASK_SIGNAL, &signal) &&
           linux_load(&firing->view, signal, LINUX_SIGNAL_LIVE, &live) && live == 0;
}

TRAP(on_exiting)
{
    struct linux_state *const state = linux_of(firing->view.guest);
    uint64_t pid;
    if (!process_ends_now(firing) || !linux_current_get(&firing->view, LINUX_TASK_TGID, &pid))
        return;
    const size_t before = state->watched_pids.count;
    for (size_t i = before; i-- > 0;)
        if (state->watched_pids.items[i] == pid)
            state->watched_pids.items[i] = state->watched_pids.items[--state->watched_pids.count];
    if (state->watched_pids.count < before)
        VEC_PUSH(&state->ended_pids, (struct ended_pid){pid, vm_now(firing->probes->vm)});
    if (before > 0 && state->watched_pids.count == 0) {
        AUTO_FREE char *message = must_asprintf("pid %" PRIu64 " has exited", pid);
        probes_tell(firing->probes, PROBES_EXITED, message);
    }
}

void process_ends_attach(struct probes *probes)
{
    if (linux_of(&probes->guest)->watched_pids.count && linux_require(&probes->guest, LINUX_PROCESS_ENDS))
        linux_trap(probes, LINUX_FN_TASK_LEAVES_MEMORY, (struct trap){on_exiting, .watch = true});
}

void process_ends_go_back(struct probes *probes)
{
    struct linux_state *const state = linux_of(&probes->guest);
    while (state->ended_pids.count && vm_moment_precedes(vm_now(probes->vm), VEC_LAST(&state->ended_pids).at))
        VEC_PUSH(&state->watched_pids, state->ended_pids.items[--state->ended_pids.count].pid);
}

void process_ends_watch(struct probes *probes, uint32_t pid)
{
    struct linux_state *const state = linux_of(&probes->guest);
    VEC_PUSH(&state->watched_pids, pid);
    lives_note_target(probes, pid);
    if (probes->vm && state->watched_pids.count == 1)
        process_ends_attach(probes);
}

bool process_ends_exists(struct probes *probes, uint32_t pid)
{
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    return linux_find_process(&view, pid) != 0;
}

bool process_ends_was_seen(struct probes *probes, uint32_t pid)
{
    VEC_FOREACH (awaited, &linux_of(&probes->guest)->watched_pids)
        if (*awaited == pid)
            return process_ends_exists(probes, pid);
    return true;
}
