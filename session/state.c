#include "session/state.h"

#include <stdatomic.h>

/* No event leads back to SESSION_NEW, so the zeroes in this table stand for events that are ignored. */
static const enum session_state next_state[SESSION_STATE_COUNT][SESSION_EVENT_COUNT] = {
    [SESSION_NEW][SESSION_ON_START] = SESSION_BOOTING,

    [SESSION_BOOTING][SESSION_ON_BOOTED] = SESSION_BOOTED,
    [SESSION_BOOTING][SESSION_ON_BEGIN] = SESSION_TRACING, /* a guest that is traced from its first instruction */
    [SESSION_BOOTING][SESSION_ON_OUTCOME] = SESSION_ABORTED,

    [SESSION_BOOTED][SESSION_ON_BEGIN] = SESSION_TRACING,
    [SESSION_BOOTED][SESSION_ON_OUTCOME] = SESSION_ABORTED,

    [SESSION_ABORTED][SESSION_ON_START] = SESSION_BOOTING, /* once more, on the emulator */

    [SESSION_TRACING][SESSION_ON_HOLD] = SESSION_HELD,
    [SESSION_TRACING][SESSION_ON_BREAKPOINT] = SESSION_AT_BREAKPOINT,
    [SESSION_TRACING][SESSION_ON_OUTCOME] = SESSION_ENDING,

    [SESSION_HELD][SESSION_ON_CONTINUE] = SESSION_TRACING,
    [SESSION_HELD][SESSION_ON_OUTCOME] = SESSION_ENDING,

    [SESSION_AT_BREAKPOINT][SESSION_ON_PAUSE] = SESSION_PAUSED,
    [SESSION_AT_BREAKPOINT][SESSION_ON_OUTCOME] = SESSION_ENDING,

    [SESSION_PAUSED][SESSION_ON_RESUME] = SESSION_TRACING,
    [SESSION_PAUSED][SESSION_ON_OUTCOME] = SESSION_ENDING,

    [SESSION_ENDING][SESSION_ON_END] = SESSION_STOPPED,
    [SESSION_ENDING][SESSION_ON_FLUSH] = SESSION_FLUSHING, /* a handle that is closed while it traces */

    [SESSION_STOPPED][SESSION_ON_FLUSH] = SESSION_FLUSHING,

    [SESSION_FLUSHING][SESSION_ON_FLUSHED] = SESSION_STOPPED,
};

bool session_state_advance(_Atomic enum session_state *state, enum session_event event)
{
    enum session_state now = *state;
    while (next_state[now][event] != SESSION_NEW)
        if (atomic_compare_exchange_weak(state, &now, next_state[now][event]))
            return true;
    return false;
}
