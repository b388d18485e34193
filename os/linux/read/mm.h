/* A process's address space as Linux keeps it: its mappings, its page tables, and the page cache behind them. */
#pragma once

#include "base/text.h"
#include "os/linux/linux.h"

/* X(ID, struct, member). Some kernels lack some. */
/* clang-format off */
#define MM_MEMBERS(X) \
    X(CONTEXT_ID, mm_struct, context.ctx_id) X(MAP_COUNT, mm_struct, map_count) X(TOTAL_PAGES, mm_struct, total_vm) \
    X(TEXT_PAGES, mm_struct, exec_vm) X(PROGRAM, mm_struct, exe_file) X(TREE, mm_struct, mm_mt.ma_root) \
    X(CODE_START, mm_struct, start_code) \
    X(LIST, mm_struct, mmap) X(VDSO, mm_struct, context.vdso) X(VDSO_IMAGE, mm_struct, context.vdso_image) \
    X(VDSO_DATA, vdso_image, data) X(VDSO_SIZE, vdso_image, size) \
    X(PIVOTS, maple_range_64, pivot) X(SLOTS, maple_range_64, slot) \
    X(GAP_PIVOTS, maple_arange_64, pivot) X(GAP_SLOTS, maple_arange_64, slot) \
    X(VMA_START, vm_area_struct, vm_start) X(VMA_END, vm_area_struct, vm_end) X(VMA_FLAGS, vm_area_struct, vm_flags) \
    X(VMA_FILE, vm_area_struct, vm_file) X(VMA_PAGE, vm_area_struct, vm_pgoff) X(VMA_MM, vm_area_struct, vm_mm) \
    X(VMA_OPERATIONS, vm_area_struct, vm_ops) X(VMA_NEXT, vm_area_struct, vm_next) \
    X(FILE_INODE, file, f_inode) X(FILE_CACHE, file, f_mapping) X(FILE_DENTRY, file, f_path.dentry) \
    X(INODE_SIZE, inode, i_size) X(INODE_SUPER, inode, i_sb) X(INODE_GENERATION, inode, i_generation) \
    X(INODE_TIME_SPEC, inode, i_mtime.tv_nsec) X(INODE_TIME_HIDDEN, inode, __i_mtime.tv_nsec) \
    X(INODE_TIME, inode, i_mtime_nsec) \
    X(CACHE_TREE, address_space, i_pages.xa_head) X(CACHE_PAGES, address_space, nrpages) \
    X(NODE_SHIFT, xa_node, shift) X(NODE_SLOTS, xa_node, slots) \
    X(PAGE_FLAGS, page, flags) X(PAGE_OWNER, page, mapping) X(PAGE_HEAD, page, compound_head) \
    X(PAGE_INDEX, page, index) X(FOLIO_INDEX, folio, index)
/* clang-format on */

enum linux_fact {
#define X(ID, ...) MM_##ID,
    MM_MEMBERS(X)
#undef X
    MM_MEMBER_COUNT,
};

/* Zeroed, it is filled in at the first need. */
struct mm_layout {
    bool known;
    struct linux_field fields[MM_MEMBER_COUNT];
    uint64_t page_struct_size, page_array_pointer;
    uint64_t up_to_date; /* a page's flag */
};

/* The address space of a view's current task. */
struct mm_view {
    struct guest_view *view;
    const struct mm_layout *layout;
    uint64_t mm;
};

/* False for a kernel thread, and without the kernel's types. */
bool mm_view_init(struct mm_view *space, struct guest_view *view, struct mm_layout *layout);
/* 0 if it cannot be read. */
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

struct mapping {
    uint64_t start, end, flags;
    uint64_t file, offset; /* a struct file or 0, and the place in it */
    bool anonymous;
};

/* False if the vm_area_struct is not one of this address space. */
bool mm_read_mapping(const struct mm_view *space, uint64_t vma, struct mapping *mapping);
bool mm_mapping_at(const struct mm_view *space, uint64_t address, struct mapping *mapping);

typedef void mapping_visit_fn(void *context, const struct mapping *mapping);

void mm_visit_mappings(const struct mm_view *space, mapping_visit_fn *visit, void *context);

/* ---- Pages ---- */

enum page_state {
    PAGE_UNTOUCHED, /* the next access faults it in from its file, or as zeros */
    PAGE_SHARED,    /* the page cache's, or the page of zeros */
    PAGE_PRIVATE,   /* anonymous: only this process and its forks have it */
    PAGE_AWAY,      /* swapped out, on the move or protected */
};

enum page_state mm_page_state(const struct mm_view *space, uint64_t address);

/* ---- Files ---- */

struct mapped_file {
    uint64_t file, inode, size;
    uint64_t identity; /* changes with its contents, as far as the inode shows that */
    enum {
        FILE_IN_MEMORY, /* tmpfs or ramfs: what is not in the page cache is a hole */
        FILE_ON_HOST,
        FILE_ON_DISK,
    } home;
};

struct mapped_file mm_file(const struct mm_view *space, uint64_t file);
/* Its path from the root of its own file system, wherever that is mounted. */
bool mm_file_path(const struct mm_view *space, const struct mapped_file *file, struct text *path);
uint64_t mm_cached_page_count(const struct mm_view *space, const struct mapped_file *file);
/* The contents of a page of the file, or NULL if the guest's memory does not hold them. */
const uint8_t *mm_cached_page(const struct mm_view *space, const struct mapped_file *file, uint64_t index);
