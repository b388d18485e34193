/* What the aggregations have gained since the last snapshot. The consumer keeps the totals. An entry's `word` counts
 * its samples. */
#include "dif/aggregator.h"
#include "dif/runtime/internal.h"

/* A table with this many entries no longer fits the host's caches. */
#define LARGE_TABLE 8192
/* What DTrace spends on an entry beside its data, and the share of aggsize that its hash table takes. */
#define ENTRY_OVERHEAD 32
#define HASH_SHARE 8

static bool afford_entry(struct dif_runtime *runtime, const struct dif_loaded_aggregation *loaded, struct dif_key key)
{
    const struct dif_config *config = &runtime->config;
    const uint64_t cost = dif_entry_cost(key.count + loaded->value_words);
    uint64_t *used = &runtime->interval.used[runtime->firing.cpu];
    const uint64_t charge =
        ENTRY_OVERHEAD + MAX(loaded->keys.size, key.count * sizeof(uint64_t)) + loaded->value_words * sizeof(uint64_t);
    if ((config->aggsize != DIF_UNSET && *used + charge > (uint64_t)(config->aggsize - config->aggsize / HASH_SHARE)) ||
        !dif_budget_take(&runtime->budget, DIF_SHARE_INTERVAL, cost))
        return false;
    *used += charge;
    runtime->interval.bytes += cost;
    /* A key that the totals have already is paid for twice until the next snap. */
    if (dif_budget_wants_back(&runtime->budget, runtime->interval.bytes))
        runtime->firing.requests |= DIF_MUST_DRAIN;
    return true;
}

/* NULL after a drop. */
static struct dif_entry *create_entry(struct dif_runtime *runtime, struct interval_aggregation *aggregation,
                                      struct dif_key key)
{
    if (!afford_entry(runtime, &aggregation->loaded, key)) {
        dif_count_drop(runtime, &runtime->interval.drops[runtime->firing.cpu]);
        return NULL;
    }
    if (!aggregation->table.count) {
        VEC_PUSH(&runtime->interval.touched, aggregation);
        dif_table_reserve(&aggregation->table, aggregation->expected);
    }
    struct dif_entry *entry = dif_entry_create(key, aggregation->loaded.value_words);
    dif_aggregator_start(aggregation->loaded.source, dif_entry_value(entry));
    dif_table_insert(&aggregation->table, key.hash, entry);
    return entry;
}

static inline void add_to(const struct interval_aggregation *aggregation, struct dif_entry *entry,
                          const uint64_t numbers[2])
{
    const struct dif_aggregation *const source = aggregation->loaded.source;
    entry->word++;
    if (source->function == DIF_AGG_COUNT)
        entry->data[entry->key_words]++;
    else
        dif_aggregator_add(source, dif_entry_value(entry), (int64_t)numbers[0], (int64_t)numbers[1]);
}

/* NULL after a drop. */
static struct dif_entry *add_sample(struct dif_runtime *runtime, struct interval_aggregation *aggregation,
                                    struct dif_key key, const uint64_t numbers[2])
{
    struct dif_entry *const entry = dif_table_find(&aggregation->table, key) ?: create_entry(runtime, aggregation, key);
    if (entry)
        add_to(aggregation, entry, numbers);
    return aggregation->recent = entry;
}

/* ---- Samples for large tables wait a few firings, while their slot and then their entry are fetched ---- */

static void settle(struct dif_runtime *runtime, struct waiting_sample *sample)
{
    if (sample->aggregation)
        add_sample(runtime, sample->aggregation, sample->key, sample->numbers);
    sample->aggregation = NULL;
}

static void put_off(struct dif_runtime *runtime, struct interval_aggregation *aggregation, struct dif_key key,
                    const uint64_t numbers[2])
{
    const size_t turn = runtime->waiting.turn++;
    struct waiting_sample *const sample = &runtime->waiting.samples[turn % WAITING_SAMPLES];
    settle(runtime, sample);
    sample->aggregation = aggregation;
    sample->key = (struct dif_key){sample->words, key.count, key.hash};
    memcpy(sample->words, key.words, key.count * sizeof *key.words);
    memcpy(sample->numbers, numbers, sizeof sample->numbers);
    dif_table_prefetch_slot(&aggregation->table, key.hash);

    const struct waiting_sample *const older =
        &runtime->waiting.samples[(turn + WAITING_SAMPLES / 2) % WAITING_SAMPLES];
    if (older->aggregation)
        dif_table_prefetch_entry(&older->aggregation->table, older->key.hash);
}

