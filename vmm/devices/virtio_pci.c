/* The PCI transport of virtio (Virtio 1.2, 4.1), without the legacy interface. */
#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>

#include "vmm/devices/virtio.h"

#define VIRTIO_VENDOR 0x1af4
#define VIRTIO_FIRST_DEVICE 0x1040
#define ISR_QUEUE 1

/* The structure of capability type n is the nth region of the BAR. */
#define REGION_SIZE 0x100

static uint64_t offered_features(const struct virtio *virtio)
{
    return virtio->kind->features | UINT64_C(1) << VIRTIO_F_VERSION_1 | UINT64_C(1) << VIRTIO_RING_F_INDIRECT_DESC;
}

static void reset(struct virtio *virtio)
{
    virtio->state = (struct virtio_state){.config_vector = VIRTIO_MSI_NO_VECTOR};
    for (uint32_t i = 0; i < virtio->kind->queue_count; i++)
        virtio->state.queues[i] = (struct virtqueue){.size = VIRTQUEUE_MAX_SIZE, .vector = VIRTIO_MSI_NO_VECTOR};
}

static void set_isr(struct virtio *virtio, uint16_t isr)
{
    if (virtio->state.isr != isr)
        pci_set_inta(&virtio->pci, isr != 0);
    virtio->state.isr = isr;
}

/* ---- The common configuration ---- */

static uint32_t half(uint64_t value, uint32_t which)
{
    return which < 2 ? (uint32_t)(value >> 32 * which) : 0;
}

static void set_half(uint64_t *value, uint32_t which, uint32_t bits)
{
    if (which < 2)
        memcpy((uint8_t *)value + which * sizeof bits, &bits, sizeof bits);
}

static struct virtqueue *selected_queue(struct virtio *virtio)
{
    const uint16_t index = virtio->state.queue_select;
    return index < virtio->kind->queue_count ? &virtio->state.queues[index] : NULL;
}

static void read_common(struct virtio *virtio, struct bus_access *access)
{
    static const struct virtqueue absent = {.vector = VIRTIO_MSI_NO_VECTOR};
    const struct virtio_state *state = &virtio->state;
    const struct virtqueue *queue = selected_queue(virtio) ?: &absent;
    const struct virtio_pci_common_cfg common = {
        .device_feature_select = state->device_feature_select,
        .device_feature = half(offered_features(virtio), state->device_feature_select),
        .guest_feature_select = state->driver_feature_select,
        .guest_feature = half(state->driver_features, state->driver_feature_select),
        .msix_config = state->config_vector,
        .num_queues = virtio->kind->queue_count,
        .device_status = (uint8_t)state->status,
        .queue_select = state->queue_select,
        .queue_size = queue->size,
        .queue_msix_vector = queue->vector,
        .queue_enable = queue->enabled,
        .queue_desc_lo = half(queue->descriptors, 0),
        .queue_desc_hi = half(queue->descriptors, 1),
        .queue_avail_lo = half(queue->available, 0),
        .queue_avail_hi = half(queue->available, 1),
        .queue_used_lo = half(queue->used, 0),
        .queue_used_hi = half(queue->used, 1),
    };
    pci_read_bytes(access, access->offset, &common, sizeof common);
}

static void write_status(struct virtio *virtio, uint8_t status)
{
    const uint64_t features = virtio->state.driver_features;
    if (status == 0) {
        set_isr(virtio, 0);
        reset(virtio);
    }
    if ((features & ~offered_features(virtio)) || !(features >> VIRTIO_F_VERSION_1 & 1))
        status &= ~VIRTIO_CONFIG_S_FEATURES_OK;
    virtio->state.status = status;
}

static uint16_t checked_vector(uint32_t vector)
{
    return vector < PCI_MAX_VECTORS ? (uint16_t)vector : VIRTIO_MSI_NO_VECTOR;
}

