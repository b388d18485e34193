/*
 * A session: one run of a script on a machine, from BEGIN to END, as its consumer sees it. The *consumer* is whoever
 * prints the records. state.h has the states of a run, and run.c the loop that moves through them.
 *
 * The guest runs on a thread of its own, which takes turns with the consumer's (handover.h). At fixed guest times, or
 * when the runtime asks, that thread drains the buffers into a *delivery*, and waits until the consumer has taken it.
 * What the consumer sees then depends on the guest's time alone. That is *lock step*, in which the command runs.
 * Without it the guest runs on until it must deliver, and the consumer drains the buffers whenever it comes by.
 *
 * A session may instead be *attached* to another, its *host*, whose guest it traces for a while: see attach.c.
 *
 * The caller that owns a session may read its members. Only the consumer's thread calls these functions, and it must
 * have the turn unless a comment says otherwise.
 */
#pragma once

#include <stdatomic.h>
#include <vdtrace.h>

#include "debug/debugger.h"
#include "session/delivery.h"
#include "session/handover.h"
#include "session/machine/machine.h"
#include "session/state.h"

/* A process in the guest that the consumer has created (-c) or grabbed (-p). */
struct session_process {
    pid_t pid;
    bool created;
    bool continued;  /* the consumer has let it start */
    bool exited;     /* and then `wait_status` is set */
    bool reported;   /* the consumer has heard of its exit, or does not want to */
    int wait_status; /* -1 if it is not known, as for a process that was grabbed */
    struct vm_moment exited_at;
};

struct session_program {
    const struct dif_program *compiled;
    bool may_match_nothing; /* -Z */
};

/* An oops, or the crash that has ended the run. */
struct session_incident {
    char *title, *task;
    bool is_fatal;
    uint64_t timestamp;
    int32_t cpu;      /* -1 if the task was on none */
    uint64_t *frames; /* of its culprit */
    size_t depth;
};

/* What a session needs of its consumer. The last two are called by whichever thread has the turn. */
struct session_consumer {
    void *context;
    void (*notice)(void *context, vdtrace_notice_t kind, const char *message);
    void (*process_exited)(void *context, struct session_process *process);
    void (*incident)(void *context, const struct session_incident *incident);
    /* For a crash report: appends a line "module`function+0x1c at file:12" after `indent`, and one for each inlined
     * call. */
    void (*name_address)(struct probes_symbol symbol, struct source_place place, uint64_t address, const char *indent,
                         struct text *out);
    /* How many errors and drops it has reported, for --strict. */
    void (*count_problems)(void *context, uint64_t *errors, uint64_t *drops);
};

struct session_notice {
    vdtrace_notice_t kind;
    char *message;
    uint64_t follows; /* the number of the last delivery that may hold a record which led to it */
};

/* How a run has gone, apart from its outcome. It only gets worse. */
enum session_verdict {
    VERDICT_CLEAN,
    VERDICT_WARNED,   /* which --strict does not allow */
    VERDICT_REJECTED, /* the exit status is 1 */
};

/* The system() commands that are queued in the guest, which runs them one at a time. See system.c. */
struct session_system {
    uint32_t abandoned;         /* the oldest of them, which were cut short and are no longer waited for */
    uint32_t awaited;           /* the rest */
    uint32_t interrupts;        /* the session's count when the newest began; one more cuts it short */
    uint64_t first_later;       /* the number of the first delivery that was traced after the newest began */
    struct stream_queue output; /* what they have printed */
};

/* See past.c. */
struct session_past {
    enum {
        REWIND_NONE,
        REWIND_RUNNING_AHEAD,
        REWIND_TRACING,
    } rewind;
    bool is_armed, has_opened;
    struct vm_moment opened_at; /* where tracing has started */
    uint64_t oops_time;         /* of the last one, or 0 */
    uint64_t future_number;

    vdtrace_outcome_t outcome; /* that is put off, or VDTRACE_RUNNING */
    bool was_down;             /* the machine, at that end */
    bool is_news;              /* to the debugger */
};

/* The guest times at which each of the consumer's rates next comes round. */
struct session_schedule {
    uint64_t drain, snap, status;
};

