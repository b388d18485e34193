#include "dif/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"

#define FEWEST_SLOTS 8

struct dif_key dif_key_of(const uint64_t *words, size_t count)
{
    /* With a constant length the compiler keeps only a few instructions of the function. */
    return (struct dif_key){words, count,
                            count == 1 ? XXH3_64bits(words, sizeof *words) : XXH3_64bits(words, count * sizeof *words)};
}

struct dif_entry *dif_entry_create(struct dif_key key, size_t value_words)
{
    return dif_entry_renew(must_malloc(sizeof(struct dif_entry) + (key.count + value_words) * sizeof(uint64_t)), key,
                           value_words);
}

struct dif_entry *dif_entry_renew(struct dif_entry *entry, struct dif_key key, size_t value_words)
{
    *entry = (struct dif_entry){.key_words = (uint32_t)key.count};
    for (size_t i = 0; i < key.count; i++)
        entry->data[i] = key.words[i];
    if (value_words)
        memset(dif_entry_value(entry), 0, value_words * sizeof *entry->data);
    return entry;
}

static void place(struct dif_table *table, struct dif_slot slot)
{
    const size_t mask = table->capacity - 1;
    size_t i = slot.hash & mask;
    while (table->slots[i].entry)
        i = (i + 1) & mask;
    table->slots[i] = slot;
    table->count++;
}

static size_t most_entries(size_t capacity)
{
    return capacity / 8 * 5;
}

void dif_table_reserve(struct dif_table *table, size_t count)
{
    if (count <= most_entries(table->capacity))
        return;
    struct dif_table grown = {.capacity = MAX(table->capacity, FEWEST_SLOTS)};
    while (count > most_entries(grown.capacity))
        grown.capacity *= 2;
    grown.slots = must_calloc_dense(grown.capacity, sizeof *grown.slots);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].entry)
            place(&grown, table->slots[i]);
    free(table->slots);
    *table = grown;
}

void dif_table_insert(struct dif_table *table, uint64_t hash, struct dif_entry *entry)
{
    dif_table_reserve(table, table->count + 1);
    place(table, (struct dif_slot){hash, entry});
}

/* Later entries of the run move back into the hole, so there are no tombstones. */
void dif_table_remove(struct dif_table *table, struct dif_entry *entry)
{
    const size_t mask = table->capacity - 1;
    size_t hole = dif_key_of(entry->data, entry->key_words).hash & mask;
    while (table->slots[hole].entry != entry)
        hole = (hole + 1) & mask;
    for (size_t i = (hole + 1) & mask; table->slots[i].entry; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole].entry = NULL;
    table->count--;
}

void dif_table_free(struct dif_table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        free(table->slots[i].entry);
    free(table->slots);
    *table = (struct dif_table){0};
}
