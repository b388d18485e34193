#include "vmm/devices/content_digest.h"

#include <xxhash.h>

/* This bounds the memory that a guest can take. Past it, new contents count again each time that they are read. */
#define MAX_KNOWN (256 * KIB)

void content_digest_add(struct content_digest *seen, uint64_t place, const void *data, size_t size)
{
    const uint64_t hash = XXH3_64bits_withSeed(data, size, place);
    if (map_get(&seen->known, hash))
        return;
    if (seen->known.count < MAX_KNOWN)
        map_put(&seen->known, hash, seen);
    seen->digest += hash;
}

void content_digest_transfer(struct content_digest *seen, struct snapshot *snapshot)
{
    uint64_t count = seen->known.count, hash = 0;
    SNAPSHOT_FIELD(snapshot, seen->digest);
    SNAPSHOT_FIELD(snapshot, count);
    if (!snapshot->restoring) {
        MAP_FOREACH (entry, &seen->known)
            SNAPSHOT_FIELD(snapshot, entry->key);
    }
    for (; snapshot->restoring && !snapshot->failed && count; count--) {
        SNAPSHOT_FIELD(snapshot, hash);
        map_put(&seen->known, hash, seen);
    }
}

void content_digest_free(struct content_digest *seen)
{
    map_free(&seen->known);
}
