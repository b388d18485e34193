/* Follows the kernel's code as it comes and goes: modules, and the init text that is freed once it has run. */
#include "os/linux/read/module_images.h"
#include "os/linux/watch/watches.h"

static void drop_code(struct probes *probes, struct guest_module *module, bool init_only)
{
    for (size_t i = 0; i < module->region_count; i++) {
        const struct guest_region *const region = &module->regions[i];
        if (region->init ? !module->init_freed : !init_only)
            sites_drop(probes->sites, region->start, region->end);
    }
    if (!module->init_freed)
        module->init_freed_at = vm_now(probes->vm);
    if (!init_only)
        module->unloaded_at = vm_now(probes->vm);
    module->init_freed = true;
    module->loaded = init_only;
}

TRAP(on_file)
{
    module_images_capture(&firing->view, trap_argument(firing, 0));
}

/* Each has the struct module as its first argument. By the time that it starts, the kernel has finished patching it. */
TRAP(on_load)
{
    struct probes *const probes = firing->probes;
    const uint64_t address = firing->view.cpu->gpr[VM_RDI];
    if (linux_module_of_struct(&probes->guest, address) || !linux_require(&probes->guest, LINUX_MODULES))
        return;
    struct guest_module *const module = linux_modules_add(&firing->view, address);
    if (!module) {
        probes_warn(probes, "a module is not traced: it could not be read, or too many have been loaded");
        return;
    }
    module->loaded_at = vm_now(probes->vm);
    module_images_adopt(&probes->guest, module);
    probes_add_module(probes, module);
    probes_tell(probes, PROBES_MODULE, "");
}

TRAP(on_free)
{
    struct guest_module *const module = linux_module_of_struct(&firing->probes->guest, firing->view.cpu->gpr[VM_RDI]);
    if (module)
        drop_code(firing->probes, module, datum);
}

TRAP(on_boot_done)
{
    drop_code(firing->probes, firing->probes->guest.core, true);
}

void modules_attach(struct probes *probes, enum probes_stage stage)
{
    if (stage == PROBES_AT_INIT) {
        struct guest_view view = view_of(&probes->guest, probes->cpu);
        probes->guest.core->init_freed = true;
        linux_modules_scan(&view);
        VEC_FOREACH (module, &probes->guest.modules)
            probes_add_module(probes, *module);
    } else {
        linux_trap(probes, LINUX_FN_FREE_BOOT_CODE, (struct trap){on_boot_done, .watch = true});
    }
    linux_trap(probes, LINUX_FN_MODULE_LOAD, (struct trap){on_file, .watch = true});
    linux_trap(probes, LINUX_FN_MODULE_START, (struct trap){on_load, .watch = true});
    linux_trap(probes, LINUX_FN_MODULE_FREE_INIT, (struct trap){on_free, .datum = true, .watch = true});
    linux_trap(probes, LINUX_FN_MODULE_FREE, (struct trap){on_free, .datum = false, .watch = true});
}
