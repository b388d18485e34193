/* Open files and their names. */
#include <inttypes.h>
#include <linux/magic.h>

#include "base/vec.h"
#include "os/linux/linux.h"

/* Most file systems stop at 255 bytes, FUSE at 1,024. */
#define USUAL_NAME 64
#define MAX_NAME 1025
#define MAX_STEPS 65536
#define MAX_MOUNTS 65536
#define INIT_PID 1
#define PIDFD_MAGIC 0x50494446

uint64_t linux_file_of_descriptor(struct guest_view *view, uint64_t descriptor)
{
    const uint64_t files = linux_get(view, linux_current(view), LINUX_TASK_FILES);
    const uint64_t table = linux_get(view, files, LINUX_FILES_TABLE);
    uint64_t file;
    if (descriptor >= linux_get(view, table, LINUX_FDTABLE_SIZE) ||
        !view_read_u64(view, linux_get(view, table, LINUX_FDTABLE_FILES) + descriptor * sizeof file, &file))
        return 0;
    return file;
}

static bool dentry_name(struct guest_view *view, uint64_t dentry, char name[MAX_NAME])
{
    const uint64_t address = linux_get(view, dentry, LINUX_DENTRY_NAME);
    return view_read_string(view, address, name, USUAL_NAME) &&
           (strlen(name) < USUAL_NAME - 1 || view_read_string(view, address, name, MAX_NAME));
}

/* ---- Files that are in no tree ---- */

/* The dentry leads to the namespace's operations until Linux 6.8, and the inode from then on. */
static bool namespace_kind(struct guest_view *view, uint64_t dentry, char name[MAX_NAME])
{
    const uint64_t namespace = linux_get(view, linux_get(view, dentry, LINUX_DENTRY_INODE), LINUX_INODE_DATA);
    const uint64_t operations =
        linux_get(view, namespace, LINUX_NAMESPACE_OPERATIONS) ?: linux_get(view, dentry, LINUX_DENTRY_DATA);
    return view_read_string(view, linux_get(view, operations, LINUX_NAMESPACE_KIND), name, MAX_NAME);
}

/* Such a file has a function that makes its name. This says what each of those functions would. */
static bool name_pseudo_file(struct guest_view *view, uint64_t dentry, struct text *out)
{
    const uint64_t inode = linux_get(view, linux_get(view, dentry, LINUX_DENTRY_INODE), LINUX_INODE_NUMBER);
    char name[MAX_NAME];
    if (!dentry_name(view, dentry, name))
        return false;
    switch (linux_get(view, linux_get(view, dentry, LINUX_DENTRY_SUPER), LINUX_SUPER_MAGIC)) {
    case PIPEFS_MAGIC: text_printf(out, "pipe:[%" PRIu64 "]", inode); break;
    case SOCKFS_MAGIC: text_printf(out, "socket:[%" PRIu64 "]", inode); break;
    case ANON_INODE_FS_MAGIC: text_printf(out, "anon_inode:%s", name); break;
    case PIDFD_MAGIC: text_puts(out, "anon_inode:[pidfd]"); break;
    case DMA_BUF_MAGIC: text_printf(out, "/%s:", name); break;
    case NSFS_MAGIC:
        if (!namespace_kind(view, dentry, name))
            return false;
        text_printf(out, "%s:[%" PRIu64 "]", name, inode);
        break;
    default: text_printf(out, "/%s (deleted)", name); break;
    }
    return true;
}

/* ---- The tree ---- */

struct tree_place {
    uint64_t mount, dentry; /* a struct mount, not the vfsmount inside it */
};

static struct tree_place place_of(struct guest_view *view, uint64_t path)
{
    return (struct tree_place){
        linux_get(view, path, LINUX_PATH_MOUNT) - linux_offset(view->guest, LINUX_MOUNT_PUBLIC),
        linux_get(view, path, LINUX_PATH_DENTRY),
    };
}

