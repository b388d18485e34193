/*
 * A failure on the host, on its way to the caller. A function that can fail takes a `struct error *` last and
 * returns false or NULL. The message names the cause, starts in lower case and has no final newline.
 */
#pragma once

#include "base/util.h"

struct error {
    int errnum; /* the errno behind it, or 0 */
    char message[2048];
};

PRINTF_LIKE(2) void error_format(struct error *err, const char *format, ...);
PRINTF_LIKE(2) void error_format_errno(struct error *err, const char *format, ...);
PRINTF_LIKE(2) void error_format_prefix(struct error *err, const char *format, ...);

/*
 * error_set, error_errno and error_prefix fill in the error and evaluate to false, for `return error_set(err, ...)`.
 * They are macros so that compilers and analyzers can see that value.
 */
#define error_set(...)                                                                                                 \
    ({                                                                                                                 \
        error_format(__VA_ARGS__);                                                                                     \
        false;                                                                                                         \
    })
/* Appends ": " and the text of errno. */
#define error_errno(...)                                                                                               \
    ({                                                                                                                 \
        error_format_errno(__VA_ARGS__);                                                                               \
        false;                                                                                                         \
    })
/* Puts context and ": " in front of the message that a callee left. */
#define error_prefix(...)                                                                                              \
    ({                                                                                                                 \
        error_format_prefix(__VA_ARGS__);                                                                              \
        false;                                                                                                         \
    })
