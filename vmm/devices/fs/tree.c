#include "vmm/devices/fs/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/file.h"

#define MAX_NODES (UINT64_C(1) << 22)
#define IO_BLOCK_SIZE 4096

#define CONFIGFS_MAGIC 0x62656570
#define FUSE_CTL_MAGIC 0x65735543
#define MQUEUE_MAGIC 0x19800202
#define NFSD_MAGIC 0x6e667364
#define RPC_PIPEFS_MAGIC 0x67596969

/* File systems whose files are controls of the host's kernel. */
static const uint32_t kernel_file_systems[] = {
    PROC_SUPER_MAGIC, SYSFS_MAGIC,    DEVPTS_SUPER_MAGIC,   DEBUGFS_MAGIC,       TRACEFS_MAGIC,  SECURITYFS_MAGIC,
    SELINUX_MAGIC,    SMACK_MAGIC,    CGROUP_SUPER_MAGIC,   CGROUP2_SUPER_MAGIC, BPF_FS_MAGIC,   BINFMTFS_MAGIC,
    EFIVARFS_MAGIC,   PSTOREFS_MAGIC, RDTGROUP_SUPER_MAGIC, NSFS_MAGIC,          CONFIGFS_MAGIC, FUSE_CTL_MAGIC,
    MQUEUE_MAGIC,     NFSD_MAGIC,     RPC_PIPEFS_MAGIC,     XENFS_SUPER_MAGIC,   AAFS_MAGIC,     BINDERFS_SUPER_MAGIC,
};

int fs_result(long result)
{
    return result < 0 ? -errno : (int)result;
}

struct fs_fd_path fs_fd_path(int fd)
{
    struct fs_fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* ---- Host files ---- */

static int open_beneath(int folder_fd, const char *path)
{
    const struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                                 .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return fs_result(syscall(SYS_openat2, folder_fd, path, &how, sizeof how));
}

static int get_status(int fd, struct statx *status)
{
    return fs_result(statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_MNT_ID, status));
}

/* A folder that is mounted in two places is two to the guest, whose kernel would not bear one with two parents. */
static uint64_t identity_of(const struct statx *status)
{
    const uint64_t parts[] = {status->stx_mask & STATX_MNT_ID ? status->stx_mnt_id : 0, status->stx_dev_major,
                              status->stx_dev_minor, status->stx_ino, status->stx_mode & S_IFMT};
    return XXH3_64bits(parts, sizeof parts);
}

static bool is_kernel_file_system(int fd)
{
    struct statfs file_system;
    if (fstatfs(fd, &file_system) < 0)
        return true;
    for (size_t i = 0; i < ARRAY_LEN(kernel_file_systems); i++)
        if ((uint32_t)file_system.f_type == kernel_file_systems[i])
            return true;
    return false;
}

static bool is_hidden_folder(const struct fs_tree *tree, const struct statx *status)
{
    struct stat hidden;
    return tree->hidden_path && stat(tree->hidden_path, &hidden) == 0 && hidden.st_ino == status->stx_ino &&
           hidden.st_dev == makedev(status->stx_dev_major, status->stx_dev_minor);
}

/* A FIFO or a socket shows only if the guest made it. Its own kernel serves those, and never asks us to open one. */
static bool is_visible(const struct fs_tree *tree, int fd, const struct statx *status)
{
    if (S_ISDIR(status->stx_mode))
        return !is_hidden_folder(tree, status);
    if (S_ISREG(status->stx_mode) || S_ISLNK(status->stx_mode))
        return !is_kernel_file_system(fd);
    return map_get(&tree->by_identity, identity_of(status));
}

int fs_tree_check(const struct fs_tree *tree, int folder_fd, const char *name)
{
    struct statx status;
    AUTO_CLOSE const int fd = open_beneath(folder_fd, name);
    const int result = fd < 0 ? fd : get_status(fd, &status);
    return result < 0 ? result : is_visible(tree, fd, &status) ? 0 : -EPERM;
}

/* ---- Nodes ---- */

/* What belongs to our user belongs to the guest's root. */
static struct fs_node *add_node(struct fs_tree *tree, const struct statx *status)
{
    struct fs_node *node = must_malloc(sizeof *node);
    *node = (struct fs_node){
        .id = ++tree->last_id,
        .identity = identity_of(status),
        .uid = status->stx_uid == geteuid() ? 0 : status->stx_uid,
        .gid = status->stx_gid == getegid() ? 0 : status->stx_gid,
        .type = status->stx_mode & S_IFMT,
        .pin = -1,
        .writer = -1,
    };
    map_put(&tree->by_id, node->id, node);
    map_put(&tree->by_identity, node->identity, node);
    return node;
}

static void release(struct fs_tree *tree, int *fd)
{
    if (*fd < 0)
        return;
    close(*fd);
    *fd = -1;
    tree->held--;
}

