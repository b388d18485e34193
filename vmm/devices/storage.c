#include "vmm/devices/storage.h"

#include "base/alloc.h"
#include "vmm/devices/virtio.h"

bool storage_is_writable(const struct vm_config *config)
{
    bool writable = false;
    for (size_t i = 0; i < config->disk_count; i++)
        writable |= config->disks[i].writable;
    for (size_t i = 0; i < config->share_count; i++)
        writable |= config->shares[i].writable;
    return writable;
}

bool storage_add(struct vm *vm, const struct vm_config *config, struct error *err)
{
    static const struct vm_share host_root = {.host_path = "/"};
    if (config->disk_count + config->share_count + config->host_root > PCI_MAX_FUNCTIONS)
        return error_set(err, "a machine takes at most %d disks and shares in all", PCI_MAX_FUNCTIONS);

    struct pci_bus *bus = pci_bus_create(vm);
    for (size_t i = 0; i < config->disk_count; i++)
        if (!virtio_blk_add(vm, bus, &config->disks[i], i, err))
            return false;
    for (size_t i = 0; i < config->share_count; i++) {
        AUTO_FREE char *tag = must_asprintf(SHARE_TAG_FORMAT, i);
        if (!virtio_fs_add(vm, bus, &config->shares[i], tag, err))
            return false;
    }
    return !config->host_root || virtio_fs_add(vm, bus, &host_root, HOST_ROOT_TAG, err);
}
