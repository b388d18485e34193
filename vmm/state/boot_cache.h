/*
 * The boot cache keeps a machine as it stands at VM_STOP_INIT_READY, so that later runs need not boot. The guest gets
 * its seed, its commands and any shared files only after that point, so one entry serves them all.
 */
#pragma once

#include "base/cache.h"
#include "vmm/boot/boot.h"

enum restore_result {
    RESTORE_DONE,
    RESTORE_MISSED,  /* the machine is untouched */
    RESTORE_SPOILED, /* it is half restored, and good only to be destroyed */
};

/* Returns a key for everything that shapes the boot. It holds no host path or time, so vm_input_digest uses it too. */
struct cache_key boot_cache_key(const struct vm_config *config, const struct boot_files *files);

enum restore_result boot_cache_restore(struct vm *vm, const struct cache_key *key);
/* Does nothing unless the machine is cacheable. */
void boot_cache_save(struct vm *vm);
/* Whether the boot of such a machine may be saved and restored. */
bool boot_cache_applies(const struct vm_config *config);
