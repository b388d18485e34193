/*
 * A hash table whose keys are runs of words: it holds a dynamic variable or an aggregation. It probes linearly, and a
 * slot has the whole hash, so that a miss or a resize touches no entry. Entries never move, and may be handed from one
 * table to another. A zeroed table is empty and ready.
 */
#pragma once

#include "base/util.h"

struct dif_entry {
    uint32_t key_words;
    uint32_t mark; /* the table's owner may keep what it likes here and in `word` */
    uint64_t word;
    uint64_t data[]; /* the key, then the value */
};

struct dif_slot {
    uint64_t hash;
    struct dif_entry *entry; /* NULL if it is free */
};

struct dif_table {
    struct dif_slot *slots;
    size_t count, capacity;
};

struct dif_key {
    const uint64_t *words;
    size_t count;
    uint64_t hash;
};

struct dif_key dif_key_of(const uint64_t *words, size_t count);

/* Returns an entry with a copy of the key and a zeroed value, to be inserted or freed with free(). */
struct dif_entry *dif_entry_create(struct dif_key key, size_t value_words);
/* The same in the memory of an entry of that size. */
struct dif_entry *dif_entry_renew(struct dif_entry *entry, struct dif_key key, size_t value_words);

static inline int64_t *dif_entry_value(struct dif_entry *entry)
{
    return (int64_t *)entry->data + entry->key_words;
}

/* What an entry costs the host, with its share of the slots and malloc's header. */
static inline size_t dif_entry_cost(size_t words)
{
    return sizeof(struct dif_entry) + words * sizeof(uint64_t) + 3 * sizeof(struct dif_slot);
}

static inline bool dif_entry_matches(const struct dif_entry *entry, struct dif_key key)
{
    if (entry->key_words != key.count)
        return false;
    for (size_t i = 0; i < key.count; i++)
        if (entry->data[i] != key.words[i])
            return false;
    return true;
}

static inline struct dif_entry *dif_table_find(const struct dif_table *table, struct dif_key key)
{
    if (!table->count)
        return NULL;
    for (size_t i = key.hash;; i++) {
        const struct dif_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->entry || (slot->hash == key.hash && dif_entry_matches(slot->entry, key)))
            return slot->entry;
    }
}

/* These two need a table that is not empty. Unless they are inlined early, gcc takes them for having no effect. */
static inline __attribute__((always_inline)) void dif_table_prefetch_slot(const struct dif_table *table, uint64_t hash)
{
    __builtin_prefetch(&table->slots[hash & (table->capacity - 1)]);
    __builtin_prefetch(&table->slots[(hash + 2) & (table->capacity - 1)]);
}

static inline __attribute__((always_inline)) void dif_table_prefetch_entry(const struct dif_table *table, uint64_t hash)
{
    const struct dif_slot *slot;
    for (size_t i = hash; (slot = &table->slots[i & (table->capacity - 1)])->entry; i++) {
        if (slot->hash == hash) {
            __builtin_prefetch(slot->entry);
            __builtin_prefetch(&slot->entry->data[1]);
            return;
        }
    }
}

/* The first slot with an entry after `previous`, which is NULL to begin. */
static inline struct dif_slot *dif_table_next(const struct dif_table *table, const struct dif_slot *previous)
{
    for (size_t i = previous ? (size_t)(previous - table->slots) + 1 : 0; i < table->capacity; i++)
        if (table->slots[i].entry)
            return &table->slots[i];
    return NULL;
}

#define DIF_TABLE_FOREACH(slot, table)                                                                                 \
    for (struct dif_slot *slot = dif_table_next(table, NULL); slot; slot = dif_table_next(table, slot))

/* Makes room for `count` entries in all. */
void dif_table_reserve(struct dif_table *table, size_t count);
/* The table must not hold the entry's key already. */
void dif_table_insert(struct dif_table *table, uint64_t hash, struct dif_entry *entry);
/* The entry is the caller's then. */
void dif_table_remove(struct dif_table *table, struct dif_entry *entry);
void dif_table_free(struct dif_table *table);