/* See attach.c. */
struct session_party {
    bool has_answered; /* to the last job that needs an answer */
    pid_t forked;
    bool has_started, is_at_exec;
};

struct session {
    struct machine *machine;
    const struct options *options;
    struct session_consumer consumer;
    struct handover handover;
    struct session *host; /* or NULL; the turn is then that one's */
    uint32_t holds;       /* of the turn, by the consumer's thread */

    /* Any thread reads these. */
    _Atomic enum session_state state;
    _Atomic vdtrace_outcome_t outcome;
    atomic_bool runs_ahead; /* the consumer prints without the turn, so the guest's output must wait */
    atomic_bool has_news;   /* a delivery, a notice or a process's exit waits for the consumer */
    atomic_uint interrupts;
    _Atomic uint64_t deadman_at; /* NO_DEADLINE while the consumer is in the library */

    /*
     * The owner sets these two for a session that is one of many in a search. Such a session ends once that count is
     * not 0. It has no thread, and runs the guest in session_sleep.
     */
    const atomic_uint *outer_interrupts;
    bool needs_no_report;

    /* These do not change once the session has started. The times are the host's. */
    uint64_t opened_at, timeout_at;
    uint32_t refusals; /* of memory to this process, before the session began */

    /* The rest belongs to whichever thread has the turn. */
    VEC(struct session_program) programs;
    VEC(struct session_process *) processes; /* the first is $target */
    struct dif_runtime *runtime;
    uint64_t began_at; /* in guest time, from which the rates count */

    struct delivery_queue deliveries;
    uint64_t first_not_due; /* the number of the first delivery that waits for the next session_collect */
    VEC(struct session_notice) notices;
    VEC(struct session_incident) incidents; /* that the consumer does not have yet */
    bool told_of_maxmem;
    struct streams streams;
    uint64_t input_asked_at;    /* the guest time at which a command last waited for stdin, or 0 */
    struct stream_queue output; /* the commands', which waits for the records that came before it */
    struct session_system system;
    struct session_past past;
    struct session_schedule schedule; /* for the step under way */
    VEC(struct session *) attached;
    struct session_party party;
    struct debugger *debugger; /* NULL without --gdb */
    enum {
        GDB_ABSENT,
        GDB_WAITING, /* for the guest to come to where tracing starts */
        GDB_ATTACHED,
    } gdb;

    enum session_verdict verdict;
    struct error failure;  /* behind VDTRACE_FAILED, VDTRACE_CRASHED or VDTRACE_TIMED_OUT */
    struct text rejection; /* the first reason for VERDICT_REJECTED */
    struct text report;    /* after a crash or a timeout */
};

static inline struct probe_pattern session_clause_pattern(const struct dif_clause *clause)
{
    const struct dif_probe_pattern *const from = &clause->pattern;
    return (struct probe_pattern){from->id, from->provider, from->module, from->function, from->name};
}

/* ---- A session's life: session.c. None of these needs the turn. ---- */

/* The machine and the options outlive the session. On failure errno holds the cause. */
bool session_init(struct session *session, struct machine *machine, const struct options *options,
                  const struct session_consumer *consumer);
void session_deinit(struct session *session);

/* A stay of the consumer's in the library, which the deadman does not count. */
struct session_visit {
    struct session *session;
    uint64_t deadman_left;
};

/* The deadman stands still between these two. They do not take the turn. */
struct session_visit session_enter(struct session *session);
void session_leave(const struct session_visit *visit);
/* These do. */
struct session_visit session_hold(struct session *session);
void session_release(const struct session_visit *visit);

/* The consumer has the turn until the end of the scope. */
#define SESSION_HELD(session)                                                                                          \
    __attribute__((cleanup(session_release), unused)) const struct session_visit visit_ = session_hold(session)

/* Between these two, others have the turn. The second takes what the first has returned. */
uint32_t session_step_aside(struct session *session);
void session_step_back(struct session *session, uint32_t holds);

struct session_aside {
    struct session *session;
    uint32_t holds;
};

static inline void session_end_aside(const struct session_aside *aside)
{
    session_step_back(aside->session, aside->holds);
}

