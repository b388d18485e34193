#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static void compose(struct error *err, const char *cause, const char *format, va_list args)
{
    /* The cause and the arguments may point into the old message. */
    char message[sizeof err->message];
    const size_t length = (size_t)vsnprintf(message, sizeof message, format, args);
    if (cause[0] && length < sizeof message)
        snprintf(message + length, sizeof message - length, ": %s", cause);
    memcpy(err->message, message, strlen(message) + 1);
}

void error_format(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->errnum = 0;
    compose(err, "", format, args);
    va_end(args);
}

void error_format_errno(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->errnum = errno;
    compose(err, strerror(err->errnum), format, args);
    va_end(args);
}

void error_format_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->message, format, args);
    va_end(args);
}
