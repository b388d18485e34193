/* The guest kernel's console: its log file, and its last lines for reports. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Zeroed, it has no log. */
struct console {
    const char *log_path; /* NULL unless `log` is open */
    int log;
    struct text tail;
    size_t reported;            /* of the tail */
    bool out_of_memory;         /* Linux has said that it kills for memory */
    bool refused_memory;        /* or that it has turned down an allocation */
    bool sync_begun, sync_done; /* it has said so of SysRq's sync, since these were cleared */
};

bool console_open_log(struct console *console, const char *path, struct error *err);
void console_free(struct console *console);

/* Keeps it for reports. */
void console_append(struct console *console, const void *data, size_t size);

/* A log that is a pipe is waited for without end, until the run is overdue. */
struct log_patience {
    bool (*is_overdue)(const void *context);
    const void *context;
    uint64_t once_overdue;
};

/* Fails once if the log cannot be written, and closes it. */
bool console_log(struct console *console, struct span text, const struct log_patience *patience, struct error *err);

/* Both append lines, each after a newline and an indent, with control bytes escaped. An oops is quoted whole. */
void console_quote_last(const struct console *console, size_t lines, struct text *out);
/* The oops or warning that has just been printed. */
void console_quote_oops(struct console *console, struct text *out);