/* These are the sample and the increment. */
static inline bool evaluate_numbers(struct dif_runtime *runtime, const struct loaded_action *action,
                                    uint64_t numbers[2])
{
    const size_t keys = action->aggregation->loaded.keys.count;
    for (size_t i = keys; i < action->operand_count; i++)
        if (!dif_evaluate(runtime, action->operands[i].code, &numbers[i - keys]))
            return false;
    return true;
}

/* Returns the entry if the sample is in it by now. */
static struct dif_entry *add_under(struct dif_runtime *runtime, struct interval_aggregation *aggregation,
                                   const uint64_t *words, size_t count, const uint64_t numbers[2])
{
    if (aggregation->table.count >= LARGE_TABLE && count <= WAITING_KEY_WORDS && runtime->config.aggsize == DIF_UNSET) {
        put_off(runtime, aggregation, dif_key_of(words, count), numbers);
        return NULL;
    }
    if (!aggregation->recent || !dif_entry_matches(aggregation->recent, (struct dif_key){words, count, 0}))
        return add_sample(runtime, aggregation, dif_key_of(words, count), numbers);
    add_to(aggregation, aggregation->recent, numbers);
    return aggregation->recent;
}

/* The keys are packed behind the record in the making, and taken off again. `memo` may be NULL. */
static __attribute__((noinline)) bool aggregate_by_keys(struct dif_runtime *runtime, const struct loaded_action *action,
                                                        struct memo *memo)
{
    const struct dif_layout *keys = &action->aggregation->loaded.keys;
    const struct segment *const scratch = &runtime->segments[SEGMENT_SCRATCH];
    struct dif_words *staging = &runtime->staging;
    const size_t start = staging->count, scratch_before = scratch->used;
    const uint64_t drops = runtime->statistics.drops;
    const bool outgrown = runtime->firing.outgrown;
    for (size_t i = 0; i < keys->count; i++)
        if (!dif_pack_as(runtime, &action->operands[i], keys->fields[i].type))
            return false;

    const size_t scratch_taken = scratch->used - scratch_before;
    uint64_t numbers[] = {0, 1};
    if (!evaluate_numbers(runtime, action, numbers))
        return false;
    const size_t count = staging->count - start;
    staging->count = start;
    runtime->firing.outgrown = outgrown;
    struct dif_entry *entry = add_under(runtime, action->aggregation, staging->items + start, count, numbers);
    if (memo && runtime->statistics.drops == drops) {
        entry = entry ?: dif_table_find(&action->aggregation->table, dif_key_of(staging->items + start, count));
        *memo = (struct memo){entry, runtime->snaps, scratch_taken};
    }
    return true;
}

bool dif_aggregate(struct dif_runtime *runtime, const struct loaded_action *action)
{
    if (!action->memo)
        return aggregate_by_keys(runtime, action, NULL);
    struct memo *const memo =
        &CONTAINER_OF(runtime->firing.enabling, struct loaded_enabling, shown)->memos[action->memo - 1];
    struct segment *const scratch = &runtime->segments[SEGMENT_SCRATCH];
    if (!memo->entry || memo->snaps != runtime->snaps || memo->scratch > scratch->capacity - scratch->used)
        return aggregate_by_keys(runtime, action, memo);

    /* What is allocated next gets the same address either way. */
    uint64_t numbers[] = {0, 1};
    scratch->used += memo->scratch;
    if (!evaluate_numbers(runtime, action, numbers))
        return false;
    add_to(action->aggregation, memo->entry, numbers);
    return true;
}

struct dif_snapshot *dif_snap(struct dif_runtime *runtime)
{
    for (size_t i = 0; i < WAITING_SAMPLES; i++)
        settle(runtime, &runtime->waiting.samples[i]);
    bool dropped = false;
    for (uint32_t cpu = 0; cpu < runtime->config.cpus; cpu++)
        dropped |= runtime->interval.drops[cpu] != 0;
    if (!runtime->interval.touched.count && !dropped)
        return NULL;

    struct dif_snapshot *snapshot = must_calloc(1, sizeof *snapshot);
    VEC_FOREACH (touched, &runtime->interval.touched) {
        struct interval_aggregation *aggregation = *touched;
        VEC_PUSH(&snapshot->increments, (struct dif_increment){&aggregation->loaded, aggregation->table});
        aggregation->expected = aggregation->table.count;
        aggregation->table = (struct dif_table){0};
        aggregation->recent = NULL;
    }
    runtime->snaps++;
    memcpy(snapshot->drops, runtime->interval.drops, sizeof snapshot->drops);
    VEC_FREE(&runtime->interval.touched);
    dif_budget_return(&runtime->budget, runtime->interval.bytes);
    memset(&runtime->interval, 0, sizeof runtime->interval);
    return snapshot;
}
