/*
 * The loop of a run, which alone runs the guest. Each step runs it for a slice of guest time, turns the reason for its
 * stop into an event of state.h, and then does what the state calls for: boot on, deliver, or follow the flush.
 */
#include <unistd.h>

#include "session/internal.h"

/* In guest time. The host's clocks are looked at between slices. */
#define BOOT_SLICE (20 * NS_PER_MS)
#define TRACE_SLICE (100 * NS_PER_MS)
#define DEBUGGED_SLICE (10 * NS_PER_MS)
#define FLUSH_SLICE (10 * NS_PER_MS)
#define DEFAULT_PERIOD (100 * NS_PER_MS)
#define SHORTEST_PERIOD (100 * NS_PER_US)

#define LOST_WRITES "writes to a :rw disk or share may be lost: %s"

/* ---- Running the guest ---- */

/* A command is traced from just before its execve, so that init's work for it does not show. */
static bool arms_at_exec(const struct session *session)
{
    return session_begins_at_init(session) && session_first_command(session);
}

static void arm(struct session *session)
{
    struct error err;
    if (session_state_is_live(session->state) && !session_arm(session, &err))
        session_fail(session, VDTRACE_FAILED, &err);
}

void session_note_power_off(struct session *session, const char *how)
{
    session->machine->down = true;
    if (!session_state_has_begun(session->state) && !session->host)
        session_crash(session, "the guest %s", how);
    else if (!session_end(session, VDTRACE_POWERED_OFF))
        return;
    else if (session_first_command(session) && !option_is_set(session->options, OPT_SERVE))
        session_warn(session, "the guest has %s before its commands ended", how);
    else
        session_notify(session, VDTRACE_NOTICE_INFO, "the guest has %s", how);
}

/* `err` is set for VM_STOP_ERROR. */
static enum vm_stop run_guest(struct session *session, uint64_t until, struct error *err)
{
    struct vm *const vm = session->machine->vm;
    const struct vm_moment *const goal = session->gdb == GDB_ATTACHED ? debugger_goal(session->debugger) : NULL;
    const enum vm_stop stop = goal ? vm_run_to(vm, *goal, until, err) : vm_run(vm, until, err);
    switch (stop) {
    case VM_STOP_TIME:
    case VM_STOP_REQUESTED:
    case VM_STOP_GOAL:
    case VM_STOP_PRESENT:
    case VM_STOP_INIT_READY:
    case VM_STOP_FLUSHED: break;
    case VM_STOP_INIT_SET_UP: session_state_advance(&session->state, SESSION_ON_BOOTED); break;
    case VM_STOP_EXEC:
        if (arms_at_exec(session))
            arm(session);
        break;
    case VM_STOP_COMMANDS_DONE:
        if (!option_is_set(session->options, OPT_SERVE))
            session_end(session, VDTRACE_PROCESSES_EXITED);
        break;
    case VM_STOP_POWER_OFF: session_note_power_off(session, "powered off or rebooted"); break;
    case VM_STOP_HALTED: session_note_power_off(session, "halted"); break;
    case VM_STOP_TRIPLE_FAULT:
        session_crash(session, "the guest crashed: a triple fault on CPU %u", vm_stop_cpu(vm)->index);
        break;
    case VM_STOP_ERROR:
        session->machine->down = true;
        session_fail(session, VDTRACE_FAILED, err);
        break;
    }
    return stop;
}

static uint64_t guest_time(const struct session *session)
{
    return vm_time(session->machine->vm);
}

/* ---- Delivering ---- */

static uint64_t next_round(const struct session *session, enum option rate)
{
    const uint64_t period = MAX(SHORTEST_PERIOD, (uint64_t)option_number(session->options, rate, DEFAULT_PERIOD));
    const uint64_t now = guest_time(session);
    return now + period - (now - session->began_at) % period;
}

/* A snap that no limit and no printa() waits for can be put off, and saves merging the same keys again and again. */
static struct session_schedule plan(const struct session *session)
{
    const struct options *const options = session->options;
    const bool snaps = option_is_set(options, OPT_AGGRATE) || option_is_set(options, OPT_AGGSIZE);
    return (struct session_schedule){
        .drain = next_round(session, OPT_SWITCHRATE),
        .snap = snaps && session_in_lock_step(session) ? next_round(session, OPT_AGGRATE) : VM_NEVER,
        .status = option_is_set(options, OPT_STATUSRATE) ? next_round(session, OPT_STATUSRATE) : 0,
    };
}

