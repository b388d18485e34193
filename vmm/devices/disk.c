#include "vmm/devices/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Formats that people take for disks, by their first bytes and their names in qemu-img. */
static const struct {
    const char *magic, *name;
} foreign_formats[] = {{"QFI\xfb", "qcow2"}, {"KDMV", "vmdk"}, {"vhdxfile", "vhdx"}, {"<<< Oracle VM", "vdi"}};

/* What lies past the file's end reads as zeros. */
static bool read_file(const struct disk *disk, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t got = pread(disk->fd, out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_errno(err, "cannot read the disk %s", disk->config->path);
        done += MAX(got, 0);
    }
    memset(out + done, 0, size - done);
    return true;
}

static bool check_raw(const struct disk *disk, struct error *err)
{
    const char *path = disk->config->path;
    char start[32] = {0};
    if (!read_file(disk, 0, (uint8_t *)start, sizeof start - 1, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(foreign_formats); i++) {
        const char *format = foreign_formats[i].name;
        if (starts_with(start, foreign_formats[i].magic))
            return error_set(err,
                             "%s is a %s image, not a raw disk; convert it: qemu-img convert -f %s -O raw %s disk.raw",
                             path, format, format, path);
    }
    return true;
}

static bool lock(const struct disk *disk, struct error *err)
{
    const struct vm_disk *config = disk->config;
    if (flock(disk->fd, (config->writable ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(err, "the disk %s is in use: another machine has it locked", config->path);
    return !config->writable || error_errno(err, "cannot lock the disk %s", config->path);
}

static bool measure(struct disk *disk, struct error *err)
{
    const char *path = disk->config->path;
    struct stat status;
    if (fstat(disk->fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)))
        return error_set(err, "the disk %s is neither a file nor a block device", path);
    const off_t end = lseek(disk->fd, 0, SEEK_END);
    if (end < 0)
        return error_errno(err, "cannot measure the disk %s", path);
    disk->size = align_up((uint64_t)end, SECTOR_SIZE);
    return end > 0 || error_set(err, "the disk %s is empty", path);
}

bool disk_open(struct disk *disk, const struct vm_disk *config, struct error *err)
{
    *disk = (struct disk){.config = config};
    disk->fd = open(config->path, (config->writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (disk->fd < 0)
        return error_errno(err, "cannot open the disk %s", config->path);
    if (measure(disk, err) && check_raw(disk, err) && lock(disk, err))
        return true;
    close(disk->fd);
    return false;
}

static void drop_blocks(struct disk *disk)
{
    MAP_FOREACH (entry, &disk->blocks) {
        free(entry->value);
    }
    map_free(&disk->blocks);
}

void disk_close(struct disk *disk)
{
    drop_blocks(disk);
    close(disk->fd);
}

static size_t piece_size(uint64_t offset, size_t left)
{
    return MIN(left, KEPT_BLOCK_SIZE - offset % KEPT_BLOCK_SIZE);
}

bool disk_read(const struct disk *disk, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    if (!read_file(disk, offset, out, size, err))
        return false;
    for (size_t done = 0, piece; done < size; done += piece, offset += piece) {
        const uint8_t *block = map_get(&disk->blocks, offset / KEPT_BLOCK_SIZE);
        piece = piece_size(offset, size - done);
        if (block)
            memcpy(out + done, block + offset % KEPT_BLOCK_SIZE, piece);
    }
    return true;
}

static uint8_t *keep_block(struct disk *disk, uint64_t number, struct error *err)
{
    uint8_t *block = map_get(&disk->blocks, number);
    if (block)
        return block;
    block = disk->blocks.count < DISK_MAX_KEPT / KEPT_BLOCK_SIZE ? malloc(KEPT_BLOCK_SIZE) : NULL;
    if (!block) {
        error_format(err, "the guest's writes to %s outgrew the %" PRIu64 "G kept in memory: pass a copy with :rw",
                     disk->config->path, DISK_MAX_KEPT / GIB);
        return NULL;
    }
    if (!read_file(disk, number * KEPT_BLOCK_SIZE, block, KEPT_BLOCK_SIZE, err)) {
        free(block);
        return NULL;
    }
    map_put(&disk->blocks, number, block);
    return block;
}

bool disk_write(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err)
{
    if (!disk->config->writable)
        return disk_keep(disk, offset, data, size, err);
    return (lseek(disk->fd, (off_t)offset, SEEK_SET) >= 0 && file_write_all(disk->fd, data, size)) ||
           error_errno(err, "cannot write to the disk %s", disk->config->path);
}

bool disk_settle(struct disk *disk, bool file_differs, struct error *err)
{
    MAP_FOREACH (entry, &disk->blocks) {
        const uint64_t offset = entry->key * KEPT_BLOCK_SIZE;
        if (file_differs && !disk_write(disk, offset, entry->value, piece_size(offset, disk->size - offset), err))
            return false;
    }
    drop_blocks(disk);
    return true;
}

bool disk_keep(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err)
{
    for (size_t done = 0, piece; done < size; done += piece, offset += piece) {
        uint8_t *block = keep_block(disk, offset / KEPT_BLOCK_SIZE, err);
        if (!block)
            return false;
        piece = piece_size(offset, size - done);
        memcpy(block + offset % KEPT_BLOCK_SIZE, data + done, piece);
    }
    return true;
}

bool disk_flush(const struct disk *disk, struct error *err)
{
    return !disk->config->writable || fdatasync(disk->fd) == 0 ||
           error_errno(err, "cannot flush the disk %s", disk->config->path);
}
