/* The operations on a name in a folder. A name has no slash, and no call here follows it if it is a symlink. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "vmm/devices/fs/call.h"

/* A name, with its folder open. If either is bad, `fd` is minus an errno. */
struct fs_entry_name {
    struct fs_node *folder;
    const char *name;
    int fd;
};

static void close_place(const struct fs_entry_name *place)
{
    file_close_indirect(&place->fd);
}

#define AUTO_PLACE __attribute__((cleanup(close_place))) const struct fs_entry_name

static struct fs_entry_name take_place(struct fs_call *call, struct fs_node *folder)
{
    struct fs_entry_name place = {.folder = folder, .name = fs_call_take_name(call)};
    if (!place.name)
        place.fd = -EINVAL;
    else if (!folder)
        place.fd = -ESTALE;
    else if (folder->type != S_IFDIR)
        place.fd = -ENOTDIR;
    else
        place.fd = folder->sealed ? -ENOENT : fs_node_open(call->tree, folder);
    return place;
}

static int find(const struct fs_call *call, const struct fs_entry_name *place, struct fs_node **node)
{
    return place->fd < 0 ? place->fd : fs_tree_find(call->tree, place->folder, place->fd, place->name, false, node);
}

/* An entry with no node lets the guest remember that the name is free. */
int fs_lookup(struct fs_call *call)
{
    const struct fuse_entry_out none = {.entry_valid = CACHE_SECONDS};
    AUTO_PLACE place = take_place(call, call->node);
    struct fs_node *node;
    const int result = find(call, &place, &node);
    return result == -ENOENT ? REPLY(call, none) : result ?: fs_call_reply_entry(call, node);
}

/* ---- Making files ---- */

/* Gives a file that was just made its node, and its mode without the host's umask. */
static int adopt(struct fs_call *call, const struct fs_entry_name *place, uint32_t mode, struct fs_node **made)
{
    const int result = fs_tree_find(call->tree, place->folder, place->fd, place->name, true, made);
    if (result < 0)
        return result;
    struct fs_node *node = *made;
    node->uid = call->header.uid;
    node->gid = call->header.gid;
    fs_node_date(node, call->now);
    fs_node_date(place->folder, call->now);
    if (node->type == S_IFLNK)
        return 0;
    AUTO_CLOSE const int fd = fs_node_open(call->tree, node);
    if (fd >= 0)
        chmod(fs_fd_path(fd).text, mode & ALLPERMS & ~SETID_BITS); /* some file systems have no modes */
    return MIN(fd, 0);
}

/* `result` is that of the call that made the file. */
static int reply_made(struct fs_call *call, const struct fs_entry_name *place, uint32_t mode, int result)
{
    struct fs_node *node;
    return fs_result(result) ?: adopt(call, place, mode, &node) ?: fs_call_reply_entry(call, node);
}

int fs_create(struct fs_call *call)
{
    const struct fuse_open_out out = {.fh = HANDLE_WRITING, .open_flags = FOPEN_KEEP_CACHE};
    struct fuse_create_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    AUTO_PLACE place = take_place(call, call->node);
    if (place.fd < 0)
        return place.fd;
    const int fd =
        fs_result(openat(place.fd, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, in.mode & ACCESSPERMS));
    if (fd == -EEXIST && !(in.flags & O_EXCL))
        return fs_tree_check(call->tree, place.fd, place.name) ?: -ESTALE; /* the host made it since the guest looked */
    if (fd < 0)
        return fd;

    struct fs_node *node;
    const int result = adopt(call, &place, in.mode, &node);
    if (result < 0) {
        close(fd);
        return result;
    }
    return fs_node_add_writer(call->tree, node, fd) ?: fs_call_reply_entry(call, node) ?: REPLY(call, out);
}

int fs_mknod(struct fs_call *call)
{
    struct fuse_mknod_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    if (!S_ISREG(in.mode) && !S_ISFIFO(in.mode) && !S_ISSOCK(in.mode))
        return -EPERM;
    AUTO_PLACE place = take_place(call, call->node);
    if (place.fd < 0)
        return place.fd;
    return reply_made(call, &place, in.mode, mknodat(place.fd, place.name, in.mode & (S_IFMT | ACCESSPERMS), 0));
}

