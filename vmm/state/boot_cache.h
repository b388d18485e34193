/* The machine as it stands at VM_STOP_INIT_READY, kept in the cache. Seed, commands and shared files come after. */
#pragma once

#include "base/cache.h"
#include "vmm/boot/boot.h"

enum restore_result {
    RESTORE_DONE,
    RESTORE_MISSED,  /* the machine is untouched */
    RESTORE_SPOILED, /* it is half restored, and good only to be destroyed */
};

/* It names no host path or time, so it serves the digest of the inputs too. */
struct cache_key boot_cache_key(const struct vm_config *config, const struct boot_files *files);

enum restore_result boot_cache_restore(struct vm *vm, const struct cache_key *key);
/* Does nothing unless the machine is cacheable. */
void boot_cache_save(struct vm *vm);
