/*
 * From a seed to a schedule. Most races need one or two delays at the right places, and a delay elsewhere seldom does
 * harm, so a schedule tries several places at once. No rule here suits every bug, so each is followed only at times.
 */
#include "base/random.h"
#include "vmm/chaos/survey.h"

#define SHORTEST_DELAY 200
/* About how long a scheduler lets one thread run while another waits. */
#define TIME_SLICE (8 * NS_PER_MS)
#define MOST_COUNTED_EVENTS 1024
#define FEW_SITES 6

struct planner {
    const struct chaos_survey *survey;
    uint64_t random;
};

static uint64_t below(struct planner *planner, uint64_t bound)
{
    return random_next(&planner->random) % MAX(bound, 1);
}

static bool one_in(struct planner *planner, uint64_t count)
{
    return below(planner, count) == 0;
}

/* Each doubling from `least` is as likely as the next. */
static uint64_t on_any_scale(struct planner *planner, uint64_t least, uint64_t most)
{
    const uint32_t doublings = 64 - __builtin_clzll(MAX(most / least, 1));
    const uint64_t start = least << below(planner, doublings), value = start + below(planner, start);
    return MIN(value, most);
}

/* ---- Where ---- */

static const struct surveyed_site *by_weight(struct planner *planner, struct site_group group)
{
    const uint64_t *const sums = planner->survey->weights.items;
    const uint64_t before = group.start ? sums[group.start - 1] : 0;
    const uint64_t drawn = before + below(planner, sums[group.end - 1] - before);
    while (sums[group.start] <= drawn)
        group.start++;
    return planner->survey->candidates.items[group.start];
}

/* Each has the same share, unless it has only a few sites to try. */
static struct site_group any_region(struct planner *planner)
{
    struct site_group region;
    do
        region = planner->survey->regions.items[below(planner, planner->survey->regions.count)];
    while (below(planner, FEW_SITES) >= region.end - region.start);
    return region;
}

static struct site_group any_page(struct planner *planner, struct site_group region)
{
    const struct site_group *first = planner->survey->pages.items, *last;
    while (first->start < region.start)
        first++;
    for (last = first; last->end < region.end;)
        last++;
    return first[below(planner, last - first + 1)];
}

/* ---- How long ---- */

static uint64_t longest_for(const struct planner *planner, bool in_program, uint64_t gap)
{
    const uint64_t slices = TIME_SLICE * (planner->survey->most_threads + 1);
    return in_program ? MIN(4 * (slices + gap), CHAOS_MOST_FOR_PROGRAM) : CHAOS_MOST_FOR_KERNEL;
}

static uint64_t duration_for(struct planner *planner, bool in_program, struct site_sample sample)
{
    const uint64_t most = longest_for(planner, in_program, sample.gap);
    if (one_in(planner, 3))
        return on_any_scale(planner, SHORTEST_DELAY, most);
    /* The other thread may have to wait for this one's vCPU, and for its turn there. */
    if (!sample.gap || ((sample.on_one_cpu || in_program) && one_in(planner, 2)))
        return on_any_scale(planner, TIME_SLICE, most);
    const uint64_t past_the_other =
        sample.gap + on_any_scale(planner, sample.gap / 4 + SHORTEST_DELAY, 16 * (uint64_t)sample.gap + TIME_SLICE);
    return MIN(past_the_other, most);
}

/* ---- Strategies ---- */

static struct chaos_delay delay_at(struct planner *planner, const struct surveyed_site *site)
{
    const struct site_sample sample = site->samples[below(planner, MIN(site->conflicts, SAMPLES_OF_SITE))];
    struct chaos_delay delay = {one_in(planner, 4) ? DELAY_GATE : DELAY_HOLD, site->site, .nth = sample.nth};
    if (one_in(planner, 3))
        delay.nth = delay.kind == DELAY_GATE ? 1 : 1 + below(planner, site->most_executions);
    delay.duration = duration_for(planner, site->site & SITE_IN_PROGRAM, sample);
    return delay;
}

