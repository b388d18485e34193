/* The timers that the kernel has pending, on all CPUs: those of the timer wheel, and the high-resolution ones. */
#pragma once

#include "os/linux/linux.h"

struct linux_timer {
    uint64_t address, function;
};

/* Returns whether to go on. */
typedef bool linux_timer_fn(void *context, struct linux_timer timer);

/*
 * Leaves out the deferrable timers, which never wake a CPU. Returns false if it was stopped, or could not read all.
 * The kernel must support LINUX_HANGS.
 */
bool linux_timers_visit(struct guest_view *view, linux_timer_fn *visit, void *context);
