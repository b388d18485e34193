/*
 * Finds the instructions that touch a word which another thread touches too, with one of the two writing. It does not
 * ask whether a lock orders them: another order may be legal and still show a bug.
 */
#include "vmm/chaos/survey.h"

#include <xxhash.h>

#include "base/random.h"
#include "vmm/vm/internal.h"

#define MOST_RUNS 8
#define MOST_ACCESSES 60000000
/* No run starts once this many have been seen. */
#define ENOUGH_ACCESSES 15000000

#define WORD_SIZE 4
#define WORDS (1u << 20)
#define WAYS 4
#define GENERATIONS (1u << 18)
#define TIME_SHIFT 6
#define REGION_OF_SYSTEM_CALLS UINT32_MAX
#define FULL_WEIGHT 4096

struct execution {
    uint32_t site; /* its number, or 0 */
    uint32_t nth;
};

struct touch {
    struct execution access;
    struct execution call; /* that has led to a locked access, which is where a program asks for a lock */
    struct chaos_thread thread;
    uint32_t time; /* shifted */
    uint32_t cpu;
};

struct shadow_word {
    uint64_t key;
    struct touch write, read; /* the last of each; a write forgets the read */
};

/* What is kept during one run. When it is full, words are forgotten at random. */
struct shadow {
    struct shadow_word words[WORDS];
    uint8_t generations[GENERATIONS]; /* by page: one that is cleared or copied to starts afresh */
    struct execution last_calls[VM_MAX_CPUS][2];
};

/* ---- Sites ---- */

static uint32_t region_of(const struct chaos_access *access)
{
    return (uint32_t)(access->rip >> (access->site & SITE_IN_PROGRAM ? 44 : 28));
}

static struct execution count_execution(struct chaos_survey *survey, const struct chaos_access *access)
{
    uint32_t number = (uint32_t)(uintptr_t)map_get(&survey->sites, access->site);
    if (!number) {
        struct surveyed_site *const site = ARENA_NEW(&survey->arena, struct surveyed_site);
        *site = (struct surveyed_site){access->site, region_of(access),
                                       .page = (uint32_t)XXH3_64bits(access->code_page, 256)};
        number = (uint32_t)survey->numbered.count;
        VEC_PUSH(&survey->numbered, site);
        map_put(&survey->sites, access->site, (void *)(uintptr_t)number);
    }
    struct surveyed_site *const site = survey->numbered.items[number];
    site->executions += site->last_serial != access->serial;
    site->last_serial = access->serial;
    return (struct execution){number, MAX(site->executions, 1)};
}

static void sample(struct chaos_survey *survey, struct execution execution, uint32_t gap, bool on_one_cpu)
{
    struct surveyed_site *const site = survey->numbered.items[execution.site];
    if (!site)
        return;
    const uint64_t place =
        site->conflicts < SAMPLES_OF_SITE ? site->conflicts : random_next(&survey->random) % (site->conflicts + 1);
    site->conflicts++;
    if (place < SAMPLES_OF_SITE)
        site->samples[place] = (struct site_sample){execution.nth, gap, on_one_cpu};
}

/* Under another seed either may come first, so both are worth a delay. */
static void compare(struct chaos_survey *survey, const struct touch *earlier, const struct touch *later)
{
    if (!earlier->access.site || chaos_same_thread(earlier->thread, later->thread))
        return;
    const int64_t apart = (int64_t)(int32_t)(later->time - earlier->time) * (1 << TIME_SHIFT);
    const uint32_t gap = (uint32_t)MIN(MAX(apart, 1), (int64_t)UINT32_MAX);
    const struct execution all[] = {earlier->access, earlier->call, later->access, later->call};
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        sample(survey, all[i], gap, earlier->cpu == later->cpu);
}

/* ---- Words ---- */

/* A kernel's access to a program's page by an address of its own is taken for another word. */
static struct shadow_word *word_of(struct chaos_survey *survey, const struct chaos_access *access)
{
    struct shadow *const shadow = survey->shadow;
    const uint64_t generation = shadow->generations[access->physical / VM_PAGE_SIZE % GENERATIONS];
    const uint64_t key = (access->physical / WORD_SIZE + 1) << 9 | generation << 1 | access->address >> 63;
    uint64_t mixed = key;
    const uint64_t hash = random_next(&mixed);
    struct shadow_word *const ways = &shadow->words[hash % (WORDS / WAYS) * WAYS];
    size_t way = 0;
    while (way < WAYS && ways[way].key && ways[way].key != key)
        way++;
    struct shadow_word *const word = &ways[way < WAYS ? way : hash / WORDS % WAYS];
    if (word->key != key)
        *word = (struct shadow_word){.key = key};
    return word;
}

static void touch_word(struct chaos_survey *survey, const struct chaos_access *access, const struct touch *touch)
{
    struct shadow_word *const word = word_of(survey, access);
    if (access->write || !chaos_same_thread(word->read.thread, touch->thread))
        compare(survey, &word->write, touch);
    if (access->write) {
        compare(survey, &word->read, touch);
        word->write = *touch;
    }
    word->read = access->write ? (struct touch){0} : *touch;
}