/* Serves what the clauses have asked of the run itself: breakpoint(), exit(), and the end of a fill buffer. */
static void serve_requests(struct session *session, const struct session_schedule *schedule)
{
    if (session_state_advance(&session->state, SESSION_ON_PAUSE)) {
        session_write_core(session);
        session_notify(session, VDTRACE_NOTICE_WARNING,
                       "breakpoint(): the guest is paused; `kill -CONT %d` goes on, and SIGINT ends tracing", getpid());
    }
    const uint32_t requests = dif_requests(session->runtime);
    if ((requests & (DIF_EXITED | DIF_FILLED)) && guest_time(session) >= schedule->status)
        session_end(session, requests & DIF_EXITED ? VDTRACE_EXIT_ACTION : VDTRACE_BUFFER_FILLED);
    session_check_strictly(session);
}

/* Whatever else the consumer is about to show must come after the records that led to it. */
static bool should_drain(const struct session *session, const struct session_schedule *schedule)
{
    const uint32_t requests = dif_requests(session->runtime);
    const bool consumer_waits = session_in_lock_step(session) || session->system.awaited > 0;
    const bool has_more_to_show =
        session_has_notices(session) || session->output.bytes > 0 || session->system.output.bytes > 0;
    const bool early = (requests & DIF_WANTS_DRAIN) || (consumer_waits && has_more_to_show);
    return (requests & DIF_MUST_DRAIN) || session->state == SESSION_PAUSED || session_debugger_holds(session) ||
           (early && !option_is_set(session->options, OPT_SWITCHRATE)) ||
           (consumer_waits && guest_time(session) >= schedule->drain);
}

static bool is_too_far_behind(const struct session *session)
{
    return session->host && session->deliveries.bytes > session_backlog_limit(session);
}

static void deliver(struct session *session, const struct session_schedule *schedule)
{
    if (is_too_far_behind(session))
        return;
    const bool drain = should_drain(session, schedule);
    const bool snap = (drain && (dif_requests(session->runtime) & (DIF_MUST_DRAIN | DIF_WANTS_DRAIN))) ||
                      guest_time(session) >= schedule->snap;
    struct dif_snapshot *const snapshot = snap ? dif_snap(session->runtime) : NULL;
    struct dif_batch *const batch = drain ? dif_drain(session->runtime, false) : NULL;
    /* While deliveries pile up behind system(), the commands' output takes its place among them. */
    const bool piling_up = session->host || session->system.awaited > 0 || delivery_queue_first(&session->deliveries);
    delivery_queue_add(&session->deliveries, snapshot, batch, piling_up ? &session->output : NULL);

    if (delivery_queue_first(&session->deliveries) || session_has_notices(session) ||
        session_consumer_writes(session)) {
        session->has_news = true;
        bell_ring(session->handover.consumer_bell);
    }
}

void session_begin(struct session *session)
{
    const struct session_schedule at_once = {.snap = VM_NEVER};
    session_state_advance(&session->state, SESSION_ON_BEGIN);
    probes_fire_begin(session->machine->probes);
    session->began_at = guest_time(session);
    serve_requests(session, &at_once);
    deliver(session, &at_once);
    if (!arms_at_exec(session))
        arm(session);
}

/* ---- Steps ---- */

static void step_boot(struct session *session)
{
    struct error err;
    run_guest(session, guest_time(session) + BOOT_SLICE, &err);
    session_write_output(session, &session->output);
    session_check_clocks(session);
}

/* Returns the guest time by which the session needs the step to end. */
static uint64_t prepare_step(struct session *session)
{
    const struct session_schedule schedule = session->schedule = plan(session);
    const uint32_t put_off = is_too_far_behind(session)                        ? DIF_WANTS_DRAIN | DIF_MUST_DRAIN
                             : option_is_set(session->options, OPT_SWITCHRATE) ? DIF_WANTS_DRAIN
                                                                               : 0;
    const bool leaving =
        session_state_is_live(session->state) && (dif_requests(session->runtime) & (DIF_EXITED | DIF_FILLED));
    probes_stop_on(session->machine->probes, ~put_off);
    return MIN(MIN(schedule.drain, schedule.snap), leaving ? schedule.status : VM_NEVER);
}

