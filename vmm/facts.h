/*
 * A digest of what the guest has learnt of a disk or a share. It does not depend on when, how often or in what order
 * the guest asked, so it stays the same when only another input differs.
 */
#pragma once

#include "base/map.h"

/* Zeroed, it is empty. */
struct facts {
    uint64_t digest;
    struct map known;
};

/* That `subject`, such as a sector's number, holds these bytes. */
void facts_add(struct facts *facts, uint64_t subject, const void *data, size_t size);
void facts_free(struct facts *facts);
