#include "consumer/cli/say.h"

#include <unistd.h>

#include "base/text.h"

static bool progress_shown;

void say_progress(const char *message)
{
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
    fprintf(stderr, "vdtrace: %s%s", text_string(&line), ends_with(text_string(&line), "\n") ? "" : "\n");
}