static bool follows_host(const struct session *session)
{
    return session_state_is_live(session->state) ||
           (session_state_has_begun(session->state) && session->system.awaited);
}

static uint64_t prepare_attached(struct session *session)
{
    if (session->state == SESSION_TRACING && arms_at_exec(session) && !session->party.has_started) {
        session->party.has_started = true;
        vm_party_start(session->machine->party);
    }
    return follows_host(session) ? prepare_step(session) : VM_NEVER;
}

/* The guest runs on after such a session has ended, so its probes are taken out at once, but for PANIC's sake. */
static void finish_attached(struct session *session)
{
    if (session->party.is_at_exec)
        arm(session);
    session->party.is_at_exec = false;
    if (follows_host(session)) {
        serve_requests(session, &session->schedule);
        deliver(session, &session->schedule);
    }
    if (session->state == SESSION_ENDING && session->outcome != VDTRACE_CRASHED)
        probes_disarm(session->machine->probes);
}

static void step_trace(struct session *session)
{
    if (!session_state_is_live(session->state))
        session_leave_past(session);
    uint64_t until = prepare_step(session);
    VEC_FOREACH (other, &session->attached) {
        const uint64_t wanted = prepare_attached(*other);
        until = MIN(until, wanted);
    }
    const uint64_t slice = session->gdb == GDB_ABSENT ? TRACE_SLICE : DEBUGGED_SLICE;
    struct error err;
    if (session_debugger_holds(session))
        session_serve_debugger(session);
    else if (!session_state_is_live(session->state) || !session_settle_end(session))
        session_follow_debugger(session, run_guest(session, MIN(until, guest_time(session) + slice), &err));
    serve_requests(session, &session->schedule);
    deliver(session, &session->schedule);
    session_pass_end_on(session);
    VEC_FOREACH (other, &session->attached)
        finish_attached(*other);
}

static void step_flush(struct session *session)
{
    struct machine *const machine = session->machine;
    struct error err;
    const enum vm_stop stop = run_guest(session, guest_time(session) + FLUSH_SLICE, &err);
    const enum flush_status status = flush_follow(machine, stop, session_is_overdue(session), &err);
    if (status == FLUSH_GOING)
        return;
    if (status == FLUSH_FAILED && machine->flush.is_by_init)
        session_reject(session, LOST_WRITES, err.message);
    else if (status == FLUSH_FAILED) /* nothing obliges a system of the user's own to answer */
        session_warn(session, LOST_WRITES, err.message);
    machine->down = true;
    session_state_advance(&session->state, SESSION_ON_FLUSHED);
}

void session_step(struct session *session)
{
    if (session->host) {
        session_await_host(session);
        return;
    }
    switch (atomic_load(&session->state)) {
    case SESSION_BOOTING: step_boot(session); break;
    case SESSION_TRACING:
    case SESSION_PAUSED: /* in these three, only to serve system() */
    case SESSION_ENDING:
    case SESSION_STOPPED: step_trace(session); break;
    case SESSION_FLUSHING: step_flush(session); break;
    default: break;
    }
}

/* ---- The machine's thread ---- */

static bool may_run(void *context)
{
    const struct session *const session = context;
    const bool consumer_is_behind = delivery_queue_first(&session->deliveries) || session->system.awaited > 0 ||
                                    (session_in_lock_step(session) && session->has_news) ||
                                    session->notices.count >= MAX_NOTICES ||
                                    (session->runs_ahead && session->output.bytes > 0);
    return session->state == SESSION_TRACING && !consumer_is_behind;
}

static void take_turn(void *context)
{
    struct session *const session = context;
    session_check_clocks(session);
    if (session->state != SESSION_TRACING)
        return;
    if (session->output.bytes > 0)
        session_write_some_output(session, &session->output, session->handover.machine_bell, session->timeout_at);
    else
        session_step(session);
}

static void interrupt(void *context)
{
    const struct session *const session = context;
    vm_interrupt(session->machine->vm);
}

const struct handover_ops session_thread_ops = {may_run, take_turn, interrupt};
