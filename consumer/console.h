/* The guest kernel's console: its log file, and its last lines for reports. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Zeroed, it has no log. */
struct console {
    const char *log_path; /* NULL unless `log` is open */
    int log;
    struct text tail;
    size_t reported; /* of the tail */
};

bool console_open_log(struct console *console, const char *path, struct error *err);
void console_free(struct console *console);

/* Fails once if the log cannot be written, and closes it. */
bool console_append(struct console *console, const void *data, size_t size, struct error *err);

/* Both append lines, each after a newline and an indent, with control bytes escaped. An oops is quoted whole. */
void console_quote_last(const struct console *console, size_t lines, struct text *out);
/* The oops or warning that has just been printed. */
void console_quote_oops(struct console *console, struct text *out);