static void free_node(struct fs_tree *tree, struct fs_node *node)
{
    release(tree, &node->pin);
    release(tree, &node->writer);
    free(node->name);
    free(node);
}

void fs_node_move(struct fs_tree *tree, struct fs_node *node, const struct fs_node *folder, const char *name)
{
    if (node->id == FUSE_ROOT_ID)
        return;
    release(tree, &node->pin);
    node->parent = folder->id;
    node->path_digest = XXH3_64bits_withSeed(name, strlen(name), folder->path_digest);
    free(node->name);
    node->name = must_strdup(name);
}

/* The host may give a new file the inode number of one that it has deleted, so a new file always gets a new node. */
int fs_tree_find(struct fs_tree *tree, const struct fs_node *folder, int folder_fd, const char *name, bool is_new,
                 struct fs_node **found)
{
    struct statx status;
    if (folder->sealed)
        return -ENOENT;
    AUTO_CLOSE const int fd = open_beneath(folder_fd, name);
    const int result = fd < 0 ? fd : get_status(fd, &status);
    if (result < 0)
        return result;
    if (!(is_new && (S_ISFIFO(status.stx_mode) || S_ISSOCK(status.stx_mode))) && !is_visible(tree, fd, &status))
        return -ENOENT;

    struct fs_node *node = is_new ? NULL : map_get(&tree->by_identity, identity_of(&status));
    if (!node && tree->by_id.count >= MAX_NODES)
        return -ENOMEM;
    if (!node)
        node = add_node(tree, &status);
    node->sealed = S_ISDIR(status.stx_mode) && is_kernel_file_system(fd);
    fs_node_move(tree, node, folder, name);
    *found = node;
    return 0;
}

void fs_node_forget(struct fs_tree *tree, struct fs_node *node, uint64_t count)
{
    node->lookups -= MIN(count, node->lookups);
    if (node->lookups)
        return;
    tree->changes += node->pin >= 0;
    release(tree, &node->pin);
    if (node->deleted)
        free_node(tree, map_remove(&tree->by_id, node->id));
}

void fs_node_unlinked(struct fs_tree *tree, struct fs_node *node, int fd)
{
    struct statx status;
    node->parent = 0;
    node->deleted = get_status(fd, &status) < 0 || status.stx_nlink == 0;
    if (node->deleted && map_get(&tree->by_identity, node->identity) == node)
        map_remove(&tree->by_identity, node->identity);
    release(tree, &node->pin);
    if (tree->held < tree->max_held) {
        node->pin = fd;
        tree->held++;
    } else {
        close(fd);
    }
    fs_node_forget(tree, node, 0);
}

/* Builds the path from its end. The limit on its length also ends a loop of parents, which moves on the host can make.
 */
static int open_by_name(const struct fs_tree *tree, const struct fs_node *node)
{
    char buffer[PATH_MAX], *path = buffer + sizeof buffer;
    if (node->id == FUSE_ROOT_ID)
        return open_beneath(tree->root_fd, ".");
    for (char separator = '\0'; node->id != FUSE_ROOT_ID; separator = '/') {
        const size_t length = strlen(node->name);
        if (length >= (size_t)(path - buffer))
            return -ENAMETOOLONG;
        *--path = separator;
        path = memcpy(path - length, node->name, length);
        node = map_get(&tree->by_id, node->parent);
        if (!node)
            return -ESTALE;
    }
    return open_beneath(tree->root_fd, path);
}

/* ESTALE has the guest look the path up again. */
static int open_with_status(const struct fs_tree *tree, const struct fs_node *node, struct statx *status)
{
    const int fd = node->pin >= 0 ? fs_result(fcntl(node->pin, F_DUPFD_CLOEXEC, 0)) : open_by_name(tree, node);
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -ESTALE : fd;
    if (get_status(fd, status) == 0 && identity_of(status) == node->identity)
        return fd;
    close(fd);
    return -ESTALE;
}

int fs_node_open(const struct fs_tree *tree, const struct fs_node *node)
{
    struct statx status;
    return open_with_status(tree, node, &status);
}

static void set_times(struct fuse_attr *attributes, int64_t seconds, uint32_t nanoseconds)
{
    attributes->atime = attributes->mtime = attributes->ctime = (uint64_t)seconds;
    attributes->atimensec = attributes->mtimensec = attributes->ctimensec = nanoseconds;
}

