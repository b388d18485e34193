/* The aggregations since the start: snapshots are merged in, and clear(), trunc() and normalize() work on the sums. */
#include <inttypes.h>

#include "consumer/output/internal.h"

struct total *total_of(struct output *output, const struct dif_aggregation *source)
{
    while (output->totals.count <= source->id)
        VEC_PUSH(&output->totals, NULL);
    struct total **total = &output->totals.items[source->id];
    if (!*total) {
        *total = ARENA_NEW(&output->arena, struct total);
        (*total)->source = source;
        (*total)->zero = ARENA_ARRAY(&output->arena, int64_t, dif_aggregator_words(source));
    }
    return *total;
}

void totals_free(struct output *output)
{
    VEC_FOREACH (total, &output->totals)
        if (*total)
            dif_table_free(&(*total)->table);
    VEC_FREE(&output->totals);
    map_free(&output->modules);
}

/* ---- Merging ---- */

/* The first address that was seen in a module, a source line or a generated function stands for all of them. */
static uint64_t first_address(struct output *output, const char *region, uint64_t space, uint64_t inside)
{
    AUTO_FREE char *name = must_asprintf("%" PRIx64 " %s", space, region);
    uint64_t *address = map_get_name(&output->modules, name);
    if (!address) {
        address = arena_memdup(&output->arena, &inside, sizeof *address);
        map_put_name(&output->modules, arena_strdup(&output->arena, name), address);
    }
    return *address;
}

/* All addresses with one name make one key. Returns whether the key has changed. */
static bool round_symbols(struct output *output, const struct dif_layout *keys, struct dif_entry *entry)
{
    bool changed = false;
    const uint64_t *words = entry->data;
    for (size_t i = 0; i < keys->count; i++) {
        struct dif_value value;
        uint64_t *const packed = &entry->data[words - entry->data];
        words = dif_unpack(words, &keys->fields[i], &value);
        const enum dif_value_kind kind = value.type.kind;
        if (!dif_is_symbol(kind) || kind == DIF_VALUE_UADDR)
            continue;
        uint64_t inside;
        const struct output_symbol symbol = name_look_up(output, kind, &value, &inside);
        const bool by_module = kind == DIF_VALUE_MOD || kind == DIF_VALUE_UMOD;
        if (by_module ? !symbol.module : !symbol.start)
            continue;
        packed[0] |= DIF_SYMBOL_ROUNDED;
        AUTO_TEXT struct text line = {0};
        if (symbol.place.depth) {
            text_printf(&line, "%" PRIx64, symbol.start);
            name_place(&symbol, &line);
        }
        const char *const region = by_module ? symbol.module : symbol.is_generated ? symbol.name : line.data;
        packed[2] = region ? first_address(output, region, value.space, inside) : symbol.start;
        changed = true;
    }
    return changed;
}

static bool has_symbols(const struct dif_layout *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (dif_is_symbol(keys->fields[i].type.kind))
            return true;
    return false;
}

/* Printing takes a cell for each entry, and qsort two pointers. */
static size_t cost_of(const struct total *total, const struct dif_entry *entry)
{
    return dif_entry_cost(entry->key_words + total->loaded->value_words) + sizeof(struct cell) + 2 * sizeof(void *);
}

static void keep_entry(struct output *output, struct total *total, uint64_t hash, struct dif_entry *entry)
{
    if (!dif_budget_take(output->budget, DIF_SHARE_LASTING, cost_of(total, entry))) {
        output_drop_samples(output, 0, entry->word);
        free(entry);
        return;
    }
    entry->word = 0;
    dif_table_insert(&total->table, hash, entry);
}

/* A cleared value is replaced, so that its zero is no sample for min() and max(). */
void total_merge_entry(struct output *output, struct total *total, struct dif_key key, struct dif_entry *entry)
{
    struct dif_entry *known = dif_table_find(&total->table, key);
    if (!known) {
        keep_entry(output, total, key.hash, entry);
        return;
    }
    if (known->mark & MARK_CLEARED)
        memcpy(dif_entry_value(known), dif_entry_value(entry), total->loaded->value_words * sizeof(int64_t));
    else
        dif_aggregator_merge(total->source, dif_entry_value(known), dif_entry_value(entry));
    known->mark &= ~(uint32_t)MARK_CLEARED;
    free(entry);
}