/* Before there is an init, and once it has exited, the root is that of the kernel's first task. */
static struct tree_place root_of_init(struct guest_view *view)
{
    const uint64_t fs = linux_get(view, linux_find_process(view, INIT_PID), LINUX_TASK_FS)
                            ?: linux_get(view, linux_next_process(view, 0), LINUX_TASK_FS);
    return place_of(view, fs ? fs + linux_offset(view->guest, LINUX_FS_ROOT) : 0);
}

/* The way up from a place. */
struct climb {
    VEC(uint64_t) dentries; /* those whose names make the path, the last first */
    enum {
        CLIMB_REACHED_ROOT,
        CLIMB_ENDED_ELSEWHERE,
        CLIMB_FAILED,
    } end;
};

struct namer {
    struct guest_view *view;
    struct tree_place root;
    uint32_t steps; /* of all its climbs */
};

static void climb_free(struct climb *climb)
{
    VEC_FREE(&climb->dentries);
}

#define AUTO_CLIMB __attribute__((cleanup(climb_free)))

static void climb_from(struct namer *namer, struct tree_place at, struct climb *climb)
{
    struct guest_view *const view = namer->view;
    climb->dentries.count = 0;
    climb->end = CLIMB_FAILED;
    for (; at.dentry && namer->steps < MAX_STEPS; namer->steps++) {
        if (at.dentry == namer->root.dentry && at.mount == namer->root.mount) {
            climb->end = CLIMB_REACHED_ROOT;
            return;
        }
        struct tree_place above = {at.mount, linux_get(view, at.dentry, LINUX_DENTRY_PARENT)};
        bool at_top = above.dentry == at.dentry;
        if (at.dentry == linux_get(view, at.mount, LINUX_MOUNT_ROOT)) {
            above.mount = linux_get(view, at.mount, LINUX_MOUNT_PARENT);
            above.dentry = linux_get(view, at.mount, LINUX_MOUNT_POINT);
            at_top = above.mount == at.mount;
        } else if (!at_top) {
            VEC_PUSH(&climb->dentries, at.dentry);
        }
        if (at_top) {
            climb->end = CLIMB_ENDED_ELSEWHERE;
            return;
        }
        at = above;
    }
}

static void swap_climbs(struct climb *a, struct climb *b)
{
    const struct climb first = *a;
    *a = *b;
    *b = first;
}

static bool same_way(const struct climb *a, const struct climb *b)
{
    return a->dentries.count == b->dentries.count &&
           (!a->dentries.count ||
            memcmp(a->dentries.items, b->dentries.items, a->dentries.count * sizeof *a->dentries.items) == 0);
}

/*
 * A place in another mount namespace, or under a detached mount, may be in init's tree too, through another mount of
 * its file system. Of several such mounts this takes one that gives the same name, and else the oldest.
 */
static void find_way_from_root(struct namer *namer, uint64_t dentry, struct climb *own)
{
    struct guest_view *const view = namer->view;
    const uint64_t super = linux_get(view, dentry, LINUX_DENTRY_SUPER);
    /* The mounts are on a circular list, oldest first, or else each points at the next older one. */
    const struct linux_finding *const next = linux_fact(view->guest, LINUX_MOUNT_NEXT_INSTANCE);
    const bool newest_first = next->alternative != 0;
    const uint64_t head = super + linux_offset(view->guest, LINUX_SUPER_MOUNTS);
    AUTO_CLIMB struct climb best = {.end = CLIMB_FAILED}, other = {0};

    uint64_t link = linux_get(view, super, LINUX_SUPER_MOUNTS);
    for (uint32_t i = 0; link && link != head && i < MAX_MOUNTS; i++) {
        const uint64_t mount = newest_first ? link : link - next->value;
        link = linux_get(view, mount, LINUX_MOUNT_NEXT_INSTANCE);
        climb_from(namer, (struct tree_place){mount, dentry}, &other);
        if (other.end == CLIMB_FAILED)
            own->end = CLIMB_FAILED;
        const bool is_better =
            best.end != CLIMB_REACHED_ROOT || same_way(&other, own) || (newest_first && !same_way(&best, own));
        if (other.end == CLIMB_REACHED_ROOT && is_better)
            swap_climbs(&best, &other);
    }
    if (best.end == CLIMB_REACHED_ROOT)
        swap_climbs(&best, own);
}

