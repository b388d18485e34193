/* What the machine and the probes tell a session while the guest runs. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/handle.h"

/* How long a guest that skips its idle time waits for a key, so that it does not spin. */
#define KEY_WAIT (10 * NS_PER_MS)

static void warn_of_memory(struct session *session, const char *event)
{
    const struct vm_config *const config = &session->dtp->guest.config;
    session_warn(session, "the guest %s: it has %" PRIu64 "M%s; give it more with --memory", event,
                 config->memory / MIB,
                 config->host_root ? ", which under --host also holds every file that it writes" : "");
}

static bool is_overdue(const void *context)
{
    return session_is_overdue(context);
}

static void write_log(struct session *session, struct span text)
{
    struct error err;
    if (console_log(&session->console, text, &(struct log_patience){is_overdue, session, OVERDUE_PATIENCE}, &err))
        return;
    session_check_clocks(session);
    if (!session_fail(session, VDTRACE_FAILED, &err))
        session_reject(session, "%s", err.message);
}

static void on_console(struct session *session, const void *data, size_t size)
{
    const bool was_out_of_memory = session->console.out_of_memory;
    console_append(&session->console, data, size);
    write_log(session, (struct span){data, size});
    if (session->console.out_of_memory && !was_out_of_memory)
        warn_of_memory(session, "has run out of memory");
}

static void on_output(void *context, enum vm_stream stream, const void *data, size_t size)
{
    struct session *const session = context;
    const dtrace_hdl_t *const dtp = session->dtp;
    if (stream == VM_STREAM_CONSOLE)
        on_console(session, data, size);
    if (session->flushing || (stream == VM_STREAM_CONSOLE && !dtp->guest.config.console_shell))
        return;

    const bool document = option_number(&dtp->options, OPT_FORMAT, OUTPUT_TEXT) != OUTPUT_TEXT;
    struct streams *const streams = &session->streams;
    streams_queue(streams, stream == VM_STREAM_STDERR || document ? streams->error : streams->output, data, size);
    if (session->vm)
        vm_request_stop(session->vm);
}

/* A pipe or a file is waited for while the guest's clock stands, so that the writer's pace cannot change the run. */
static ptrdiff_t on_input(void *context, void *data, size_t size)
{
    struct session *const session = context;
    const struct vm_config *const config = &session->dtp->guest.config;
    const int bell = session->handover.machine_bell;
    if (session->flushing)
        return -1;
    if (config->console_shell || config->realtime)
        return streams_read(&session->streams, data, size, bell, 0);
    if (isatty(session->streams.input))
        return streams_read(&session->streams, data, size, bell, host_time_ns() + KEY_WAIT);

    ptrdiff_t got;
    do
        got = streams_read(&session->streams, data, size, bell, session->timeout_at);
    while (got < 0 && !handover_wanted(&session->handover) && !session_is_overdue(session));
    return got;
}

static void on_command_exited(void *context, uint32_t pid, int wait_status)
{
    struct session *const session = context;
    if (session->flushing)
        return;
    if (pid == 0)
        session->in_system = false;
    else
        process_note_exit(session->dtp, (pid_t)pid, wait_status);
    /* A program that goes on to succeed was only trying how much it could get. */
    if (pid != 0 && wait_status != 0 && session->console.refused_memory && !session->console.out_of_memory)
        warn_of_memory(session, "has refused a request for memory");
    vm_request_stop(session->vm);
}

static bool on_find_module(void *context, const char *name, struct vm_module *module)
{
    struct guest *const guest = &((struct session *)context)->dtp->guest;
    return modules_find(&guest->modules, guest->config.modules, name, module);
}

static bool on_kernel_has(void *context, const char *function)
{
    struct error ignored;
    const struct symtab *const symbols = kernel_symbols(((struct session *)context)->dtp->guest.kernel, &ignored);
    return symbols && symtab_address(symbols, function);
}

struct vm_hooks session_hooks(struct session *session)
{
    return (struct vm_hooks){session, on_output, on_input, on_command_exited, on_find_module, on_kernel_has};
}

static void on_oops(struct session *session, const char *message)
{
    if (option_is_set(&session->dtp->options, OPT_FAIL_ON_OOPS)) {
        session_crash(session, "%s", message);
        return;
    }
    AUTO_TEXT struct text lines = {0};
    console_quote_oops(&session->console, &lines);
    session_warn(session, "%s%s", message, text_string(&lines));
}

static void on_grabbed_exited(struct session *session)
{
    dtrace_hdl_t *const dtp = session->dtp;
    if (session->flushing)
        return;
    VEC_FOREACH (process, &dtp->processes)
        if (!(*process)->argv)
            process_note_exit(dtp, (*process)->pid, -1);
    if (!first_command(dtp))
        session_end(session, VDTRACE_PROCESSES_EXITED);
}

void session_on_probes_event(void *context, enum probes_event event, const char *message)
{
    struct session *const session = context;
    struct error cause;
    switch (event) {
    case PROBES_WARNING: session_warn(session, "%s", message); return;
    case PROBES_HINT: session_notify(session, VDTRACE_NOTICE_WARNING, "%s", message); return;
    case PROBES_OOPS: on_oops(session, message); break;
    case PROBES_PANIC: session_crash(session, "%s", message); break;
    case PROBES_STARVED:
        error_format(&cause, "%s", message);
        session_fail(session, VDTRACE_FAILED, &cause);
        break;
    case PROBES_EXITED: on_grabbed_exited(session); break;
    case PROBES_BREAKPOINT: session->at_breakpoint = true; break;
    }
    vm_request_stop(session->vm);
}
