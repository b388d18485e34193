/* From a new session to BEGIN, on the consumer's thread. */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "session/internal.h"

/* A restored machine is up sooner than this, in host time, and shows no progress. */
#define PROGRESS_DELAY (300 * NS_PER_MS)

/* ---- Programs and processes ---- */

static bool check_clause(const struct session *session, const struct dif_clause *clause, struct error *err)
{
    const struct option_value *const destructive = &session->options->values[OPT_DESTRUCTIVE];
    if (dif_clause_is_destructive(clause) && !destructive->set)
        return error_set(err, "Destructive actions not allowed");
    if (session->host &&
        (dif_clause_has_action(clause, DIF_ACT_FREOPEN) || dif_clause_has_action(clause, DIF_ACT_BREAKPOINT)))
        return error_set(err, "breakpoint() and freopen() are not for a script that attaches to a guest");
    if (dif_clause_has_action(clause, DIF_ACT_FREOPEN) && destructive->first_setter != SET_BY_USER)
        return error_set(err, "Destructive actions not allowed: freopen() writes a host file, so it needs -w on the "
                              "command line");
    return true;
}

static bool enable(struct session *session, const struct dif_program *program, struct error *err)
{
    if (!session->runtime || session_state_has_stopped(session->state))
        return error_set(err, "tracing has ended");
    for (size_t i = 0; i < program->clause_count; i++)
        if (!check_clause(session, &program->clauses[i], err))
            return false;
    if (!dif_load(session->runtime, program, err))
        return false;
    for (size_t i = 0; i < program->clause_count; i++) {
        const struct probe_pattern pattern = session_clause_pattern(&program->clauses[i]);
        size_t matched;
        if (!probes_enable(session->machine->probes, &pattern, &program->clauses[i], &matched, err))
            return false;
    }
    return true;
}

bool session_add_program(struct session *session, struct session_program program, struct error *err)
{
    if (session->state != SESSION_NEW && !enable(session, program.compiled, err))
        return false;
    for (size_t i = 0; i < program.compiled->clause_count; i++)
        session->machine->needs_shell |= dif_clause_has_action(&program.compiled->clauses[i], DIF_ACT_SYSTEM);
    VEC_PUSH(&session->programs, program);
    return true;
}

void session_add_process(struct session *session, struct session_process *process)
{
    process->wait_status = -1;
    process->continued = !process->created;
    VEC_PUSH(&session->processes, process);
}

/* ---- The runtime ---- */

static struct dif_config runtime_config(const struct session *session, bool record_threads)
{
    const struct options *const options = session->options;
    struct dif_config config = dif_default_config();
    config.cpus = session->machine->config.cpus;
    config.cpu = (int32_t)option_number(options, OPT_CPU, DIF_UNSET);
    config.bufpolicy = option_number(options, OPT_BUFPOLICY, config.bufpolicy);
    config.bufresize_manual = option_number(options, OPT_BUFRESIZE, 0) == DTRACEOPT_BUFRESIZE_MANUAL;
    config.bufsize = option_number(options, OPT_BUFSIZE, DIF_UNSET);
    config.aggsize = option_number(options, OPT_AGGSIZE, DIF_UNSET);
    config.dynvarsize = option_number(options, OPT_DYNVARSIZE, DIF_UNSET);
    config.specsize = option_number(options, OPT_SPECSIZE, DIF_UNSET);
    config.nspec = option_number(options, OPT_NSPEC, DIF_UNSET);
    config.maxmem = option_number(options, OPT_MAXMEM, (int64_t)config.maxmem);
    config.strsize = option_number(options, OPT_STRSIZE, DIF_UNSET);
    config.stackframes = option_number(options, OPT_STACKFRAMES, DIF_UNSET);
    config.ustackframes = option_number(options, OPT_USTACKFRAMES, DIF_UNSET);
    config.seed = session->machine->config.seed;
    config.destructive = option_is_set(options, OPT_DESTRUCTIVE);
    config.record_threads = record_threads;
    if (!session->machine->config.jit)
        config.runs_before_native = DIF_NEVER_NATIVE;
    return config;
}

static bool create_runtime(struct session *session, bool record_threads, struct error *err)
{
    struct probes *const probes = session->machine->probes;
    const struct dif_config config = runtime_config(session, record_threads);
    if (config.cpu >= (int32_t)config.cpus)
        return error_set(err, "the option cpu is %" PRId32 ", but the guest's last CPU is %" PRIu32, config.cpu,
                         config.cpus - 1);
    session->runtime = dif_runtime_create(&config, probes_guest(probes));
    probes_set_runtime(probes, session->runtime);
    VEC_FOREACH (program, &session->programs)
        if (!enable(session, program->compiled, err))
            return false;
    return dif_start(session->runtime, err);
}

/* ---- The machine ---- */

static bool boot_failed(struct session *session, struct error *err)
{
    if (session->outcome == VDTRACE_STOPPED) {
        errno = EINTR;
        return error_errno(err, "the guest's boot was cut short");
    }
    *err = session->failure;
    if (session->outcome == VDTRACE_FAILED)
        return false;
    session_write_report(session);
    session_write_core(session);
    return error_set(err, "the guest did not boot to its init");
}

