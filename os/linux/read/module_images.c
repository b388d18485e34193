#include "os/linux/read/module_images.h"

#include <elf.h>
#include <xxhash.h>

#include "os/linux/read/module_files.h"
#include "symbols/kernel/module.h"

#define MAX_KEPT_BYTES GIB

struct captured_module {
    struct module_file *file;
    uint8_t *bytes;
};

struct module_images {
    struct map by_digest; /* of struct captured_module */
    struct map latest; /* by name: the file that the loader was last given, or `latest` itself if that had no DWARF */
    uint64_t kept_bytes;
};

void module_images_free(struct module_images *images)
{
    if (!images)
        return;
    MAP_FOREACH (entry, &images->by_digest) {
        const struct captured_module *const captured = entry->value;
        module_file_close(captured->file);
        free(captured->bytes);
    }
    map_free(&images->by_digest);
    map_free(&images->latest);
    free(images);
}

/* ---- Copies from the guest ---- */

void module_images_capture(struct guest_view *view, uint64_t load_info)
{
    struct linux_state *const state = linux_of(view->guest);
    if (!linux_has(view->guest, LINUX_LOAD_BYTES) || !linux_has(view->guest, LINUX_LOAD_SIZE))
        return;
    struct module_images *const images = state->module_images = state->module_images ?: must_calloc(1, sizeof *images);
    const uint64_t size = linux_get(view, load_info, LINUX_LOAD_SIZE);
    AUTO_FREE uint8_t *bytes = size && size <= MAX_KEPT_BYTES - images->kept_bytes ? malloc(size) : NULL;
    struct error no_module;
    if (!bytes || view_read(view, linux_get(view, load_info, LINUX_LOAD_BYTES), bytes, size) != size ||
        !elf_has_magic((struct span){bytes, size}))
        return;

    const uint64_t digest = XXH3_64bits(bytes, size);
    const struct captured_module *const known = map_get(&images->by_digest, digest);
    struct module_file *const file =
        known ? known->file
              : module_file_open(&(struct module_path){"a module", "the guest", .packaged = {bytes, size}}, &no_module);
    if (!file)
        return;
    const char *const name = probes_intern(state->probes, module_file_info(file, "name") ?: "");
    const bool has_dwarf = debuginfo_present(module_file_elf(file));
    map_put_name(&images->latest, name, has_dwarf ? (void *)file : &images->latest);
    if (!has_dwarf) {
        module_file_close(file);
    } else if (!known) {
        map_put(&images->by_digest, digest,
                arena_memdup(&state->probes->arena, &(struct captured_module){file, bytes}, sizeof *known));
        images->kept_bytes += size;
        bytes = NULL;
    }
}

void module_images_adopt(struct guest *guest, struct guest_module *module)
{
    struct module_images *const images = linux_of(guest)->module_images;
    void *const file = images ? map_get_name(&images->latest, module->name) : NULL;
    if (file && file != &images->latest)
        CONTAINER_OF(module, struct linux_module, base)->captured = file;
}

/* ---- Sections ---- */

static bool find_only(const struct symtab *symbols, const char *name, struct symbol *symbol)
{
    struct symbol next;
    return symtab_find(symbols, name, symbol) && !symtab_find_next(symbols, (next = *symbol, &next));
}

/* Places each section by the symbols in it. False if they disagree, as those of another build do. */
static bool place_by_symbols(struct module_image *image, const struct symtab *loaded)
{
    const struct symtab *const own = module_file_symbols(image->file);
    for (uint32_t i = 0; i < symtab_count(own); i++) {
        struct symbol linked, placed;
        if (!find_only(own, symtab_get(own, i).name, &linked) || !find_only(loaded, linked.name, &placed))
            continue;
        VEC_FOREACH (section, &image->sections) {
            const uint64_t offset = linked.address - section->linked;
            if (offset < section->size && section->address && section->address != placed.address - offset)
                return false;
            section->address = offset < section->size ? placed.address - offset : section->address;
        }
    }
    return true;
}

/* The kernel knows sections by their numbers, which are the file's if all that have symbols are where it says. */
static void place_by_numbers(struct module_image *image, const struct linux_module *module)
{
    const struct elf_file *const elf = module_file_elf(image->file);
    for (uint32_t pass = 0; pass < 2; pass++) {
        struct placed_section *section = image->sections.items;
        for (size_t i = 0; i < elf->section_count; i++) {
            if (!(elf->sections[i].flags & SHF_ALLOC))
                continue;
            const uint64_t address = (uintptr_t)map_get(&module->sections, i);
            if (address && section->address && section->address != address)
                return;
            section->address = pass ? section->address ?: address : section->address;
            section++;
        }
    }
}

static bool place_sections(struct module_image *image, const struct linux_module *module)
{
    const struct elf_file *const elf = module_file_elf(image->file);
    for (const struct elf_section *section = elf->sections; section < elf->sections + elf->section_count; section++)
        if (section->flags & SHF_ALLOC)
            VEC_PUSH(&image->sections, (struct placed_section){section->address, .size = section->size});
    if (!place_by_symbols(image, module->base.symbols))
        return false;
    place_by_numbers(image, module);
    VEC_FOREACH (section, &image->sections) {
        const struct guest_region *const region = guest_module_region_at(&module->base, section->address);
        section->is_init = region && region->init;
    }
    return true;
}

const struct module_image *module_images_find(struct probes *probes, const struct guest_module *base)
{
    struct linux_module *const module = CONTAINER_OF(base, struct linux_module, base);
    if (!module->looked_for_image) {
        module->looked_for_image = true;
        module->image.file = module->captured ?: module_files_open(probes, base->name);
        if (module->image.file && !place_sections(&module->image, module))
            module->image.file = NULL;
    }
    return module->image.file ? &module->image : NULL;
}

struct module_file *module_images_file(struct probes *probes, const char *name)
{
    const struct guest_module *const loaded = guest_module_named(&probes->guest, name);
    return loaded && linux_module_of(loaded)->captured ? linux_module_of(loaded)->captured
                                                       : module_files_open(probes, name);
}
