/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <xxhash.h>

#include "base/alloc.h"

static size_t home_slot(const struct map *map, uint64_t key)
{
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - __builtin_ctzll(map->capacity));
}

static uint64_t hash_name(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

/* The key's entry, or the free slot where it belongs. */
static struct map_entry *find(const struct map *map, uint64_t key, const char *name)
{
    for (size_t slot = home_slot(map, key);; slot = (slot + 1) & (map->capacity - 1)) {
        struct map_entry *entry = &map->entries[slot];
        if (!entry->value || (entry->key == key && (!name || streq(entry->name, name))))
            return entry;
    }
}

static void grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
    larger.entries = must_calloc_dense(larger.capacity, sizeof *larger.entries);
    MAP_FOREACH (entry, map)
        *find(&larger, entry->key, entry->name) = *entry;
    free(map->entries);
    *map = larger;
}

static void put(struct map *map, struct map_entry added)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_entry *entry = find(map, added.key, added.name);
    map->count += !entry->value;
    *entry = added;
}

static void *take(struct map *map, uint64_t key, const char *name)
{
    struct map_entry *entry = map->count ? find(map, key, name) : NULL;
    if (!entry || !entry->value)
        return NULL;
    void *value = entry->value;
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    /* Close the hole with each later entry whose probe sequence passes through it. */
    for (size_t slot = (hole + 1) & mask; map->entries[slot].value; slot = (slot + 1) & mask) {
        if (((slot - home_slot(map, map->entries[slot].key)) & mask) >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole] = (struct map_entry){0};
    map->count--;
    return value;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key, NULL)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    put(map, (struct map_entry){.key = key, .value = value});
}

void *map_remove(struct map *map, uint64_t key)
{
    return take(map, key, NULL);
}

void *map_get_name(const struct map *map, const char *name)
{
    return map->count ? find(map, hash_name(name), name)->value : NULL;
}

void map_put_name(struct map *map, const char *name, void *value)
{
    put(map, (struct map_entry){.key = hash_name(name), .name = name, .value = value});
}

void *map_remove_name(struct map *map, const char *name)
{
    return take(map, hash_name(name), name);
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    for (size_t slot = previous ? (size_t)(previous - map->entries) + 1 : 0; slot < map->capacity; slot++)
        if (map->entries[slot].value)
            return &map->entries[slot];
    return NULL;
}
