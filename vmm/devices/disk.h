/* A raw disk image. Unless it is writable, the file is opened for reading only and writes stay in memory. */
#pragma once

#include "base/map.h"
#include "vmm/vm.h"

#define SECTOR_SIZE 512
#define KEPT_BLOCK_SIZE VM_PAGE_SIZE
#define DISK_MAX_KEPT (4 * GIB) /* the most that a disk keeps of writes in memory */

struct disk {
    const struct vm_disk *config;
    int fd;
    uint64_t size;     /* in bytes, rounded up to a whole sector, so the file may be shorter */
    struct map blocks; /* the blocks that were written and are kept in memory, by number */
};

bool disk_open(struct disk *disk, const struct vm_disk *config, struct error *err);
void disk_close(struct disk *disk);

/* The caller checks that the bytes lie inside the disk. */
bool disk_read(const struct disk *disk, uint64_t offset, uint8_t *out, size_t size, struct error *err);
bool disk_write(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err);
/* Writes to memory, whether or not the disk is writable. */
bool disk_keep(struct disk *disk, uint64_t offset, const uint8_t *data, size_t size, struct error *err);
/* For a writable disk: lets go of what is kept, after writing it to the file if that differs. */
bool disk_settle(struct disk *disk, bool file_differs, struct error *err);
bool disk_flush(const struct disk *disk, struct error *err);
