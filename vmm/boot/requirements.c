/*
 * Kernel options without which a boot would hang or die in silence. Each is known by a function that only it brings,
 * and that no compiler can inline away. What can be a module is left to the bundled init.
 */
#include "vmm/boot/boot.h"

/* Kernels from before this name have other names for the rest too, and are taken on trust. */
#define KNOWN_GENERATION "__x64_sys_read"

bool boot_check_kernel(const struct vm_config *config, const struct vm_hooks *hooks, struct error *err)
{
    const bool init = boot_uses_bundled_init(config);
    const struct {
        bool applies;
        const char *function, *option;
    } requirements[] = {
        {true, "acpi_init", "CONFIG_ACPI"},
        {true, "populate_rootfs", "CONFIG_BLK_DEV_INITRD"},
        {init, "load_elf_binary", "CONFIG_BINFMT_ELF"},
        {init, "ksys_ioperm", "CONFIG_X86_IOPL_IOPERM"},
        {config->cpus > 1, "native_smp_prepare_cpus", "CONFIG_SMP (for --cpus)"},
        {config->engine == VM_ENGINE_KVM, "kvm_get_tsc_khz", "CONFIG_KVM_GUEST (or use --engine emu)"},
    };
    if (!config->kernel.release || !hooks->kernel_has || !hooks->kernel_has(hooks->context, KNOWN_GENERATION))
        return true;

    AUTO_TEXT struct text missing = {0};
    for (size_t i = 0; i < ARRAY_LEN(requirements); i++)
        if (requirements[i].applies && !hooks->kernel_has(hooks->context, requirements[i].function))
            text_printf(&missing, "%s%s", missing.length ? ", " : "", requirements[i].option);
    return !missing.length || error_set(err, "cannot boot %s: it needs %s", config->kernel.path, missing.data);
}
