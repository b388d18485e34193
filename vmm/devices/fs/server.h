/* A FUSE server for one folder of the host and a client that is not trusted. */
#pragma once

#include "base/error.h"
#include "vmm/devices/content_digest.h"

#define FS_MAX_IO (512 * KIB)
#define FS_MAX_MESSAGE (FS_MAX_IO + 4 * KIB)

struct fs_exchange {
    struct span message;
    uint8_t *reply;
    size_t room;  /* for the reply */
    uint64_t now; /* the client's time, in nanoseconds since 1970 */
};

/* `hidden` names a folder that the client never sees, or is NULL. It need not exist yet. */
struct fs_server *fs_server_create(const char *path, bool writable, const char *hidden, struct error *err);
void fs_server_destroy(struct fs_server *server);
/* Forgets the client, so that the next finds the server as it was created. */
void fs_server_reset(struct fs_server *server);
/* Returns the digest of what the client has learnt of the host's files. */
struct content_digest *fs_server_seen(struct fs_server *server);
/* Counts the requests that may have changed the host's files for good. */
uint64_t fs_server_changes(const struct fs_server *server);
/* The client has gone back to a time at which it had files and folders open that it has closed since. */
void fs_server_reopen_on_demand(struct fs_server *server);

/* Serves one message. Returns the size of the reply, which is 0 for a message that has none. */
size_t fs_serve(struct fs_server *server, const struct fs_exchange *exchange);
