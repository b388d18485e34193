/* Reading folders. The guest gets a copy in the order of the names, as the host's order depends on its history. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/vec.h"
#include "vmm/devices/fs/call.h"

#define MAX_LISTINGS 65536
#define MAX_LISTED_BYTES (128 * MIB)
#define ENTRY_OVERHEAD 40
/* An entry gets its inode number when it is looked up. */
#define UNKNOWN_INODE UINT32_MAX

struct entry {
    char *name;
    uint8_t type;
};

struct fs_listing {
    VEC(struct entry) entries;
    size_t bytes;
};

static void empty(struct fs_server *server, struct fs_listing *listing)
{
    VEC_FOREACH (entry, &listing->entries) {
        free(entry->name);
    }
    VEC_FREE(&listing->entries);
    server->listed_bytes -= listing->bytes;
    listing->bytes = 0;
}

static bool add(struct fs_server *server, struct fs_listing *listing, const char *name, uint8_t type)
{
    const size_t bytes = strlen(name) + ENTRY_OVERHEAD;
    if (server->listed_bytes + bytes > MAX_LISTED_BYTES)
        return false;
    server->listed_bytes += bytes;
    listing->bytes += bytes;
    VEC_PUSH(&listing->entries, (struct entry){must_strdup(name), type});
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static bool is_listed(const struct fs_tree *tree, DIR *folder, const struct dirent *entry)
{
    if (entry->d_type == DT_REG || entry->d_type == DT_LNK)
        return true;
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
           fs_tree_check(tree, dirfd(folder), entry->d_name) != -EPERM;
}

static int add_host_entries(const struct fs_call *call, struct fs_listing *listing)
{
    AUTO_CLOSE const int fd = fs_node_open(call->tree, call->node);
    if (fd < 0)
        return fd;
    DIR *folder = opendir(fs_fd_path(fd).text);
    if (!folder)
        return -errno;
    int result = 0;
    while (result == 0) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            result = -errno;
            break;
        }
        if (is_listed(call->tree, folder, entry) && !add(call->server, listing, entry->d_name, entry->d_type))
            result = -ENOMEM;
    }
    closedir(folder);
    return result;
}

static int fill(const struct fs_call *call, struct fs_listing *listing)
{
    empty(call->server, listing);
    if (!add(call->server, listing, ".", DT_DIR) || !add(call->server, listing, "..", DT_DIR))
        return -ENOMEM;
    const size_t first = listing->entries.count;
    const int result = call->node->sealed ? 0 : add_host_entries(call, listing);
    qsort(listing->entries.items + first, listing->entries.count - first, sizeof(struct entry), compare_entries);
    return result;
}

int fs_opendir(struct fs_call *call)
{
    struct fs_server *server = call->server;
    if (call->node->type != S_IFDIR)
        return -ENOTDIR;
    if (server->listings.count >= MAX_LISTINGS)
        return -ENFILE;
    const struct fuse_open_out out = {.fh = ++server->last_handle};
    map_put(&server->listings, out.fh, must_calloc(1, sizeof(struct fs_listing)));
    return REPLY(call, out);
}

/* An entry's offset is the index of the next. A read from the start sees the folder afresh, as rewinddir must. */
int fs_readdir(struct fs_call *call)
{
    struct fuse_read_in in;
    if (!TAKE(call, in) || call->node->type != S_IFDIR)
        return -EINVAL;
    struct fs_listing *listing = map_get(&call->server->listings, in.fh);
    if (!listing && call->server->reopens && call->server->listings.count < MAX_LISTINGS)
        map_put(&call->server->listings, in.fh, listing = must_calloc(1, sizeof *listing));
    if (!listing)
        return -EBADF;
    const int result = in.offset == 0 || !listing->bytes ? fill(call, listing) : 0;
    if (result < 0)
        return result;

    const size_t end = MIN(call->room, call->reply_size + in.size);
    for (uint64_t i = in.offset; i < listing->entries.count; i++) {
        const struct entry *entry = &listing->entries.items[i];
        const struct fuse_dirent header = {
            .ino = UNKNOWN_INODE, .off = i + 1, .namelen = strlen(entry->name), .type = entry->type};
        if (FUSE_DIRENT_SIZE(&header) > end - call->reply_size)
            break;
        fs_call_note_contents(call, entry->type, entry->name, header.namelen);
        fs_call_reply_bytes(call, &header, FUSE_NAME_OFFSET);
        fs_call_reply_bytes(call, entry->name, header.namelen);
        fs_call_reply_bytes(call, &(uint64_t){0}, FUSE_DIRENT_ALIGN(header.namelen) - header.namelen);
    }
    return 0;
}

int fs_fsyncdir(struct fs_call *call)
{
    if (!call->server->writable || call->node->sealed)
        return 0;
    AUTO_CLOSE const int path_fd = fs_node_open(call->tree, call->node);
    AUTO_CLOSE const int fd =
        path_fd < 0 ? path_fd : fs_result(openat(path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return fd < 0 ? fd : fs_result(fsync(fd));
}

int fs_releasedir(struct fs_call *call)
{
    struct fuse_release_in in;
    struct fs_listing *listing = TAKE(call, in) ? map_remove(&call->server->listings, in.fh) : NULL;
    if (!listing)
        return -EBADF;
    empty(call->server, listing);
    free(listing);
    return 0;
}

void fs_free_listings(struct fs_server *server)
{
    MAP_FOREACH (entry, &server->listings) {
        empty(server, entry->value);
        free(entry->value);
    }
    map_free(&server->listings);
}
