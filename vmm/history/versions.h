/*
 * Versions of an array of pages, such as RAM or a disk. Taking one and going back to one cost only the pages that
 * differ, and versions share all else.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "vmm/vm.h"

/* The pages as they are now. Each is VM_PAGE_SIZE bytes long. A source that fails ends the run itself. */
struct page_source {
    void *context;
    uint64_t page_count;
    void (*read)(void *context, uint64_t number, uint8_t *page);
    void (*write)(void *context, uint64_t number, const uint8_t *page);
    /* Optional. The page must be opened again before it next changes. */
    void (*close)(void *context, uint64_t number);
};

struct versions {
    struct page_source source;
    uint64_t *opened; /* a bit for each page in `changed`; NULL until versions_begin */
    VEC(uint64_t) changed;
    struct map originals;    /* what each page that was ever opened held at versions_begin */
    struct version *current; /* that was last taken or restored */
    uint32_t height;
    uint64_t kept_pages;
};

/* Has the machine's checkpoints cover these pages. The caller frees them, when it is itself destroyed. */
void vmm_add_versions(struct vm *vm, struct versions *versions);

/* A zeroed struct with a source is ready. The source is the first version, which is NULL. */
void versions_begin(struct versions *versions);
void versions_free(struct versions *versions);

static inline bool versions_may_change(const struct versions *versions, uint64_t number)
{
    return likely(!versions->opened) || versions->opened[number / 64] >> number % 64 & 1;
}

void versions_open_closed(struct versions *versions, uint64_t number);

/* Must come before each change to a page. */
static inline void versions_open(struct versions *versions, uint64_t number)
{
    if (!versions_may_change(versions, number))
        versions_open_closed(versions, number);
}

struct version *versions_take(struct versions *versions);
void versions_restore(struct versions *versions, struct version *version);
void versions_drop(struct versions *versions, struct version *version);
