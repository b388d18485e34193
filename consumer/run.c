/* Running the guest, and deciding when to deliver what it has traced. */
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/handle.h"

#define DEFAULT_PERIOD (100 * NS_PER_MS)
#define SHORTEST_PERIOD (100 * NS_PER_US)
/* The guest waits for a consumer that is this far behind. */
#define MAX_NOTICES 256

static void arm(struct session *session)
{
    struct error err;
    if (session->armed || session->phase != PHASE_TRACING || session->outcome != VDTRACE_RUNNING)
        return;
    session->armed = true;
    if (!probes_arm(session->dtp->guest.probes, &err))
        session_fail(session, VDTRACE_FAILED, &err);
}

static void powered_off(struct session *session, enum vm_stop stop)
{
    const char *const how = stop == VM_STOP_HALTED ? "halted" : "powered off or rebooted";
    session->guest_gone = true;
    if (session->phase == PHASE_BOOTING)
        session_crash(session, "the guest %s", how);
    else if (!session_end(session, VDTRACE_POWERED_OFF))
        return;
    else if (first_command(session->dtp))
        session_warn(session, "the guest has %s before its commands ended", how);
    else
        session_notify(session, VDTRACE_NOTICE_INFO, "the guest has %s", how);
}

enum vm_stop session_run_guest(struct session *session, uint64_t until)
{
    struct error err;
    const enum vm_stop stop = vm_run(session->vm, until, &err);
    switch (stop) {
    case VM_STOP_TIME:
    case VM_STOP_REQUESTED:
    case VM_STOP_INIT_READY:
    case VM_STOP_INIT_SET_UP:
    case VM_STOP_FLUSHED: break;
    case VM_STOP_EXEC: arm(session); break;
    case VM_STOP_COMMANDS_DONE: session_end(session, VDTRACE_PROCESSES_EXITED); break;
    case VM_STOP_POWER_OFF:
    case VM_STOP_HALTED: powered_off(session, stop); break;
    case VM_STOP_TRIPLE_FAULT:
        session_crash(session, "the guest crashed: a triple fault on CPU %u", vm_stop_cpu(session->vm)->index);
        break;
    case VM_STOP_ERROR:
        session->guest_gone = true;
        session_fail(session, VDTRACE_FAILED, &err);
        break;
    }
    return stop;
}

/* Returns whether it wrote anything. */
static bool flush_streams(struct session *session, int bell, uint64_t deadline)
{
    struct error err;
    const uint64_t before = session->streams.written;
    if (streams_flush(&session->streams, bell, deadline, &err))
        return session->streams.written != before;
    if (err.errnum == EPIPE)
        session_end(session, VDTRACE_STOPPED);
    else if (!session_fail(session, VDTRACE_FAILED, &err))
        session_reject(session, "%s", err.message);
    return false;
}

void session_flush_streams(struct session *session)
{
    const int bell = session->handover.consumer_bell;
    while (session->streams.queue.count > 0 && !session_is_overdue(session))
        flush_streams(session, bell, session->timeout_at);

    uint64_t deadline = host_time_ns() + OVERDUE_PATIENCE;
    while (session->streams.queue.count > 0 && host_time_ns() < deadline)
        if (flush_streams(session, bell, deadline))
            deadline = host_time_ns() + OVERDUE_PATIENCE;
    if (session->streams.queue.count > 0) {
        session_reject(session, "the commands' output is cut short: its reader has stalled");
        streams_abandon(&session->streams);
    }
}

/* A terminal that is ready may still block a write, and no signal reaches the machine's thread to end that. */
bool session_consumer_flushes(const struct session *session)
{
    return session->phase == PHASE_STOPPED || (session->lock_step && streams_await_terminal(&session->streams));
}

/* The guest times at which each of the consumer's rates next comes round. */
struct schedule {
    uint64_t drain, snap, status;
};

static uint64_t next_round(struct session *session, enum option rate)
{
    const uint64_t period = MAX(SHORTEST_PERIOD, (uint64_t)option_number(&session->dtp->options, rate, DEFAULT_PERIOD));
    const uint64_t now = vm_time(session->vm);
    return now + period - (now - session->began_at) % period;
}

/* A snap that no limit and no printa() waits for can be put off, and saves merging the same keys again and again. */
static struct schedule plan(struct session *session)
{
    const struct options *const options = &session->dtp->options;
    const bool snaps = option_is_set(options, OPT_AGGRATE) || option_is_set(options, OPT_AGGSIZE);
    return (struct schedule){
        .drain = next_round(session, OPT_SWITCHRATE),
        .snap = snaps && session->lock_step ? next_round(session, OPT_AGGRATE) : VM_NEVER,
        .status = option_is_set(options, OPT_STATUSRATE) ? next_round(session, OPT_STATUSRATE) : 0,
    };
}

