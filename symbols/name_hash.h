/*
 * The hash function of the indexes of symbols and types by name. Those are cached, so it is the same in every process.
 */
#pragma once

#include <xxhash.h>

#include "base/util.h"

static inline uint32_t name_bucket(const char *name, size_t length, uint32_t bucket_count)
{
    return (uint32_t)(((XXH3_64bits(name, length) >> 32) * bucket_count) >> 32);
}
