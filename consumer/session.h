/*
 * A guest that runs: its machine, its D runtime, and what passes from them to the consumer.
 *
 * At fixed guest times, or when the runtime asks, the machine's thread drains the buffers into a *delivery* and waits
 * until the consumer has taken it. What the consumer sees thus depends on the guest's time alone. That is the
 * *lock step*, which holds when the option realtime is set either way, as the command always does. Other consumers
 * may sleep for as long as they like, so their guest runs on until it must deliver, and they drain when they work.
 *
 * start.c boots the guest, run.c runs it, events.c takes its calls, work.c is the consumer's side, and verdict.c
 * judges the run.
 */
#pragma once

#include <stdatomic.h>
#include <vdtrace.h>

#include "consumer/console.h"
#include "consumer/handover.h"
#include "consumer/streams.h"
#include "dif/runtime.h"
#include "probes/probes.h"

/* How long a run that is overdue still waits for a reader or a guest that makes no progress. */
#define OVERDUE_PATIENCE (3 * NS_PER_SECOND)

enum phase {
    PHASE_NEW,
    PHASE_BOOTING, /* for good, if dtrace_go failed */
    PHASE_TRACING,
    PHASE_STOPPED, /* END has fired */
};

struct notice {
    vdtrace_notice_t kind;
    char *message;
};

struct session {
    dtrace_hdl_t *dtp;
    struct handover handover;

    /* The consumer's thread alone changes these. */
    enum phase phase;
    bool lock_step;
    uint64_t opened_at, timeout_at;
    uint32_t refusals;   /* of memory to this process, before the session began */
    bool told_exhausted; /* that maxmem is used up */
    bool snap_owed;      /* dtrace_work has promised a snap, which is taken when someone looks */

    /* Any thread reads these. */
    struct vm *_Atomic vm;
    _Atomic vdtrace_outcome_t outcome;
    atomic_bool has_news; /* a delivery, a notice or a process's end */
    atomic_bool held_at_start, paused;
    atomic_uint interrupts;
    _Atomic uint64_t deadman_at; /* NO_DEADLINE while the consumer is in the library */

    /* These belong to whichever thread has the turn. */
    struct dif_runtime *runtime;
    uint64_t began_at;             /* in guest time, from which the rates count */
    struct dif_snapshot *snapshot; /* with the next, the delivery */
    struct dif_batch *batch;
    VEC(struct notice) notices;
    struct streams streams;
    struct console console;
    bool armed;
    bool guest_gone;      /* it can never run again */
    bool at_breakpoint;   /* a clause has just called breakpoint() */
    bool in_system;       /* a system() command runs */
    bool flushing;        /* what the commands do is no longer part of the run */
    bool warned;          /* that the trace or the guest is not as it should be */
    bool rejected;        /* the status is 1, whatever the outcome */
    struct error failure; /* behind VDTRACE_FAILED, VDTRACE_CRASHED or VDTRACE_TIMED_OUT */
    struct text report;
};

static inline bool session_has_begun(const struct session *session)
{
    return session->phase == PHASE_TRACING || session->phase == PHASE_STOPPED;
}

/* ---- session.c ---- */

/* On failure errno holds the cause. */
bool session_init(struct session *session, dtrace_hdl_t *dtp);
void session_join(struct session *session);
void session_deinit(struct session *session);

/* The time that the consumer spends in the library, which the deadman does not count. */
struct visit {
    struct session *session;
    uint64_t deadman_left;
};

struct visit session_enter(struct session *session);
void session_leave(const struct visit *visit);
struct visit session_hold(struct session *session);
void session_release(const struct visit *visit);

/* The consumer has the turn until the end of the scope. */
#define SESSION_HELD(session)                                                                                          \
    __attribute__((cleanup(session_release), unused)) const struct visit visit_ = session_hold(session)

void session_feed_deadman(struct session *session);
/* Lets the guest start, which waits for dtrace_proc_continue. */
void session_let_go(struct session *session);
/* Ends tracing, unless it has ended already. Returns whether this was the end. */
bool session_end(struct session *session, vdtrace_outcome_t outcome);
/* Likewise, and keeps the cause. */
bool session_fail(struct session *session, vdtrace_outcome_t outcome, const struct error *cause);
PRINTF_LIKE(2) void session_crash(struct session *session, const char *format, ...);
void session_fail_deadman(struct session *session);
/* Whether an interrupt has come or the timeout has passed. Any thread may ask. */
bool session_is_overdue(const struct session *session);
/* Ends it on an interrupt, the timeout or the deadman, or when the host has refused memory. */
void session_check_clocks(struct session *session);

PRINTF_LIKE(3) void session_notify(struct session *session, vdtrace_notice_t kind, const char *format, ...);
/* A notice that fails the run under --strict. */
PRINTF_LIKE(2) void session_warn(struct session *session, const char *format, ...);
/* Tells why the run has failed, and does not end it. */
PRINTF_LIKE(2) void session_reject(struct session *session, const char *format, ...);
/* On the consumer's thread: calls its handlers for notices and processes. */
void session_tell(struct session *session);

/* ---- start.c ---- */

bool session_enable(struct session *session, const struct dif_program *program, struct error *err);
/* Boots the guest, fires BEGIN and starts the machine's thread. */
bool session_start(struct session *session, struct error *err);

/* ---- run.c ---- */

extern const struct handover_ops session_machine_ops;

/* Runs the guest up to that time at most, and deals with any stop that ends tracing or arms the probes. */
enum vm_stop session_run_guest(struct session *session, uint64_t until);
/* Right after BEGIN. Unless the probes are armed now, they are just before the first command's execve. */
void session_begin(struct session *session, bool arm_now);
/* On the consumer's thread: writes what the guest's commands have printed. */
void session_flush_streams(struct session *session);
/* Whether it is for that thread to do so now, and not for the machine's. */
bool session_consumer_flushes(const struct session *session);
/* Runs a command in the guest to its end, on the consumer's thread. */
bool session_system(struct session *session, const char *command, struct error *err);
/* Fires END. */
void session_finish(struct session *session);

/* ---- events.c ---- */

struct vm_hooks session_hooks(struct session *session);
void session_on_probes_event(void *context, enum probes_event event, const char *message);

/* ---- flush.c ---- */

/* On the consumer's thread, and last: the guest's processes do not survive it. */
void session_flush_storage(struct session *session);

/* ---- verdict.c ---- */

/* Once the bundled init is up: fails if a grabbed process is not there and nothing could start it. */
bool session_check_grabbed(struct session *session, struct error *err);
/* After END: rejects the run for each description that never matched, and each grabbed process that never was. */
void session_check_targets(struct session *session);
/* Under --strict, ends and rejects a run that has gone wrong in any way. */
void session_check_strictly(struct session *session);

/* ---- report.c ---- */

/* After a crash or a timeout. */
void session_write_report(struct session *session);
/* If the option core asks for one. */
void session_write_core(struct session *session);
