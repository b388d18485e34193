/* The file behind a disk: a raw image, a block device, or a qcow2 image with its backing files. */
#pragma once

#include "base/cache.h"
#include "base/error.h"

#define SECTOR_SIZE 512

/* A qcow2 image is read through a qemu-nbd that this starts. Any number of machines and threads may read an image. */
struct disk_image *disk_image_open(const char *path, bool writable, struct error *err);
void disk_image_close(struct disk_image *image);

/* Takes a lock that lasts until the image is closed: an exclusive one if it is writable. */
bool disk_image_lock(const struct disk_image *image, struct error *err);
/* In bytes, rounded up to a whole sector, so the file may be shorter. */
uint64_t disk_image_size(const struct disk_image *image);
/* Adds what changes whenever the contents do. False if nothing tells that, or if the guest may change them. */
bool disk_image_identify(const struct disk_image *image, struct cache_key *key);

/* What lies past the end reads as zeros. */
bool disk_image_read(const struct disk_image *image, uint64_t offset, uint8_t *out, size_t size, struct error *err);
bool disk_image_write(const struct disk_image *image, uint64_t offset, struct span data, struct error *err);
bool disk_image_flush(const struct disk_image *image, struct error *err);
