/*
 * The kernel's tracepoints, whether the guest has enabled them or not.
 *
 * A tracepoint is a static branch to a block that computes its arguments and calls its handlers. We trap the branch,
 * and run that block on a scratch copy of the guest in which there is a handler, up to the call.
 */
#pragma once

#include "os/linux/linux.h"

struct tracepoints *tracepoints_create(void);
void tracepoints_destroy(struct tracepoints *tracepoints);

/*
 * Runs `trap` with the arguments of the tracepoint `name` that `owner` defines, at its uses in `user`, or with NULL in
 * all code that is loaded. False if there is no such tracepoint.
 */
bool tracepoints_trap(struct probes *probes, const struct guest_module *owner, const char *name,
                      const struct guest_module *user, struct trap trap);

void tracepoints_report(struct probes *probes);
