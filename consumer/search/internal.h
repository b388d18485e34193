/*
 * A search: one handle's programs and commands, run under many seeds.
 *
 *     job.c        a handle of its own, whose machine restarts for each run
 *     pool.c       a thread for each job, and their results in the order of the seeds
 *     start.c      what a search refuses, the first boot and the survey
 *     search.c     prints the results, and reports failures
 *     minimize.c   cuts a failure's schedule down, and explain.c tells what is left
 *
 * A seed runs in silence, with its records kept in memory. The first to fail with each title runs once more, on a new
 * machine, to be shown. While the jobs run, nothing changes in the handle but its output.
 */
#pragma once

#include "consumer/search/search.h"

struct search {
    dtrace_hdl_t *dtp;
    struct shared_input input;
    struct chaos_survey *survey;    /* NULL unless each seed plans its schedule */
    struct chaos_schedule schedule; /* otherwise that of every seed */
    struct search_job *own_job;     /* for the caller's thread; may be NULL */
    uint64_t first_seed, last_seed;
    bool is_ready; /* for vdtrace_search */
    bool to_terminal;
    int status;
};

/* ---- job.c ---- */

enum run_end {
    RUN_PASSED,
    RUN_FAILED,
    RUN_INTERRUPTED,
    RUN_TIMED_OUT,
    RUN_BROKEN, /* by a fault on the host, which `title` names */
};

struct run_order {
    struct vm_variation variation;
    bool is_survey;      /* it has no programs, and ends once the search's survey is sated */
    uint64_t time_limit; /* in guest time, at which it is interrupted; 0 for none */
    FILE *shown_in;      /* or NULL. Such a run must be its job's first, and has the handlers of the search's handle. */
};

struct run_result {
    uint64_t seed;
    enum run_end end;
    int status;
    struct text title;
    struct chaos_schedule delays; /* that have come about */
    uint64_t first_delay, end_time;
    bool asked_for_input;
    size_t input_size;

    struct text printed;
    VEC(char *) messages;
    struct output_harvest *harvest;
};

/* Its runs end once that count is not 0. It is used by one thread at a time. */
struct search_job *job_create(struct search *search, const atomic_uint *interrupts);
void job_set_interrupts(struct search_job *job, const atomic_uint *interrupts);
void job_destroy(struct search_job *job);
/* The handle of the run that is under way. */
dtrace_hdl_t *job_handle(struct search_job *job);
/* Boots the guest, or takes it from the cache, and tells the search's handle of the progress. */
bool job_boot(struct search_job *job, struct error *err);
struct run_result *job_run(struct search_job *job, const struct run_order *order);
void run_result_free(struct run_result *result);

/* ---- pool.c ---- */

/* Takes the search's own job over. */
struct search_pool *pool_start(struct search *search, struct error *err);
/* The next seed's result, for the caller to free. It is NULL if none has come by then, or on a signal. */
struct run_result *pool_take(struct search_pool *pool, uint64_t deadline);
/* Ends the runs that are under way, and the jobs. */
void pool_stop(struct search_pool *pool);

/* ---- start.c ---- */

PRINTF_LIKE(3) void search_notify(const struct search *search, vdtrace_notice_t kind, const char *format, ...);
struct search_job *search_own_job(struct search *search);

/* ---- minimize.c and explain.c ---- */

/* Replaces the failure with one of the same title and fewer, shorter delays, as far as there is time. */
void search_minimize(struct search *search, struct run_result **failure);

struct explanation {
    size_t count;
    struct output_delay delays[CHAOS_MAX_DELAYS];
};

void search_explain(struct search *search, const struct run_result *failure, struct explanation *out);
void explanation_describe(const struct explanation *explanation, struct text *out);
void explanation_free(struct explanation *explanation);