static void write_queue(struct virtqueue *queue, uint64_t offset, uint32_t value)
{
    const uint32_t which = offset / sizeof value % 2;
    /* clang-format off */
    switch (offset) {
    case VIRTIO_PCI_COMMON_Q_SIZE: queue->size = (uint16_t)value; break;
    case VIRTIO_PCI_COMMON_Q_MSIX: queue->vector = checked_vector(value); break;
    case VIRTIO_PCI_COMMON_Q_ENABLE: queue->enabled = value & 1; break;
    case VIRTIO_PCI_COMMON_Q_DESCLO:
    case VIRTIO_PCI_COMMON_Q_DESCHI: set_half(&queue->descriptors, which, value); break;
    case VIRTIO_PCI_COMMON_Q_AVAILLO:
    case VIRTIO_PCI_COMMON_Q_AVAILHI: set_half(&queue->available, which, value); break;
    case VIRTIO_PCI_COMMON_Q_USEDLO:
    case VIRTIO_PCI_COMMON_Q_USEDHI: set_half(&queue->used, which, value); break;
    default: break;
    }
    /* clang-format on */
}

static void write_common(struct virtio *virtio, uint64_t offset, uint32_t value)
{
    struct virtio_state *state = &virtio->state;
    /* clang-format off */
    switch (offset) {
    case VIRTIO_PCI_COMMON_DFSELECT: state->device_feature_select = value; break;
    case VIRTIO_PCI_COMMON_GFSELECT: state->driver_feature_select = value; break;
    case VIRTIO_PCI_COMMON_GF: set_half(&state->driver_features, state->driver_feature_select, value); break;
    case VIRTIO_PCI_COMMON_MSIX: state->config_vector = checked_vector(value); break;
    case VIRTIO_PCI_COMMON_STATUS: write_status(virtio, (uint8_t)value); break;
    case VIRTIO_PCI_COMMON_Q_SELECT: state->queue_select = (uint16_t)value; break;
    default:
        if (selected_queue(virtio))
            write_queue(selected_queue(virtio), offset, value);
    }
    /* clang-format on */
}

static void access_common(struct virtio *virtio, struct bus_access *access)
{
    if (!access->write) {
        read_common(virtio, access);
        return;
    }
    write_common(virtio, access->offset, half(access->value, 0));
    if (access->size == sizeof(uint64_t))
        write_common(virtio, access->offset + sizeof(uint32_t), half(access->value, 1));
}

/* ---- Notifications ---- */

static void blame_driver(const struct virtio *virtio, const struct error *err)
{
    vmm_fail(virtio->vm, "the guest's %s driver broke the rules: %s", virtio->kind->name, err->message);
}

void virtio_serve(struct virtio *virtio, uint16_t queue, uint16_t most, request_fn *serve)
{
    struct virtqueue *const ring = &virtio->state.queues[queue];
    struct error err;
    bool interrupt;
    if (!ring->enabled)
        return;
    if (!virtqueue_serve(ring, most, &virtio->request, serve, virtio, &interrupt, &err))
        blame_driver(virtio, &err);
    else if (interrupt && pci_msix_enabled(&virtio->pci))
        pci_send_vector(&virtio->pci, ring->vector);
    else if (interrupt)
        set_isr(virtio, ISR_QUEUE);
}

/* The bytes in the first request that waits, or 0. */
static uint64_t peek(struct virtio *virtio, uint16_t queue)
{
    struct error err;
    uint64_t size = 0;
    if (virtio->state.queues[queue].enabled &&
        !virtqueue_peek(&virtio->state.queues[queue], &virtio->request, &size, &err))
        blame_driver(virtio, &err);
    return size;
}

bool virtio_has_request(struct virtio *virtio, uint16_t queue)
{
    return peek(virtio, queue);
}

static void begin_request(struct virtio *virtio)
{
    const uint64_t size = peek(virtio, 0);
    if (size)
        vmm_schedule(virtio->vm, virtio->completion, vm_time(virtio->vm) + virtio->kind->latency(virtio, size));
}

static void end_request(void *context)
{
    struct virtio *const virtio = context;
    virtio_serve(virtio, 0, 1, virtio->kind->serve);
    begin_request(virtio);
}

/* Linux fills queues before it sets DRIVER_OK, so that is not asked for. */
static void notify(struct virtio *virtio, uint16_t index)
{
    if (index >= virtio->kind->queue_count || !virtio->state.queues[index].enabled)
        return;
    if (virtio->kind->notify)
        virtio->kind->notify(virtio);
    else if (!virtio->completion)
        virtio_serve(virtio, index, VIRTQUEUE_MAX_SIZE, virtio->kind->serve);
    else if (!vmm_is_scheduled(virtio->completion))
        begin_request(virtio);
}

