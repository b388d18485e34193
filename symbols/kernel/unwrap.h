/* A kernel's files as they are handed round: plain, compressed, or in a Debian package. */
#pragma once

#include "base/cache.h"
#include "base/error.h"

enum unwrap_goal {
    UNWRAP_KERNEL,
    UNWRAP_DEBUGINFO,
    UNWRAP_MODULES, /* only of a package; the contents are a list for package_next_member */
};

/* A zeroed one may be closed. */
struct unwrapped {
    struct span contents;
    bool is_plain; /* the contents are the file's own bytes */
    bool is_package;

    /* What holds the contents. */
    struct span mapping;
    struct cache_entry entry;
    void *heap;
};

/* Maps the file, and tells what it is. Only a plain file has its contents yet. */
bool unwrap_open(const char *path, struct unwrapped *file, struct error *err);
/* Unpacks the contents, or takes them from the cache. They are empty if a package lacks what is wanted. */
bool unwrap_contents(const char *path, enum unwrap_goal goal, struct unwrapped *file, struct error *err);
void unwrap_close(struct unwrapped *file);
