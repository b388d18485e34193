/* The operations on one file: its attributes and its contents. */
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "vmm/devices/fs/call.h"

int fs_getattr(struct fs_call *call)
{
    struct fuse_attr_out out = {.attr_valid = CACHE_SECONDS};
    return fs_call_get_attributes(call, call->node, &out.attr) ?: REPLY(call, out);
}

int fs_readlink(struct fs_call *call)
{
    if (call->node->type != S_IFLNK)
        return -EINVAL;
    AUTO_CLOSE const int fd = fs_node_open(call->tree, call->node);
    char *target = (char *)call->reply + call->reply_size;
    const int length = fd < 0 ? fd : fs_result(readlinkat(fd, "", target, call->room - call->reply_size));
    fs_call_note_contents(call, 0, target, MAX(length, 0));
    call->reply_size += MAX(length, 0);
    return MIN(length, 0);
}

/* The guest drops its cached pages when it sees a new size or time, so it may keep them from one open to the next. */
int fs_open(struct fs_call *call)
{
    struct fuse_open_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    const bool writing = (in.flags & O_ACCMODE) != O_RDONLY;
    if (writing && !call->server->writable)
        return -EROFS;
    const int fd = writing ? fs_node_open_writer(call->tree, call->node) : fs_node_reader(call->tree, call->node);
    if (fd < 0)
        return fd;
    const struct fuse_open_out out = {.fh = writing ? HANDLE_WRITING : HANDLE_READING, .open_flags = FOPEN_KEEP_CACHE};
    return (writing ? fs_node_add_writer(call->tree, call->node, fd) : 0) ?: REPLY(call, out);
}

int fs_release(struct fs_call *call)
{
    struct fuse_release_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    if (in.fh == HANDLE_WRITING)
        fs_node_drop_writer(call->tree, call->node);
    return 0;
}

/* A short reply means the end of the file. */
int fs_read(struct fs_call *call)
{
    struct fuse_read_in in;
    if (!TAKE(call, in) || in.size > call->room - call->reply_size)
        return -EINVAL;
    const int fd = fs_node_reader(call->tree, call->node);
    if (fd < 0)
        return fd;
    for (uint32_t done = 0; done < in.size;) {
        const int got = fs_result(pread(fd, call->reply + call->reply_size, in.size - done, (off_t)(in.offset + done)));
        if (got <= 0)
            return got;
        fs_call_note_contents(call, in.offset + done, call->reply + call->reply_size, got);
        done += got;
        call->reply_size += got;
    }
    return 0;
}

/* Returns -1 if the node is not open for writing. */
static int writer_of(const struct fs_call *call)
{
    const int fd = call->node->writer < 0 && call->server->reopens ? fs_node_open_writer(call->tree, call->node) : -1;
    if (fd >= 0)
        fs_node_add_writer(call->tree, call->node, fd);
    return call->node->writer;
}

int fs_write(struct fs_call *call)
{
    struct fuse_write_in in;
    if (!TAKE(call, in) || in.size > call->arguments.size)
        return -EINVAL;
    const int written = fs_result(pwrite(writer_of(call), call->arguments.data, in.size, (off_t)in.offset));
    if (written < 0)
        return written;
    fs_node_date(call->node, call->now);
    const struct fuse_write_out out = {.size = (uint32_t)written};
    return REPLY(call, out);
}

int fs_fallocate(struct fs_call *call)
{
    struct fuse_fallocate_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    if (in.mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
        return -EOPNOTSUPP;
    fs_node_date(call->node, call->now);
    return fs_result(fallocate(writer_of(call), (int)in.mode, (off_t)in.offset, (off_t)in.length));
}

int fs_fsync(struct fs_call *call)
{
    if (!call->server->writable)
        return 0;
    const int fd = call->node->writer >= 0 ? call->node->writer : fs_node_reader(call->tree, call->node);
    return fd < 0 ? fd : fs_result(fsync(fd));
}

/* ---- Setting attributes ---- */

static int set_size(const struct fs_call *call, const struct fuse_setattr_in *in)
{
    struct fs_node *node = call->node;
    AUTO_CLOSE const int opened = node->writer < 0 ? fs_node_open_writer(call->tree, node) : -1;
    const int fd = node->writer < 0 ? opened : node->writer;
    const int result = fd < 0 ? fd : fs_result(ftruncate(fd, (off_t)in->size));
    if (result == 0)
        fs_node_date(node, call->now);
    return result;
}

static int set_mode(const struct fs_call *call, int fd, const struct fuse_setattr_in *in)
{
    if (call->node->type == S_IFLNK)
        return -EOPNOTSUPP;
    return fs_result(chmod(fs_fd_path(fd).text, in->mode & ALLPERMS & ~SETID_BITS));
}

static bool is_in_hosts_future(int64_t seconds, uint32_t nanoseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return seconds > now.tv_sec || (seconds == now.tv_sec && nanoseconds > now.tv_nsec);
}

/*
 * "Now" is the host's time to the host, and the guest's to the guest. The guest's clock may be years ahead, so any time
 * in the host's future is "now" to the host too, while the guest reads back what it set. Times of access are not kept.
 */
static int set_time(const struct fs_call *call, int fd, const struct fuse_setattr_in *in)
{
    const bool now = in->valid & FATTR_MTIME_NOW;
    if (in->mtimensec >= NS_PER_SECOND)
        return -EINVAL;
    const bool host_now = now || is_in_hosts_future((int64_t)in->mtime, in->mtimensec);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {(time_t)in->mtime, host_now ? UTIME_NOW : in->mtimensec}};
    if (utimensat(AT_FDCWD, fs_fd_path(fd).text, times, 0) < 0)
        return -errno;
    fs_node_date(call->node, now ? call->now : (struct timespec){(time_t)in->mtime, in->mtimensec});
    return 0;
}

int fs_setattr(struct fs_call *call)
{
    struct fuse_setattr_in in;
    if (!TAKE(call, in))
        return -EINVAL;
    AUTO_CLOSE const int fd = fs_node_open(call->tree, call->node);
    int result = MIN(fd, 0);
    if (result == 0 && (in.valid & FATTR_SIZE))
        result = set_size(call, &in);
    if (result == 0 && (in.valid & FATTR_MODE))
        result = set_mode(call, fd, &in);
    if (result == 0 && (in.valid & FATTR_MTIME))
        result = set_time(call, fd, &in);
    if (result < 0)
        return result;
    if (in.valid & FATTR_UID)
        call->node->uid = in.uid;
    if (in.valid & FATTR_GID)
        call->node->gid = in.gid;
    return fs_getattr(call);
}
