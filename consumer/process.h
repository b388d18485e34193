/* The processes in the guest that a consumer has created or grabbed. */
#pragma once

#include <dtrace.h>
#include <stdbool.h>

struct ps_prochandle {
    pid_t pid;
    const char *const *argv; /* NULL if it was grabbed */
    int wait_status;         /* -1 until it is known */
    bool continued, exited, reported;
};

/* Tells the probes, if there are any yet, which programs the commands will run. */
void processes_announce(dtrace_hdl_t *dtp);
void process_note_exit(dtrace_hdl_t *dtp, pid_t pid, int wait_status);
bool processes_have_news(const dtrace_hdl_t *dtp);
/* Calls the handler for those that have exited since the last time. */
void processes_report(dtrace_hdl_t *dtp);
/* The first that was created, or NULL. */
const struct ps_prochandle *first_command(const dtrace_hdl_t *dtp);
/* Whether one that was created has ended with another status than 0. */
bool any_command_failed(const dtrace_hdl_t *dtp);
