#include "os/linux/read/own_tracers.h"

#define MAX_STEPS (1 << 20)
/* The kernel stops at 64. */
#define MAX_UPROBES_CALLS 256
#define MAX_GRAPH_BYTES (64 * KIB)
#define FTRACE_SAVES_REGS (1 << 2)
#define UPROBES_PAGE_SIZE 4096
#define UPROBES_SLOT_SIZE 128
/* Since Linux 6.11 the trampoline saves three registers and makes a system call. */
#define UPROBES_TRAMPOLINE_PUSHES (3 * sizeof(uint64_t))

const struct own_tracers *own_tracers_of(struct guest *guest)
{
    struct linux_state *const state = linux_of(guest);
    if (likely(state->own_tracers))
        return state->own_tracers;
    const struct linux_finding *const graph = linux_find(guest, LINUX_GRAPH_TRAMPOLINE);
    const struct own_tracers found = {
        .hook_trampoline = linux_find(guest, LINUX_HOOK_TRAMPOLINE)->value,
        .graph_trampoline = graph->value,
        .graph_trampoline_end = graph->value + graph->size,
        .graph_counts_words = linux_has(guest, LINUX_GRAPH_DATA_RESERVER),
        .ftrace_users = linux_find(guest, LINUX_FTRACE_USERS)->value,
        .ftrace_caller = linux_find(guest, LINUX_FTRACE_CALLER)->value,
        .ftrace_regs_caller = linux_find(guest, LINUX_FTRACE_REGS_CALLER)->value,
    };
    return state->own_tracers = arena_memdup(&state->probes->arena, &found, sizeof found);
}

/* ---- The kernel's stack ---- */

static bool may_step(struct hook_cursor *cursor)
{
    return cursor->steps++ < MAX_STEPS;
}

static bool next_hook(struct guest_view *view, struct hook_cursor *cursor, uint64_t slot, uint64_t *address)
{
    const uint32_t link_offset = linux_offset(view->guest, LINUX_HOOK_NEXT);
    uint64_t link = cursor->hook ? linux_get(view, cursor->hook, LINUX_HOOK_NEXT)
                                 : linux_get(view, linux_current(view), LINUX_TASK_HOOKS);
    while (link && may_step(cursor)) {
        const uint64_t hook = link - link_offset;
        if (linux_get(view, hook, LINUX_HOOK_SLOT) == slot) {
            cursor->hook = hook;
            *address = linux_get(view, hook, LINUX_HOOK_RETURN);
            return true;
        }
        link = linux_get(view, hook, LINUX_HOOK_NEXT);
    }
    return false;
}

/* Other words may lie between the entries, so an entry is found by the slot that it names. */
static bool next_graph_entry(const struct own_tracers *tracers, struct guest_view *view, struct hook_cursor *cursor,
                             uint64_t slot, uint64_t *address)
{
    const struct linux_finding *const last = linux_fact(view->guest, LINUX_GRAPH_SLOT);
    const uint64_t entry_size = last->value + last->size, task = linux_current(view);
    const uint64_t bottom = linux_get(view, task, LINUX_TASK_GRAPH);
    const uint32_t top = (uint32_t)linux_get(view, task, LINUX_TASK_GRAPH_TOP);
    const uint64_t size = tracers->graph_counts_words ? top * sizeof(uint64_t) : (uint32_t)(top + 1) * entry_size;
    if (!bottom || !last->size || size > MAX_GRAPH_BYTES)
        return false;
    for (uint64_t end = cursor->graph_used ? cursor->graph_used - bottom : size; end >= entry_size && may_step(cursor);
         end -= tracers->graph_counts_words ? sizeof(uint64_t) : entry_size) {
        const uint64_t entry = bottom + end - entry_size;
        if (linux_get(view, entry, LINUX_GRAPH_SLOT) == slot) {
            cursor->graph_used = entry;
            *address = linux_get(view, entry, LINUX_GRAPH_RETURN);
            return true;
        }
    }
    return false;
}

/* Several tracers on one function, or on functions that end in a jump to the next, take the same slot in turn. */
bool own_tracers_true_return(const struct own_tracers *tracers, struct guest_view *view, struct hook_cursor *cursor,
                             uint64_t slot, uint64_t *address)
{
    uint64_t found = *address;
    while (is_return_trampoline(tracers, found)) {
        if (!(found == tracers->hook_trampoline ? next_hook(view, cursor, slot, &found)
                                                : next_graph_entry(tracers, view, cursor, slot, &found)))
            return false;
    }
    *address = found;
    return true;
}

uint64_t own_tracers_original_code(const struct own_tracers *tracers, struct guest_view *view,
                                   struct hook_cursor *cursor, uint64_t address)
{
    uint64_t user;
    if (!tracers->ftrace_users || !view_read_u64(view, tracers->ftrace_users, &user))
        return 0;
    for (; user && may_step(cursor); user = linux_get(view, user, LINUX_FTRACE_NEXT)) {
        const uint64_t offset = address - linux_get(view, user, LINUX_FTRACE_COPY);
        if (offset < linux_get(view, user, LINUX_FTRACE_COPY_SIZE))
            return offset + (linux_get(view, user, LINUX_FTRACE_FLAGS) & FTRACE_SAVES_REGS ? tracers->ftrace_regs_caller
                                                                                           : tracers->ftrace_caller);
    }
    return 0;
}

/* ---- The user's stack ---- */

uint64_t own_tracers_uprobes_page(struct guest_view *view)
{
    uint64_t state, mm;
    if (!linux_has(view->guest, LINUX_TASK_UPROBES) || !linux_current_get(view, LINUX_TASK_UPROBES, &state) || !state ||
        !linux_current_get(view, LINUX_TASK_MM, &mm))
        return 0;
    return linux_get(view, linux_get(view, mm, LINUX_MM_UPROBES_AREA), LINUX_UPROBES_AREA_ADDRESS);
}

enum uprobes_place own_tracers_leave_uprobes_page(struct guest_view *view, uint64_t page, size_t word, uint64_t *ip,
                                                  uint64_t *sp)
{
    if (!page || *ip - page >= UPROBES_PAGE_SIZE)
        return UPROBES_ELSEWHERE;
    const uint64_t state = linux_get(view, linux_current(view), LINUX_TASK_UPROBES);
    if (*ip - page >= UPROBES_SLOT_SIZE) {
        const uint64_t offset = *ip - linux_get(view, state, LINUX_UPROBES_STEP_COPY);
        if (offset >= UPROBES_SLOT_SIZE)
            return UPROBES_ELSEWHERE;
        *ip = linux_get(view, state, LINUX_UPROBES_STEP_ORIGINAL) + offset;
        return UPROBES_STEP;
    }
    uint64_t call = linux_get(view, state, LINUX_UPROBES_CALLS);
    for (uint32_t i = 0; call && i < MAX_UPROBES_CALLS; i++, call = linux_get(view, call, LINUX_UPROBES_CALL_NEXT)) {
        const uint64_t sp_after = linux_get(view, call, LINUX_UPROBES_CALL_SLOT) + word;
        if (sp_after - *sp <= (*ip == page ? 0 : UPROBES_TRAMPOLINE_PUSHES)) {
            *ip = linux_get(view, call, LINUX_UPROBES_CALL_RETURN);
            *sp = sp_after;
            return UPROBES_RETURN;
        }
    }
    return UPROBES_ELSEWHERE;
}