/*
 * The file of a mapping under overlayfs has the path of the layer's file, through a mount that is in no tree. Beside it
 * lies the path that the user has opened. Returns the address of that, or 0 if this is no such file's path.
 */
static uint64_t overlay_path_of(struct guest_view *view, uint64_t path)
{
    struct guest *const guest = view->guest;
    if (!linux_has(guest, LINUX_BACKING_USER_PATH))
        return 0;
    const struct tree_place real = place_of(view, path);
    const uint64_t file = path - linux_offset(guest, LINUX_BACKING_PATH);
    if (linux_get(view, real.mount, LINUX_MOUNT_PARENT) != real.mount ||
        linux_get(view, file, LINUX_BACKING_INODE) != linux_get(view, real.dentry, LINUX_DENTRY_INODE))
        return 0;
    const uint64_t opened = file + linux_offset(guest, LINUX_BACKING_USER_PATH);
    const uint64_t super = linux_get(view, linux_get(view, opened, LINUX_PATH_DENTRY), LINUX_DENTRY_SUPER);
    return linux_get(view, super, LINUX_SUPER_MAGIC) == OVERLAYFS_SUPER_MAGIC ? opened : 0;
}

static bool name_place(struct guest_view *view, struct tree_place at, struct text *out)
{
    const bool is_top = linux_get(view, at.dentry, LINUX_DENTRY_PARENT) == at.dentry;
    const bool is_mounted = is_top && at.dentry == linux_get(view, at.mount, LINUX_MOUNT_ROOT);
    if (!is_mounted && linux_get(view, linux_get(view, at.dentry, LINUX_DENTRY_OPERATIONS), LINUX_OPERATIONS_NAMER))
        return name_pseudo_file(view, at.dentry, out);

    struct namer namer = {view, root_of_init(view), 0};
    AUTO_CLIMB struct climb climb = {0};
    climb_from(&namer, at, &climb);
    if (climb.end == CLIMB_ENDED_ELSEWHERE)
        find_way_from_root(&namer, at.dentry, &climb);
    if (climb.end == CLIMB_FAILED)
        return false;

    if (climb.end == CLIMB_ENDED_ELSEWHERE)
        text_puts(out, "(unreachable)");
    if (climb.dentries.count == 0)
        text_putc(out, '/');
    for (size_t i = climb.dentries.count; i-- > 0;) {
        char name[MAX_NAME];
        if (!dentry_name(view, climb.dentries.items[i], name))
            return false;
        text_putc(out, '/');
        text_puts(out, name);
    }
    if (!is_top && !linux_get(view, at.dentry, LINUX_DENTRY_HASHED))
        text_puts(out, " (deleted)");
    return true;
}

bool linux_path_name(struct guest_view *view, uint64_t path, struct text *out)
{
    return name_place(view, place_of(view, overlay_path_of(view, path) ?: path), out);
}

bool linux_dentry_name(struct guest_view *view, uint64_t dentry, uint64_t vfsmount, struct text *out)
{
    const uint64_t mount = vfsmount ? vfsmount - linux_offset(view->guest, LINUX_MOUNT_PUBLIC) : 0;
    return name_place(view, (struct tree_place){mount, dentry}, out);
}

bool linux_file_name(struct guest_view *view, uint64_t file, struct text *out)
{
    struct guest *const guest = view->guest;
    return linux_supports(guest, LINUX_PATHS) &&
           linux_path_name(view, file + linux_offset(guest, LINUX_FILE_DENTRY) - linux_offset(guest, LINUX_PATH_DENTRY),
                           out);
}
