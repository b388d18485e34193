/*
 * A digest of what the guest has learnt of a disk or a share. It does not depend on when, how often or in what order
 * the guest asked, so it stays the same when only another input differs.
 */
#pragma once

#include "base/map.h"
#include "vmm/state/snapshot.h"

/* A zeroed one is empty and ready. */
struct content_digest {
    uint64_t digest;
    struct map known; /* the hashes that are already part of `digest` */
};

/* Notes that the guest has read these bytes at `place`, which is any number that names it, such as a disk offset. */
void content_digest_add(struct content_digest *seen, uint64_t place, const void *data, size_t size);
void content_digest_transfer(struct content_digest *seen, struct snapshot *snapshot);
void content_digest_free(struct content_digest *seen);
