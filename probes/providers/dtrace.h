/* The tracer's own probes. */
#pragma once

#include "probes/provider.h"

/* These are their ids too. The runtime fires ERROR. */
enum dtrace_probe {
    DTRACE_PROBE_BEGIN = 1,
    DTRACE_PROBE_END,
    DTRACE_PROBE_ERROR,
    DTRACE_PROBE_PANIC,
    DTRACE_PROBE_OOPS,
};

/* Whether tracing is armed or not. `message`, unless it is NULL, becomes args[0]. */
void dtrace_probe_fire(struct firing *firing, enum dtrace_probe which, const char *message);
/* The kernel has panicked: fires PANIC and ends the run, unless that has been done. */
void dtrace_probe_panic(struct firing *firing, const char *cause);
/* The same because a clause of this firing has called panic(). */
void dtrace_probe_panic_on_request(const struct firing *firing);
