/* Page tables and the page cache. Both lead to a struct page, of which Linux has one array, by frame number. */
#include <limits.h>
#include <linux/magic.h>
#include <xxhash.h>

#include "os/linux/read/mm.h"

#define DEFAULT_PAGE_ARRAY UINT64_C(0xffffea0000000000)
#define OWNER_KIND_MASK 3
#define OWNER_ANONYMOUS 1
#define MAX_PATH_DEPTH 128

/* An xarray's entry is a pointer, or tagged in its low bits. An internal one is a node, or names a sibling slot. */
#define ENTRY_TAG_MASK 3
#define ENTRY_INTERNAL 2
#define MAX_TREE_HEIGHT 16

static uint64_t page_array(const struct mm_view *space)
{
    uint64_t base;
    const uint64_t pointer = linux_find(space->view->guest, LINUX_PAGE_ARRAY)->value;
    return pointer && view_read_u64(space->view, pointer, &base) ? base : DEFAULT_PAGE_ARRAY;
}

static uint64_t page_struct_size(const struct mm_view *space)
{
    return linux_fact(space->view->guest, LINUX_PAGE_STRUCT_SIZE)->value;
}

/*
 * A tail page has a word with the low bit set. The rest is its head's address, or a mask that makes that of its own.
 * Only a mask has all of its upper half set.
 */
static uint64_t head_of(const struct mm_view *space, uint64_t page)
{
    const uint64_t word = mm_get(space, page, LINUX_PAGE_HEAD);
    return !(word & 1) ? page : word >> 32 == UINT32_MAX ? page & word : word - 1;
}

static enum page_state frame_state(const struct mm_view *space, uint64_t physical)
{
    const uint64_t page = head_of(space, page_array(space) + physical / VM_PAGE_SIZE * page_struct_size(space));
    return (mm_get(space, page, LINUX_PAGE_OWNER) & OWNER_KIND_MASK) == OWNER_ANONYMOUS ? PAGE_PRIVATE : PAGE_SHARED;
}

enum page_state mm_page_state(const struct mm_view *space, uint64_t address)
{
    struct vcpu *cpu = space->view->cpu;
    const uint64_t table = view_page_table(space->view);
    uint64_t physical;
    if (vcpu_translate(cpu, table, address, &physical))
        return frame_state(space, physical);
    return vcpu_page_entry_is_empty(cpu, table, address) ? PAGE_UNTOUCHED : PAGE_AWAY;
}

bool mm_page_is_of_file(struct guest_view *view, uint64_t page)
{
    const struct mm_view space = {.view = view};
    const uint64_t owner = mm_get(&space, head_of(&space, page), LINUX_PAGE_OWNER);
    return owner && !(owner & OWNER_KIND_MASK);
}

/* ---- Files ---- */

struct mapped_file mm_file_of_inode(const struct mm_view *space, uint64_t inode, uint64_t dentry, uint64_t cache)
{
    const uint64_t super = mm_get(space, inode, LINUX_INODE_SUPER);
    const uint64_t size = mm_get(space, inode, LINUX_INODE_SIZE),
                   magic = linux_get(space->view, super, LINUX_SUPER_MAGIC);
    const uint64_t number = linux_get(space->view, inode, LINUX_INODE_NUMBER),
                   nanoseconds = mm_get(space, inode, LINUX_INODE_TIME);
    const uint64_t traits[] = {super, size, number, mm_get(space, inode, LINUX_INODE_GENERATION), nanoseconds};
    return (struct mapped_file){
        .inode = inode,
        .dentry = dentry,
        .cache = cache,
        .size = size,
        .number = number,
        .nanoseconds = nanoseconds,
        .identity = XXH3_64bits(traits, sizeof traits),
        .home = magic == TMPFS_MAGIC || magic == RAMFS_MAGIC ? FILE_IN_MEMORY
                : magic == FUSE_SUPER_MAGIC                  ? FILE_ON_HOST
                                                             : FILE_ON_DISK,
    };
}

