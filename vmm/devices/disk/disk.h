/* A disk as one machine sees it. Unless it is writable, its image is only read and writes stay in memory. */
#pragma once

#include "base/map.h"
#include "vmm/disk_image.h"
#include "vmm/state/snapshot.h"
#include "vmm/vm.h"

#define KEPT_BLOCK_SIZE VM_PAGE_SIZE
#define DISK_MAX_KEPT (4 * GIB) /* the most that a disk keeps of writes in memory */

struct disk {
    const struct vm_disk *config;
    const struct disk *beneath; /* another machine's, which is read in place of the image; or NULL */
    uint64_t size;
    struct map blocks; /* the blocks that were written and are kept in memory, by number */
};

void disk_drop_kept(struct disk *disk);

/* The caller checks that the bytes lie inside the disk. */
bool disk_read(const struct disk *disk, uint64_t offset, uint8_t *out, size_t size, struct error *err);
bool disk_write(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err);
/* Writes to memory, whether or not the disk is writable. */
bool disk_keep(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err);
/* For a writable disk: lets go of what is kept, after writing it to the file if that differs. */
bool disk_settle(struct disk *disk, bool file_differs, struct error *err);
bool disk_flush(const struct disk *disk, struct error *err);
/* Saves what is kept, or restores it to a disk that has nothing kept. */
void disk_transfer(struct disk *disk, struct snapshot *snapshot);
