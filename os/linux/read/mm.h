/* A process's address space as Linux keeps it: its mappings, its page tables, and the page cache behind them. */
#pragma once

#include "base/text.h"
#include "os/linux/linux.h"

/* The address space of a view's current task. */
struct mm_view {
    struct guest_view *view;
    uint64_t mm;
};

/* False for a kernel thread, and if the kernel lacks a fact that this needs. */
bool mm_view_init(struct mm_view *space, struct guest_view *view);
/* linux_get, for a `base` that must be a kernel address. */
uint64_t mm_get(const struct mm_view *space, uint64_t base, enum linux_fact member);

/* ---- Mappings ---- */

/* Linux's VM_ flags. */
enum {
    MAPPING_READ = 0x1,
    MAPPING_WRITE = 0x2,
    MAPPING_EXEC = 0x4,
    MAPPING_SHARED = 0x8,
    MAPPING_MAY_WRITE = 0x20,
    MAPPING_USERFAULT = 0x200,
};

struct mm_mapping {
    uint64_t start, end, flags;
    uint64_t file, offset; /* a struct file or 0, and the place in it */
    bool anonymous;
};

/* False if the vm_area_struct is not one of this address space. */
bool mm_read_mapping(const struct mm_view *space, uint64_t vma, struct mm_mapping *mapping);
bool mm_mapping_at(const struct mm_view *space, uint64_t address, struct mm_mapping *mapping);

typedef void mapping_visit_fn(void *context, const struct mm_mapping *mapping);

void mm_visit_mappings(const struct mm_view *space, mapping_visit_fn *visit, void *context);

/* ---- Pages ---- */

enum page_state {
    PAGE_UNTOUCHED, /* the next access faults it in from its file, or as zeros */
    PAGE_SHARED,    /* the page cache's, or the page of zeros */
    PAGE_PRIVATE,   /* anonymous: only this process and its forks have it */
    PAGE_AWAY,      /* swapped out, on the move or protected */
};

enum page_state mm_page_state(const struct mm_view *space, uint64_t address);
/* Whether that struct page is in the page cache. */
bool mm_page_is_of_file(struct guest_view *view, uint64_t page);

/* ---- Files ---- */

struct mapped_file {
    uint64_t file; /* or 0 if it was found by its name */
    uint64_t inode, dentry, cache, size;
    uint64_t number, nanoseconds; /* of the inode, and of its mtime */
    uint64_t identity;            /* changes with its contents, as far as the inode shows that */
    enum {
        FILE_IN_MEMORY, /* tmpfs or ramfs: what is not in the page cache is a hole */
        FILE_ON_HOST,
        FILE_ON_DISK,
    } home;
};

struct mapped_file mm_file(const struct mm_view *space, uint64_t file);
struct mapped_file mm_file_of_inode(const struct mm_view *space, uint64_t inode, uint64_t dentry, uint64_t cache);
/* The file at an absolute path of the view's process, if the kernel has it cached. Symbolic links are not followed. */
bool mm_look_up(const struct mm_view *space, const char *path, struct mapped_file *file);
/* Its path from the root of its own file system, wherever that is mounted. */
bool mm_file_path(const struct mm_view *space, const struct mapped_file *file, struct text *path);
uint64_t mm_cached_page_count(const struct mm_view *space, const struct mapped_file *file);
/* The contents of a page of the file, or NULL if the guest's memory does not hold them. */
const uint8_t *mm_cached_page(const struct mm_view *space, const struct mapped_file *file, uint64_t index);
