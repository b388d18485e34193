/* What the files of a session call of one another. Whichever thread has the turn may call these, unless it says so. */
#pragma once

#include "session/session.h"

/* The guest waits for a consumer that is this far behind, and an attached one gets no more. */
#define MAX_NOTICES 256

/* A consumer that chooses the guest's pace with realtime, either way, gets lock step unless it says otherwise. */
static inline bool session_in_lock_step(const struct session *session)
{
    return session->host ||
           option_number(session->options, OPT_LOCKSTEP, option_is_set(session->options, OPT_REALTIME));
}

/* Whether the guest boots to the bundled init before BEGIN, and is not traced from its first instruction. */
static inline bool session_begins_at_init(const struct session *session)
{
    return machine_has_init(session->machine) && !option_is_set(session->options, OPT_FROM_BOOT);
}

static inline struct handover *session_turn(struct session *session)
{
    return &(session->host ?: session)->handover;
}

/* ---- session.c ---- */

void session_feed_deadman(struct session *session);
/* Takes the option timeout. */
void session_set_timeout(struct session *session);

/* Gives the run its outcome, unless it has one. Returns whether it has taken this one, if only for later. */
bool session_end(struct session *session, vdtrace_outcome_t outcome);
/* Does the same, and keeps the cause. */
bool session_fail(struct session *session, vdtrace_outcome_t outcome, const struct error *cause);
PRINTF_LIKE(2) void session_crash(struct session *session, const char *format, ...);
void session_fail_deadman(struct session *session);
/* Whether an interrupt has come or the timeout has passed. It does not need the turn. */
bool session_is_overdue(const struct session *session);
/* Ends the run on an interrupt, the timeout or the deadman, or when the host has refused memory. */
void session_check_clocks(struct session *session);

/* ---- run.c ---- */

/* With these the machine's thread steps the session while it is in SESSION_TRACING. */
extern const struct handover_ops session_thread_ops;

/* Runs the guest for a short while, as the state calls for, and acts on whatever has stopped it. */
void session_step(struct session *session);
/* Fires BEGIN. */
void session_begin(struct session *session);

/* The guest has come to an end that is no crash. `how` is "halted", for one. */
void session_note_power_off(struct session *session, const char *how);

/* ---- attach.c ---- */

/* These stand in for the boot and for a step. */
bool session_prepare_attached(struct session *session, struct error *err);
void session_await_host(struct session *session);
/* Before the session is freed. */
void session_detach(struct session *session);
/* Ends the attached sessions if this one has ended. */
void session_pass_end_on(struct session *host);
/* Whether an attached session's consumer is so far behind that it gets no more. */
bool session_is_behind(void *context);
void session_on_party_news(void *context, enum vm_party_news news, uint32_t pid, const char *message);

/* ---- past.c ---- */

bool session_check_past(const struct session *session, struct error *err);
/* Arms the probes. The machine's history starts here. */
bool session_arm(struct session *session, struct error *err);
/* Tracing starts where the guest stands now. */
void session_note_opening(struct session *session);

enum session_delay {
    END_NOW,
    END_LATER,
    END_IS_KNOWN,     /* a replay has come to the end that is put off */
    END_NOW_AS_KNOWN, /* `outcome` has become that one */
};

enum session_delay session_delay_end(struct session *session, vdtrace_outcome_t *outcome);
/* If a new future has begun since the last call, forgets the old one and returns true. */
bool session_notice_new_future(struct session *session);
/* Before a run: acts on an end that is put off, and returns whether it has. */
bool session_settle_end(struct session *session);
/* For a consumer that stops the run: traces the last stretch, if that is still to do. */
void session_finish_rewind(struct session *session);
/* The run has ended, and what remains to do needs the guest as it was last. */
void session_leave_past(struct session *session);

/* ---- debugging.c ---- */

/* Once there is a machine: waits until gdb has connected. */
bool session_await_debugger(struct session *session, struct error *err);
void session_attach_debugger(struct session *session);
void session_let_debugger_go(struct session *session);
bool session_debugger_holds(const struct session *session);
/* While it does: waits for a request, and serves it. */
void session_serve_debugger(struct session *session);
/* After each run. */
void session_follow_debugger(struct session *session, enum vm_stop stop);

/* ---- output.c ---- */

/* Writes what the queue's reader will take before `bell` rings or the deadline passes. */
void session_write_some_output(struct session *session, struct stream_queue *queue, int bell, uint64_t deadline);
/* On the consumer's thread: writes all of it, or gives up on a reader that stalls once the run is overdue. */
void session_write_output(struct session *session, struct stream_queue *queue);
/* Whether it is for the consumer's thread to write the commands' output now, and not for the machine's. */
bool session_consumer_writes(const struct session *session);

/* ---- system.c ---- */

/* How much the deliveries that wait for the consumer may hold. */
uint64_t session_backlog_limit(const struct session *session);
/* Runs the guest until the system() commands have ended, or the oldest delivery may be printed ahead of their end. */
bool session_await_system(struct session *session, bool batch_ended, struct error *err);
/* Whether the oldest delivery may be printed although a system() command still runs. */
bool session_may_pass_system(const struct session *session, bool batch_ended);
void session_note_system_exit(struct session *session);

/* ---- events.c ---- */

extern const struct machine_listener session_listener;
/* The guest will not run again, so the console log gets the messages that it has not printed. */
void session_finish_log(struct session *session);

/* ---- notices.c ---- */

PRINTF_LIKE(3) void session_notify(struct session *session, vdtrace_notice_t kind, const char *format, ...);
/* Gives a warning, which fails the run under --strict. */
PRINTF_LIKE(2) void session_warn(struct session *session, const char *format, ...);
/* Says why the run has failed, but does not end it. */
PRINTF_LIKE(2) void session_reject(struct session *session, const char *format, ...);
/* Whether a notice or a process's exit waits for the consumer. */
bool session_has_notices(const struct session *session);
/* On the consumer's thread: passes them on. */
void session_tell(struct session *session);

/* ---- verdict.c ---- */

/* The first process that was created, or NULL. */
const struct session_process *session_first_command(const struct session *session);
/* Once the bundled init is up: fails if a grabbed process is not there and nothing could start it. */
bool session_check_grabbed(struct session *session, struct error *err);
/* After END: rejects the run for each description that never matched, and each grabbed process that never was. */
void session_check_targets(struct session *session);
/* Under --strict, ends and rejects a run that has gone wrong in any way. */
void session_check_strictly(struct session *session);

/* ---- crash.c ---- */

/* These serve the events of the same names in probes.h. */
void session_on_oops(struct session *session, const char *title);
/* Only on the consumer's thread. */
void session_pass_incidents(struct session *session);
void session_drop_incidents(struct session *session);
void session_on_panic(struct session *session, const char *title);
void session_on_hang(struct session *session, const char *title);
/* After a crash or a timeout: fills `report` with the cause, the console's last lines and the stacks. */
void session_write_report(struct session *session);
/* Appends the stack that a vCPU has now, as a report shows it. */
void session_describe_cpu(struct session *session, uint32_t cpu, struct text *out);
/* Writes a core, if the option core asks for one. */
void session_write_core(struct session *session);
