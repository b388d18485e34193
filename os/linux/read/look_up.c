/* Finds a file by its path among the names that the kernel has cached, which hold all of a tmpfs. */
#include <limits.h>
#include <linux/magic.h>

#include "os/linux/read/mm.h"

#define MAX_SIBLINGS (UINT32_C(1) << 20)
#define MAX_STACKED_MOUNTS 64

static bool is_named(struct guest_view *view, uint64_t dentry, const char *name)
{
    char own[NAME_MAX + 1];
    return view_read_string(view, linux_get(view, dentry, LINUX_DENTRY_NAME), own, sizeof own) && streq(own, name);
}

static uint64_t child_named(struct guest_view *view, uint64_t folder, const char *name)
{
    const uint64_t head = folder + linux_offset(view->guest, LINUX_DENTRY_CHILDREN);
    uint64_t link = head, child;
    for (uint32_t i = 0; i < MAX_SIBLINGS && (child = linux_next_entry(view, head, &link, LINUX_DENTRY_SIBLING)); i++)
        if (linux_get(view, child, LINUX_DENTRY_HASHED) && linux_get(view, child, LINUX_DENTRY_INODE) &&
            is_named(view, child, name))
            return child;
    return 0;
}

static uint64_t mount_on(struct guest_view *view, uint64_t parent, uint64_t dentry)
{
    const uint64_t head = parent + linux_offset(view->guest, LINUX_MOUNT_CHILDREN);
    uint64_t link = head, mount;
    for (uint32_t i = 0; i < MAX_SIBLINGS && (mount = linux_next_entry(view, head, &link, LINUX_MOUNT_SIBLING)); i++)
        if (linux_get(view, mount, LINUX_MOUNT_POINT) == dentry)
            return mount;
    return 0;
}

/* An overlay's inode is followed by a pointer to the file in its upper layer. */
static uint64_t upper_layer(struct guest_view *view, uint64_t dentry, const char *name)
{
    const uint64_t inode = linux_get(view, dentry, LINUX_DENTRY_INODE);
    uint64_t upper;
    if (linux_get(view, linux_get(view, inode, LINUX_INODE_SUPER), LINUX_SUPER_MAGIC) != OVERLAYFS_SUPER_MAGIC)
        return dentry;
    return view_read_u64(view, inode + linux_fact(view->guest, LINUX_INODE_STRUCT_SIZE)->value, &upper) &&
                   is_named(view, upper, name)
               ? upper
               : 0;
}

bool mm_look_up(const struct mm_view *space, const char *path, struct mapped_file *file)
{
    struct guest_view *const view = space->view;
    if (!linux_supports(view->guest, LINUX_LOOK_UPS))
        return false;
    const uint64_t root =
        linux_get(view, linux_current(view), LINUX_TASK_FS) + linux_offset(view->guest, LINUX_FS_ROOT);
    uint64_t mount = linux_get(view, root, LINUX_PATH_MOUNT) - linux_offset(view->guest, LINUX_MOUNT_PUBLIC);
    uint64_t dentry = linux_get(view, root, LINUX_PATH_DENTRY);
    AUTO_FREE char *copy = must_strdup(path);
    for (char *rest = copy, *name; dentry && (name = strsep(&rest, "/"));) {
        dentry = *name ? child_named(view, dentry, name) : dentry;
        uint64_t above;
        for (int i = 0; *name && dentry && i < MAX_STACKED_MOUNTS && (above = mount_on(view, mount, dentry)); i++) {
            mount = above;
            dentry = linux_get(view, mount, LINUX_MOUNT_ROOT);
        }
    }
    if (!dentry || !(dentry = upper_layer(view, dentry, basename(path))))
        return false;
    const uint64_t inode = linux_get(view, dentry, LINUX_DENTRY_INODE);
    *file = mm_file_of_inode(space, inode, dentry, linux_get(view, inode, LINUX_INODE_CACHE));
    return true;
}
