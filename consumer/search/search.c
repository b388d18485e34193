#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/search/internal.h"

#define PROGRESS_PERIOD (200 * NS_PER_MS)
#define MOST_MESSAGES 200

struct searching {
    struct search *search;
    FILE *out;
    vdtrace_failure_f *on_failure;
    void *arg;

    struct search_pool *pool;
    struct arena arena;
    VEC(struct output_failure) failures; /* one for each title */
    struct map messages;                 /* that have been passed on */
    uint64_t runs, failed_runs;
    uint64_t began_at, progress_at; /* in host time */
};

static bool has_option(const struct searching *searching, enum option option)
{
    return option_is_set(&searching->search->dtp->options, option);
}

static void show_progress(struct searching *searching)
{
    const struct search *const search = searching->search;
    const uint64_t now = host_time_ns();
    if (now < searching->progress_at)
        return;
    searching->progress_at = now + PROGRESS_PERIOD;
    search_notify(search, VDTRACE_NOTICE_PROGRESS,
                  "%" PRIu64 " of %" PRIu64 " seeds, %" PRIu64 " failed, %.1f a second", searching->runs,
                  search->last_seed - search->first_seed + 1, searching->failed_runs,
                  (double)searching->runs * NS_PER_SECOND / (double)(now - searching->began_at));
}

/* ---- Silent runs ---- */

/* A script's fault is apt to be the same under every seed, so each message is passed on once. */
static void pass_messages(struct searching *searching, const struct run_result *result)
{
    VEC_FOREACH (message, &result->messages) {
        if (searching->messages.count > MOST_MESSAGES || map_get_name(&searching->messages, *message))
            continue;
        map_put_name(&searching->messages, arena_strdup(&searching->arena, *message), searching);
        search_notify(searching->search, VDTRACE_NOTICE_WARNING, "seed %" PRIu64 ": %s", result->seed,
                      searching->messages.count > MOST_MESSAGES ? "further messages are left out" : *message);
    }
}

static bool take_output(struct searching *searching, const struct run_result *result, bool with_records)
{
    dtrace_hdl_t *const dtp = searching->search->dtp;
    const struct span printed = {(const uint8_t *)text_string(&result->printed),
                                 with_records ? result->printed.length : 0};
    if (printed.size)
        search_notify(searching->search, VDTRACE_NOTICE_PROGRESS, "%s", "");
    if (!output_take_part(dtp->output, searching->out, printed, result->harvest, &dtp->error))
        return false;
    if (with_records)
        pass_messages(searching, result);
    return true;
}

/* ---- Failures ---- */

static void pass_lines(const struct search *search, const char *text)
{
    for (size_t length; text && *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        search_notify(search, VDTRACE_NOTICE_WARNING, "%.*s", (int)length, text);
    }
}

static bool show_run(struct searching *searching, const struct run_result *failure)
{
    struct search *const search = searching->search;
    struct search_job *const job = job_create(search, &search->dtp->session.interrupts);
    struct run_result *const shown =
        job_run(job, &(struct run_order){{failure->seed, .schedule = &failure->delays}, .shown_in = searching->out});
    dtrace_hdl_t *const dtp = job_handle(job);
    const bool has_worked = shown->end != RUN_BROKEN;
    if (has_worked) {
        if (vdtrace_crash_report(dtp))
            search_notify(search, VDTRACE_NOTICE_WARNING, "%s", vdtrace_crash_report(dtp));
        if (has_option(searching, OPT_STATS))
            pass_lines(search, vdtrace_statistics(dtp));
        vdtrace_shut_down(dtp);
    } else {
        error_format(&search->dtp->error, "%s", text_string(&shown->title));
        search->dtp->error.errnum = shown->status;
    }
    if (shown->end <= RUN_FAILED && !streq(text_string(&shown->title), text_string(&failure->title)))
        search_notify(search, VDTRACE_NOTICE_WARNING,
                      "seed %" PRIu64 " has not failed in that way again: has a file that the guest reads changed?",
                      failure->seed);
    run_result_free(shown);
    job_destroy(job);
    return has_worked;
}

static void name_replay(struct searching *searching, const struct run_result *result, struct output_failure *failure)
{
    AUTO_TEXT struct text schedule = {0};
    chaos_schedule_format(&result->delays, &schedule);
    if (searching->search->survey || has_option(searching, OPT_SCHEDULE))
        failure->schedule = arena_strdup(&searching->arena, schedule.data);
    const vdtrace_failure_t told = {failure->title,    failure->status,         failure->seed,
                                    failure->schedule, result->asked_for_input, result->input_size};
    AUTO_FREE char *replay = searching->on_failure ? searching->on_failure(&told, searching->arg) : NULL;
    if (!replay)
        return;
    failure->replay = arena_strdup(&searching->arena, replay);
    search_notify(searching->search, VDTRACE_NOTICE_WARNING, "replay: %s", replay);
}

