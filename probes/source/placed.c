#include "probes/source/placed.h"

#include "probes/provider.h"
#include "symbols/kernel/module.h"

bool placed_to_linked(const struct placed_source *placed, uint64_t address, uint64_t *linked)
{
    *linked = address - placed->bias;
    if (!placed->image)
        return true;
    VEC_FOREACH (section, &placed->image->sections) {
        *linked = address - section->address + section->linked;
        if (section->address && address - section->address < section->size)
            return true;
    }
    return false;
}

/* An address may be that of a section's end. */
bool placed_to_address(const struct placed_source *placed, uint64_t linked, uint64_t *address)
{
    *address = linked + placed->bias;
    if (!placed->image)
        return true;
    VEC_FOREACH (section, &placed->image->sections) {
        *address = linked - section->linked + section->address;
        if (linked - section->linked <= section->size)
            return section->address;
    }
    return false;
}

bool placed_source_of(struct probes *probes, const struct guest_module *module, bool for_search,
                      struct placed_source *out)
{
    struct guest *const guest = &probes->guest;
    if (module == guest->core) {
        *out = (struct placed_source){kernel_source(guest->kernel, for_search), .bias = kernel_slide(guest->kernel)};
    } else {
        const struct module_image *const image = guest->os->modules->image(probes, module);
        *out = (struct placed_source){image ? module_file_source(image->file) : NULL, .image = image};
    }
    return out->file;
}

bool placed_source_at(struct probes *probes, uint64_t space, uint64_t address, struct placed_source *out)
{
    if (guest_is_user_address(&probes->guest, address))
        return probes->guest.os->programs->source(probes, space, address, out);
    const struct guest_module *const module = guest_module_that_held(&probes->guest, address);
    return module && placed_source_of(probes, module, false, out);
}

bool placed_source_named(struct probes *probes, const char *module, bool for_search, struct named_source *out)
{
    struct guest *const guest = &probes->guest;
    if (streq(module, guest->core->name)) {
        *out = (struct named_source){kernel_source(guest->kernel, for_search), guest->symbols,
                                     kernel_slide(guest->kernel)};
        return out->file;
    }
    struct module_file *const file = guest->os->modules ? guest->os->modules->file(probes, module) : NULL;
    *out = (struct named_source){file ? module_file_source(file) : NULL, file ? module_file_symbols(file) : NULL, 0};
    return out->file;
}

struct source_place probes_source_place(struct probes *probes, uint64_t space, uint64_t address)
{
    struct placed_source placed;
    uint64_t linked;
    return placed_source_at(probes, space, address, &placed) && placed_to_linked(&placed, address, &linked)
               ? source_place_at(placed.file, linked)
               : (struct source_place){0};
}
