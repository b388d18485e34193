#include "consumer/cli/say.h"

#include <unistd.h>

#include "base/text.h"

static bool progress_shown;
static _Thread_local FILE *own_stream;

void say_to(FILE *stream)
{
    own_stream = stream;
}

void say_progress(const char *message)
{
    if (own_stream)
        return;
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = *message && isatty(STDERR_FILENO);
    if (progress_shown)
        fprintf(stderr, "vdtrace: %s", message);
}

void say(const char *format, ...)
{
    AUTO_TEXT struct text line = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);

    say_progress("");
    fprintf(own_stream ?: stderr, "vdtrace: %s%s", text_string(&line), ends_with(text_string(&line), "\n") ? "" : "\n");
}

bool say_failure(dtrace_hdl_t *dtp, const char *format, ...)
{
    if (vdtrace_error_is_in_setup(dtp))
        return complain("%s", last_error(dtp));
    AUTO_TEXT struct text what = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&what, format, args);
    va_end(args);
    return complain("%s: %s", text_string(&what), last_error(dtp));
}