static bool report_first(struct searching *searching, struct run_result **result, struct output_failure failure)
{
    struct search *const search = searching->search;
    struct explanation explanation = {0};
    AUTO_TEXT struct text story = {0};
    failure.title = arena_strdup(&searching->arena, failure.title);
    search_notify(search, VDTRACE_NOTICE_WARNING, "seed %" PRIu64 " fails: %s", failure.seed, failure.title);
    if (has_option(searching, OPT_MINIMIZE)) {
        search_minimize(search, result);
        search_explain(search, *result, &explanation);
        explanation_describe(&explanation, &story);
    }
    bool has_worked = show_run(searching, *result);
    if (story.length)
        search_notify(search, VDTRACE_NOTICE_WARNING, "%s", story.data);
    name_replay(searching, *result, &failure);
    VEC_PUSH(&searching->failures, failure);
    failure.delays = story.length ? explanation.delays : NULL;
    failure.delay_count = explanation.count;
    has_worked = has_worked && output_print_failure(search->dtp->output, searching->out, &failure, &search->dtp->error);
    explanation_free(&explanation);
    return has_worked;
}

static bool take_failure(struct searching *searching, struct run_result **result)
{
    dtrace_hdl_t *const dtp = searching->search->dtp;
    const struct output_failure failure = {(*result)->seed, text_string(&(*result)->title), (*result)->status,
                                           .count = 1};
    if (searching->failed_runs++ == 0)
        searching->search->status = failure.status;
    VEC_FOREACH (known, &searching->failures) {
        if (streq(known->title, failure.title)) {
            known->count++;
            return take_output(searching, *result, true) &&
                   output_print_failure(dtp->output, searching->out, &failure, &dtp->error);
        }
    }
    if (!has_option(searching, OPT_KEEP_GOING)) {
        pool_stop(searching->pool);
        searching->pool = NULL;
    }
    return take_output(searching, *result, false) && report_first(searching, result, failure);
}

/* A run that never ends may be the bug, so its seed is named. */
static void take_timeout(struct searching *searching, const struct run_result *result)
{
    struct search *const search = searching->search;
    search->status = search->status ?: result->status;
    search_notify(search, VDTRACE_NOTICE_WARNING, "timed out after %g s, in seed %" PRIu64,
                  (double)option_number(&search->dtp->options, OPT_TIMEOUT, 0) / NS_PER_SECOND, result->seed);
    pool_stop(searching->pool);
    searching->pool = NULL;
}

/* ---- The loop ---- */

static bool take_result(struct searching *searching, struct run_result **result)
{
    dtrace_hdl_t *const dtp = searching->search->dtp;
    if ((*result)->end == RUN_BROKEN)
        return error_set(&dtp->error, "seed %" PRIu64 ": %s", (*result)->seed, text_string(&(*result)->title));
    if ((*result)->end == RUN_TIMED_OUT) {
        take_timeout(searching, *result);
        return true;
    }
    searching->runs++;
    return (*result)->end == RUN_FAILED ? take_failure(searching, result) : take_output(searching, *result, true);
}

static bool run_seeds(struct searching *searching)
{
    const struct search *const search = searching->search;
    bool has_worked = true;
    while (has_worked && searching->pool && searching->runs <= search->last_seed - search->first_seed &&
           !search->dtp->session.interrupts) {
        struct run_result *result = pool_take(searching->pool, searching->progress_at);
        has_worked = !result || take_result(searching, &result);
        run_result_free(result);
        show_progress(searching);
    }
    pool_stop(searching->pool);
    search_notify(search, VDTRACE_NOTICE_PROGRESS, "%s", "");
    return has_worked;
}

static bool sum_up(const struct searching *searching)
{
    const struct search *const search = searching->search;
    const uint64_t runs = searching->runs;
    AUTO_TEXT struct text text = {0};
    text_printf(&text, "%" PRIu64 " of %" PRIu64 " seed%s failed", searching->failed_runs, runs, runs == 1 ? "" : "s");
    VEC_FOREACH (failure, &searching->failures)
        text_printf(&text, "\n  %" PRIu64 " (%.3g%%), first with seed %" PRIu64 ": %s", failure->count,
                    100.0 * (double)failure->count / (double)runs, failure->seed, failure->title);
    if (!searching->failed_runs || has_option(searching, OPT_KEEP_GOING))
        search_notify(search, searching->failed_runs ? VDTRACE_NOTICE_WARNING : VDTRACE_NOTICE_INFO, "%s", text.data);
    return output_print_search(search->dtp->output, searching->out, search->first_seed, runs, searching->failures.items,
                               searching->failures.count, &search->dtp->error);
}

int vdtrace_search(dtrace_hdl_t *dtp, FILE *out, vdtrace_failure_f *on_failure, void *arg)
{
    struct search *const search = dtp->search;
    if (!search || !search->is_ready || !out)
        return api_fail(dtp, API_INACTIVE, "vdtrace_search needs a file, and comes once after vdtrace_search_start");
    struct searching searching = {search, out, on_failure, arg, .began_at = host_time_ns()};
    searching.progress_at = searching.began_at + PROGRESS_PERIOD;
    search->is_ready = false;
    search->to_terminal = isatty(fileno(out));
    search->status = EXIT_SUCCESS;
    const bool has_worked =
        output_take_part(dtp->output, out, (struct span){(const uint8_t *)"", 0}, NULL, &dtp->error) &&
        (searching.pool = pool_start(search, &dtp->error)) && run_seeds(&searching) && sum_up(&searching);
    VEC_FREE(&searching.failures);
    map_free(&searching.messages);
    arena_free(&searching.arena);
    return has_worked ? 0 : api_failed(dtp, API_ABORTED);
}
