#include "probes/guest/units.h"

struct code_unit unit_of(const struct probes *probes, const struct guest_module *module)
{
    const bool is_core = module == probes->guest.core;
    return (struct code_unit){module->name, module->symbols, is_core ? kernel_elf(probes->guest.kernel) : NULL,
                              is_core};
}

static bool provide_loaded(const struct unit_request *request, const struct guest_module *module)
{
    const struct code_unit unit = unit_of(request->probes, module);
    return module->loaded && pattern_field_matches(request->pattern->module, module->name) &&
           request->provide(request->probes, &unit, request->pattern);
}

void units_provide(struct probes *probes, const struct probe_pattern *pattern, const char *wanted,
                   unit_provide_fn *provide)
{
    const struct unit_request request = {probes, pattern, provide};
    if (probes->arriving) {
        provide_loaded(&request, probes->arriving);
        return;
    }
    bool found = provide_loaded(&request, probes->guest.core);
    VEC_FOREACH (module, &probes->guest.modules)
        found |= provide_loaded(&request, *module);

    const struct os_modules *const files = probes->guest.os->modules;
    if (!files || streq(pattern->module, probes->guest.core->name))
        return;
    if (!pattern_field_matches_all(pattern->module))
        files->provide_named(&request);
    else if (!wanted)
        files->provide_added(&request);
    else if (!found && *pattern->provider)
        files->provide_by_symbol(&request, wanted);
}

size_t unit_read(struct probes *probes, const struct code_unit *unit, uint64_t address, void *out, size_t size)
{
    if (!unit->elf) {
        struct guest_view view = view_of(&probes->guest, probes->cpu);
        return view_read(&view, address, out, size);
    }
    const struct span bytes = elf_bytes_at(unit->elf, address);
    size = MIN(size, bytes.size);
    if (size)
        memcpy(out, bytes.data, size);
    return size;
}