static void pause_at_breakpoint(struct session *session)
{
    session->at_breakpoint = false;
    session->paused = true;
    session_write_core(session);
    session_notify(session, VDTRACE_NOTICE_WARNING,
                   "breakpoint(): the guest is paused; `kill -CONT %d` goes on, and SIGINT ends tracing", getpid());
}

static void deliver(struct session *session, const struct schedule *schedule)
{
    const uint64_t now = vm_time(session->vm);
    const uint32_t requests = dif_requests(session->runtime);
    if ((requests & (DIF_EXITED | DIF_FILLED)) && now >= schedule->status)
        session_end(session, requests & DIF_EXITED ? VDTRACE_EXIT_ACTION : VDTRACE_BUFFER_FILLED);
    if (session->at_breakpoint)
        pause_at_breakpoint(session);
    session_check_strictly(session);

    /* Whatever else the consumer is about to show comes after the records that led to it. */
    const bool news = session->notices.count > 0 || processes_have_news(session->dtp);
    const bool paced = option_is_set(&session->dtp->options, OPT_SWITCHRATE);
    const bool early = (requests & DIF_WANTS_DRAIN) || (session->lock_step && (news || session->streams.queue.count));
    const bool drain = (requests & DIF_MUST_DRAIN) || (early && !paced) || session->paused ||
                       (session->lock_step && now >= schedule->drain);

    if ((drain && (requests & (DIF_MUST_DRAIN | DIF_WANTS_DRAIN))) || now >= schedule->snap)
        session->snapshot = dif_snap(session->runtime);
    if (drain)
        session->batch = dif_drain(session->runtime, false);
    if (news || session->snapshot || session->batch || session_consumer_flushes(session)) {
        session->has_news = true;
        bell_ring(session->handover.consumer_bell);
    }
}

void session_begin(struct session *session, bool arm_now)
{
    session->began_at = vm_time(session->vm);
    deliver(session, &(struct schedule){.snap = VM_NEVER});
    if (arm_now)
        arm(session);
}

static void run_a_while(void *context)
{
    struct session *const session = context;
    session_check_clocks(session);
    if (session->outcome != VDTRACE_RUNNING)
        return;
    if (session->streams.queue.count > 0) {
        flush_streams(session, session->handover.machine_bell, session->timeout_at);
        return;
    }

    const struct schedule schedule = plan(session);
    const bool paced = option_is_set(&session->dtp->options, OPT_SWITCHRATE);
    const bool leaving = dif_requests(session->runtime) & (DIF_EXITED | DIF_FILLED);
    const uint64_t until = MIN(MIN(schedule.drain, schedule.snap), leaving ? schedule.status : VM_NEVER);
    probes_stop_on(session->dtp->guest.probes, paced ? ~(uint32_t)DIF_WANTS_DRAIN : UINT32_MAX);
    session_run_guest(session, MIN(until, vm_time(session->vm) + DEFAULT_PERIOD));
    deliver(session, &schedule);
}

static bool may_run(void *context)
{
    const struct session *const session = context;
    return session->outcome == VDTRACE_RUNNING && !session->held_at_start && !session->paused && !session->batch &&
           !session->snapshot && !(session->lock_step && session->has_news) && session->notices.count < MAX_NOTICES;
}

static void interrupt(void *context)
{
    const struct session *const session = context;
    vm_interrupt(session->vm);
}

const struct handover_ops session_machine_ops = {may_run, run_a_while, interrupt};

bool session_system(struct session *session, const char *command, struct error *err)
{
    if (!guest_has_init(&session->dtp->guest))
        return error_set(err, "system() needs the bundled init");
    if (session->guest_gone)
        return error_set(err, "system() cannot run: the guest has ended");
    if (!vm_init_system(session->vm, command, err))
        return false;

    /* An END that follows a SIGINT may still run commands, until the next one. */
    const uint32_t interrupts = session->interrupts;
    session->in_system = true;
    probes_stop_on(session->dtp->guest.probes, 0);
    while (session->in_system && !session->guest_gone) {
        if (session->interrupts != interrupts || host_time_ns() >= session->timeout_at)
            return error_set(err, "system() was cut short");
        session_run_guest(session, vm_time(session->vm) + DEFAULT_PERIOD);
        session_flush_streams(session);
    }
    return true;
}

void session_finish(struct session *session)
{
    struct probes *const probes = session->dtp->guest.probes;
    session_end(session, VDTRACE_STOPPED);
    if (session->outcome == VDTRACE_CRASHED || session->outcome == VDTRACE_TIMED_OUT) {
        probes_fire_panic(probes, session->failure.message);
        session_write_report(session);
    }
    if (session->outcome == VDTRACE_CRASHED)
        session_write_core(session);
    probes_disarm(probes);
    probes_fire_end(probes);
    session_check_targets(session);
    probes_report(probes);
    session->phase = PHASE_STOPPED;
    session->has_news = true;
}
