/* The aggregations since the last snap. The consumer keeps the totals. */
#include "dif/aggregator.h"
#include "dif/internal.h"

#define SNAP_AT_BYTES (16 * MIB)
/* What DTrace spends on an entry beside its data, and the share of aggsize that its hash table takes. */
#define ENTRY_OVERHEAD 32
#define HASH_SHARE 8

static bool afford_entry(struct dif_runtime *runtime, const struct dif_loaded_aggregation *loaded, struct dif_key key)
{
    const struct dif_config *config = &runtime->config;
    const uint64_t cost = dif_entry_cost(key.count + loaded->value_words);
    if (runtime->interval.bytes + cost > config->maxmem)
        return false;
    if (config->aggsize != DIF_UNSET) {
        uint64_t *used = &runtime->interval.used[runtime->firing.cpu];
        const uint64_t charge = ENTRY_OVERHEAD + loaded->keys.size + loaded->value_words * sizeof(uint64_t);
        if (*used + charge > (uint64_t)(config->aggsize - config->aggsize / HASH_SHARE))
            return false;
        *used += charge;
    }
    runtime->interval.bytes += cost;
    if (config->aggsize == DIF_UNSET && runtime->interval.bytes >= MIN(SNAP_AT_BYTES, config->maxmem / 2))
        runtime->firing.requests |= DIF_MUST_DRAIN;
    return true;
}

/* NULL after a drop. */
static struct dif_entry *create_entry(struct dif_runtime *runtime, struct aggregation *aggregation, struct dif_key key)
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

/* The keys are packed behind the record in the making, and taken off again. */
bool dif_aggregate(struct dif_runtime *runtime, const struct loaded_action *action)
{
    struct aggregation *aggregation = action->aggregation;
    const struct dif_layout *keys = &aggregation->loaded.keys;
    struct dif_words *staging = &runtime->staging;
    const size_t start = staging->count;
    for (size_t i = 0; i < keys->count; i++)
        if (!dif_pack_as(runtime, &action->operands[i], keys->fields[i].type))
            return false;

    uint64_t numbers[] = {0, 1}; /* the sample and the increment */
    for (size_t i = keys->count; i < action->operand_count; i++)
        if (!dif_evaluate(runtime, action->operands[i].code, &numbers[i - keys->count]))
            return false;

    const struct dif_key key = dif_key_of(staging->items + start, staging->count - start);
    staging->count = start;
    struct dif_entry *entry = dif_table_find(&aggregation->table, key);
    if (unlikely(!entry))
        entry = create_entry(runtime, aggregation, key);
    if (entry)
        dif_aggregator_add(aggregation->loaded.source, dif_entry_value(entry), (int64_t)numbers[0],
                           (int64_t)numbers[1]);
    return true;
}

struct dif_snapshot *dif_snap(struct dif_runtime *runtime)
{
    bool dropped = false;
    for (uint32_t cpu = 0; cpu < runtime->config.cpus; cpu++)
        dropped |= runtime->interval.drops[cpu] != 0;
    if (!runtime->interval.touched.count && !dropped)
        return NULL;

    struct dif_snapshot *snapshot = must_calloc(1, sizeof *snapshot);
    VEC_FOREACH (touched, &runtime->interval.touched) {
        struct aggregation *aggregation = *touched;
        VEC_PUSH(&snapshot->increments, (struct dif_increment){&aggregation->loaded, aggregation->table});
        aggregation->expected = aggregation->table.count;
        aggregation->table = (struct dif_table){0};
    }
    memcpy(snapshot->drops, runtime->interval.drops, sizeof snapshot->drops);
    VEC_FREE(&runtime->interval.touched);
    memset(&runtime->interval, 0, sizeof runtime->interval);
    return snapshot;
}