static void access_registers(void *context, struct bus_access *access)
{
    struct virtio *virtio = CONTAINER_OF(context, struct virtio, pci);
    const uint64_t region = access->offset / REGION_SIZE;
    access->offset %= REGION_SIZE;
    if (region == VIRTIO_PCI_CAP_COMMON_CFG) {
        access_common(virtio, access);
    } else if (region == VIRTIO_PCI_CAP_NOTIFY_CFG && access->write) {
        notify(virtio, (uint16_t)access->value);
    } else if (region == VIRTIO_PCI_CAP_ISR_CFG && !access->write) {
        access->value = virtio->state.isr;
        set_isr(virtio, 0);
    } else if (region == VIRTIO_PCI_CAP_DEVICE_CFG && !access->write) {
        virtio->kind->read_config(virtio, access);
    }
}

/* ---- Set-up ---- */

static void transfer(struct device *device, struct snapshot *snapshot)
{
    struct virtio *virtio = CONTAINER_OF(device, struct virtio, device);
    pci_transfer(&virtio->pci, snapshot);
    SNAPSHOT_FIELD(snapshot, virtio->state);
    if (virtio->kind->transfer)
        virtio->kind->transfer(virtio, snapshot);
}

static void leave_past(struct device *device, bool new_future)
{
    struct virtio *virtio = CONTAINER_OF(device, struct virtio, device);
    if (virtio->kind->leave_past)
        virtio->kind->leave_past(virtio, new_future);
}

static void restart(struct device *device)
{
    struct virtio *virtio = CONTAINER_OF(device, struct virtio, device);
    if (virtio->kind->restart)
        virtio->kind->restart(virtio);
}

static void reseed(struct device *device)
{
    struct virtio *virtio = CONTAINER_OF(device, struct virtio, device);
    if (virtio->kind->reseed)
        virtio->kind->reseed(virtio);
}

static void attend(struct device *device)
{
    struct virtio *virtio = CONTAINER_OF(device, struct virtio, device);
    if (virtio->kind->attend)
        virtio->kind->attend(virtio);
}

static void destroy(struct device *device)
{
    struct virtio *virtio = CONTAINER_OF(device, struct virtio, device);
    virtio->kind->destroy(virtio);
}

/* With a multiplier of zero, all queues are announced at one address. */
static void add_region(struct virtio *virtio, uint8_t type)
{
    const uint8_t size =
        type == VIRTIO_PCI_CAP_NOTIFY_CFG ? sizeof(struct virtio_pci_notify_cap) : sizeof(struct virtio_pci_cap);
    const struct virtio_pci_notify_cap capability = {
        .cap = {.cap_vndr = PCI_CAP_ID_VNDR,
                .cap_len = size,
                .cfg_type = type,
                .offset = type * REGION_SIZE,
                .length = REGION_SIZE},
    };
    pci_add_capability(&virtio->pci, &capability, size);
}

void virtio_add(struct vm *vm, struct pci_bus *bus, struct virtio *virtio, const struct virtio_kind *kind)
{
    const struct pci_identity identity = {.vendor = VIRTIO_VENDOR,
                                          .device = VIRTIO_FIRST_DEVICE + kind->id,
                                          .class_code = kind->class_code,
                                          .revision = 1};
    virtio->device = (struct device){transfer, destroy, leave_past, restart, reseed, attend};
    virtio->kind = kind;
    if (kind->latency && vmm_config(vm)->engine == VM_ENGINE_EMU)
        virtio->completion = vmm_add_event(vm, end_request, virtio);
    virtio->vm = virtio->request.vm = vm;
    reset(virtio);
    pci_add(bus, &virtio->pci, &identity, access_registers);
    for (uint8_t type = VIRTIO_PCI_CAP_COMMON_CFG; type <= VIRTIO_PCI_CAP_DEVICE_CFG; type++)
        add_region(virtio, type);
    vmm_add_device(vm, &virtio->device);
}
