/*
 * The states of a script's run, and the events that move it from one to the next.
 *
 *     NEW -> BOOTING -> BOOTED -> TRACING -> ENDING -> STOPPED <-> FLUSHING
 *               |          |       |    |
 *               +----------+       |    +-> AT_BREAKPOINT -> PAUSED -> TRACING
 *               v                  +------> HELD -> TRACING
 *            ABORTED -> BOOTING
 *
 * The guest runs by itself only in TRACING. The consumer's thread runs it in BOOTING and FLUSHING, and for as long as
 * a system() command takes, which may be in any state from TRACING to STOPPED.
 */
#pragma once

#include <stdbool.h>

enum session_state {
    SESSION_NEW,           /* options, processes and programs may still be added */
    SESSION_BOOTING,       /* the machine is being created, and then booted or restored */
    SESSION_BOOTED,        /* the bundled init is ready to start the commands */
    SESSION_ABORTED,       /* the run has ended before BEGIN */
    SESSION_TRACING,       /* BEGIN has fired */
    SESSION_HELD,          /* the guest waits for the consumer to continue the processes that it created */
    SESSION_AT_BREAKPOINT, /* a clause has called breakpoint(), and the guest is coming to a stop */
    SESSION_PAUSED,        /* the guest waits for the user to resume it */
    SESSION_ENDING,        /* the outcome is known, and END fires when the consumer next asks for the status */
    SESSION_STOPPED,       /* tracing is over, though records may be left to print */
    SESSION_FLUSHING,      /* the guest writes out its disks and shares; its commands are no longer part of the run */
    SESSION_STATE_COUNT,
};

enum session_event {
    SESSION_ON_START,
    SESSION_ON_BOOTED,
    SESSION_ON_BEGIN,
    SESSION_ON_HOLD,
    SESSION_ON_CONTINUE,
    SESSION_ON_BREAKPOINT,
    SESSION_ON_PAUSE,
    SESSION_ON_RESUME,
    SESSION_ON_OUTCOME,
    SESSION_ON_END,
    SESSION_ON_FLUSH,
    SESSION_ON_FLUSHED,
    SESSION_EVENT_COUNT,
};

/*
 * Moves to the state that follows `event`. Returns false, and changes nothing, if the event has no meaning in the
 * present state. Any thread may call it, and so may a signal handler.
 */
bool session_state_advance(_Atomic enum session_state *state, enum session_event event);

static inline bool session_state_has_begun(enum session_state state)
{
    return state >= SESSION_TRACING;
}

/* Whether BEGIN has fired, and nothing has ended the run yet. */
static inline bool session_state_is_live(enum session_state state)
{
    return state >= SESSION_TRACING && state < SESSION_ENDING;
}

static inline bool session_state_has_stopped(enum session_state state)
{
    return state >= SESSION_STOPPED;
}
