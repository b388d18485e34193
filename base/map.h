/*
 * A hash table to non-null pointers, from integers or from strings (one kind in each map). A zeroed map is empty
 * and ready. String keys are not copied and must outlive their entry. The order of iteration depends on the keys'
 * contents only.
 */
#pragma once

#include "base/util.h"

struct map_entry {
    uint64_t key; /* the integer, or the hash of `name` */
    const char *name;
    void *value; /* NULL in a free slot */
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* map_get returns NULL if there is no entry. map_put replaces any entry, and map_remove returns the removed value. */
void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);

void *map_get_name(const struct map *map, const char *name);
void map_put_name(struct map *map, const char *name, void *value);
void *map_remove_name(struct map *map, const char *name);

void map_free(struct map *map);

/* Returns the entry after `previous`, or NULL after the last. Pass NULL to get the first. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

/* The body must not add or remove entries. */
#define MAP_FOREACH(entry, map) for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
