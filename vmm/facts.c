#include "vmm/facts.h"

#include <xxhash.h>

/* This bounds the memory that a guest can take. Past it, a new fact counts each time that it is learnt. */
#define MAX_KNOWN (256 * KIB)

void facts_add(struct facts *facts, uint64_t subject, const void *data, size_t size)
{
    const uint64_t fact = XXH3_64bits_withSeed(data, size, subject);
    if (map_get(&facts->known, fact))
        return;
    if (facts->known.count < MAX_KNOWN)
        map_put(&facts->known, fact, facts);
    facts->digest += fact;
}

void facts_free(struct facts *facts)
{
    map_free(&facts->known);
}
