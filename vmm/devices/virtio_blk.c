/* The virtio block device (Virtio 1.2, 5.2). A failure of the host's file ends the run. */
#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/random.h"
#include "vmm/devices/content_digest.h"
#include "vmm/devices/disk/disk.h"
#include "vmm/devices/virtio.h"
#include "vmm/history.h"
#include "vmm/history/versions.h"

#define CHUNK_SIZE (128 * KIB)
#define FRAMING_BUFFERS 2 /* a request's header and status */

/* On the emulator a request takes a time from this range, and a nanosecond for each byte. */
#define LEAST_LATENCY 50000
#define MOST_LATENCY 150000

struct virtio_blk {
    struct virtio virtio;
    struct disk disk;
    struct versions versions; /* in the past, even a writable disk is changed only in memory */
    char serial[VIRTIO_BLK_ID_BYTES];
    uint32_t index;
    uint64_t writes_digest;
    uint64_t random; /* draws the latencies */
    struct content_digest seen;
    uint8_t chunk[CHUNK_SIZE];
};

static struct virtio_blk *blk_of(struct virtio *virtio)
{
    return CONTAINER_OF(virtio, struct virtio_blk, virtio);
}

static uint8_t host_failed(const struct virtio_blk *blk, const struct error *err)
{
    vmm_fail(blk->virtio.vm, "%s", err->message);
    return VIRTIO_BLK_S_IOERR;
}

static bool is_on_disk(const struct virtio_blk *blk, uint64_t sector, uint64_t size)
{
    return size % SECTOR_SIZE == 0 && range_within(sector, size / SECTOR_SIZE, blk->disk.size / SECTOR_SIZE);
}

static uint8_t read_sectors(struct virtio_blk *blk, struct virtio_request *request, uint64_t sector)
{
    const uint64_t size = request->out.left - 1;
    struct error err;
    if (!is_on_disk(blk, sector, size))
        return VIRTIO_BLK_S_IOERR;
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        const size_t piece = MIN(CHUNK_SIZE, size - done);
        if (!disk_read(&blk->disk, sector * SECTOR_SIZE + done, blk->chunk, piece, &err))
            return host_failed(blk, &err);
        vmm_note_disk_input(blk->virtio.vm, blk->chunk, piece);
        content_digest_add(&blk->seen, sector * SECTOR_SIZE + done, blk->chunk, piece);
        virtio_request_write(request, blk->chunk, piece);
    }
    return VIRTIO_BLK_S_OK;
}

static uint8_t flush(const struct virtio_blk *blk)
{
    struct error err;
    return vm_in_past(blk->virtio.vm) || disk_flush(&blk->disk, &err) ? VIRTIO_BLK_S_OK : host_failed(blk, &err);
}

/* A driver that cannot flush takes each write to be stable. */
static uint8_t write_sectors(struct virtio_blk *blk, struct virtio_request *request, uint64_t sector)
{
    const uint64_t size = request->in.left;
    struct error err;
    if (!is_on_disk(blk, sector, size))
        return VIRTIO_BLK_S_IOERR;
    vmm_note_disk_input(blk->virtio.vm, &blk->disk.size, sizeof blk->disk.size);
    vmm_note_stored(blk->virtio.vm, size);
    for (uint64_t at = align_down(sector * SECTOR_SIZE, KEPT_BLOCK_SIZE); at < sector * SECTOR_SIZE + size;
         at += KEPT_BLOCK_SIZE)
        versions_open(&blk->versions, at / KEPT_BLOCK_SIZE);
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        const size_t piece = MIN(CHUNK_SIZE, size - done);
        virtio_request_read(request, blk->chunk, piece);
        blk->writes_digest = XXH3_64bits_withSeed(blk->chunk, piece, blk->writes_digest + sector);
        if (!(vm_in_past(blk->virtio.vm) ? disk_keep : disk_write)(&blk->disk, sector * SECTOR_SIZE + done, blk->chunk,
                                                                   piece, &err))
            return host_failed(blk, &err);
    }
    return blk->virtio.state.driver_features >> VIRTIO_BLK_F_FLUSH & 1 ? VIRTIO_BLK_S_OK : flush(blk);
}

static uint8_t execute(struct virtio_blk *blk, struct virtio_request *request)
{
    struct virtio_blk_outhdr header;
    if (!virtio_request_read(request, &header, sizeof header))
        return VIRTIO_BLK_S_IOERR;
    switch (header.type) {
    case VIRTIO_BLK_T_IN: return read_sectors(blk, request, header.sector);
    case VIRTIO_BLK_T_OUT: return write_sectors(blk, request, header.sector);
    case VIRTIO_BLK_T_FLUSH: return flush(blk);
    case VIRTIO_BLK_T_GET_ID:
        virtio_request_write(request, blk->serial, MIN(sizeof blk->serial, request->out.left - 1));
        return VIRTIO_BLK_S_OK;
    default: return VIRTIO_BLK_S_UNSUPP;
    }
}

