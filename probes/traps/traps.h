/*
 * Traps in the kernel's text. A site is one address with one breakpoint, which any number of traps share. User
 * programs have no sites: their breakpoints belong to an address space, and the OS's provider sets them itself.
 *
 * Failures to plant are counted and reported here, so callers need not check.
 */
#pragma once

#include "probes/provider.h"

typedef void trap_fn(struct firing *firing, void *context, uint64_t datum);

/* Defines one. */
#define TRAP(name)                                                                                                     \
    static void name(__attribute__((unused)) struct firing *firing, __attribute__((unused)) void *context,             \
                     __attribute__((unused)) uint64_t datum)

/* One of the first six at an entry, which are in registers; or one that the firing lists. Neither can fail. */
static inline uint64_t trap_argument(const struct firing *firing, uint64_t number)
{
    static const uint8_t registers[] = {VM_RDI, VM_RSI, VM_RDX, VM_RCX, VM_R8, VM_R9};
    return firing->arg_source == ARGS_OF_CALL ? firing->view.cpu->gpr[registers[number]] : firing->args[number];
}

/* The order in which the traps of a site run: that of events in the guest. */
enum trap_order {
    TRAP_RETURNED,
    TRAP_ENTRY,
    TRAP_INSTRUCTION,
    TRAP_LEAVING,
};

struct trap {
    trap_fn *run;
    void *context;
    uint64_t datum;
    /* A watch is the tracer's own, and stays when tracing is disarmed. Any other trap belongs to a probe. */
    bool watch;
};

struct sites *sites_create(struct probes *probes);
void sites_destroy(struct sites *sites);

/* A trap may be added from a hit, and does not run for a hit that is under way at its own site. */
void trap_instruction(struct probes *probes, uint64_t address, enum trap_order order, struct trap trap);
bool trap_is_planted(struct probes *probes, uint64_t address, struct trap trap);

/* For an address from the image: does nothing if the kernel has patched its text so that no instruction starts there.
 */
void trap_checked_instruction(struct probes *probes, uint64_t address, struct trap trap);
/*
 * Where each inlined copy of the core kernel's function begins, by its DWARF. False if there is none. A copy within the
 * function itself is a recursive call, or else a part that the compiler has split off and put back.
 */
bool trap_inlined_copies(struct probes *probes, const char *name, bool within_itself, struct trap trap);

/* At the entry of the function at `address`, with the arguments of the call. */
void trap_entry(struct probes *probes, uint64_t address, struct trap trap);
/* The same, more quickly, for a function that has no part but `size` bytes from there. 0 says that it may have. */
void trap_entry_sized(struct probes *probes, uint64_t address, uint64_t size, struct trap trap);
/* The same for each copy in the core kernel of the function of that name. False if there is none. */
bool trap_entry_named(struct probes *probes, const char *name, struct trap trap);
/* When it returns, also from its .cold part or from code that it goes on to: arg0 is the exit's offset, and arg1 RAX.
 */
void trap_exits(struct probes *probes, uint64_t address, struct trap trap);
/* The same but for its own ret instructions. */
void trap_tail_calls(struct probes *probes, uint64_t address, struct trap trap);

/*
 * From a trap at an entry or a tail call, where RSP points at the return address: runs `trap` once, when this very
 * call returns, with arg0 RAX. The stack is left alone; the return address is trapped, and RSP tells the calls apart.
 * False if the return address is not one that can be trapped.
 */
bool trap_return(struct firing *firing, struct trap trap);
/* The same with the arguments of trap_exits, for the return address that is stored at `slot`. */
bool trap_return_of_exit(struct firing *firing, uint64_t slot, uint64_t offset, struct trap trap);

/* Removes every trap but the watches. */
void sites_remove_probes(struct sites *sites);
/* Forgets the returns that probes wait for. */
void returns_forget_probes(struct sites *sites);
/* Forgets all that is under way, for watches too. */
void sites_forget_calls(struct sites *sites);
/* The text in [start, end) is about to be freed. */
void sites_drop(struct sites *sites, uint64_t start, uint64_t end);

/* Takes the visible breakpoints in [start, end), but that at `spared`, out of memory until sites_lower. Lifts nest. */
struct lift {
    uint64_t start, end, spared;
};

void sites_lift(struct sites *sites, struct lift lift);
void sites_lower(struct sites *sites, struct lift lift);

/* The jump that `firing` stands at leads to the entry site `head`, which is not to take it for a call. */
void sites_note_loop(struct firing *firing, uint64_t head);
/* True the first time that it is asked about that entry site. */
bool sites_claim_loop_head(struct sites *sites, uint64_t head);

/* Warns of the sites that could not be trapped, and of the returns that were missed. */
void sites_report(struct sites *sites);
