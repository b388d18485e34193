/* Which piece of the kernel's code an address belongs to. */
#include <elf.h>

#include "probes/guest/guest.h"

#define MAX_REGION_SIZE (2 * GIB)

void guest_module_add_region(struct guest_module *module, uint64_t start, uint64_t size, bool init)
{
    if (start && size && size <= MAX_REGION_SIZE && start + size > start && module->region_count < GUEST_MODULE_REGIONS)
        module->regions[module->region_count++] = (struct guest_region){start, start + size, init};
}

void guest_module_add_segments(struct guest_module *core, const struct elf_file *elf)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD && (elf->segments[i].flags & PF_X))
            guest_module_add_region(core, elf->segments[i].address, elf->segments[i].memory_size, false);
}

const struct guest_region *guest_module_region_at(const struct guest_module *module, uint64_t address)
{
    for (size_t i = 0; i < module->region_count; i++)
        if (address >= module->regions[i].start && address < module->regions[i].end)
            return &module->regions[i];
    return NULL;
}

const struct orc_table *guest_module_orc(const struct guest *guest, const struct guest_module *module)
{
    const struct orc_table *const table = module == guest->core ? kernel_orc(guest->kernel) : &module->orc;
    return table && table->ips.size ? table : NULL;
}

struct guest_module *guest_module_named(const struct guest *guest, const char *name)
{
    if (streq(name, guest->core->name))
        return guest->core;
    VEC_FOREACH (module, &guest->modules)
        if ((*module)->loaded && streq((*module)->name, name))
            return *module;
    return NULL;
}

static bool holds_now(const struct guest_module *module, uint64_t address)
{
    const struct guest_region *const region = module->loaded ? guest_module_region_at(module, address) : NULL;
    return region && !(region->init && module->init_freed);
}

struct guest_module *guest_module_with_code(const struct guest *guest, uint64_t address)
{
    if (holds_now(guest->core, address))
        return guest->core;
    VEC_FOREACH (module, &guest->modules)
        if (holds_now(*module, address))
            return *module;
    return NULL;
}

struct guest_module *guest_module_that_held(const struct guest *guest, uint64_t address)
{
    for (size_t i = guest->modules.count; i-- > 0;)
        if (guest_module_region_at(guest->modules.items[i], address))
            return guest->modules.items[i];
    const bool in_image = elf_section_at(kernel_elf(guest->kernel), address) && !guest_is_user_address(guest, address);
    return in_image || guest_module_region_at(guest->core, address) ? guest->core : NULL;
}
