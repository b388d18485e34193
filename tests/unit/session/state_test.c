#include "tests/unit/unit.h"

#include "base/util.h"
#include "session/state.h"

/* Where the events lead from SESSION_NEW. None of them may be ignored. */
#define AFTER(...) after_all((enum session_event[]){__VA_ARGS__}, ARRAY_LEN(((enum session_event[]){__VA_ARGS__})))
#define BEGUN SESSION_ON_START, SESSION_ON_BOOTED, SESSION_ON_BEGIN

static enum session_state after(enum session_state from, enum session_event event)
{
    _Atomic enum session_state now = from;
    const bool moved = session_state_advance(&now, event);
    assert_int_equal(moved, now != from);
    return now;
}

static enum session_state after_all(const enum session_event *events, size_t count)
{
    _Atomic enum session_state now = SESSION_NEW;
    for (size_t i = 0; i < count; i++)
        assert_true(session_state_advance(&now, events[i]));
    return now;
}

UNIT_TEST(runs_take_their_paths)
{
    assert_int_equal(AFTER(BEGUN), SESSION_TRACING);
    assert_int_equal(AFTER(SESSION_ON_START, SESSION_ON_BEGIN), SESSION_TRACING);
    assert_int_equal(AFTER(SESSION_ON_START, SESSION_ON_OUTCOME), SESSION_ABORTED);
    assert_int_equal(AFTER(BEGUN, SESSION_ON_HOLD, SESSION_ON_CONTINUE), SESSION_TRACING);
    assert_int_equal(AFTER(BEGUN, SESSION_ON_BREAKPOINT, SESSION_ON_PAUSE, SESSION_ON_RESUME), SESSION_TRACING);
    assert_int_equal(AFTER(BEGUN, SESSION_ON_OUTCOME, SESSION_ON_END), SESSION_STOPPED);
    assert_int_equal(AFTER(BEGUN, SESSION_ON_OUTCOME, SESSION_ON_END, SESSION_ON_FLUSH), SESSION_FLUSHING);
    assert_int_equal(AFTER(BEGUN, SESSION_ON_OUTCOME, SESSION_ON_FLUSH, SESSION_ON_FLUSHED), SESSION_STOPPED);
}

UNIT_TEST(an_outcome_ends_any_run_that_has_started)
{
    for (enum session_state from = 0; from < SESSION_STATE_COUNT; from++) {
        const enum session_state to = after(from, SESSION_ON_OUTCOME);
        if (session_state_is_live(from))
            assert_int_equal(to, SESSION_ENDING);
        else if (from == SESSION_BOOTING || from == SESSION_BOOTED)
            assert_int_equal(to, SESSION_ABORTED);
        else
            assert_int_equal(to, from);
    }
}

UNIT_TEST(nothing_brings_back_a_run_that_has_ended)
{
    for (enum session_event event = 0; event < SESSION_EVENT_COUNT; event++) {
        /* A boot that has failed on KVM is tried again on the emulator. */
        assert_int_equal(after(SESSION_ABORTED, event), event == SESSION_ON_START ? SESSION_BOOTING : SESSION_ABORTED);
        assert_false(session_state_is_live(after(SESSION_ENDING, event)));
        assert_true(session_state_has_stopped(after(SESSION_STOPPED, event)));
        assert_true(session_state_has_stopped(after(SESSION_FLUSHING, event)));
    }
}

/* SIGCONT may come at any time, and every call of the API continues the guest. */
UNIT_TEST(resuming_and_continuing_each_leave_one_state)
{
    for (enum session_state from = 0; from < SESSION_STATE_COUNT; from++) {
        assert_int_equal(after(from, SESSION_ON_RESUME), from == SESSION_PAUSED ? SESSION_TRACING : from);
        assert_int_equal(after(from, SESSION_ON_CONTINUE), from == SESSION_HELD ? SESSION_TRACING : from);
    }
}

UNIT_TEST(every_state_can_be_reached)
{
    bool reached[SESSION_STATE_COUNT] = {[SESSION_NEW] = true};
    for (enum session_state from = 0; from < SESSION_STATE_COUNT; from++) {
        assert_true(reached[from]);
        for (enum session_event event = 0; event < SESSION_EVENT_COUNT; event++) {
            reached[after(from, event)] = true;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_take_their_paths),
        cmocka_unit_test(an_outcome_ends_any_run_that_has_started),
        cmocka_unit_test(nothing_brings_back_a_run_that_has_ended),
        cmocka_unit_test(resuming_and_continuing_each_leave_one_state),
        cmocka_unit_test(every_state_can_be_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
