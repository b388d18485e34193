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
