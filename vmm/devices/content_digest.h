/*
 * A digest of what the guest has learnt of a disk or a share. It does not depend on when, how often or in what order
 * the guest asked, so it stays the same when only another input differs.
 */
#pragma once

#include "base/map.h"

/* Zeroed, it is empty. */
struct content_digest {
    uint64_t digest;
    struct map known;
};

/* That `subject`, such as a sector's number, holds these bytes. */
void content_digest_add(struct content_digest *facts, uint64_t subject, const void *data, size_t size);
void content_digest_free(struct content_digest *facts);
