/* Messages in, replies out, and the operations on the session as a whole. */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "vmm/devices/fs/call.h"

/* The first version that virtio-fs had. A newer client keeps to it. */
#define PROTOCOL_MINOR 31
#define WANTED_FLAGS (FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA | FUSE_MAX_PAGES)
#define PAGE_BYTES 4096

static const struct operation {
    int (*run)(struct fs_call *call);
    enum operation_flags flags;
} operations[] = {
#define X(opcode, name, flags) [FUSE_##opcode] = {fs_##name, flags},
    OPERATIONS(X)
#undef X
};

/* ---- Arguments and results ---- */

static const uint8_t *take(struct fs_call *call, size_t size)
{
    if (size > call->arguments.size)
        return NULL;
    call->arguments.data += size;
    call->arguments.size -= size;
    return call->arguments.data - size;
}

bool fs_call_take_bytes(struct fs_call *call, void *out, size_t size)
{
    const uint8_t *bytes = take(call, size);
    if (bytes)
        memcpy(out, bytes, size);
    return bytes;
}

const char *fs_call_take_string(struct fs_call *call)
{
    return (const char *)take(call, strnlen((const char *)call->arguments.data, call->arguments.size) + 1);
}

const char *fs_call_take_name(struct fs_call *call)
{
    const char *name = fs_call_take_string(call);
    return name && *name && !strchr(name, '/') && !streq(name, ".") && !streq(name, "..") ? name : NULL;
}

int fs_call_reply_bytes(struct fs_call *call, const void *data, size_t size)
{
    if (size > call->room - call->reply_size)
        return -EINVAL;
    memcpy(call->reply + call->reply_size, data, size);
    call->reply_size += size;
    return 0;
}

void fs_call_note_contents(const struct fs_call *call, uint64_t place, const void *data, size_t size)
{
    content_digest_add(&call->server->seen, call->node->path_digest + place, data, size);
}

/* A folder's time, and all of a file that the guest has changed, follow from the run and not from the host. */
int fs_call_get_attributes(const struct fs_call *call, const struct fs_node *node, struct fuse_attr *attributes)
{
    const int result = fs_node_attributes(call->tree, node, attributes);
    if (result < 0 || node->dated)
        return result;
    struct fuse_attr hosts = *attributes;
    hosts.ino = 0;
    if (node->type == S_IFDIR)
        hosts.atime = hosts.mtime = hosts.ctime = 0;
    content_digest_add(&call->server->seen, node->path_digest, &hosts, sizeof hosts);
    return 0;
}

int fs_call_reply_entry(struct fs_call *call, struct fs_node *node)
{
    struct fuse_entry_out entry = {.nodeid = node->id, .entry_valid = CACHE_SECONDS, .attr_valid = CACHE_SECONDS};
    const int result = fs_call_get_attributes(call, node, &entry.attr) ?: REPLY(call, entry);
    node->lookups += result == 0;
    return result;
}

/* ---- The session ---- */

int fs_init(struct fs_call *call)
{
    struct fuse_init_in in = {0};
    if (!fs_call_take_bytes(call, &in, offsetof(struct fuse_init_in, flags) + sizeof in.flags))
        return -EINVAL;
    if (in.major != FUSE_KERNEL_VERSION || in.minor < PROTOCOL_MINOR)
        return -EPROTO;
    const struct fuse_init_out out = {
        .major = FUSE_KERNEL_VERSION,
        .minor = PROTOCOL_MINOR,
        .max_readahead = in.max_readahead,
        .flags = in.flags & WANTED_FLAGS,
        .max_write = FS_MAX_IO,
        .max_pages = FS_MAX_IO / PAGE_BYTES,
        .time_gran = 1,
    };
    call->tree->mounted_at = call->now.tv_sec;
    return REPLY(call, out);
}

int fs_destroy(struct fs_call *call)
{
    fs_free_listings(call->server);
    return 0;
}

