/* Each delay changes all that follows it, so a shorter list may fail in no way or another. Only runs can tell. */
#include "consumer/search/internal.h"

#define SHORTEST_DELAY 100

struct minimizing {
    struct search *search;
    struct run_result **failure;
    uint64_t time_limit; /* for a run that spins without end */
    bool is_over;
};

/* If the schedule fails in the same way, it becomes the failure's. */
static bool attempt(struct minimizing *minimizing, const struct chaos_schedule *schedule)
{
    const struct run_result *const known = *minimizing->failure;
    if (minimizing->is_over)
        return false;
    search_notify(minimizing->search, VDTRACE_NOTICE_PROGRESS, "minimizing: %zu delays", known->delays.count);
    struct run_result *const result =
        job_run(search_own_job(minimizing->search),
                &(struct run_order){{known->seed, .schedule = schedule}, .time_limit = minimizing->time_limit});
    const bool fails = result->end == RUN_FAILED && streq(text_string(&result->title), text_string(&known->title));
    minimizing->is_over = result->end > RUN_INTERRUPTED || minimizing->search->dtp->session.interrupts;
    run_result_free(fails ? *minimizing->failure : result);
    if (fails)
        *minimizing->failure = result;
    return fails;
}

static bool attempt_single_delays(struct minimizing *minimizing)
{
    const struct chaos_schedule whole = (*minimizing->failure)->delays;
    for (size_t i = 0; whole.count > 2 && i < whole.count; i++)
        if (attempt(minimizing, &(struct chaos_schedule){1, {whole.delays[i]}}))
            return true;
    return false;
}

static bool drop_a_delay(struct minimizing *minimizing)
{
    const struct chaos_schedule whole = (*minimizing->failure)->delays;
    for (size_t i = whole.count; i-- > 0;) {
        struct chaos_schedule rest = whole;
        memmove(&rest.delays[i], &rest.delays[i + 1], (--rest.count - i) * sizeof *rest.delays);
        if (attempt(minimizing, &rest))
            return true;
    }
    return false;
}

static void weaken(struct minimizing *minimizing, size_t index)
{
    struct chaos_schedule schedule = (*minimizing->failure)->delays;
    if (schedule.delays[index].kind == DELAY_GATE) {
        schedule.delays[index].kind = DELAY_HOLD;
        attempt(minimizing, &schedule);
    }
    do {
        schedule = (*minimizing->failure)->delays;
        schedule.delays[index].duration /= 2;
    } while (index < schedule.count && schedule.delays[index].duration >= SHORTEST_DELAY &&
             attempt(minimizing, &schedule));
}

void search_minimize(struct search *search, struct run_result **failure)
{
    struct minimizing minimizing = {search, failure, .time_limit = 2 * (*failure)->end_time + CHAOS_MOST_FOR_PROGRAM};
    if ((*failure)->delays.count && !attempt(&minimizing, &(struct chaos_schedule){0}))
        attempt_single_delays(&minimizing);
    while (drop_a_delay(&minimizing))
        continue;
    for (size_t i = 0; i < (*failure)->delays.count; i++)
        weaken(&minimizing, i);
    while (drop_a_delay(&minimizing))
        continue;
    search_notify(search, VDTRACE_NOTICE_PROGRESS, "%s", "");
}
