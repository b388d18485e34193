/*
 * The virtio file system device (Virtio 1.2, 5.11): FUSE messages in virtqueues. The server sees only copies.
 *
 * The server belongs to the host, and stays in the present: a replay takes its answers from the log.
 */
#include <linux/virtio_fs.h>
#include <linux/virtio_ids.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/cache.h"
#include "vmm/devices/fs/server.h"
#include "vmm/devices/virtio.h"

struct virtio_fs {
    struct virtio virtio;
    struct virtio_fs_config config;
    struct fs_server *server;
    uint64_t traffic_digest; /* stands for the server's state, which follows from it */
    uint8_t message[FS_MAX_MESSAGE], reply[FS_MAX_MESSAGE];
};

static struct virtio_fs *fs_of(struct virtio *virtio)
{
    return CONTAINER_OF(virtio, struct virtio_fs, virtio);
}

static size_t answer(const struct virtio_fs *fs, const struct fs_exchange *exchange)
{
    ptrdiff_t recalled;
    if (vmm_recall_answer(fs->virtio.vm, exchange->reply, exchange->room, &recalled))
        return recalled;
    const uint64_t changes = fs_server_changes(fs->server);
    const size_t size = fs_serve(fs->server, exchange);
    vmm_log_answer(fs->virtio.vm, fs_server_changes(fs->server) == changes ? ANSWER_OF_QUESTION : ANSWER_OF_CHANGE,
                   exchange->reply, (ptrdiff_t)size);
    return size;
}

static void serve(void *context, struct virtio_request *request)
{
    struct virtio_fs *fs = fs_of(context);
    struct vm *vm = fs->virtio.vm;
    const struct fs_exchange exchange = {
        .message = {fs->message, MIN(request->in.left, sizeof fs->message)},
        .reply = fs->reply,
        .room = MIN(request->out.left, sizeof fs->reply),
        .now = vm_boot_walltime(vm) + vm_time(vm),
    };
    virtio_request_read(request, fs->message, exchange.message.size);
    const size_t size = answer(fs, &exchange);
    fs->traffic_digest = XXH3_64bits_withSeed(fs->message, exchange.message.size, fs->traffic_digest + size);
    vmm_note_input(vm, INPUT_STORAGE, fs->reply, size);
    vmm_note_stored(vm, exchange.message.size);
    virtio_request_write(request, fs->reply, size);
}

static void read_config(struct virtio *virtio, struct bus_access *access)
{
    pci_read_bytes(access, access->offset, &fs_of(virtio)->config, sizeof(struct virtio_fs_config));
}

static void transfer(struct virtio *virtio, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, fs_of(virtio)->traffic_digest);
}

static void leave_past(struct virtio *virtio, bool new_future)
{
    if (new_future)
        fs_server_reopen_on_demand(fs_of(virtio)->server);
}

static void restart(struct virtio *virtio)
{
    fs_server_reset(fs_of(virtio)->server);
}

static void destroy(struct virtio *virtio)
{
    fs_server_destroy(fs_of(virtio)->server);
    free(fs_of(virtio));
}

static const struct virtio_kind fs_kind = {
    .name = "virtio-fs",
    .id = VIRTIO_ID_FS,
    .class_code = 0x018000, /* other mass storage */
    .queue_count = 2,       /* one for FORGET and INTERRUPT, and one for the rest */
    .serve = serve,
    .read_config = read_config,
    .transfer = transfer,
    .leave_past = leave_past,
    .restart = restart,
    .destroy = destroy,
};

bool virtio_fs_add(struct vm *vm, struct pci_bus *bus, const struct vm_share *share, const char *tag, struct error *err)
{
    AUTO_FREE char *cache = cache_directory();
    struct fs_server *server = fs_server_create(share->host_path, share->writable, cache, err);
    if (!server)
        return false;
    struct virtio_fs *fs = must_calloc(1, sizeof *fs);
    fs->server = server;
    fs->config.num_request_queues = 1;
    memcpy(fs->config.tag, tag, strnlen(tag, sizeof fs->config.tag));
    const char *const place = share->guest_path ?: "/";
    content_digest_add(fs_server_seen(server), share->writable, place, strlen(place));
    vmm_name_input(vm, tag, &fs_server_seen(server)->digest);
    virtio_add(vm, bus, &fs->virtio, &fs_kind);
    return true;
}
