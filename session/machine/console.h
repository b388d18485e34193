/* The guest kernel's console: its log file, and its last lines for reports. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "probes/os.h"

/* A zeroed console is ready, and has no log. */
struct machine_console {
    const struct os_console *phrases; /* NULL if the kernel's messages are not understood */
    const char *log_path;             /* NULL unless `log` is open */
    int log;
    struct text tail;           /* the last that was printed */
    struct text unprinted;      /* what was to follow it, when console_foresee was last called */
    size_t reported;            /* how much of the tail has been quoted as an oops */
    bool is_finished;           /* the log has the unprinted messages too */
    bool out_of_memory;         /* the kernel has said that it kills processes for memory */
    bool refused_memory;        /* it has said that it has turned down an allocation */
    bool sync_begun, sync_done; /* it has said so of a sync that the flush has asked for */
};

bool console_open_log(struct machine_console *console, const char *path, struct error *err);
/* Drops all that has been printed, but keeps the log open. */
void console_forget(struct machine_console *console);
void console_free(struct machine_console *console);

/* Adds what the kernel has printed to the tail, and sets the flags that it gives rise to. */
void console_append(struct machine_console *console, const void *data, size_t size);
/* Takes the messages that the kernel has logged and not printed yet, for the flags and for the next quote. */
void console_foresee(struct machine_console *console, const struct text *unprinted);

/* How long to wait for a log that is a full pipe: without end while the run is not overdue. */
struct console_patience {
    bool (*is_overdue)(const void *context);
    const void *context;
    uint64_t once_overdue; /* nanoseconds */
};

/* Writes to the log, if there is one. A log that cannot be written is closed, so this fails once at most. */
bool console_log(struct machine_console *console, struct span text, const struct console_patience *patience,
                 struct error *err);

/* Both append lines of the tail, each after a newline and an indent, with control bytes escaped. */

/* Quotes the last lines, or more if that is needed to show the whole of an oops. */
void console_quote_last(const struct machine_console *console, size_t lines, struct text *out);
/* Quotes the oops or warning that has just been printed. */
void console_quote_oops(struct machine_console *console, struct text *out);
