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

bool storage_add(struct vm *vm, struct pci_bus *bus, struct error *err)
{
    const struct vm_config *const config = vmm_config(vm);
    const uint32_t room = PCI_MAX_FUNCTIONS - config->network.has_card;
    static const struct vm_share host_root = {.host_path = "/"};
    if (config->disk_count + config->share_count + config->host_root > room)
        return error_set(err, "a machine takes at most %u disks and shares in all", room);

    for (size_t i = 0; i < config->disk_count; i++)
        virtio_blk_add(vm, bus, &config->disks[i], i);
    for (size_t i = 0; i < config->share_count; i++) {
        AUTO_FREE char *tag = must_asprintf(SHARE_TAG_FORMAT, i);
        if (!virtio_fs_add(vm, bus, &config->shares[i], tag, err))
            return false;
    }
    return !config->host_root || virtio_fs_add(vm, bus, &host_root, HOST_ROOT_TAG, err);
}
