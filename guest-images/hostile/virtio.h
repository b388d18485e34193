/* Just enough of a virtio-pci driver (Virtio 1.2, 4.1) to misuse a device, from a bare kernel or a root process. */
#pragma once

#include <linux/pci_regs.h>
#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>

#include "guest-images/bare/bare.h"

#define PCI_ADDRESS_PORT 0xcf8
#define PCI_DATA_PORT 0xcfc
#define QUEUE_SIZE 16

/* It fits one page. */
struct queue {
    struct vring_desc descriptors[QUEUE_SIZE];
    struct {
        uint16_t flags, index, ring[QUEUE_SIZE];
    } available;
    struct {
        uint16_t flags, index;
        struct vring_used_elem ring[QUEUE_SIZE];
    } used;
};

static inline void pci_select(uint32_t slot, uint32_t offset)
{
    out32(PCI_ADDRESS_PORT, 1u << 31 | slot << 11 | offset);
}

static inline uint32_t pci_read(uint32_t slot, uint32_t offset)
{
    pci_select(slot, offset);
    return in32(PCI_DATA_PORT);
}

static inline void pci_write(uint32_t slot, uint32_t offset, uint32_t value)
{
    pci_select(slot, offset);
    out32(PCI_DATA_PORT, value);
}

/* Where a structure is in the device's BAR. */
static inline uint32_t virtio_offset(uint32_t slot, uint8_t type)
{
    for (uint8_t at = pci_read(slot, PCI_CAPABILITY_LIST); at; at = pci_read(slot, at) >> 8)
        if ((uint8_t)pci_read(slot, at) == PCI_CAP_ID_VNDR && pci_read(slot, at) >> 24 == type)
            return pci_read(slot, at + VIRTIO_PCI_CAP_OFFSET);
    return 0;
}

/* Resets the device and starts its queue `index`, which is at `physical`. Returns the queue's doorbell. */
static inline volatile uint16_t *virtio_start(uint32_t slot, uintptr_t bar, uint16_t index, uint64_t physical)
{
    volatile struct virtio_pci_common_cfg *const common =
        (void *)(bar + virtio_offset(slot, VIRTIO_PCI_CAP_COMMON_CFG));
    pci_write(slot, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
    common->device_status = 0;
    for (uint32_t half = 0; half < 2; half++) {
        common->device_feature_select = common->guest_feature_select = half;
        common->guest_feature = common->device_feature;
    }
    common->device_status = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK;
    common->queue_select = index;
    common->queue_size = QUEUE_SIZE;
    common->queue_desc_lo = physical;
    common->queue_avail_lo = physical + offsetof(struct queue, available);
    common->queue_used_lo = physical + offsetof(struct queue, used);
    common->queue_desc_hi = common->queue_avail_hi = common->queue_used_hi = physical >> 32;
    common->queue_enable = 1;
    common->device_status |= VIRTIO_CONFIG_S_DRIVER_OK;
    /* The multiplier of a queue's offset follows the capability; vdtrace's queues share one doorbell. */
    return (volatile uint16_t *)(bar + virtio_offset(slot, VIRTIO_PCI_CAP_NOTIFY_CFG));
}
