/* What the machine and the probes tell a session while the guest runs. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "session/internal.h"

/* How long a guest that skips its idle time waits for a key, so that it does not spin. */
#define KEY_WAIT (10 * NS_PER_MS)

static void warn_of_memory(struct session *session, const char *event)
{
    const struct vm_config *const config = &session->machine->config;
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
    if (console_log(&session->machine->console, text, &(struct console_patience){is_overdue, session, OVERDUE_PATIENCE},
                    &err))
        return;
    session_check_clocks(session);
    if (!session_fail(session, VDTRACE_FAILED, &err))
        session_reject(session, "%s", err.message);
}

void session_finish_log(struct session *session)
{
    struct machine *const machine = session->machine;
    if (!machine->console.log_path || machine->console.is_finished)
        return;
    machine->console.is_finished = true;
    machine_foresee_console(machine);
    const struct text *const rest = &machine->console.unprinted;
    write_log(session, (struct span){(const uint8_t *)text_string(rest), rest->length});
}

static void on_out_of_memory(void *context)
{
    warn_of_memory(context, "has run out of memory");
}

/* Under a format other than text, stdout holds a document, which the commands' output would spoil. */
static int descriptor_for(const struct session *session, enum vm_stream stream)
{
    const bool is_error = stream == VM_STREAM_STDERR || stream == VM_STREAM_SYSTEM_STDERR;
    const bool document = option_number(session->options, OPT_FORMAT, OUTPUT_TEXT) != OUTPUT_TEXT;
    return is_error || document ? session->streams.error : session->streams.output;
}

static void on_output(void *context, enum vm_stream stream, const void *data, size_t size)
{
    struct session *const session = context;
    if (stream == VM_STREAM_CONSOLE)
        write_log(session, (struct span){data, size});
    if (session->state == SESSION_FLUSHING || (stream == VM_STREAM_CONSOLE && !session->machine->config.console_shell))
        return;

    /* A process that system() has left behind prints as any other command does. */
    const bool of_system =
        (stream == VM_STREAM_SYSTEM_STDOUT || stream == VM_STREAM_SYSTEM_STDERR) && session->system.awaited > 0;
    stream_queue_add(of_system ? &session->system.output : &session->output, descriptor_for(session, stream), data,
                     size);
    if (session->machine->vm)
        vm_request_stop(session->machine->vm);
    if (session->host)
        bell_ring(session->handover.consumer_bell);
}

/* A pipe or a file is waited for while the guest's clock stands, so that the writer's pace cannot change the run. */
static ptrdiff_t on_input(void *context, void *data, size_t size)
{
    struct session *const session = context;
    const struct vm_config *const config = &session->machine->config;
    const int bell = session->handover.machine_bell;
    if (session->state == SESSION_FLUSHING)
        return -1;
    session->input_asked_at = vm_time(session->machine->vm);
    if (config->console_shell || config->realtime || config->has_parties)
        return streams_read(&session->streams, data, size, bell, 0);
    if (!session->streams.shared && isatty(session->streams.input))
        return streams_read(&session->streams, data, size, bell, host_time_ns() + KEY_WAIT);

    ptrdiff_t got;
    do
        got = streams_read(&session->streams, data, size, bell, session->timeout_at);
    while (got < 0 && !handover_wanted(&session->handover) && !session_is_overdue(session));
    return got;
}

static void note_exit(const struct session *session, struct session_process *process, int wait_status)
{
    if (process->exited)
        return;
    process->wait_status = wait_status;
    process->exited_at = vm_now(session->machine->vm);
    process->exited = true;
}

static void on_command_exited(void *context, uint32_t pid, int wait_status)
{
    struct session *const session = context;
    if (session->state == SESSION_FLUSHING)
        return;
    if (pid == 0)
        session_note_system_exit(session);
    if (session->host)
        bell_ring(session->handover.consumer_bell);
    VEC_FOREACH (process, &session->processes)
        if ((*process)->pid == (pid_t)pid)
            note_exit(session, *process, wait_status);
    machine_foresee_console(session->machine);
    /* A program that goes on to succeed was only trying how much it could get. */
    if (pid != 0 && wait_status != 0 && session->machine->console.refused_memory &&
        !session->machine->console.out_of_memory)
        warn_of_memory(session, "has refused a request for memory");
    vm_request_stop(session->machine->vm);
}

static void on_grabbed_exited(struct session *session)
{
    if (session->state == SESSION_FLUSHING)
        return;
    VEC_FOREACH (process, &session->processes)
        if (!(*process)->created)
            note_exit(session, *process, -1);
    if (!session_first_command(session) && !option_is_set(session->options, OPT_SERVE))
        session_end(session, VDTRACE_PROCESSES_EXITED);
}

static void on_probes_event(void *context, enum probes_event event, const char *message)
{
    struct session *const session = context;
    struct error cause;
    switch (event) {
    case PROBES_WARNING: session_warn(session, "%s", message); return;
    case PROBES_HINT: session_notify(session, VDTRACE_NOTICE_WARNING, "%s", message); return;
    case PROBES_OOPS: session_on_oops(session, message); break;
    case PROBES_PANIC: session_on_panic(session, message); break;
    case PROBES_HUNG: session_on_hang(session, message); break;
    case PROBES_STARVED:
        error_format(&cause, "%s", message);
        session_fail(session, VDTRACE_FAILED, &cause);
        break;
    case PROBES_EXITED: on_grabbed_exited(session); break;
    case PROBES_BREAKPOINT:
        if (session->gdb == GDB_ABSENT)
            session_state_advance(&session->state, SESSION_ON_BREAKPOINT);
        else
            debugger_note_breakpoint(session->debugger, message);
        break;
    case PROBES_OPENED: session_note_opening(session); return;
    case PROBES_MODULE:
        if (session->gdb != GDB_ABSENT && !vm_in_past(session->machine->vm))
            debugger_note_module(session->debugger);
        return;
    }
    vm_request_stop(session->machine->vm);
}

const struct machine_listener session_listener = {
    .output = on_output,
    .input = on_input,
    .command_exited = on_command_exited,
    .out_of_memory = on_out_of_memory,
    .probes_event = on_probes_event,
    .is_behind = session_is_behind,
    .party_news = session_on_party_news,
};
