/* From dtrace_go to BEGIN, on the consumer's thread. */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "consumer/handle.h"
#include "consumer/probe.h"
#include "consumer/sizes.h"

/* Guest time between looks at the timeout. */
#define BOOT_SLICE (20 * NS_PER_MS)
/* A restored machine is up sooner than this, in host time, and shows no progress. */
#define PROGRESS_DELAY (300 * NS_PER_MS)

static bool check_clause(const struct options *options, const struct dif_clause *clause, struct error *err)
{
    const struct option_value *const destructive = &options->values[OPT_DESTRUCTIVE];
    if (dif_clause_is_destructive(clause) && !destructive->set)
        return error_set(err, "Destructive actions not allowed");
    if (dif_clause_has_action(clause, DIF_ACT_FREOPEN) && destructive->first_setter != SET_BY_USER)
        return error_set(err, "Destructive actions not allowed: freopen() writes a host file, so it needs -w on the "
                              "command line");
    return true;
}

bool session_enable(struct session *session, const struct dif_program *program, struct error *err)
{
    const dtrace_hdl_t *const dtp = session->dtp;
    if (!session->runtime || session->phase == PHASE_STOPPED)
        return error_set(err, "tracing has ended");
    for (size_t i = 0; i < program->clause_count; i++)
        if (!check_clause(&dtp->options, &program->clauses[i], err))
            return false;
    if (!dif_load(session->runtime, program, err))
        return false;
    for (size_t i = 0; i < program->clause_count; i++) {
        const struct probe_pattern pattern = clause_pattern(&program->clauses[i]);
        size_t matched;
        if (!probes_enable(dtp->guest.probes, &pattern, &program->clauses[i], &matched, err))
            return false;
    }
    return true;
}

static bool create_runtime(struct session *session, struct error *err)
{
    const dtrace_hdl_t *const dtp = session->dtp;
    const struct dif_config config = runtime_config(dtp);
    if (config.cpu >= (int32_t)config.cpus)
        return error_set(err, "the option cpu is %" PRId32 ", but the guest's last CPU is %" PRIu32, config.cpu,
                         config.cpus - 1);
    session->runtime = dif_runtime_create(&config, probes_guest(dtp->guest.probes));
    output_attach(dtp->output, session->runtime);
    probes_set_runtime(dtp->guest.probes, session->runtime);
    VEC_FOREACH (program, &dtp->enabled)
        if (!session_enable(session, (*program)->compiled.program, err))
            return false;
    return dif_start(session->runtime, err);
}

static bool choose_engine(struct session *session, struct error *err)
{
    const struct options *const options = &session->dtp->options;
    const enum engine_choice choice = option_number(options, OPT_ENGINE, ENGINE_AUTO);
    const bool seeded = option_is_set(options, OPT_SEED);
    if (choice == ENGINE_KVM && seeded)
        return error_set(err, "--seed needs the emulator, but the engine is kvm");

    enum vm_engine engine = choice == ENGINE_EMU || seeded ? VM_ENGINE_EMU : VM_ENGINE_KVM;
    if (engine == VM_ENGINE_KVM && !vm_kvm_self_test(err)) {
        if (choice == ENGINE_KVM)
            return error_prefix(err, "KVM cannot be used");
        session_notify(session, VDTRACE_NOTICE_INFO, "using the emulator: %s", err->message);
        engine = VM_ENGINE_EMU;
    }
    session->dtp->guest.config.engine = engine;
    return true;
}

static bool create_machine(struct session *session, struct error *err)
{
    dtrace_hdl_t *const dtp = session->dtp;
    const char *const log = option_string(&dtp->options, OPT_CONSOLE_LOG);
    const char *const for_init = first_command(dtp)                          ? "-c"
                                 : option_is_set(&dtp->options, OPT_WORKDIR) ? "--workdir"
                                 : option_is_set(&dtp->options, OPT_ENV)     ? "--env"
                                                                             : NULL;
    if (for_init && !guest_has_init(&dtp->guest))
        return error_set(err, "%s needs the bundled init, which runs only on Linux, without --initrd or --root",
                         for_init);
    if (!choose_engine(session, err) || (log && !console_open_log(&session->console, log, err)))
        return false;
    session_tell(session);

    dtp->guest.config.input = session->streams.input >= 0;
    const struct vm_hooks hooks = session_hooks(session);
    session->vm = vm_create(&dtp->guest.config, &hooks, err);
    if (!session->vm)
        return false;
    VEC_FOREACH (process, &dtp->processes)
        if ((*process)->argv && !vm_add_command(session->vm, (*process)->argv, err))
            return false;
    return true;
}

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
    const struct vm_kernel *const kernel = &session->dtp->guest.config.kernel;
    const uint64_t started = host_time_ns();
    uint64_t shown = 0;
    enum vm_stop stop = VM_STOP_TIME;
    while (stop != VM_STOP_INIT_SET_UP && session->outcome == VDTRACE_RUNNING) {
        stop = session_run_guest(session, vm_time(session->vm) + BOOT_SLICE);
        session_flush_streams(session);
        session_check_clocks(session);
        const uint64_t elapsed = host_time_ns() - started;
        if (elapsed > shown + PROGRESS_DELAY) {
            session_notify(session, VDTRACE_NOTICE_PROGRESS, "booting Linux %s: %.1f s", kernel->release,
                           (double)elapsed / NS_PER_SECOND);
            shown = elapsed;
        }
        session_tell(session);
    }
    session_notify(session, VDTRACE_NOTICE_PROGRESS, "%s", "");
    session_tell(session);
    return session->outcome == VDTRACE_RUNNING || boot_failed(session, err);
}

bool session_start(struct session *session, struct error *err)
{
    dtrace_hdl_t *const dtp = session->dtp;
    session->lock_step = option_is_set(&dtp->options, OPT_REALTIME);
    if (option_is_set(&dtp->options, OPT_TIMEOUT))
        session->timeout_at = session->opened_at + option_number(&dtp->options, OPT_TIMEOUT, 0);
    if (!guest_configure(dtp, err))
        return false;
    if (!create_runtime(session, err))
        return error_prefix(err, "could not enable tracing");
    if (!create_machine(session, err))
        return false;

    const bool at_init = guest_has_init(&dtp->guest) && !option_is_set(&dtp->options, OPT_FROM_BOOT);
    if (at_init && !boot_to_init(session, err))
        return false;
    if (!probes_attach(dtp->guest.probes, session->vm, at_init ? PROBES_AT_INIT : PROBES_AT_RESET, err))
        return false;

    VEC_FOREACH (process, &dtp->processes)
        if (!(*process)->argv)
            probes_watch_process(dtp->guest.probes, (*process)->pid);
    if (at_init && !session_check_grabbed(session, err))
        return false;
    session_tell(session);

    session->phase = PHASE_TRACING;
    probes_fire_begin(dtp->guest.probes);
    session_begin(session, !at_init || !first_command(dtp));
    VEC_FOREACH (process, &dtp->processes)
        if (!(*process)->continued)
            session->held_at_start = true;
    return handover_start(&session->handover, err);
}
