/*
 * system(): the consumer stops printing at the action, and the session runs the command in the guest.
 *
 * Tracing goes on meanwhile, and its deliveries queue up behind the action, along with the output of the -c commands.
 * So the command's own output stands where the script has put it, as in DTrace, and all else keeps its order.
 *
 * Printing goes on before the command has ended in two cases. If the action was the last thing traced, later records
 * have nothing to wait for, up to the next that calls system(). And if the queue grows too large, the command's output
 * gives up its place, so that no record is dropped.
 */
#include "base/clock.h"
#include "session/internal.h"

/* The queue may take this part of maxmem, up to a limit. */
#define BACKLOG_DIVISOR 8
#define MAX_BACKLOG (64 * MIB)

uint64_t session_backlog_limit(const struct session *session)
{
    return MIN(dif_budget(session->runtime)->limit / BACKLOG_DIVISOR, MAX_BACKLOG);
}

bool session_may_pass_system(const struct session *session, bool batch_ended)
{
    const struct delivery *const first = delivery_queue_first(&session->deliveries);
    if (!first || session->system.awaited == 0)
        return false;
    return session->deliveries.bytes > session_backlog_limit(session) ||
           (batch_ended && first->number >= session->system.first_later && !delivery_calls_system(first));
}

void session_note_system_exit(struct session *session)
{
    struct session_system *const system = &session->system;
    if (system->abandoned > 0)
        system->abandoned--;
    else if (system->awaited > 0)
        system->awaited--;
}

static void abandon_commands(struct session_system *system)
{
    system->abandoned += system->awaited;
    system->awaited = 0;
}

bool session_await_system(struct session *session, bool batch_ended, struct error *err)
{
    struct session_system *const system = &session->system;
    while (!session_may_pass_system(session, batch_ended)) {
        session_write_output(session, &system->output);
        if (session->machine->down)
            abandon_commands(system);
        if (system->awaited == 0 && system->output.bytes == 0)
            return true;
        session_check_clocks(session);
        if (session->interrupts != system->interrupts || host_time_ns() >= session->timeout_at) {
            abandon_commands(system);
            return error_set(err, "system() was cut short");
        }
        if (system->awaited > 0 && system->output.bytes == 0)
            session_step(session);
        if (session->machine->config.has_parties && !session->host)
            session_step_back(session, session_step_aside(session));
    }
    return true;
}

bool session_system(struct session *session, const char *command, bool ends_batch, struct error *err)
{
    struct session_system *const system = &session->system;
    /* Commands that fire the probes that ask for them would keep a run from ending. */
    if (system->awaited > 0 && !session_state_is_live(session->state))
        probes_disarm(session->machine->probes);
    if (!machine_add_shell_command(session->machine, command, err))
        return false;

    /* Records from before the command will wait for its end, and output from before it goes first. */
    struct dif_snapshot *const snapshot =
        dif_requests(session->runtime) & DIF_WANTS_DRAIN ? dif_snap(session->runtime) : NULL;
    delivery_queue_add(&session->deliveries, snapshot, dif_drain(session->runtime, false), NULL);
    session_write_output(session, &session->output);

    system->awaited++;
    system->first_later = session->deliveries.next_number;
    /* An END that follows a SIGINT may still run commands, until the next one. */
    system->interrupts = session->interrupts;
    return session_await_system(session, ends_batch, err);
}