struct mapped_file mm_file(const struct mm_view *space, uint64_t file)
{
    struct mapped_file found =
        mm_file_of_inode(space, mm_get(space, file, LINUX_FILE_INODE), mm_get(space, file, LINUX_FILE_DENTRY),
                         mm_get(space, file, LINUX_FILE_CACHE));
    found.file = file;
    return found;
}

static bool append_path(struct guest_view *view, uint64_t dentry, struct text *path, uint32_t depth)
{
    const uint64_t parent = linux_get(view, dentry, LINUX_DENTRY_PARENT);
    if (parent == dentry)
        return true;
    char name[NAME_MAX + 1];
    if (!parent || depth == MAX_PATH_DEPTH || !append_path(view, parent, path, depth + 1) ||
        !view_read_string(view, linux_get(view, dentry, LINUX_DENTRY_NAME), name, sizeof name))
        return false;
    text_printf(path, "/%s", name);
    return true;
}

bool mm_file_path(const struct mm_view *space, const struct mapped_file *file, struct text *path)
{
    return append_path(space->view, file->dentry, path, 0) && path->length;
}

uint64_t mm_cached_page_count(const struct mm_view *space, const struct mapped_file *file)
{
    return mm_get(space, file->cache, LINUX_CACHE_PAGES);
}

static bool is_internal(uint64_t entry)
{
    return (entry & ENTRY_TAG_MASK) == ENTRY_INTERNAL;
}

/* The xarray's entry at `index`, which is 0 if there is none. */
static bool load_entry(const struct mm_view *space, uint64_t head, uint64_t index, uint64_t *entry)
{
    const struct linux_finding *const slots = linux_fact(space->view->guest, LINUX_NODE_SLOTS);
    const uint64_t slot_count = slots->size / sizeof *entry;
    *entry = is_internal(head) || index == 0 ? head : 0;
    for (uint32_t depth = 0; is_internal(*entry); depth++) {
        const uint64_t node = *entry - ENTRY_INTERNAL, shift = mm_get(space, node, LINUX_NODE_SHIFT);
        if (!is_kernel_address(node) || depth == MAX_TREE_HEIGHT || shift >= 64 || !slot_count)
            return false;
        if (depth == 0 && index >> shift >= slot_count) {
            *entry = 0;
            break;
        }
        if (!view_read_u64(space->view, node + slots->value + (index >> shift) % slot_count * sizeof *entry, entry))
            return false;
        if (is_internal(*entry) && *entry >> 2 < slot_count &&
            !view_read_u64(space->view, node + slots->value + (*entry >> 2) * sizeof *entry, entry))
            return false;
    }
    return true;
}

const uint8_t *mm_cached_page(const struct mm_view *space, const struct mapped_file *file, uint64_t index)
{
    static const uint8_t hole[VM_PAGE_SIZE];
    const uint64_t up_to_date = UINT64_C(1) << linux_fact(space->view->guest, LINUX_PAGE_UP_TO_DATE)->value % 64;
    const uint64_t cache = file->cache;
    uint64_t entry;
    if (!cache || !load_entry(space, mm_get(space, cache, LINUX_CACHE_TREE), index, &entry) || entry & ENTRY_TAG_MASK)
        return NULL;
    if (!entry)
        return file->home == FILE_IN_MEMORY ? hole : NULL;

    const uint64_t head = head_of(space, entry);
    if (!(mm_get(space, head, LINUX_PAGE_FLAGS) & up_to_date))
        return NULL;
    const uint64_t first = mm_get(space, head, LINUX_PAGE_INDEX);
    const uint64_t frame = (head - page_array(space)) / page_struct_size(space) + (index - first);
    return vm_physical(space->view->cpu->vm, frame * VM_PAGE_SIZE, VM_PAGE_SIZE);
}
