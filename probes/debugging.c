/* What a debugger asks of the probes: the guest's page tables, its modules, and where it has crashed. */
#include "probes/crash.h"
#include "probes/source/placed.h"

uint32_t probes_current_cpu(const struct probes *probes)
{
    return probes->cpu->index;
}

uint64_t probes_page_table(struct probes *probes, struct vcpu *cpu, uint64_t address, bool lasting)
{
    struct guest_view view = view_of(&probes->guest, cpu);
    const uint64_t kernels =
        lasting && !guest_is_user_address(&probes->guest, address) ? view_lasting_page_table(&view) : 0;
    return kernels ?: view_page_table(&view);
}

static bool overlaps(const struct guest_module *module, uint64_t start, uint64_t end)
{
    for (size_t i = 0; i < module->region_count; i++)
        if (module->regions[i].start < end && start < module->regions[i].end)
            return true;
    return false;
}

static bool was_loaded(struct probes *probes, const struct guest_module *module)
{
    return module->loaded || !vm_breakpoints_visible(probes->vm)
               ? !vm_moment_precedes(vm_now(probes->vm), module->loaded_at)
               : false;
}

/* Whether a later module has by now taken the name of that one, or the place of such regions of it. */
static bool is_replaced(struct probes *probes, size_t index, bool init)
{
    const struct guest_module *const module = probes->guest.modules.items[index];
    for (size_t later = index + 1; later < probes->guest.modules.count; later++) {
        const struct guest_module *const other = probes->guest.modules.items[later];
        for (const struct guest_region *region = module->regions;
             was_loaded(probes, other) && region < module->regions + module->region_count; region++)
            if (streq(module->name, other->name) ||
                (region->init == init && overlaps(other, region->start, region->end)))
                return true;
    }
    return false;
}

void probes_visit_modules(struct probes *probes, probes_module_fn *visit, void *context)
{
    for (size_t i = 0; i < probes->guest.modules.count; i++) {
        const struct guest_module *const module = probes->guest.modules.items[i];
        const struct module_image *const image = was_loaded(probes, module) && !is_replaced(probes, i, false)
                                                     ? probes->guest.os->modules->image(probes, module)
                                                     : NULL;
        if (image)
            visit(context, image, !is_replaced(probes, i, true));
    }
}

bool probes_fault(struct probes *probes, struct probes_fault *out)
{
    const struct crash *const crash = probes->told_crash ?: probes->crash;
    if (!crash || !crash->sites.count)
        return false;
    const struct crash_site *const site = crash->sites.items;
    const bool is_exception = site->has_all_regs && site->frames.count && !dif_frame_returns(site->frames.items[0]);
    *out = (struct probes_fault){site->cpu, site->regs, is_exception, crash->began};
    return true;
}
