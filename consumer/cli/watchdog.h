/*
 * Makes --timeout and signals hold where the library cannot: before the run, and while a write blocks. It watches the
 * thread that starts it.
 */
#pragma once

#include <dtrace.h>

#include "base/util.h"

void watchdog_start(void);
void watchdog_stop(void);

/* Takes the option timeout, which counts from the start. Until watchdog_spare, the process exits when that passes. */
void watchdog_follow_timeout(dtrace_hdl_t *dtp);
/* From here on there is a guest to end in good order, so the watchdog only frees what blocks. */
void watchdog_spare(void);
/* Names an output to watch besides stdout and stderr. Pass -1 before that output is closed. */
void watchdog_watch_output(int fd);
/* The user wants the run to end. Safe in a signal handler. */
void watchdog_note_signal(void);

/* The exit status, given the run's own. Says so if an output was given up. */
int watchdog_judge(int status);