/* The host's free space is always moving, so the guest is told of a terabyte that is half full. */
int fs_statfs(struct fs_call *call)
{
    const uint64_t blocks = 1024 * GIB / PAGE_BYTES;
    const struct fuse_statfs_out out = {{
        .blocks = blocks,
        .bfree = blocks / 2,
        .bavail = blocks / 2,
        .files = blocks,
        .ffree = blocks / 2,
        .bsize = PAGE_BYTES,
        .frsize = PAGE_BYTES,
        .namelen = NAME_MAX,
    }};
    return REPLY(call, out);
}

/* overlayfs asks for a file's flags when it copies it up, and fails on ENOSYS. */
int fs_ioctl(__attribute__((unused)) struct fs_call *call)
{
    return -ENOTTY;
}

int fs_forget(struct fs_call *call)
{
    struct fuse_forget_in in;
    if (TAKE(call, in))
        fs_node_forget(call->tree, call->node, in.nlookup);
    return 0;
}

int fs_batch_forget(struct fs_call *call)
{
    struct fuse_batch_forget_in in;
    struct fuse_forget_one one;
    if (!TAKE(call, in))
        return -EINVAL;
    for (uint32_t i = 0; i < in.count && TAKE(call, one); i++) {
        struct fs_node *node = map_get(&call->tree->by_id, one.nodeid);
        if (node)
            fs_node_forget(call->tree, node, one.nlookup);
    }
    return 0;
}

/* ---- Dispatch ---- */

/* After an ENOSYS the guest does without: it keeps locks to itself, and has no extended attributes. */
static int dispatch(struct fs_call *call, const struct operation *operation)
{
    if (!operation->run)
        return -ENOSYS;
    if ((operation->flags & CHANGES) && !call->server->writable)
        return -EROFS;
    if (operation->flags & ON_NODE) {
        call->node = map_get(&call->tree->by_id, call->header.nodeid);
        if (!call->node)
            return -ESTALE;
        if ((operation->flags & CHANGES) && call->node->sealed)
            return -EROFS;
    }
    call->tree->changes += (operation->flags & CHANGES) != 0;
    return operation->run(call);
}

size_t fs_serve(struct fs_server *server, const struct fs_exchange *exchange)
{
    static const struct operation unknown = {0};
    struct fuse_out_header header;
    struct fs_call call = {
        .server = server,
        .tree = &server->tree,
        .now = timespec_from_ns(exchange->now),
        .arguments = exchange->message,
        .reply = exchange->reply,
        .reply_size = sizeof header,
        .room = exchange->room,
    };
    if (!TAKE(&call, call.header))
        return 0;
    const struct operation *operation =
        call.header.opcode < ARRAY_LEN(operations) ? &operations[call.header.opcode] : &unknown;
    const bool answered = !(operation->flags & UNANSWERED);
    if (answered && call.room < sizeof header)
        return 0;

    const int result = dispatch(&call, operation);
    if (!answered)
        return 0;
    header = (struct fuse_out_header){
        .len = result < 0 ? sizeof header : call.reply_size, .error = result, .unique = call.header.unique};
    memcpy(call.reply, &header, sizeof header);
    return header.len;
}

struct fs_server *fs_server_create(const char *path, bool writable, const char *hidden, struct error *err)
{
    struct fs_server *server = must_calloc(1, sizeof *server);
    server->writable = writable;
    if (fs_tree_open(&server->tree, path, hidden, err))
        return server;
    fs_server_destroy(server);
    return NULL;
}

void fs_server_destroy(struct fs_server *server)
{
    fs_free_listings(server);
    fs_tree_close(&server->tree);
    content_digest_free(&server->seen);
    free(server);
}

void fs_server_reset(struct fs_server *server)
{
    fs_free_listings(server);
    fs_tree_reset(&server->tree);
    server->last_handle = 0;
}

struct content_digest *fs_server_seen(struct fs_server *server)
{
    return &server->seen;
}

uint64_t fs_server_changes(const struct fs_server *server)
{
    return server->tree.changes;
}

void fs_server_reopen_on_demand(struct fs_server *server)
{
    server->reopens = true;
}