/* It needs no survey, and may lie past the end of one that was cut short. */
static struct chaos_delay blind_delay(struct planner *planner)
{
    const struct chaos_survey *const survey = planner->survey;
    const uint32_t cpu = (uint32_t)below(planner, survey->cpus);
    struct chaos_delay delay = {DELAY_STEP, cpu, .nth = 1 + below(planner, survey->instructions[cpu])};
    uint64_t most = CHAOS_MOST_FOR_KERNEL;
    if (survey->disks && one_in(planner, 2)) {
        delay = (struct chaos_delay){DELAY_DISK, .where = (uint32_t)below(planner, survey->disks)};
    } else if (survey->cpus > 1 && one_in(planner, 2)) {
        delay.kind = DELAY_WAKE;
        most = CHAOS_MOST_UNINTERRUPTED;
    } else if (chaos_survey_is_sated(survey)) {
        delay.nth <<= below(planner, 6);
    }
    if (delay.kind != DELAY_STEP)
        delay.nth = on_any_scale(planner, 1, MOST_COUNTED_EVENTS);
    delay.duration = on_any_scale(planner, most / 256, most);
    return delay;
}

/* Delays of one scale at many neighbouring sites put the threads that pass there in any order. */
static void shuffle(struct planner *planner, struct site_group page, struct chaos_schedule *schedule)
{
    const struct surveyed_site *const *const sites = planner->survey->candidates.items;
    const bool in_program = sites[page.start]->site & SITE_IN_PROGRAM;
    const uint64_t longest = longest_for(planner, in_program, 0);
    const uint64_t scale = on_any_scale(planner, in_program ? longest / 4 : longest / 1024, longest);
    const size_t most = (page.end - page.start) / 2 + 1 + below(planner, FEW_SITES);
    for (size_t i = page.start, wanted = MIN(most, CHAOS_MAX_DELAYS); i < page.end; i++) {
        if (below(planner, page.end - i) >= wanted)
            continue;
        struct chaos_delay delay = delay_at(planner, sites[i]);
        if (one_in(planner, 2))
            delay = (struct chaos_delay){DELAY_GATE, delay.where, .nth = 1};
        delay.duration = 1 + below(planner, scale);
        schedule->delays[schedule->count++] = delay;
        wanted--;
    }
}

void chaos_plan(const struct chaos_survey *survey, uint64_t seed, struct chaos_schedule *schedule)
{
    enum strategy {
        BLIND,
        SCATTERED,
        IN_REGION,
        IN_PAGE,
        SHUFFLED,
    };
    static const enum strategy strategies[] = {BLIND,     SCATTERED, SCATTERED, IN_REGION,
                                               IN_REGION, IN_PAGE,   SHUFFLED,  SHUFFLED};
    struct planner planner = {survey, random_start(seed, RANDOM_CHAOS)};
    const enum strategy strategy = survey->regions.count ? strategies[below(&planner, ARRAY_LEN(strategies))] : BLIND;
    struct site_group group = strategy >= IN_REGION ? any_region(&planner) : (struct site_group){0};
    if (strategy >= IN_PAGE)
        group = any_page(&planner, group);

    schedule->count = 0;
    if (strategy == SHUFFLED) {
        shuffle(&planner, group, schedule);
        return;
    }
    schedule->count = strategy == IN_PAGE ? on_any_scale(&planner, 1, 4) : on_any_scale(&planner, 4, CHAOS_MAX_DELAYS);
    for (size_t i = 0; i < schedule->count; i++) {
        if (strategy == BLIND) {
            schedule->delays[i] = blind_delay(&planner);
            continue;
        }
        struct site_group within = strategy == SCATTERED ? any_region(&planner) : group;
        if (strategy != IN_PAGE && one_in(&planner, 2))
            within = any_page(&planner, within);
        schedule->delays[i] = delay_at(&planner, by_weight(&planner, within));
    }
}
