/* What firmware and a boot loader would do: RAM gets the tables, the kernel and its initramfs. */
#pragma once

#include "vmm/engine.h"

/*
 * The mapped files that make up the initramfs: either the user's initrd, or the bundled init and BusyBox. A kernel that
 * is not Linux may have neither.
 */
struct boot_files {
    struct span initrd;
    struct span init, busybox, workload;
};

static inline bool boot_uses_bundled_init(const struct vm_config *config)
{
    return config->kernel.release && !config->initrd;
}

bool boot_files_open(struct boot_files *files, const struct vm_config *config, struct error *err);
void boot_files_close(struct boot_files *files);

/* Checks that a Linux kernel has what this machine needs. The error names the CONFIG_ options that it lacks. */
bool boot_check_kernel(const struct vm_config *config, const struct vm_hooks *hooks, struct error *err);
/* Fills RAM, and sets the state in which vCPU 0 starts. */
bool boot_load(const struct vm_config *config, const struct boot_files *files, const struct ram *ram,
               struct boot_state *state, struct error *err);