static void note_runner(struct chaos_survey *survey, const struct chaos_access *access)
{
    const struct vm *const vm = access->cpu->vm;
    const uint32_t cpu = access->cpu->index;
    survey->cpus = vm->config.cpus;
    survey->disks = (uint32_t)vm->config.disk_count;
    survey->instructions[cpu] = MAX(survey->instructions[cpu], access->serial - vm->delays.state.first_serials[cpu]);
    if (access->site & SITE_IN_PROGRAM && access->thread.own)
        map_put(&survey->threads, (uint64_t)access->thread.space << 32 | access->thread.own, survey);
}

static bool on_access(struct chaos_observer *observer, const struct chaos_access *access)
{
    struct chaos_survey *const survey = CONTAINER_OF(observer, struct chaos_survey, observer);
    struct execution *const last_call =
        &survey->shadow->last_calls[access->cpu->index][!(access->site & SITE_IN_PROGRAM)];
    const struct touch touch = {
        .access = count_execution(survey, access),
        .call = access->kind == CHAOS_LOCKED ? *last_call : (struct execution){0},
        .thread = access->thread,
        .time = (uint32_t)(access->time >> TIME_SHIFT),
        .cpu = access->cpu->index,
    };
    if (access->kind == CHAOS_CALL) {
        *last_call = touch.access;
        note_runner(survey, access);
    } else if (access->kind == CHAOS_SYSTEM_CALL) {
        /* Threads start, wake, end and meet in files there, whatever memory they share. */
        survey->numbered.items[touch.access.site]->region = REGION_OF_SYSTEM_CALLS;
        sample(survey, touch.access, 0, true);
    } else if (access->kind == CHAOS_BULK && access->write && access->physical % VM_PAGE_SIZE == 0) {
        survey->shadow->generations[access->physical / VM_PAGE_SIZE % GENERATIONS]++;
    } else {
        touch_word(survey, access, &touch);
    }
    if (++survey->accesses == MOST_ACCESSES)
        vm_request_stop(access->cpu->vm);
    return !chaos_survey_is_sated(survey);
}

/* ---- Between runs ---- */

static int compare_sites(const void *left, const void *right)
{
    const struct surveyed_site *const a = *(struct surveyed_site *const *)left;
    const struct surveyed_site *const b = *(struct surveyed_site *const *)right;
    const uint32_t keys[][2] = {{a->region, b->region}, {a->page, b->page}, {a->site, b->site}};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

/* Code that runs often has met most orders already. */
static uint64_t weight_of(const struct surveyed_site *site)
{
    return FULL_WEIGHT >> (32 - __builtin_clz(site->most_executions | 1)) / 2 ?: 1;
}

static void list_candidates(struct chaos_survey *survey)
{
    survey->candidates.count = survey->weights.count = survey->regions.count = survey->pages.count = 0;
    for (size_t i = 1; i < survey->numbered.count; i++) {
        struct surveyed_site *const site = survey->numbered.items[i];
        site->most_executions = MAX(site->most_executions, site->executions);
        site->last_serial = site->executions = 0;
        if (site->conflicts)
            VEC_PUSH(&survey->candidates, site);
    }
    VEC_SORT(&survey->candidates, compare_sites);
    const struct surveyed_site *const *const sites = survey->candidates.items;
    for (size_t i = 0; i < survey->candidates.count; i++) {
        const bool starts_region = i == 0 || sites[i]->region != sites[i - 1]->region;
        if (starts_region)
            VEC_PUSH(&survey->regions, (struct site_group){.start = i});
        if (starts_region || sites[i]->page != sites[i - 1]->page)
            VEC_PUSH(&survey->pages, (struct site_group){.start = i});
        VEC_LAST(&survey->regions).end = VEC_LAST(&survey->pages).end = i + 1;
        VEC_PUSH(&survey->weights, (i ? VEC_LAST(&survey->weights) : 0) + weight_of(sites[i]));
    }
}

bool chaos_survey_is_sated(const struct chaos_survey *survey)
{
    return survey->accesses >= MOST_ACCESSES;
}

/* Later runs have delays, and so come to code that the first has missed. */
bool chaos_survey_next_run(struct chaos_survey *survey, struct chaos_schedule *schedule, struct vm_variation *run)
{
    list_candidates(survey);
    survey->most_threads = MAX(survey->most_threads, survey->threads.count);
    map_free(&survey->threads);
    free(survey->shadow);
    survey->shadow = NULL;
    if (survey->runs == MOST_RUNS || survey->accesses >= ENOUGH_ACCESSES)
        return false;
    survey->shadow = must_calloc(1, sizeof *survey->shadow);
    *run = (struct vm_variation){random_next(&survey->random), schedule, &survey->observer};
    schedule->count = 0;
    if (survey->runs++)
        chaos_plan(survey, run->seed, schedule);
    return true;
}

struct chaos_survey *chaos_survey_create(void)
{
    struct chaos_survey *const survey = must_calloc(1, sizeof *survey);
    survey->observer.access = on_access;
    survey->cpus = 1;
    VEC_PUSH(&survey->numbered, NULL);
    return survey;
}

void chaos_survey_destroy(struct chaos_survey *survey)
{
    if (!survey)
        return;
    VEC_FREE(&survey->candidates);
    VEC_FREE(&survey->weights);
    VEC_FREE(&survey->regions);
    VEC_FREE(&survey->pages);
    VEC_FREE(&survey->numbered);
    map_free(&survey->sites);
    map_free(&survey->threads);
    arena_free(&survey->arena);
    free(survey->shadow);
    free(survey);
}
