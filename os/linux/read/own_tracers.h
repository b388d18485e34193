/*
 * What the guest's own tracers do to a stack. A kretprobe, the function graph tracer and a uretprobe each put the
 * address of a trampoline in place of a return address, and keep the true one with the task.
 */
#pragma once

#include "os/linux/linux.h"

/* Addresses in the kernel. Each is 0 if it has no such thing. */
struct own_tracers {
    uint64_t hook_trampoline, graph_trampoline, graph_trampoline_end;
    bool graph_counts_words; /* curr_ret_stack does since Linux 6.11; before, it is the index of the newest entry */
    uint64_t ftrace_users, ftrace_caller, ftrace_regs_caller;
};

const struct own_tracers *own_tracers_of(struct guest *guest);

/* How far one walk of a stack has come in the current task's records, which go from the newest to the oldest. */
struct hook_cursor {
    uint64_t hook;       /* the last one used, or 0 */
    uint64_t graph_used; /* the address of the last one used, or 0 */
    uint32_t steps;      /* through any of the lists, which may be damaged */
};

static inline bool is_return_trampoline(const struct own_tracers *tracers, uint64_t address)
{
    return address && (address == tracers->hook_trampoline || address == tracers->graph_trampoline);
}

/* Replaces a trampoline's address, which was read from `slot`, with the true return address, if that can be found. */
bool own_tracers_true_return(const struct own_tracers *tracers, struct guest_view *view, struct hook_cursor *cursor,
                             uint64_t slot, uint64_t *address);
/* ftrace runs copies of its entry code. This is the address in the original, or 0 if it is in no such copy. */
uint64_t own_tracers_original_code(const struct own_tracers *tracers, struct guest_view *view,
                                   struct hook_cursor *cursor, uint64_t address);

/* The page of the current process where uprobes have their trampoline and step instructions, or 0. */
uint64_t own_tracers_uprobes_page(struct guest_view *view);

enum uprobes_place {
    UPROBES_ELSEWHERE, /* nothing is changed */
    UPROBES_RETURN,    /* `ip` is now a return address */
    UPROBES_STEP,      /* `ip` is now that of the instruction which was copied */
};

/* Moves a user frame that lies in that page to where it would be without uprobes. `word` is an address's size. */
enum uprobes_place own_tracers_leave_uprobes_page(struct guest_view *view, uint64_t page, size_t word, uint64_t *ip,
                                                  uint64_t *sp);
