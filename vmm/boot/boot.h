/* What firmware and a boot loader would do: RAM gets the tables, the kernel and its initramfs. */
#pragma once

#include "vmm/engine.h"

/*
 * The files that make up the initramfs: a system's own, the bundled init, or both for a helper. A kernel that is not
 * Linux may have neither.
 */
struct boot_files {
    struct span initrd;
    uint64_t initrd_digest; /* 0 if there is none */
    bool maps_initrd;
    struct span init, busybox, program;
};

static inline bool boot_has_own_initrd(const struct vm_config *config)
{
    return config->initrd || config->image_initrd.size;
}

static inline bool boot_uses_bundled_init(const struct vm_config *config)
{
    return config->kernel.release && (config->has_helper || !boot_has_own_initrd(config));
}

bool boot_files_open(struct boot_files *files, const struct vm_config *config, struct error *err);
void boot_files_close(struct boot_files *files);

/* Checks that a Linux kernel has what this machine needs. The error names the CONFIG_ options that it lacks. */
bool boot_check_kernel(const struct vm_config *config, const struct vm_hooks *hooks, struct error *err);
/* Fills RAM, and sets the state in which vCPU 0 starts. */
bool boot_load(const struct vm_config *config, const struct boot_files *files, const struct ram *ram,
               struct boot_state *state, struct error *err);
