/* Open files and their names. */
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>

#include "probes/linux/linux.h"

#define MAX_NAME 256
#define MAX_PATH 4096
#define MAX_STEPS 4096

uint64_t linux_file_of_descriptor(struct linux_view *view, uint64_t descriptor)
{
    const uint64_t files = linux_get(view, linux_current(view), LINUX_TASK_FILES);
    const uint64_t table = linux_get(view, files, LINUX_FILES_TABLE);
    uint64_t file;
    if (descriptor >= linux_get(view, table, LINUX_FDTABLE_SIZE) ||
        !linux_read_u64(view, linux_get(view, table, LINUX_FDTABLE_FILES) + descriptor * sizeof file, &file))
        return 0;
    return file;
}

static bool dentry_name(struct linux_view *view, uint64_t dentry, char name[MAX_NAME])
{
    return linux_read_string(view, linux_get(view, dentry, LINUX_DENTRY_NAME), name, MAX_NAME);
}

/* Files that are in no tree. */
static bool name_pseudo_file(struct linux_view *view, uint64_t dentry, char *out, size_t size)
{
    const uint64_t magic = linux_get(view, linux_get(view, dentry, LINUX_DENTRY_SUPER), LINUX_SUPER_MAGIC);
    char name[MAX_NAME];
    if (magic == PIPEFS_MAGIC || magic == SOCKFS_MAGIC) {
        const uint64_t inode = linux_get(view, linux_get(view, dentry, LINUX_DENTRY_INODE), LINUX_INODE_NUMBER);
        snprintf(out, size, "%s:[%" PRIu64 "]", magic == PIPEFS_MAGIC ? "pipe" : "socket", inode);
        return true;
    }
    return magic == ANON_INODE_FS_MAGIC && dentry_name(view, dentry, name) &&
           snprintf(out, size, "anon_inode:%s", name) > 0;
}

struct place {
    uint64_t mount, dentry; /* a struct mount, not the vfsmount inside it */
};

static struct place place_of(struct linux_view *view, uint64_t path)
{
    return (struct place){
        linux_get(view, path, LINUX_PATH_MOUNT) - linux_field(view->guest, LINUX_MOUNT_PUBLIC).offset,
        linux_get(view, path, LINUX_PATH_DENTRY),
    };
}

static bool name_place(struct linux_view *view, struct place at, char *out, size_t size)
{
    if (!at.dentry)
        return false;
    if (name_pseudo_file(view, at.dentry, out, size))
        return true;

    const uint64_t fs = linux_get(view, linux_current(view), LINUX_TASK_FS);
    const struct place root = place_of(view, fs ? fs + linux_field(view->guest, LINUX_FS_ROOT).offset : 0);
    char buffer[MAX_PATH + 1], *start = buffer + MAX_PATH;
    *start = '\0';

    for (uint32_t step = 0; step < MAX_STEPS && (at.dentry != root.dentry || at.mount != root.mount); step++) {
        if (at.dentry == linux_get(view, at.mount, LINUX_MOUNT_ROOT)) {
            const uint64_t parent = linux_get(view, at.mount, LINUX_MOUNT_PARENT);
            if (parent == at.mount)
                break;
            at = (struct place){parent, linux_get(view, at.mount, LINUX_MOUNT_POINT)};
            continue;
        }
        char name[MAX_NAME];
        if (!dentry_name(view, at.dentry, name) || strlen(name) >= (size_t)(start - buffer))
            return false;
        start -= strlen(name);
        memcpy(start, name, strlen(name));
        *--start = '/';

        const uint64_t parent = linux_get(view, at.dentry, LINUX_DENTRY_PARENT);
        if (parent == at.dentry)
            break;
        at.dentry = parent;
    }
    snprintf(out, size, "%s", *start ? start : "/");
    return true;
}

bool linux_path_name(struct linux_view *view, uint64_t path, char *out, size_t size)
{
    return name_place(view, place_of(view, path), out, size);
}

bool linux_dentry_name(struct linux_view *view, uint64_t dentry, uint64_t vfsmount, char *out, size_t size)
{
    const uint64_t link = vfsmount ?: linux_get(view, linux_get(view, dentry, LINUX_DENTRY_SUPER), LINUX_SUPER_MOUNTS);
    const uint64_t mount = link - linux_field(view->guest, vfsmount ? LINUX_MOUNT_PUBLIC : LINUX_MOUNT_INSTANCE).offset;
    return name_place(view, (struct place){mount, dentry}, out, size);
}
