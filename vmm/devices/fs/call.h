/* One FUSE request while it is served. */
#pragma once

#include "base/text.h"
#include "vmm/devices/fs/server.h"
#include "vmm/devices/fs/tree.h"

/* How long the guest may trust a name or attributes, in its own seconds. */
#define CACHE_SECONDS 1

struct fs_server {
    struct fs_tree tree;
    struct content_digest seen;
    bool writable;
    bool reopens;
    struct map listings; /* of open folders, by handle */
    uint64_t last_handle;
    size_t listed_bytes;
};

struct fs_call {
    struct fs_server *server;
    struct fs_tree *tree;
    struct fuse_in_header header;
    struct fs_node *node; /* the node that the header names */
    struct timespec now;
    struct span arguments; /* the arguments that have not been taken yet */
    uint8_t *reply;
    size_t reply_size, room;
};

/*
 * Each takes the request's next argument, and returns false or NULL if there is none. A name must be one component of a
 * path, and neither `.` nor `..`.
 */
bool fs_call_take_bytes(struct fs_call *call, void *out, size_t size);
const char *fs_call_take_string(struct fs_call *call);
const char *fs_call_take_name(struct fs_call *call);
#define TAKE(call, argument) fs_call_take_bytes(call, &(argument), sizeof(argument))

/* These and the operations return 0 or minus an errno. */
int fs_call_reply_bytes(struct fs_call *call, const void *data, size_t size);
/* Replies with a node's entry, which counts as one lookup that the guest must later forget. */
int fs_call_reply_entry(struct fs_call *call, struct fs_node *node);
/* These two add what the guest learns to the server's content digest. The first notes bytes of the call's node. */
void fs_call_note_contents(const struct fs_call *call, uint64_t place, const void *data, size_t size);
int fs_call_get_attributes(const struct fs_call *call, const struct fs_node *node, struct fuse_attr *attributes);
#define REPLY(call, result) fs_call_reply_bytes(call, &(result), sizeof(result))

enum operation_flags {
    ON_NODE = 1,    /* the header names a node */
    CHANGES = 2,    /* needs a writable share */
    UNANSWERED = 4, /* has no reply */
};

#define OPERATIONS(X)                                                                                                  \
    X(INIT, init, 0)                                                                                                   \
    X(DESTROY, destroy, 0)                                                                                             \
    X(STATFS, statfs, 0)                                                                                               \
    X(IOCTL, ioctl, 0)                                                                                                 \
    X(FORGET, forget, ON_NODE | UNANSWERED)                                                                            \
    X(BATCH_FORGET, batch_forget, UNANSWERED)                                                                          \
    X(LOOKUP, lookup, ON_NODE)                                                                                         \
    X(GETATTR, getattr, ON_NODE)                                                                                       \
    X(READLINK, readlink, ON_NODE)                                                                                     \
    X(OPEN, open, ON_NODE)                                                                                             \
    X(READ, read, ON_NODE)                                                                                             \
    X(FSYNC, fsync, ON_NODE)                                                                                           \
    X(RELEASE, release, ON_NODE)                                                                                       \
    X(OPENDIR, opendir, ON_NODE)                                                                                       \
    X(READDIR, readdir, ON_NODE)                                                                                       \
    X(FSYNCDIR, fsyncdir, ON_NODE)                                                                                     \
    X(RELEASEDIR, releasedir, 0)                                                                                       \
    X(WRITE, write, ON_NODE | CHANGES)                                                                                 \
    X(FALLOCATE, fallocate, ON_NODE | CHANGES)                                                                         \
    X(SETATTR, setattr, ON_NODE | CHANGES)                                                                             \
    X(CREATE, create, ON_NODE | CHANGES)                                                                               \
    X(MKNOD, mknod, ON_NODE | CHANGES)                                                                                 \
    X(MKDIR, mkdir, ON_NODE | CHANGES)                                                                                 \
    X(SYMLINK, symlink, ON_NODE | CHANGES)                                                                             \
    X(LINK, link, ON_NODE | CHANGES)                                                                                   \
    X(UNLINK, unlink, ON_NODE | CHANGES)                                                                               \
    X(RMDIR, rmdir, ON_NODE | CHANGES)                                                                                 \
    X(RENAME, rename, ON_NODE | CHANGES)                                                                               \
    X(RENAME2, rename2, ON_NODE | CHANGES)

#define X(opcode, name, flags) int fs_##name(struct fs_call *call);
OPERATIONS(X)
#undef X

/* The handle of an open file says only whether it holds the node's writer. */
enum open_handle {
    HANDLE_READING,
    HANDLE_WRITING,
};

void fs_free_listings(struct fs_server *server);
