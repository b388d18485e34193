#include "vmm/devices/disk/disk.h"

#include <inttypes.h>

#include "base/alloc.h"

static bool read_beneath(const struct disk *disk, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    return disk->beneath ? disk_read(disk->beneath, offset, out, size, err)
                         : disk_image_read(disk->config->image, offset, out, size, err);
}

void disk_drop_kept(struct disk *disk)
{
    MAP_FOREACH (entry, &disk->blocks) {
        free(entry->value);
    }
    map_free(&disk->blocks);
}

static size_t piece_size(uint64_t offset, size_t left)
{
    return MIN(left, KEPT_BLOCK_SIZE - offset % KEPT_BLOCK_SIZE);
}

bool disk_read(const struct disk *disk, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    if (!read_beneath(disk, offset, out, size, err))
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
    if (!read_beneath(disk, number * KEPT_BLOCK_SIZE, block, KEPT_BLOCK_SIZE, err)) {
        free(block);
        return NULL;
    }
    map_put(&disk->blocks, number, block);
    return block;
}

bool disk_write(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err)
{
    return disk->config->writable ? disk_image_write(disk->config->image, offset, (struct span){data, size}, err)
                                  : disk_keep(disk, offset, data, size, err);
}

bool disk_settle(struct disk *disk, bool file_differs, struct error *err)
{
    MAP_FOREACH (entry, &disk->blocks) {
        const uint64_t offset = entry->key * KEPT_BLOCK_SIZE;
        if (file_differs && !disk_write(disk, offset, entry->value, piece_size(offset, disk->size - offset), err))
            return false;
    }
    disk_drop_kept(disk);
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
    return !disk->config->writable || disk_image_flush(disk->config->image, err);
}

void disk_transfer(struct disk *disk, struct snapshot *snapshot)
{
    uint64_t count = disk->blocks.count, number = 0;
    SNAPSHOT_FIELD(snapshot, count);
    MAP_FOREACH (entry, &disk->blocks) {
        SNAPSHOT_FIELD(snapshot, entry->key);
        snapshot_bytes(snapshot, entry->value, KEPT_BLOCK_SIZE);
    }
    for (; snapshot->restoring && !snapshot->failed && count; count--) {
        uint8_t *const block = must_malloc(KEPT_BLOCK_SIZE);
        SNAPSHOT_FIELD(snapshot, number);
        snapshot_bytes(snapshot, block, KEPT_BLOCK_SIZE);
        map_put(&disk->blocks, number, block);
    }
}