static bool boot_to_init(struct session *session, struct error *err)
{
    struct machine *const machine = session->machine;
    const uint64_t started = host_time_ns();
    uint64_t shown = 0;
    if (!machine_watch_boot(machine, err))
        return false;
    while (session->state == SESSION_BOOTING) {
        session_step(session);
        const uint64_t elapsed = host_time_ns() - started;
        if (elapsed > shown + PROGRESS_DELAY) {
            session_notify(session, VDTRACE_NOTICE_PROGRESS, "booting %s %s: %.1f s", machine->os->name,
                           machine->config.kernel.release, (double)elapsed / NS_PER_SECOND);
            shown = elapsed;
        }
        session_tell(session);
    }
    session_notify(session, VDTRACE_NOTICE_PROGRESS, "%s", "");
    session_tell(session);
    if (session->state != SESSION_BOOTED) {
        *err = session->failure;
        return false;
    }
    machine_end_boot(machine);
    return true;
}

static bool power_on(struct session *session, struct error *err)
{
    session_tell(session);
    return (session->machine->vm || machine_power_on(session->machine, session->streams.input >= 0, err)) &&
           (!session_begins_at_init(session) || boot_to_init(session, err));
}

/* Nothing has been traced yet, so a guest that KVM cannot boot may start again on the emulator. */
static bool may_fall_back(const struct session *session)
{
    return session->machine->config.engine == VM_ENGINE_KVM &&
           option_number(session->options, OPT_ENGINE, ENGINE_AUTO) == ENGINE_AUTO && !session_is_overdue(session) &&
           (session->outcome == VDTRACE_RUNNING || session->machine->down);
}

static bool boot(struct session *session, struct error *err)
{
    struct machine *const machine = session->machine;
    AUTO_TEXT struct text note = {0};
    if (!machine_check_init(machine, err) || !machine_choose_engine(machine, &note, err))
        return false;
    if (note.length > 0)
        session_notify(session, VDTRACE_NOTICE_INFO, "%s", note.data);
    bool booted = power_on(session, err);
    if (!booted && may_fall_back(session)) {
        session_notify(session, VDTRACE_NOTICE_WARNING, "using the emulator, since the boot failed on KVM: %s",
                       err->message);
        machine_power_off(machine);
        machine->config.engine = VM_ENGINE_EMU;
        session->outcome = VDTRACE_RUNNING;
        session_state_advance(&session->state, SESSION_ON_START);
        booted = power_on(session, err);
    }
    return booted || (session->outcome != VDTRACE_RUNNING && boot_failed(session, err));
}

/* Whether all that could wake the guest's commands is known. */
static bool is_shut_in(const struct vm_config *config)
{
    return !config->has_helper && !config->has_parties && !config->network.has_card;
}

static bool attach(struct session *session, struct error *err)
{
    const struct machine *const machine = session->machine;
    const bool at_init = session_begins_at_init(session);
    if (!session->host && !probes_attach(machine->probes, machine->vm, at_init ? PROBES_AT_INIT : PROBES_AT_RESET, err))
        return false;
    VEC_FOREACH (process, &session->processes)
        if (!(*process)->created)
            probes_watch_process(machine->probes, (*process)->pid);
    if (at_init && session_first_command(session) && is_shut_in(&machine->config))
        probes_watch_for_hang(machine->probes);
    return !at_init || session_check_grabbed(session, err);
}

static bool check_serving(const struct options *options, struct error *err)
{
    const char *const flag = option_is_set(options, OPT_FROM_BOOT) ? "--from-boot"
                             : option_is_set(options, OPT_REWIND)  ? "--rewind"
                             : option_is_set(options, OPT_GDB)     ? "--gdb"
                                                                   : NULL;
    if (option_is_set(options, OPT_ATTACH))
        return error_set(err, "only the command can attach to a socket");
    return !flag || !option_is_set(options, OPT_SERVE) || error_set(err, "--serve does not go with %s", flag);
}

/* Once a run is confined it can no longer fill the cache. */
static void read_ahead(struct session *session)
{
    struct machine *const machine = session->machine;
    struct error no_types;
    if (!option_is_set(session->options, OPT_SERVE))
        return;
    module_set_list(&machine->modules);
    kernel_types(machine->kernel, &no_types);
}

static bool start(struct session *session, bool record_threads, struct error *err)
{
    struct machine *const machine = session->machine;
    if (!session_check_past(session, err) || !check_serving(session->options, err) ||
        !session_open_debugger(session, err) ||
        !(machine->vm ? machine_open(machine, err) : machine_configure(machine, err)))
        return false;
    if (!create_runtime(session, record_threads, err))
        return error_prefix(err, "could not enable tracing");
    if (!(session->host ? session_prepare_attached(session, err) : boot(session, err)) || !attach(session, err) ||
        !session_await_debugger(session, err))
        return false;
    read_ahead(session);
    session_tell(session);

    session_begin(session);
    VEC_FOREACH (process, &session->processes)
        if (!(*process)->continued)
            session_state_advance(&session->state, SESSION_ON_HOLD);
    return session->host || session->outer_interrupts || handover_start(&session->handover, err);
}

bool session_start(struct session *session, bool record_threads, struct error *err)
{
    session_state_advance(&session->state, SESSION_ON_START);
    session_set_timeout(session);
    if (start(session, record_threads, err)) {
        session_feed_deadman(session);
        return true;
    }
    /* A call that blocked may have been broken off for the timeout. */
    if (err->errnum == EINTR)
        session_check_clocks(session);
    session_fail(session, VDTRACE_FAILED, err);
    return false;
}
