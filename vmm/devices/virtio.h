/*
 * Virtio 1 devices on PCI. A request is served in an instant of guest time, so on the emulator the host's speed
 * cannot show: inside the write that announces it, or when its latency is over.
 */
#pragma once

#include "vmm/devices/pci.h"
#include "vmm/devices/virtqueue.h"

#define VIRTIO_MAX_QUEUES 2

struct virtio;

struct virtio_kind {
    const char *name;
    uint16_t id;
    uint32_t class_code;
    uint16_t queue_count;
    uint64_t features; /* the feature bits that are particular to this kind of device */

    request_fn *serve; /* gets the struct virtio as its context */
    /* In place of that, for a device that fills some buffers only when it has something for them. */
    void (*notify)(struct virtio *virtio);
    /* Optional, for a device with one queue. It then serves its requests in turn, each after this much guest time. */
    uint64_t (*latency)(struct virtio *virtio, uint64_t size);
    void (*read_config)(struct virtio *virtio, struct bus_access *access);
    void (*transfer)(struct virtio *virtio, struct snapshot *snapshot); /* optional */
    void (*leave_past)(struct virtio *virtio, bool new_future);         /* optional, as are the next three */
    void (*attend)(struct virtio *virtio);
    void (*restart)(struct virtio *virtio);
    void (*reseed)(struct virtio *virtio);
    void (*destroy)(struct virtio *virtio);
};

/* The state that a device reset clears. It has no padding, because it is saved as bytes. */
struct virtio_state {
    uint64_t driver_features;
    uint32_t device_feature_select, driver_feature_select;
    uint16_t config_vector, queue_select;
    uint16_t status, isr;
    struct virtqueue queues[VIRTIO_MAX_QUEUES];
};

/* A device embeds this. */
struct virtio {
    struct device device;
    struct pci_function pci;
    const struct virtio_kind *kind;
    struct vm *vm;
    struct virtio_state state;
    struct device_event *completion; /* NULL if it has no latency */
    struct virtio_request request;
};

void virtio_add(struct vm *vm, struct pci_bus *bus, struct virtio *virtio, const struct virtio_kind *kind);
/* These two are for a kind that has `notify`. */
bool virtio_has_request(struct virtio *virtio, uint16_t queue);
void virtio_serve(struct virtio *virtio, uint16_t queue, uint16_t most, request_fn *serve);

void virtio_blk_add(struct vm *vm, struct pci_bus *bus, const struct vm_disk *disk, size_t index);
bool virtio_net_add(struct vm *vm, struct pci_bus *bus, struct error *err);
bool virtio_fs_add(struct vm *vm, struct pci_bus *bus, const struct vm_share *share, const char *tag,
                   struct error *err);