/* The consumer may block until the end of the scope. A guest does not wait for an attached one, which steps aside. */
#define SESSION_MAY_BLOCK(blocked)                                                                                     \
    __attribute__((cleanup(session_end_aside), unused))                                                                \
    const struct session_aside aside_ = {blocked, (blocked)->host ? session_step_aside(blocked) : 0}

/* Lets a guest go that is held for the consumer to continue its processes. */
void session_continue(struct session *session);
/* These two are safe in a signal handler. The first ends tracing, and the second goes on after breakpoint(). */
void session_interrupt(struct session *session);
void session_resume(struct session *session);

/* ---- Starting: start.c ---- */

/* Before the start. The caller owns the process, which outlives the session. */
void session_add_process(struct session *session, struct session_process *process);
/* Enables a program, at once if the session has started. The machine must be open. */
bool session_add_program(struct session *session, struct session_program program, struct error *err);
/* Powers the machine on unless it is, boots it, fires BEGIN and starts the machine's thread. `record_threads` is for
 * struct dif_config. */
bool session_start(struct session *session, bool record_threads, struct error *err);

/* ---- attach.c ---- */

/* Without the turn, on a new session whose machine is not open. Its host outlives it. */
bool session_attach(struct session *session, struct session *host, struct error *err);
/* In an attached session: has the guest fork a command, which waits until tracing has begun. */
bool session_fork_command(struct session *session, const char *const *argv, pid_t *pid, struct error *err);

/* ---- Following a run: follow.c ---- */

/* Without the turn: returns when there is news, on a signal, or after a second at most. */
void session_sleep(struct session *session);
/* Without the turn: feeds the deadman, passes on notices, and fires END if the run has ended. */
void session_poll(struct session *session);
/* Without the turn: whether session_collect could find anything. */
bool session_may_deliver(const struct session *session);
/* Whether the consumer drains the buffers itself, as it does out of lock step and after END. */
bool session_consumer_drains(const struct session *session);

/*
 * The consumer prints in rounds:
 *
 *     session_collect
 *     for each delivery from session_take_delivery
 *         merge its snapshot, and print its batch; call session_system for each system() action
 *         session_finish_delivery
 *     session_catch_up
 */

/* Begins a round, in which all that is traced so far is due. Returns whether it has snapped the aggregations too. */
bool session_collect(struct session *session);
/* The next delivery that is due, or NULL. It first waits for a system() command that the delivery must follow. */
struct delivery *session_take_delivery(struct session *session);
/* Whether nothing else is to be shown before the guest's next step, so that it may run while the batch goes to `fd`. */
bool session_may_run_ahead(const struct session *session, const struct delivery *delivery, int fd);
void session_end_running_ahead(const struct session_visit *visit);
/* Writes the delivery's output, and frees it. */
void session_finish_delivery(struct session *session, struct delivery *delivery);
/* Passes on the notices and process exits, unless records that came before them are still to be printed. */
void session_catch_up(struct session *session);
/* Passes on only the notices that came before the records of the delivery with that number. */
void session_tell_before(struct session *session, uint64_t delivery);

/* Ends tracing and fires END, if that has not happened. */
void session_stop(struct session *session);
/* Has the guest write out its disks and shares, after which it may not run again. END does not fire for it. */
void session_flush(struct session *session);
/* Stops, flushes, and tells the consumer what has gone wrong in that. */
void session_shut_down(struct session *session);

/* ---- debugging.c ---- */

/* Starts to listen for gdb, if the options ask for that. Calling it before anything slow keeps gdb from giving up. */
bool session_open_debugger(struct session *session, struct error *err);

/* ---- system.c ---- */

/*
 * Serves a system() action: runs the command in the guest, and returns when printing may go on. `ends_batch` says that
 * the batch holds nothing after this action.
 */
bool session_system(struct session *session, const char *command, bool ends_batch, struct error *err);

/* ---- Results: verdict.c and statistics.c ---- */

int session_exit_status(const struct session *session);
/* If that is not 0 under the option any-status: appends why, in words that do not depend on the seed. */
void session_name_failure(const struct session *session, struct text *out);
/* After END: appends a `name: value` line for each figure of --stats. `own_drops` are those of the consumer. */
void session_describe_statistics(const struct session *session, uint64_t own_drops, struct text *out);
