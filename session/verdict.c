/* Whether a run has succeeded: what makes it fail though its guest lives, --strict, and the exit status. */
#include <sys/wait.h>

#include "session/internal.h"

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_CRASHED = 125,
    EXIT_SIGNALLED = 128,
};

/* ---- What the script named ---- */

const struct session_process *session_first_command(const struct session *session)
{
    VEC_FOREACH (process, &session->processes)
        if ((*process)->created)
            return *process;
    return NULL;
}

static bool may_start_processes(const struct session *session)
{
    return session->machine->needs_shell || session_first_command(session) || session->machine->config.console_shell;
}

bool session_check_grabbed(struct session *session, struct error *err)
{
    VEC_FOREACH (process, &session->processes) {
        const pid_t pid = (*process)->pid;
        if ((*process)->created || probes_process_exists(session->machine->probes, pid))
            continue;
        if (!probes_process_exists(session->machine->probes, VM_INIT_PID))
            return error_set(err, "failed to grab pid %d: finding a process needs the kernel's types", pid);
        if (!may_start_processes(session))
            return error_set(err, "failed to grab pid %d: there is no such process in the guest", pid);
        session_notify(session, VDTRACE_NOTICE_WARNING, "there is no pid %d in the guest yet; waiting for it", pid);
    }
    return true;
}

static void check_matched(struct session *session, const struct dif_program *program)
{
    struct probes *const probes = session->machine->probes;
    for (size_t i = 0; i < program->clause_count; i++) {
        const struct probe_pattern pattern = session_clause_pattern(&program->clauses[i]);
        if (!probes_clause_matched(probes, &program->clauses[i]))
            session_reject(session, "description '%s:%s:%s:%s' never matched a probe; -Z allows that", pattern.provider,
                           pattern.module, pattern.function, pattern.name);
    }
}

void session_check_targets(struct session *session)
{
    VEC_FOREACH (program, &session->programs)
        if (!program->may_match_nothing)
            check_matched(session, program->compiled);
    VEC_FOREACH (process, &session->processes)
        if (!(*process)->created && !probes_process_was_seen(session->machine->probes, (*process)->pid))
            session_reject(session, "pid %d never appeared in the guest", (*process)->pid);
}

/* ---- Strictness ---- */

/* The first that has exited with another status than 0, or NULL. */
static const struct session_process *failed_command(const struct session *session)
{
    VEC_FOREACH (process, &session->processes)
        if ((*process)->created && (*process)->exited && (*process)->wait_status != 0)
            return *process;
    return NULL;
}

/* The runtime counts a fault or a drop before it is reported, and a ring buffer may never report a fault. */
static const char *blemish(const struct session *session)
{
    const struct dif_statistics traced = dif_statistics(session->runtime);
    uint64_t errors, drops;
    session->consumer.count_problems(session->consumer.context, &errors, &drops);
    if (traced.faults || errors)
        return "an error in a clause";
    if (traced.drops || drops)
        return "data that was dropped or cut";
    if (session->verdict == VERDICT_WARNED)
        return "a warning";
    return failed_command(session) ? "a command that failed" : NULL;
}

void session_check_strictly(struct session *session)
{
    if (session->verdict == VERDICT_REJECTED || !option_is_set(session->options, OPT_STRICT))
        return;
    const char *const cause = blemish(session);
    if (!cause)
        return;
    session_end(session, VDTRACE_STOPPED);
    session_reject(session, "--strict: the run fails because of %s", cause);
}

/* ---- The status ---- */

/* The one whose status is the run's, or NULL. */
static const struct session_process *deciding_command(const struct session *session)
{
    if (!option_is_set(session->options, OPT_ANY_STATUS))
        return option_is_set(session->options, OPT_EXIT_STATUS) ? session_first_command(session) : NULL;
    VEC_FOREACH (process, &session->processes)
        if ((*process)->created && !(*process)->exited && session->outcome == VDTRACE_POWERED_OFF)
            return failed_command(session) ?: *process;
    return failed_command(session);
}

static int script_status(const struct session *session)
{
    return dif_requests(session->runtime) & DIF_EXITED ? dif_exit_status(session->runtime) & UINT8_MAX : 0;
}

static int command_status(const struct session *session)
{
    const struct session_process *const command = deciding_command(session);
    if (!command)
        return EXIT_SUCCESS;
    /* A command that is still running ends with its guest, and has not succeeded. */
    if (!command->exited)
        return EXIT_SIGNALLED + SIGKILL;
    const int status = command->wait_status;
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int session_exit_status(const struct session *session)
{
    if (session->outcome == VDTRACE_CRASHED)
        return EXIT_CRASHED;
    if (session->outcome == VDTRACE_TIMED_OUT)
        return EXIT_TIMED_OUT;
    if (session->outcome == VDTRACE_FAILED || session->verdict == VERDICT_REJECTED ||
        !session_state_has_begun(session->state))
        return EXIT_FAILURE;
    if (dif_requests(session->runtime) & DIF_EXITED && !option_is_set(session->options, OPT_ANY_STATUS))
        return script_status(session);
    return script_status(session) ?: command_status(session);
}

static void name_command_failure(const struct session *session, struct text *out)
{
    const struct session_process *const command = deciding_command(session);
    const int status = command->wait_status;
    VEC_FOREACH (known, &session->machine->commands)
        text_puts(out, known->pid == command->pid ? known->argv[0] : "");
    if (!command->exited)
        text_puts(out, " still ran when the guest powered off");
    else if (WIFSIGNALED(status))
        text_printf(out, " was terminated by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else
        text_printf(out, " exited with status %d", WEXITSTATUS(status));
}

void session_name_failure(const struct session *session, struct text *out)
{
    if (session->outcome == VDTRACE_CRASHED)
        text_puts(out, session->failure.message);
    else if (session->verdict == VERDICT_REJECTED)
        text_puts(out, text_string(&session->rejection));
    else if (script_status(session))
        text_printf(out, "the script exited with status %d", script_status(session));
    else
        name_command_failure(session, out);
}
