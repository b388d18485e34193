/* Follows the kernel's code as it comes and goes: modules, and the init text that is freed once it has run. */
#include "probes/code/functions.h"
#include "os/linux/watch/watches.h"

static void provide_in(struct probes *probes, struct guest_module *module)
{
    probes_plant_in_module(probes, module);
    probes->arriving = module;
    probes_provide_enabled(probes, &sdt_provider);
    probes_provide_enabled(probes, &fbt_provider);
    probes_provide_enabled(probes, &kinst_provider);
    probes->arriving = NULL;
}

static void drop_code(struct probes *probes, struct guest_module *module, bool init_only)
{
    for (size_t i = 0; i < module->region_count; i++) {
        const struct guest_region *const region = &module->regions[i];
        if (region->init ? !module->init_freed : !init_only)
            sites_drop(probes->sites, region->start, region->end);
    }
    module->init_freed = true;
    module->loaded = init_only;
}

/* Each has the struct module as its first argument. By do_init_module the kernel has finished patching it. */
TRAP(on_load)
{
    struct probes *const probes = firing->probes;
    const uint64_t address = firing->view.cpu->gpr[VM_RDI];
    if (linux_module_of_struct(&probes->guest, address))
        return;
    struct guest_module *const module = linux_modules_add(&probes->guest, &firing->view, address);
    if (module)
        provide_in(probes, module);
    else if (guest_types(&probes->guest))
        probes_warn(probes, "a module is not traced: it could not be read, or too many have been loaded");
    else
        probes_warn(probes, "modules are not traced: %s", probes->guest.why_no_types.message);
}

TRAP(on_free)
{
    struct guest_module *const module = linux_module_of_struct(&firing->probes->guest, firing->view.cpu->gpr[VM_RDI]);
    if (module)
        drop_code(firing->probes, module, datum);
}

TRAP(on_boot_done)
{
    drop_code(firing->probes, &firing->probes->modules.core, true);
}

void modules_attach(struct probes *probes, enum probes_stage stage)
{
    if (stage == PROBES_AT_INIT) {
        struct guest_view view = view_of(&probes->guest, probes->cpu);
        probes->guest.core->init_freed = true;
        linux_modules_scan(&probes->guest, &view);
        VEC_FOREACH (module, &probes->guest.modules)
            provide_in(probes, *module);
    } else {
        trap_entry_named(probes, "free_initmem", (struct trap){on_boot_done, .watch = true});
    }
    trap_entry_named(probes, "do_init_module", (struct trap){on_load, .watch = true});
    trap_entry_named(probes, "module_arch_freeing_init", (struct trap){on_free, .datum = true, .watch = true});
    trap_entry_named(probes, "module_arch_cleanup", (struct trap){on_free, .datum = false, .watch = true});
}
