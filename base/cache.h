/*
 * Files that are slow to make, kept under $XDG_CACHE_HOME/vdtrace (or ~/.cache/vdtrace).
 *
 * An entry appears whole or not at all and never changes, so any number of processes may share the folder, and a
 * mapping outlives its entry's eviction. The least recently used go once the folder passes CACHE_MAX_SIZE. Nothing
 * here reports an error: a failure to read is a miss, and a failure to write leaves no entry.
 */
#pragma once

#include "base/util.h"

#define CACHE_MAX_SIZE (2 * GIB)

/*
 * The name of an entry. Start with `{.kind = "boot"}`, then add everything that the entry's contents depend on,
 * including the build id of the code that makes it.
 */
struct cache_key {
    const char *kind; /* a word, which starts the file's name */
    uint64_t hash[2];
};

void cache_key_add(struct cache_key *key, const void *data, size_t size);
void cache_key_add_u64(struct cache_key *key, uint64_t value);
/* `string` may be NULL, which gives another key than any string does. */
void cache_key_add_string(struct cache_key *key, const char *string);
/* Adds a file's identity, size and times without reading it. False if there is no such file. */
bool cache_key_add_file(struct cache_key *key, const char *path);

/* An open entry. cache_open checks all of its bytes, and treats a damaged entry as missing. */
struct cache_entry {
    struct span contents; /* mapped read-only, at a page boundary */
    int fd;               /* for more mappings: the contents start at offset 0 */
};

bool cache_open(const struct cache_key *key, struct cache_entry *entry);
/* A zeroed entry may be closed too. */
void cache_close(struct cache_entry *entry);

/* Stores the parts one after the other. Returns whether the entry is now there. */
bool cache_store(const struct cache_key *key, const struct span *parts, size_t count);

/*
 * Returns the cache folder's path, which the caller frees, or NULL if the environment names none. The folder may not
 * exist yet.
 */
char *cache_directory(void);
