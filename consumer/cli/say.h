/* The command's messages, on stderr. */
#pragma once

#include <dtrace.h>

#include "base/util.h"

PRINTF_LIKE(1) void say(const char *format, ...);
/* At a terminal, shows a line until the next message. An empty one takes it away. */
void say_progress(const char *message);

/* Is false, for `return complain(...)`. */
#define complain(...)                                                                                                  \
    ({                                                                                                                 \
        say(__VA_ARGS__);                                                                                              \
        false;                                                                                                         \
    })

static inline const char *last_error(dtrace_hdl_t *dtp)
{
    return dtrace_errmsg(dtp, dtrace_errno(dtp));
}

static inline bool option_on(dtrace_hdl_t *dtp, const char *name)
{
    dtrace_optval_t value;
    return dtrace_getopt(dtp, name, &value) == 0 && value != DTRACEOPT_UNSET;
}