static void merge_increment(struct output *output, struct dif_increment *increment)
{
    struct total *total = total_of(output, increment->aggregation->source);
    const struct dif_layout *keys = &increment->aggregation->keys;
    const bool rounds = has_symbols(keys);
    total->loaded = increment->aggregation;
    /* Slots come in the order of their hashes, which would pile up at one end of a table that is still growing. */
    dif_table_reserve(&total->table, increment->table.count);
    DIF_TABLE_FOREACH (slot, &increment->table) {
        struct dif_key key = {slot->entry->data, slot->entry->key_words, slot->hash};
        if (rounds && round_symbols(output, keys, slot->entry))
            key = dif_key_of(key.words, key.count);
        if (output->harvest)
            harvest_entry(output, increment->aggregation, key, slot->entry);
        total_merge_entry(output, total, key, slot->entry);
        slot->entry = NULL;
    }
}

static void round_again(struct output *output, struct total *total)
{
    struct dif_table old = total->table;
    total->table = (struct dif_table){0};
    dif_table_reserve(&total->table, old.count);
    DIF_TABLE_FOREACH (slot, &old) {
        struct dif_entry *const entry = slot->entry;
        slot->entry = NULL;
        round_symbols(output, &total->loaded->keys, entry);
        const struct dif_key key = dif_key_of(entry->data, entry->key_words);
        if (!dif_table_find(&total->table, key)) {
            dif_table_insert(&total->table, key.hash, entry);
            continue;
        }
        dif_budget_return(output->budget, cost_of(total, entry));
        if (entry->mark & MARK_CLEARED)
            free(entry);
        else
            total_merge_entry(output, total, key, entry);
    }
    dif_table_free(&old);
}

/* A program may name the code that it has generated long after that ran. */
static void take_new_names(struct output *output)
{
    const uint64_t known = output->names_version;
    VEC_FOREACH (total, &output->totals)
        if (*total && (*total)->table.count && has_symbols(&(*total)->loaded->keys) &&
            (output->names_version = output->host.names_version(output->host.context)) != known)
            round_again(output, *total);
}

void output_merge(struct output *output, struct dif_snapshot *snapshot)
{
    if (output->host.names_version)
        take_new_names(output);
    if (!snapshot)
        return;
    VEC_FOREACH (increment, &snapshot->increments)
        merge_increment(output, increment);
    for (size_t cpu = 0; cpu < DIF_MOST_CPUS; cpu++)
        output->aggregation_drops[cpu] += snapshot->drops[cpu];
    dif_snapshot_free(snapshot);
}

/* ---- Changes ---- */

static void forget(struct output *output, const struct cell *cell)
{
    if (output->format)
        FORMAT_CALL(output, forget, cell);
}

void total_clear_cell(struct output *output, const struct cell *cell)
{
    forget(output, cell);
    memset(dif_entry_value(cell->entry), 0, cell->total->loaded->value_words * sizeof(int64_t));
    cell->entry->mark = MARK_CLEARED;
}

void total_remove_cell(struct output *output, const struct cell *cell)
{
    forget(output, cell);
    dif_budget_return(output->budget, cost_of(cell->total, cell->entry));
    dif_table_remove(&cell->total->table, cell->entry);
    free(cell->entry);
}

void total_clear(struct output *output, struct total *total)
{
    DIF_TABLE_FOREACH (slot, &total->table)
        total_clear_cell(output, &(struct cell){.total = total, .entry = slot->entry});
}

void total_normalize(struct total *total, int64_t normal)
{
    DIF_TABLE_FOREACH (slot, &total->table)
        slot->entry->word = (uint64_t)normal;
}

void total_truncate(struct output *output, struct total *total, int64_t count)
{
    AUTO_ROWS struct rows rows = {.columns = 1};
    rows_add(&rows, total);
    rows_sort(output, &rows, count < 0 ? ORDER_VALUE : count ? ORDER_VALUE_REVERSE : ORDER_NONE);
    for (size_t i = count < 0 ? 0 - (uint64_t)count : (uint64_t)count; i < rows.cells.count; i++)
        total_remove_cell(output, &rows.cells.items[i]);
    if (!total->table.count)
        dif_table_free(&total->table);
}
