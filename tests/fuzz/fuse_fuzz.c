/*
 * FUSE requests to a writable share, which must leave all around it alone.
 *
 * A line is a request: its opcode as a character from `0` up, a digit for its node, then its arguments. In those a
 * digit stands for one of ten 32-bit values, `;` for a zero byte, and any other byte for itself.
 */
#include <fcntl.h>
#include <ftw.h>
#include <linux/fuse.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "tests/unit/devices/folder.h"
#include "vmm/devices/fs/server.h"

#define MAX_REQUESTS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void encode(struct text *message, const uint8_t *line, size_t length)
{
    static const uint32_t values[] = {0, 1, 2, 3, 4, 7, 37, 4096, S_IFREG | ALLPERMS, UINT32_MAX};
    const struct fuse_in_header header = {.opcode = (uint8_t)(line[0] - '0'), .nodeid = line[1] % 16};
    text_append(message, &header, sizeof header);
    for (size_t i = 2; i < length; i++) {
        if (line[i] >= '0' && line[i] <= '9')
            text_append(message, &values[line[i] - '0'], sizeof *values);
        else
            text_putc(message, line[i] == ';' ? '\0' : (char)line[i]);
    }
}

static bool would_fill_the_disk(const struct text *message)
{
    const size_t length_at = sizeof(struct fuse_in_header) + offsetof(struct fuse_fallocate_in, length);
    return load_u32(message->data + offsetof(struct fuse_in_header, opcode)) == FUSE_FALLOCATE &&
           message->length >= length_at + sizeof(uint64_t) && load_u64(message->data + length_at) > MIB;
}

/* Exact allocations let the sanitizer see any step outside them. */
static void serve_line(struct fs_server *server, const uint8_t *line, size_t length)
{
    AUTO_TEXT struct text message = {0};
    encode(&message, line, length);
    const size_t room = line[1] & 0x80 ? (line[1] & 0x70) + 8u : 2 * 4096;
    AUTO_FREE uint8_t *copy = memcpy(must_malloc(message.length), message.data, message.length);
    AUTO_FREE uint8_t *reply = must_malloc(room);
    if (would_fill_the_disk(&message))
        return;
    const size_t size = fs_serve(server, &(struct fs_exchange){{copy, message.length}, reply, room, NS_PER_SECOND});
    if (size > room || memmem(reply, size, "\1\2\3\4;5", 6))
        abort();
}

static int check_entry(__attribute__((unused)) const char *path, const struct stat *status, int kind,
                       __attribute__((unused)) struct FTW *place)
{
    if (kind != FTW_NS && (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode) || (status->st_mode & S_ISUID)))
        abort();
    return 0;
}

static bool is_unchanged(const struct folder *host, const char *name, const struct stat *before)
{
    struct stat after;
    return fstatat(host->fd, name, &after, 0) == 0 && after.st_mode == before->st_mode &&
           after.st_nlink == before->st_nlink && after.st_size == before->st_size &&
           memcmp(&after.st_mtim, &before->st_mtim, sizeof after.st_mtim) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct folder host;
    struct stat outside, secret;
    struct error err;
    folder_create(&host);
    AUTO_FREE char *share = folder_path(&host, "share");
    AUTO_FREE char *hidden = folder_path(&host, "share/h");
    if (mkdir(share, 0755) || mkdir(hidden, 0755) || mkdirat(host.fd, "share/d", 0755) ||
        symlinkat("../s", host.fd, "share/l") || symlinkat("..", host.fd, "share/u") ||
        mkfifoat(host.fd, "share/p", 0644))
        abort();
    folder_write(&host, "s", "\1\2\3\4;5", 6); /* no line can spell this */
    folder_write(&host, "share/f", "file", 4);
    struct fs_server *server = fs_server_create(share, true, hidden, &err);
    if (!server || fstat(host.fd, &outside) || fstatat(host.fd, "s", &secret, 0))
        abort();

    for (size_t start = 0, count = 0; start < size && count < MAX_REQUESTS; count++) {
        const uint8_t *end = memchr(data + start, '\n', size - start) ?: data + size;
        const size_t length = (size_t)(end - data) - start;
        if (length >= 2)
            serve_line(server, data + start, length);
        start += length + 1;
    }
    fs_server_destroy(server);

    if (!is_unchanged(&host, ".", &outside) || !is_unchanged(&host, "s", &secret))
        abort();
    nftw(share, check_entry, 16, FTW_PHYS);
    folder_remove(&host);
    return 0;
}
