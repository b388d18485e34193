#include <sched.h>

#include "base/thread.h"
#include "consumer/search/internal.h"

/* The jobs wait for a slow seed once they are this far ahead of it. */
#define SEEDS_AHEAD_PER_JOB 256
#define MOST_WAITING_TEXT (64 * MIB)

struct search_worker {
    struct search_pool *pool;
    struct search_job *job;
    pthread_t thread;
};

struct search_pool {
    struct search *search;
    VEC(struct search_worker) workers;
    atomic_uint interrupts;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_room;
    uint64_t next_to_run, next_to_take, last;
    size_t waiting_text, window;
    struct run_result **results; /* by seed, modulo the window */
};

static int bell_of(const struct search_pool *pool)
{
    return pool->search->dtp->session.handover.consumer_bell;
}

static bool claim_seed(struct search_pool *pool, uint64_t *seed)
{
    pthread_mutex_lock(&pool->lock);
    while (!pool->interrupts &&
           (pool->next_to_run - pool->next_to_take >= pool->window || pool->waiting_text > MOST_WAITING_TEXT))
        pthread_cond_wait(&pool->has_room, &pool->lock);
    *seed = pool->next_to_run;
    const bool has_seed = !pool->interrupts && *seed <= pool->last;
    pool->next_to_run += has_seed;
    pthread_mutex_unlock(&pool->lock);
    return has_seed;
}

/* Returns whether the job may go on. */
static bool hand_in(struct search_pool *pool, struct run_result *result)
{
    const bool goes_on = result->end == RUN_PASSED ||
                         (result->end == RUN_FAILED && option_is_set(&pool->search->dtp->options, OPT_KEEP_GOING));
    pthread_mutex_lock(&pool->lock);
    pool->results[result->seed % pool->window] = result;
    pool->waiting_text += result->printed.length;
    pool->last = goes_on ? pool->last : MIN(pool->last, result->seed);
    if (result->seed == pool->next_to_take)
        bell_ring(bell_of(pool));
    pthread_mutex_unlock(&pool->lock);
    return goes_on;
}

static void *work(void *argument)
{
    const struct search_worker *const worker = argument;
    const struct search *const search = worker->pool->search;
    struct chaos_schedule schedule = search->schedule;
    struct run_order order = {.variation.schedule = &schedule};
    while (claim_seed(worker->pool, &order.variation.seed)) {
        if (search->survey)
            chaos_plan(search->survey, order.variation.seed, &schedule);
        if (!hand_in(worker->pool, job_run(worker->job, &order)))
            break;
    }
    return NULL;
}

static size_t job_count(const struct search *search)
{
    cpu_set_t cores;
    const int64_t usual = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return MIN((uint64_t)option_number(&search->dtp->options, OPT_JOBS, usual) - 1,
               search->last_seed - search->first_seed) +
           1;
}

struct search_pool *pool_start(struct search *search, struct error *err)
{
    const size_t count = job_count(search);
    struct search_pool *const pool = must_malloc(sizeof *pool);
    *pool = (struct search_pool){
        .search = search,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .next_to_run = search->first_seed,
        .next_to_take = search->first_seed,
        .last = search->last_seed,
        .window = count * SEEDS_AHEAD_PER_JOB,
        .results = must_calloc(count * SEEDS_AHEAD_PER_JOB, sizeof(struct run_result *)),
    };
    VEC_RESERVE(&pool->workers, count);
    for (; pool->workers.count < count; pool->workers.count++) {
        struct search_worker *const worker = &pool->workers.items[pool->workers.count];
        *worker = (struct search_worker){pool, .job = search_own_job(search)};
        job_set_interrupts(worker->job, &pool->interrupts);
        if (!thread_start(&worker->thread, work, worker)) {
            error_format_errno(err, "cannot start a job's thread");
            job_set_interrupts(worker->job, &search->dtp->session.interrupts);
            pool_stop(pool);
            return NULL;
        }
        search->own_job = NULL;
    }
    return pool;
}

struct run_result *pool_take(struct search_pool *pool, uint64_t deadline)
{
    struct run_result **const place = &pool->results[pool->next_to_take % pool->window];
    pthread_mutex_lock(&pool->lock);
    if (!*place) {
        pthread_mutex_unlock(&pool->lock);
        bell_wait(bell_of(pool), -1, 0, deadline);
        pthread_mutex_lock(&pool->lock);
    }
    struct run_result *const result = *place;
    if (result) {
        *place = NULL;
        pool->next_to_take++;
        pool->waiting_text -= result->printed.length;
        pthread_cond_broadcast(&pool->has_room);
    }
    pthread_mutex_unlock(&pool->lock);
    return result;
}

void pool_stop(struct search_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->interrupts = 1;
    pthread_cond_broadcast(&pool->has_room);
    pthread_mutex_unlock(&pool->lock);
    VEC_FOREACH (worker, &pool->workers) {
        pthread_join(worker->thread, NULL);
        job_destroy(worker->job);
    }
    for (size_t i = 0; i < pool->window; i++)
        run_result_free(pool->results[i]);
    VEC_FREE(&pool->workers);
    free(pool->results);
    free(pool);
}