/* The status is the last writable byte. */
static void serve(void *context, struct virtio_request *request)
{
    if (request->out.left == 0)
        return;
    const uint8_t status = execute(blk_of(context), request);
    virtio_request_write(request, NULL, request->out.left - 1);
    virtio_request_write(request, &status, 1);
}

static uint64_t latency(struct virtio *virtio, uint64_t size)
{
    struct virtio_blk *const blk = blk_of(virtio);
    return LEAST_LATENCY + random_next(&blk->random) % (MOST_LATENCY - LEAST_LATENCY) + size +
           vmm_disk_lateness(virtio->vm, blk->index);
}

static void reseed(struct virtio *virtio)
{
    blk_of(virtio)->random = random_start(vmm_config(virtio->vm)->seed, RANDOM_DISK) + blk_of(virtio)->index;
}

static void read_config(struct virtio *virtio, struct bus_access *access)
{
    const struct disk *disk = &blk_of(virtio)->disk;
    const struct virtio_blk_config config = {
        .capacity = disk->size / SECTOR_SIZE,
        .seg_max = VIRTQUEUE_MAX_SIZE - FRAMING_BUFFERS,
    };
    vmm_note_disk_input(virtio->vm, &disk->size, sizeof disk->size);
    pci_read_bytes(access, access->offset, &config, sizeof config);
}

static void transfer(struct virtio *virtio, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, blk_of(virtio)->writes_digest);
    if (snapshot->is_saved_boot) {
        disk_transfer(&blk_of(virtio)->disk, snapshot);
        content_digest_transfer(&blk_of(virtio)->seen, snapshot);
    }
    if (snapshot->is_checkpoint)
        SNAPSHOT_FIELD(snapshot, blk_of(virtio)->random);
}

static void read_block(void *context, uint64_t number, uint8_t *block)
{
    const struct virtio_blk *const blk = context;
    struct error err;
    if (!disk_read(&blk->disk, number * KEPT_BLOCK_SIZE, block, KEPT_BLOCK_SIZE, &err))
        host_failed(blk, &err);
}

static void restore_block(void *context, uint64_t number, const uint8_t *block)
{
    struct virtio_blk *const blk = context;
    struct error err;
    if (!disk_keep(&blk->disk, number * KEPT_BLOCK_SIZE, block, KEPT_BLOCK_SIZE, &err))
        host_failed(blk, &err);
}

static void leave_past(struct virtio *virtio, bool new_future)
{
    struct virtio_blk *const blk = blk_of(virtio);
    struct error err;
    if (blk->disk.config->writable && !disk_settle(&blk->disk, new_future, &err))
        host_failed(blk, &err);
}

static void destroy(struct virtio *virtio)
{
    versions_free(&blk_of(virtio)->versions);
    disk_drop_kept(&blk_of(virtio)->disk);
    content_digest_free(&blk_of(virtio)->seen);
    free(blk_of(virtio));
}

static const struct virtio_kind blk_kind = {
    .name = "virtio-blk",
    .id = VIRTIO_ID_BLOCK,
    .class_code = 0x018000, /* other mass storage */
    .queue_count = 1,
    .features = 1u << VIRTIO_BLK_F_SEG_MAX | 1u << VIRTIO_BLK_F_FLUSH,
    .serve = serve,
    .latency = latency,
    .read_config = read_config,
    .transfer = transfer,
    .leave_past = leave_past,
    .reseed = reseed,
    .destroy = destroy,
};

void virtio_blk_add(struct vm *vm, struct pci_bus *bus, const struct vm_disk *disk, size_t index)
{
    struct virtio_blk *blk = must_calloc(1, sizeof *blk);
    blk->disk = (struct disk){disk, .size = disk_image_size(disk->image)};
    blk->disk.beneath = vmm_add_disk(vm, &blk->disk);
    blk->random = blk->index = (uint32_t)index;
    snprintf(blk->serial, sizeof blk->serial, "disk%u", (unsigned)index);
    content_digest_add(&blk->seen, disk->writable, &blk->disk.size, sizeof blk->disk.size);
    vmm_name_input(vm, blk->serial, &blk->seen.digest);
    blk->versions.source =
        (struct page_source){blk, blk->disk.size / KEPT_BLOCK_SIZE + 1, read_block, .write = restore_block};
    vmm_add_versions(vm, &blk->versions);
    virtio_add(vm, bus, &blk->virtio, &blk_kind);
}
