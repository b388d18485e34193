/* What a session makes of an oops, a panic or a hang: a warning or the run's end, a report, and an incident. */
#include <inttypes.h>

#include "session/internal.h"

#define CONSOLE_LINES 40
#define SHOWN_FRAMES 48
/* A command that has asked for input this lately is waiting for it. The bundled init asks each second at least. */
#define INPUT_PATIENCE (2 * NS_PER_SECOND)

/* ---- Stacks ---- */

struct stack_writer {
    struct session *session;
    struct text *out;
    uint64_t shown_cpus; /* a bit for each */
};

static void write_stack(void *context, const struct probes_stack *stack)
{
    struct stack_writer *const writer = context;
    struct text *const out = writer->out;
    if (stack->is_blocked) {
        text_printf(out, "\n  blocked, %s:", stack->task);
    } else {
        text_printf(out, "\n  CPU %" PRIu32 "%s%s:", stack->cpu, *stack->task ? ", " : "", stack->task);
        writer->shown_cpus |= UINT64_C(1) << stack->cpu;
    }
    for (size_t i = 0; i < MIN(stack->depth, SHOWN_FRAMES); i++) {
        struct probes *const probes = machine_watcher(writer->session->machine);
        const uint64_t address = dif_frame_address(stack->frames[i]),
                       inside = address - dif_frame_returns(stack->frames[i]);
        writer->session->consumer.name_address(probes_kernel_symbol(probes, inside),
                                               probes_source_place(probes, 0, inside), address, "\n    ", out);
    }
    if (stack->depth > SHOWN_FRAMES)
        text_printf(out, "\n    and %zu more", stack->depth - SHOWN_FRAMES);
}

void session_describe_cpu(struct session *session, uint32_t cpu, struct text *out)
{
    AUTO_TEXT struct text lines = {0};
    probes_visit_cpu(session->machine->probes, cpu, write_stack, &(struct stack_writer){session, .out = &lines});
    text_printf(out, "%s\n", lines.data + 1);
}

/* ---- Incidents ---- */

static void take_first_stack(void *context, const struct probes_stack *stack)
{
    struct session_incident *const incident = context;
    if (incident->task)
        return;
    incident->task = must_strdup(stack->task);
    incident->cpu = stack->is_blocked ? -1 : (int32_t)stack->cpu;
    incident->depth = stack->depth;
    incident->frames = must_calloc(stack->depth + 1, sizeof *stack->frames);
    for (size_t i = 0; i < stack->depth; i++)
        incident->frames[i] = stack->frames[i];
}

static void keep_incident(struct session *session, const char *title, bool is_fatal)
{
    struct machine *const machine = session->machine;
    struct session_incident incident = {must_strdup(title), .is_fatal = is_fatal,
                                        .timestamp = is_fatal ? vm_latest_time(machine->vm) : vm_time(machine->vm)};
    probes_visit_culprits(machine_watcher(machine), take_first_stack, &incident);
    if (!incident.task)
        probes_visit_cpu(machine_watcher(machine), vm_stop_cpu(machine->vm)->index, take_first_stack, &incident);
    VEC_PUSH(&session->incidents, incident);
}

void session_drop_incidents(struct session *session)
{
    VEC_FOREACH (incident, &session->incidents) {
        free(incident->title);
        free(incident->task);
        free(incident->frames);
    }
    VEC_FREE(&session->incidents);
}

void session_pass_incidents(struct session *session)
{
    for (size_t i = 0; i < session->incidents.count; i++) {
        const struct session_incident incident = session->incidents.items[i];
        session->consumer.incident(session->consumer.context, &incident);
    }
    session_drop_incidents(session);
}

/* ---- Events ---- */

void session_on_panic(struct session *session, const char *title)
{
    if (session->outcome == VDTRACE_RUNNING)
        probes_keep_crash(machine_watcher(session->machine));
    session_crash(session, "%s", title);
}

void session_on_oops(struct session *session, const char *title)
{
    if (option_is_set(session->options, OPT_FAIL_ON_OOPS)) {
        session_on_panic(session, title);
        return;
    }
    if (vm_in_past(session->machine->vm))
        return;
    session->past.oops_time = vm_time(session->machine->vm);
    if (session->gdb != GDB_ABSENT)
        debugger_note_crash(session->debugger, title);
    AUTO_TEXT struct text lines = {0};
    machine_foresee_console(session->machine);
    console_quote_oops(&session->machine->console, &lines);
    probes_visit_culprits(session->machine->probes, write_stack, &(struct stack_writer){session, .out = &lines});
    session_warn(session, "%s%s", title, text_string(&lines));
    if (!session->host || session->incidents.count < MAX_NOTICES)
        keep_incident(session, title, false);
}

/* A timer of the script's own may end the run, or wake a command. */
static bool acts_on_timer(const struct dif_clause *clause)
{
    const struct dif_probe_pattern *const pattern = &clause->pattern;
    const bool on_timer = streq(pattern->provider, "profile") || starts_with(pattern->name, "tick-") ||
                          starts_with(pattern->name, "profile-");
    return on_timer && (dif_clause_has_action(clause, DIF_ACT_EXIT) || dif_clause_is_destructive(clause));
}

static bool host_may_wake_guest(const struct session *session)
{
    VEC_FOREACH (program, &session->programs)
        for (size_t i = 0; i < program->compiled->clause_count; i++)
            if (acts_on_timer(&program->compiled->clauses[i]))
                return true;
    return session->machine->config.console_shell ||
           (session->input_asked_at && vm_time(session->machine->vm) - session->input_asked_at < INPUT_PATIENCE);
}

/* The kernel is alive, so it can still write out its disks. */
void session_on_hang(struct session *session, const char *title)
{
    if (!session_state_is_live(session->state) || host_may_wake_guest(session))
        return;
    struct error cause;
    error_format(&cause, "%s", title);
    probes_keep_crash(session->machine->probes);
    session_fail(session, VDTRACE_CRASHED, &cause);
}

/* ---- The report ---- */

void session_write_report(struct session *session)
{
    struct machine *const machine = session->machine;
    struct stack_writer writer = {session, .out = &session->report};
    text_puts(writer.out, session->failure.message);
    machine_foresee_console(machine);
    if (machine->console.tail.length + machine->console.unprinted.length > 0) {
        text_puts(writer.out, "\n  the console's last lines:");
        console_quote_last(&machine->console, CONSOLE_LINES, writer.out);
    }
    probes_visit_culprits(machine_watcher(machine), write_stack, &writer);
    for (uint32_t i = 0; i < machine->config.cpus; i++) {
        if (!vcpu_online(vm_cpu(machine->vm, i)))
            text_printf(writer.out, "\n  CPU %" PRIu32 " has not been started", i);
        else if (!(writer.shown_cpus >> i & 1))
            probes_visit_cpu(machine_watcher(machine), i, write_stack, &writer);
    }
    if (session->outcome == VDTRACE_CRASHED)
        keep_incident(session, session->failure.message, true);
}

void session_write_core(struct session *session)
{
    const char *const path = option_string(session->options, OPT_CORE);
    struct error err;
    if (!path)
        return;
    if (probes_write_core(machine_watcher(session->machine), path, &err))
        session_notify(session, VDTRACE_NOTICE_INFO, "wrote the guest's core to %s", path);
    else
        session_warn(session, "%s", err.message);
}
