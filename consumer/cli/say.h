/* The command's messages, on stderr. */
#pragma once

#include <vdtrace.h>

#include "base/util.h"

PRINTF_LIKE(1) void say(const char *format, ...);
/* Sends this thread's messages to a client's stderr, or with NULL to our own again. */
void say_to(FILE *stream);
/* At a terminal, shows a line until the next message. An empty one takes it away. */
void say_progress(const char *message);

/* Says the message and gives false, for `return complain(...)`. */
#define complain(...)                                                                                                  \
    ({                                                                                                                 \
        say(__VA_ARGS__);                                                                                              \
        false;                                                                                                         \
    })

/* Says the handle's last error after the name of what failed, unless the set-up is at fault. Returns false. */
PRINTF_LIKE(2) bool say_failure(dtrace_hdl_t *dtp, const char *format, ...);

static inline const char *last_error(dtrace_hdl_t *dtp)
{
    return dtrace_errmsg(dtp, dtrace_errno(dtp));
}

static inline bool option_on(dtrace_hdl_t *dtp, const char *name)
{
    dtrace_optval_t value;
    return dtrace_getopt(dtp, name, &value) == 0 && value != DTRACEOPT_UNSET;
}
