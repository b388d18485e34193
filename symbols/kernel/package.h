/* Debian packages, read in memory. Nothing of one is ever written to the host's file system under its own name. */
#pragma once

#include "base/error.h"
#include "base/text.h"

bool package_has_magic(struct span file);

/* Appends to `members` each regular file for whose path `wanted` holds. More than `limit` bytes in all are an error. */
bool package_extract(struct span file, bool (*wanted)(const char *path), uint64_t limit, struct text *members,
                     struct error *err);

struct package_member {
    const char *path;
    struct span contents;
};

/* Takes the first member off what package_extract has appended. False unless a whole one is there. */
bool package_next_member(struct span *members, struct package_member *member);
