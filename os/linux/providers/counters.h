/*
 * The kernel's statistics, whose increments are single instructions all over its code. Those that may add to a counter
 * are trapped, and each hit checks the address. So a probe's amounts add up to just what /proc shows.
 */
#pragma once

#include "os/linux/linux.h"

struct counter {
    enum linux_fact array; /* a per-CPU variable, or the member of a network namespace that points to it */
    enum linux_fact index; /* or LINUX_NO_FACT */
    uint16_t number;       /* added to the index */
};

/* Has the code of the core kernel or a module fire the probe with the amount. False if the kernel lacks the counter. */
bool counter_trap(struct probe *probe, const struct counter *counter, const struct guest_module *module);
