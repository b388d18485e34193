/*
 * The virtio network card (Virtio 1.2, 5.1), with no offloads. Each frame that the guest gets is an answer of the
 * host's, and each that it sends is a change that cannot be undone.
 */
#include <linux/virtio_ids.h>
#include <linux/virtio_net.h>

#include "base/alloc.h"
#include "vmm/devices/net/addresses.h"
#include "vmm/devices/net/capture.h"
#include "vmm/devices/net/nat.h"
#include "vmm/devices/virtio.h"
#include "vmm/history.h"

enum {
    RECEIVE_QUEUE,
    TRANSMIT_QUEUE,
};

struct virtio_net {
    struct virtio virtio;
    struct nat *nat;
    struct capture capture;
    bool has_sent;
    size_t size;
    uint8_t frame[ETH_FRAME_LEN];
};

static struct virtio_net *net_of(struct virtio *virtio)
{
    return CONTAINER_OF(virtio, struct virtio_net, virtio);
}

static void note_frame(struct virtio_net *net)
{
    struct vm *const vm = net->virtio.vm;
    if (!vm_in_past(vm) && !vmm_in_cached_boot(vm))
        capture_add(&net->capture, vm_boot_walltime(vm) + vm_time(vm), (struct span){net->frame, net->size});
}

static void transmit(void *context, struct virtio_request *request)
{
    struct virtio_net *const net = net_of(context);
    struct virtio_net_hdr_v1 header;
    if (!virtio_request_read(request, &header, sizeof header) || request->in.left > sizeof net->frame)
        return;
    net->size = request->in.left;
    net->has_sent = true;
    virtio_request_read(request, net->frame, net->size);
    note_frame(net);
    if (!vm_in_past(net->virtio.vm))
        nat_send(net->nat, (struct span){net->frame, net->size});
}

/* A buffer that is too short goes back empty. */
static void fill_buffer(void *context, struct virtio_request *request)
{
    const struct virtio_net *const net = net_of(context);
    const struct virtio_net_hdr_v1 header = {.num_buffers = 1};
    if (request->out.left >= sizeof header + net->size && virtio_request_write(request, &header, sizeof header))
        virtio_request_write(request, net->frame, net->size);
}

static bool take_frame(struct virtio_net *net)
{
    struct vm *const vm = net->virtio.vm;
    ptrdiff_t size;
    if (!vmm_recall_answer(vm, net->frame, sizeof net->frame, &size)) {
        size = nat_receive(net->nat, net->frame);
        vmm_log_answer(vm, ANSWER_OF_QUESTION, net->frame, size);
    }
    if (size <= 0)
        return false;
    net->size = size;
    (vmm_in_cached_boot(vm) ? vmm_digest_input : vmm_note_input)(vm, INPUT_PACKETS, net->frame, net->size);
    note_frame(net);
    return true;
}

static void receive(struct virtio *virtio)
{
    struct virtio_net *const net = net_of(virtio);
    struct error err;
    for (uint32_t i = 0; i < VIRTQUEUE_MAX_SIZE && virtio_has_request(virtio, RECEIVE_QUEUE) && take_frame(net); i++)
        virtio_serve(virtio, RECEIVE_QUEUE, 1, fill_buffer);
    if (!capture_write(&net->capture, &err))
        vmm_fail(virtio->vm, "%s", err.message);
}

static void notify(struct virtio *virtio)
{
    struct virtio_net *const net = net_of(virtio);
    net->has_sent = false;
    virtio_serve(virtio, TRANSMIT_QUEUE, VIRTQUEUE_MAX_SIZE, transmit);
    if (net->has_sent && !vmm_recall_answer(virtio->vm, NULL, 0, &(ptrdiff_t){0})) {
        vmm_log_answer(virtio->vm, ANSWER_OF_CHANGE, NULL, -1);
        nat_flush(net->nat);
    }
    receive(virtio);
}

static void read_config(__attribute__((unused)) struct virtio *virtio, struct bus_access *access)
{
    pci_read_bytes(access, access->offset, NET_CARD_ADDRESS, ETH_ALEN);
}

/* The seed comes into force just where a boot that may be cached has ended. */
static void open_network(struct virtio *virtio)
{
    nat_open(net_of(virtio)->nat);
}

static void destroy(struct virtio *virtio)
{
    nat_destroy(net_of(virtio)->nat);
    capture_close(&net_of(virtio)->capture);
    free(net_of(virtio));
}

static const struct virtio_kind net_kind = {
    .name = "virtio-net",
    .id = VIRTIO_ID_NET,
    .class_code = 0x020000, /* Ethernet */
    .queue_count = 2,
    .features = 1u << VIRTIO_NET_F_MAC,
    .notify = notify,
    .read_config = read_config,
    .attend = receive,
    .reseed = open_network,
    .destroy = destroy,
};

static void poke(void *vm)
{
    vmm_poke(vm);
}

bool virtio_net_add(struct vm *vm, struct pci_bus *bus, struct error *err)
{
    const struct vm_network *const config = &vmm_config(vm)->network;
    struct virtio_net *const net = must_calloc(1, sizeof *net);
    virtio_add(vm, bus, &net->virtio, &net_kind);
    if (!(net->nat = nat_create(config, poke, vm, err)))
        return false;
    if (vmm_config(vm)->from_boot)
        nat_open(net->nat);
    return !config->capture_path || capture_open(&net->capture, config->capture_path, err);
}
