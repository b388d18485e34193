#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "vmm/devices/disk/qcow2.h"
#include "vmm/disk_image.h"

struct disk_image {
    char *path;
    int fd;
    bool writable, is_file;
    uint64_t size;
    struct cache_key identity; /* as of when it was opened */
    struct qcow2_chain chain;
    struct qcow2_server *server; /* NULL if it is raw */
};

/* Formats that people take for disks, by their first bytes and their names in qemu-img. */
static const struct {
    const char *magic, *name;
} foreign_formats[] = {{"KDMV", "vmdk"}, {"vhdxfile", "vhdx"}, {"<<< Oracle VM", "vdi"}};

/* ---- Opening ---- */

static void add_identity(struct disk_image *image, int fd)
{
    AUTO_FREE char *handle = must_asprintf("/proc/self/fd/%d", fd);
    image->is_file &= cache_key_add_file(&image->identity, handle);
}

static bool measure(struct disk_image *image, struct error *err)
{
    struct stat status;
    if (fstat(image->fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)))
        return error_set(err, "the disk %s is neither a file nor a block device", image->path);
    const off_t end = lseek(image->fd, 0, SEEK_END);
    image->size = MAX(end, 0);
    image->is_file = S_ISREG(status.st_mode);
    add_identity(image, image->fd);
    return end >= 0 || error_errno(err, "cannot measure the disk %s", image->path);
}

static bool open_qcow2(struct disk_image *image, struct error *err)
{
    if (image->writable)
        return error_set(err,
                         "%s is a qcow2 image, which is never written; for :rw: qemu-img convert -O raw %s disk.raw",
                         image->path, image->path);
    if (!qcow2_chain_open(&image->chain, image->path, image->fd, err) ||
        !(image->server = qcow2_server_start(&image->chain, &image->size, err)))
        return error_prefix(err, "cannot read the qcow2 image %s", image->path);
    VEC_FOREACH (fd, &image->chain.files)
        add_identity(image, *fd);
    return true;
}

static bool open_format(struct disk_image *image, struct error *err)
{
    const char *const path = image->path;
    char start[32] = {0};
    if (!disk_image_read(image, 0, (uint8_t *)start, sizeof start - 1, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(foreign_formats); i++) {
        const char *const format = foreign_formats[i].name;
        if (starts_with(start, foreign_formats[i].magic))
            return error_set(
                err, "%s is a %s image, not raw or qcow2; convert it: qemu-img convert -f %s -O raw %s disk.raw", path,
                format, format, path);
    }
    return !starts_with(start, QCOW2_MAGIC) || open_qcow2(image, err);
}

struct disk_image *disk_image_open(const char *path, bool writable, struct error *err)
{
    struct disk_image *const image = must_malloc(sizeof *image);
    *image = (struct disk_image){must_strdup(path), .writable = writable};
    image->fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if ((image->fd >= 0 || error_errno(err, "cannot open the disk %s", path)) && measure(image, err) &&
        open_format(image, err) && (image->size || error_set(err, "the disk %s is empty", path)))
        return image;
    disk_image_close(image);
    return NULL;
}

void disk_image_close(struct disk_image *image)
{
    if (!image)
        return;
    qcow2_server_stop(image->server);
    qcow2_chain_close(&image->chain);
    file_close_indirect(&image->fd);
    free(image->path);
    free(image);
}

static bool lock(const struct disk_image *image, int fd, struct error *err)
{
    if (flock(fd, (image->writable ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(err, "the disk %s is in use: another machine has it locked", image->path);
    return !image->writable || error_errno(err, "cannot lock the disk %s", image->path);
}

bool disk_image_lock(const struct disk_image *image, struct error *err)
{
    VEC_FOREACH (fd, &image->chain.files)
        if (!lock(image, *fd, err))
            return false;
    return lock(image, image->fd, err);
}

uint64_t disk_image_size(const struct disk_image *image)
{
    return align_up(image->size, SECTOR_SIZE);
}

bool disk_image_identify(const struct disk_image *image, struct cache_key *key)
{
    cache_key_add(key, image->identity.hash, sizeof image->identity.hash);
    return image->is_file && !image->writable;
}

/* ---- Reading and writing ---- */

bool disk_image_read(const struct disk_image *image, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    size_t done = image->server && offset < image->size ? MIN(size, image->size - offset) : 0;
    if (done && !qcow2_server_read(image->server, offset, out, done, err))
        return error_prefix(err, "cannot read the disk %s", image->path);
    while (!image->server && done < size) {
        const ssize_t got = pread(image->fd, out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_errno(err, "cannot read the disk %s", image->path);
        done += MAX(got, 0);
    }
    memset(out + done, 0, size - done);
    return true;
}

/* A header of the guest's making could name a backing file, which the next run would show to it. */
bool disk_image_write(const struct disk_image *image, uint64_t offset, struct span data, struct error *err)
{
    if (offset == 0 && data.size >= strlen(QCOW2_MAGIC) && memcmp(data.data, QCOW2_MAGIC, strlen(QCOW2_MAGIC)) == 0)
        return error_set(err, "the guest has tried to turn the raw disk %s into a qcow2 image", image->path);
    return (lseek(image->fd, (off_t)offset, SEEK_SET) >= 0 && file_write_all(image->fd, data.data, data.size)) ||
           error_errno(err, "cannot write to the disk %s", image->path);
}

bool disk_image_flush(const struct disk_image *image, struct error *err)
{
    return !image->writable || fdatasync(image->fd) == 0 || error_errno(err, "cannot flush the disk %s", image->path);
}
