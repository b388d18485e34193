#include "vmm/devices/content_digest.h"

#include <xxhash.h>

/* This bounds the memory that a guest can take. Past it, a new fact counts each time that it is learnt. */
#define MAX_KNOWN (256 * KIB)

void content_digest_add(struct content_digest *facts, uint64_t subject, const void *data, size_t size)
{
    const uint64_t fact = XXH3_64bits_withSeed(data, size, subject);
    if (map_get(&facts->known, fact))
        return;
    if (facts->known.count < MAX_KNOWN)
        map_put(&facts->known, fact, facts);
    facts->digest += fact;
}

void content_digest_free(struct content_digest *facts)
{
    map_free(&facts->known);
}