int fs_mkdir(struct fs_call *call)
{
    struct fuse_mkdir_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    AUTO_PLACE place = take_place(call, call->node);
    if (place.fd < 0)
        return place.fd;
    return reply_made(call, &place, in.mode, mkdirat(place.fd, place.name, in.mode & ACCESSPERMS));
}

/* The target may be anything: only the guest follows it, in its own tree. */
int fs_symlink(struct fs_call *call)
{
    AUTO_PLACE place = take_place(call, call->node);
    const char *target = fs_call_take_string(call);
    if (place.fd < 0 || !target)
        return place.fd < 0 ? place.fd : -EINVAL;
    return reply_made(call, &place, 0, symlinkat(target, place.fd, place.name));
}

/* A second name for a setuid file would outlive the first's removal or repair. */
int fs_link(struct fs_call *call)
{
    struct fuse_link_in in;
    struct stat status;
    if (!TAKE(call, in))
        return -EINVAL;
    struct fs_node *node = map_get(&call->tree->by_id, in.oldnodeid);
    AUTO_PLACE place = take_place(call, call->node);
    AUTO_CLOSE const int fd = place.fd < 0 ? place.fd : node ? fs_node_open(call->tree, node) : -ESTALE;
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0 || (status.st_mode & SETID_BITS))
        return -EPERM;
    if (linkat(AT_FDCWD, fs_fd_path(fd).text, place.fd, place.name, AT_SYMLINK_FOLLOW) < 0)
        return -errno;
    fs_node_date(place.folder, call->now);
    return fs_call_reply_entry(call, node);
}

/* ---- Removing and renaming ---- */

static int remove_name(struct fs_call *call, int flags)
{
    AUTO_PLACE place = take_place(call, call->node);
    struct fs_node *node;
    const int fd = find(call, &place, &node) ?: fs_node_open(call->tree, node);
    if (fd < 0)
        return fd;
    const int result = fs_result(unlinkat(place.fd, place.name, flags));
    if (result < 0) {
        close(fd);
        return result;
    }
    fs_node_date(place.folder, call->now);
    fs_node_unlinked(call->tree, node, fd);
    return 0;
}

int fs_unlink(struct fs_call *call)
{
    return remove_name(call, 0);
}

int fs_rmdir(struct fs_call *call)
{
    return remove_name(call, AT_REMOVEDIR);
}

/* Sets `*node` to what a rename would replace, if anything. What is hidden cannot be replaced. */
static int find_replaced(const struct fs_call *call, const struct fs_entry_name *place, struct fs_node **node)
{
    const int result = place->fd < 0 ? place->fd : fs_tree_check(call->tree, place->fd, place->name);
    *node = NULL;
    return result == -ENOENT && place->fd >= 0 ? 0 : result ?: find(call, place, node);
}

/* RENAME_WHITEOUT is refused, as it makes a device node. */
static int rename_name(struct fs_call *call, uint64_t new_folder, uint32_t flags)
{
    AUTO_PLACE from = take_place(call, call->node);
    AUTO_PLACE to = take_place(call, map_get(&call->tree->by_id, new_folder));
    struct fs_node *moved, *replaced;
    if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EINVAL;
    int result = find(call, &from, &moved) ?: find_replaced(call, &to, &replaced);
    if (result)
        return result;

    const bool unlinks = replaced && replaced != moved && !(flags & RENAME_EXCHANGE);
    const int replaced_fd = unlinks ? fs_node_open(call->tree, replaced) : -1;
    if (unlinks && replaced_fd < 0)
        return replaced_fd;
    result = fs_result(renameat2(from.fd, from.name, to.fd, to.name, flags));
    if (result < 0) {
        file_close_indirect(&replaced_fd);
        return result;
    }
    fs_node_date(from.folder, call->now);
    fs_node_date(to.folder, call->now);
    if (replaced && (flags & RENAME_EXCHANGE))
        fs_node_move(call->tree, replaced, from.folder, from.name);
    fs_node_move(call->tree, moved, to.folder, to.name);
    if (unlinks)
        fs_node_unlinked(call->tree, replaced, replaced_fd);
    return 0;
}

int fs_rename(struct fs_call *call)
{
    struct fuse_rename_in in;
    return TAKE(call, in) ? rename_name(call, in.newdir, 0) : -EINVAL;
}

int fs_rename2(struct fs_call *call)
{
    struct fuse_rename2_in in;
    return TAKE(call, in) ? rename_name(call, in.newdir, in.flags) : -EINVAL;
}
