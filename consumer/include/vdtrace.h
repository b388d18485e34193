/* What libvdtrace offers beyond DTrace's consumer API. The conventions of <dtrace.h> hold here too. */
#ifndef VDTRACE_VDTRACE_H
#define VDTRACE_VDTRACE_H

#include <dtrace.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Options ---- */

/* Each value that an option such as `kernel` or `share` has been given, from index 0, and then NULL. */
const char *vdtrace_getopt_string(dtrace_hdl_t *dtp, const char *option, size_t index);

/* ---- Guests ---- */

/* Opens the guest's kernel and disks, which may start other programs. Any call that needs them would do so itself. */
int vdtrace_open_guest(dtrace_hdl_t *dtp);
/*
 * Opens a handle on the guest of `host`, which has the option serve and is tracing. It may be used on a thread of its
 * own, and is to be closed before `host`. The guest never waits for its output or its handlers. Options that shape the
 * machine are refused, and dtrace_proc_create returns once the guest has forked. This fails with ESRCH if `host` does
 * not serve.
 */
dtrace_hdl_t *vdtrace_open_beside(dtrace_hdl_t *host, int *errp);

/* ---- Programs and probes ---- */

/*
 * Returns what the compiler would read of a program: with plain line ends, and through cpp if the flags or the options
 * ask for that. `path` names a script, or is NULL. The handle owns the text.
 */
const char *vdtrace_preprocess(dtrace_hdl_t *dtp, const char *text, size_t size, const char *path, uint_t flags);

/* The paths of the tools and then the examples that come with vdtrace, from index 0, and then NULL. */
const char *vdtrace_ready_script(dtrace_hdl_t *dtp, size_t index);

/* Whether the last error lies in the set-up, such as a kernel that cannot be read, and not with a program. */
int vdtrace_error_is_in_setup(dtrace_hdl_t *dtp);

/* Calls `func` for the probes of each description in the program, as dtrace_probe_iter does. */
int vdtrace_program_probe_iter(dtrace_hdl_t *dtp, dtrace_prog_t *program, dtrace_probe_f *func, void *arg);

typedef struct vdtrace_probeinfo {
    dtrace_attribute_t description_attributes;
    dtrace_attribute_t argument_attributes;
    int argc;
    const char *const *argument_types; /* of args[], valid until the next call */
} vdtrace_probeinfo_t;

int vdtrace_probe_info(dtrace_hdl_t *dtp, const dtrace_probedesc_t *probe, vdtrace_probeinfo_t *info);

/* The programs and answers by which the command's --check-kernel tries this kernel. The handle owns the text. */
const char *vdtrace_kernel_checks(dtrace_hdl_t *dtp);

/* ---- Processes in the guest ---- */

pid_t vdtrace_proc_pid(const struct ps_prochandle *process);
/* As from waitpid, or -1 if it has not exited. */
int vdtrace_proc_wait_status(const struct ps_prochandle *process);
/* The descriptors that created processes use; 0, 1 and 2 unless this is called. -1 stands for /dev/null. */
int vdtrace_set_streams(dtrace_hdl_t *dtp, int input, int output, int error);

/* ---- Notices ---- */

typedef enum vdtrace_notice {
    VDTRACE_NOTICE_PROGRESS, /* replaces the last of its kind; an empty one withdraws it */
    VDTRACE_NOTICE_INFO,     /* what the command's -q leaves out */
    VDTRACE_NOTICE_WARNING   /* an oops in the guest, a probe that could not be placed, a hint */
} vdtrace_notice_t;

/* Called on the consumer's thread. `message` may have several lines, and has no final newline. */
typedef void vdtrace_handle_notice_f(vdtrace_notice_t kind, const char *message, void *arg);

int vdtrace_handle_notice(dtrace_hdl_t *dtp, vdtrace_handle_notice_f *handler, void *arg);

/* ---- Running ---- */

/* From now on a dtrace_consume with no callbacks prints as the command does: with a heading, CPU, ID and flow. */
void vdtrace_print_columns(dtrace_hdl_t *dtp);

/* These two may be called from any thread or a signal handler. */

/* Ends tracing: dtrace_status reports DTRACE_STATUS_EXITED, and a dtrace_go that still boots fails with EINTR. */
void vdtrace_interrupt(dtrace_hdl_t *dtp);
/* Lets the guest go on after a breakpoint() action. */
void vdtrace_resume(dtrace_hdl_t *dtp);

/* Why tracing ended, or why dtrace_go failed. */
typedef enum vdtrace_outcome {
    VDTRACE_RUNNING,
    VDTRACE_STOPPED, /* dtrace_stop or vdtrace_interrupt */
    VDTRACE_EXIT_ACTION,
    VDTRACE_BUFFER_FILLED,
    VDTRACE_PROCESSES_EXITED,
    VDTRACE_POWERED_OFF,
    VDTRACE_TIMED_OUT,
    VDTRACE_CRASHED,
    VDTRACE_FAILED /* on the host, or by the deadman */
} vdtrace_outcome_t;

vdtrace_outcome_t vdtrace_outcome(dtrace_hdl_t *dtp);
/*
 * Stops tracing, ends the guest's processes, and has it write out what it holds for :rw disks and shares. A failure
 * is a notice, and shows in the exit status. Call it after the last output; dtrace_close does the same in silence.
 */
void vdtrace_shut_down(dtrace_hdl_t *dtp);
/* What the command would exit with, once the last records are consumed. */
int vdtrace_exit_status(dtrace_hdl_t *dtp);
/* In place of a last dtrace_aggregate_print: prints the aggregations in the option `format`, and ends its document. */
int vdtrace_finish_output(dtrace_hdl_t *dtp, FILE *out);

/* ---- Searching ---- */

/* Whether the options ask for a search, which has the next two calls in place of dtrace_go and dtrace_work. */
int vdtrace_is_search(dtrace_hdl_t *dtp);
/* Boots the guest, and surveys it if the option chaos needs that. */
int vdtrace_search_start(dtrace_hdl_t *dtp);

typedef struct vdtrace_failure {
    const char *title;
    int status;
    uint64_t seed;        /* with these two options, and with fail-on-oops and any-status, one run fails in this way */
    const char *schedule; /* or NULL */
    int asked_for_input;  /* whether a command has wanted its stdin */
    size_t input_size;    /* how much of that it has been given */
} vdtrace_failure_t;

/* Is called for the first failure of each title. It may return a command that replays it, which the library frees. */
typedef char *vdtrace_failure_f(const vdtrace_failure_t *failure, void *arg);

/*
 * Runs the seeds on threads of its own, and prints their records. Handlers are called on the caller's thread.
 * Afterwards the aggregations are those of all seeds, and vdtrace_exit_status is that of the first to fail.
 */
int vdtrace_search(dtrace_hdl_t *dtp, FILE *out, vdtrace_failure_f *on_failure, void *arg);

/* The handle owns these texts. */

/* After a crash or a timeout: the cause, the console's last lines and each vCPU's stack. Otherwise NULL. */
const char *vdtrace_crash_report(dtrace_hdl_t *dtp);
/* After dtrace_stop: a `name: value` line for each figure that --stats prints. */
const char *vdtrace_statistics(dtrace_hdl_t *dtp);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