/* A link count of one tells find(1) not to infer the number of subfolders. */
int fs_node_attributes(const struct fs_tree *tree, const struct fs_node *node, struct fuse_attr *attributes)
{
    struct statx status;
    AUTO_CLOSE const int fd = open_with_status(tree, node, &status);
    if (fd < 0)
        return fd;
    const bool folder = node->type == S_IFDIR;
    const uint64_t size = folder ? IO_BLOCK_SIZE : status.stx_size;
    *attributes = (struct fuse_attr){
        .ino = node->id,
        .size = size,
        .blocks = align_up(size, IO_BLOCK_SIZE) / S_BLKSIZE,
        .mode = status.stx_mode,
        .nlink = folder ? !node->deleted : status.stx_nlink,
        .uid = node->uid,
        .gid = node->gid,
        .blksize = IO_BLOCK_SIZE,
    };
    if (node->dated)
        set_times(attributes, node->date.tv_sec, node->date.tv_nsec);
    else if (folder)
        set_times(attributes, tree->mounted_at, 0);
    else
        set_times(attributes, status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
    return 0;
}

/* ---- Contents ---- */

static int open_contents(const struct fs_tree *tree, const struct fs_node *node, int access, struct statx *status)
{
    if (node->type != S_IFREG)
        return node->type == S_IFDIR ? -EISDIR : -EPERM;
    AUTO_CLOSE const int fd = open_with_status(tree, node, status);
    return fd < 0 ? fd : fs_result(open(fs_fd_path(fd).text, access | O_CLOEXEC | O_NONBLOCK));
}

int fs_node_reader(struct fs_tree *tree, const struct fs_node *node)
{
    __auto_type reader = &tree->readers[node->id % READER_CACHE_SIZE];
    if (reader->id == node->id)
        return reader->fd;
    struct statx status;
    const int fd = open_contents(tree, node, O_RDONLY, &status);
    if (fd < 0)
        return fd;
    if (reader->id)
        close(reader->fd);
    reader->id = node->id;
    reader->fd = fd;
    return fd;
}

/* The host's kernel leaves those bits alone if we are root, and drops them at the first write if we are not. */
int fs_node_open_writer(const struct fs_tree *tree, const struct fs_node *node)
{
    struct statx status;
    const int fd = open_contents(tree, node, O_WRONLY, &status);
    if (fd < 0 || !(status.stx_mode & SETID_BITS) || fchmod(fd, status.stx_mode & ALLPERMS & ~SETID_BITS) == 0)
        return fd;
    close(fd);
    return -EPERM;
}

int fs_node_add_writer(struct fs_tree *tree, struct fs_node *node, int fd)
{
    if (node->writer < 0 && tree->held < tree->max_held) {
        node->writer = fd;
        tree->held++;
    } else {
        close(fd);
    }
    if (node->writer < 0)
        return -ENFILE;
    node->writer_count++;
    return 0;
}

void fs_node_drop_writer(struct fs_tree *tree, struct fs_node *node)
{
    if (node->writer_count && --node->writer_count == 0)
        release(tree, &node->writer);
}

/* ---- Life cycle ---- */

bool fs_tree_open(struct fs_tree *tree, const char *path, const char *hidden, struct error *err)
{
    struct statx status;
    struct rlimit descriptors;
    *tree = (struct fs_tree){.root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (tree->root_fd < 0 || get_status(tree->root_fd, &status) < 0 || getrlimit(RLIMIT_NOFILE, &descriptors) < 0)
        return error_errno(err, "cannot share %s", path);
    if (is_kernel_file_system(tree->root_fd))
        return error_set(err, "cannot share %s: its files are controls of the host's kernel", path);
    tree->hidden_path = hidden ? must_strdup(hidden) : NULL;
    tree->max_held = (uint32_t)MIN(descriptors.rlim_cur / 2, UINT16_MAX);

    AUTO_CLOSE const int fd = fs_node_open(tree, add_node(tree, &status));
    if (fd == -ENOSYS)
        return error_set(err, "cannot share %s: the host lacks openat2 (Linux 5.6 or later has it)", path);
    if (fd < 0)
        return error_set(err, "cannot share %s: %s", path, strerror(-fd));
    return access(fs_fd_path(fd).text, F_OK) == 0 || error_errno(err, "cannot share %s without /proc/self/fd", path);
}

static void forget_nodes(struct fs_tree *tree)
{
    MAP_FOREACH (entry, &tree->by_id) {
        free_node(tree, entry->value);
    }
    map_free(&tree->by_id);
    map_free(&tree->by_identity);
    for (size_t i = 0; i < READER_CACHE_SIZE; i++)
        if (tree->readers[i].id)
            close(tree->readers[i].fd);
}

void fs_tree_reset(struct fs_tree *tree)
{
    struct statx status = {0};
    forget_nodes(tree);
    *tree = (struct fs_tree){tree->root_fd, .max_held = tree->max_held, .hidden_path = tree->hidden_path};
    get_status(tree->root_fd, &status);
    add_node(tree, &status);
}

void fs_tree_close(struct fs_tree *tree)
{
    forget_nodes(tree);
    if (tree->root_fd >= 0)
        close(tree->root_fd);
    free(tree->hidden_path);
}
