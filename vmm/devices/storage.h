/* The guest's disks and shared folders: virtio devices on a PCI bus. */
#pragma once

#include "vmm/devices/pci.h"

/* The virtio-fs tags of config->shares[n] and of the host's root. config->disks[n] is the nth virtio-blk device. */
#define SHARE_TAG_FORMAT "share%zu"
#define HOST_ROOT_TAG "host"

/*
 * Adds a device for each disk and share. The guest learns nothing of a share before it mounts it, so
 * only their number and config->host_root shape a boot. Any look at a disk, at its size too, is an input.
 */
bool storage_add(struct vm *vm, struct pci_bus *bus, struct error *err);
/* Whether any write of the guest can reach the host. */
bool storage_is_writable(const struct vm_config *config);
