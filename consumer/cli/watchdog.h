/*
 * Makes --timeout and signals hold where the library cannot: before the run, and while a write blocks. It watches the
 * thread that starts it.
 */
#pragma once

#include <dtrace.h>

#include "base/util.h"

/* The two descriptors are the run's stdout and stderr. A client's run is spared from the start. */
struct watchdog *watchdog_start(int output, int error, bool is_for_client);
void watchdog_stop(struct watchdog *dog);

/* Takes the option timeout, which counts from the start. Until watchdog_spare, the process exits when that passes. */
void watchdog_follow_timeout(struct watchdog *dog, dtrace_hdl_t *dtp);
/* From here on there is a guest to end in good order, so the watchdog only frees what blocks. */
void watchdog_spare(struct watchdog *dog);
/* Names an output to watch besides stdout and stderr. Pass -1 before that output is closed. */
void watchdog_watch_output(struct watchdog *dog, int fd);
/* The user wants the run to end. Safe in a signal handler. */
void watchdog_note_signal(struct watchdog *dog);
/* A client has died, so nothing more is written for it. */
void watchdog_drop_outputs(struct watchdog *dog);

/* The exit status, given the run's own. Says so if an output was given up. */
int watchdog_judge(struct watchdog *dog, int status);
