/*
 * Attempts at system calls, followed from the kernel's gate to the way back, whether or not a handler ever runs.
 * Between the two, syscall user dispatch, a ptracer and seccomp may each refuse the call, and the last two may change
 * it.
 */
#pragma once

#include "probes/linux/system_calls.h"
#include "probes/sites.h"

struct attempt {
    enum linux_abi abi;
    int32_t number; /* as the program gave it, with the bit of x32 */
    uint64_t args[LINUX_SYSTEM_CALL_ARGS];
    uint64_t frame; /* the address of the saved registers */
};

struct attempt_watch {
    /* Returns whether it wants to hear of the end. */
    bool (*begun)(struct firing *firing, const struct attempt *attempt);
    /* The checks have let it pass. May be NULL. */
    void (*admitted)(struct firing *firing, const struct attempt *attempt);
    /* A ptracer or a filter has put another call in its place, which then begins. May be NULL. */
    void (*replaced)(struct firing *firing, const struct attempt *attempt);
    /* It goes back to its program with `result`. May be NULL. */
    void (*ended)(struct firing *firing, const struct attempt *attempt, uint64_t result);
    /* A task, which may be a new one, takes the kernel's way out of a call that was not dispatched. May be NULL. */
    void (*leaving)(struct firing *firing, uint64_t frame, const struct linux_regs *regs);
};

enum attempt_scope {
    ATTEMPTS_IRREGULAR, /* at least those that are checked, and those of x32; the rest go straight to their handlers */
    ATTEMPTS_ALL,
};

struct attempts *attempts_create(void);
void attempts_destroy(struct attempts *attempts);

/* Lasts as long as a probe's traps do. Asking again is cheap. */
void attempts_watch(struct probes *probes, const struct attempt_watch *watch, enum attempt_scope scope);
/* Called when the probes' traps have been removed. With `forget`, calls under way will have no end. */
void attempts_unwatch(struct attempts *attempts, bool forget);

/* Whether every call is seen at its gate. */
bool attempts_see_all(const struct attempts *attempts);
/* At a handler: fills in the current call, unless the watches have been told of it. */
bool attempt_is_untold(struct firing *firing, struct attempt *attempt);
