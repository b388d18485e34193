#include "os/linux/read/module_files.h"

#include <elf.h>

#include "base/build_id.h"
#include "base/cache.h"
#include "os/linux/linux.h"
#include "probes/code/functions.h"
#include "symbols/kernel/module.h"

struct module_files {
    bool listed;
    struct module_list list;
    struct map open; /* by name */
    /* The functions and tracepoints of all files. A symbol's address is its file's place in the list. */
    struct symtab *index;
    struct cache_entry cached_index;
};

struct module_files *module_files_create(void)
{
    return must_calloc(1, sizeof(struct module_files));
}

void module_files_destroy(struct module_files *files)
{
    MAP_FOREACH (entry, &files->open)
        module_file_close(entry->value);
    map_free(&files->open);
    symtab_free(files->index);
    cache_close(&files->cached_index);
    module_list_free(&files->list);
    free(files);
}

/* ---- Files ---- */

static const struct module_list *module_list(struct probes *probes)
{
    struct module_files *const files = linux_of(&probes->guest)->module_files;
    if (!files->listed) {
        const char *const folder = probes->config.machine->modules ?: kernel_default_modules(probes->guest.kernel);
        struct error none;
        if (folder)
            module_list_read(&files->list, folder, &none);
    }
    files->listed = true;
    return &files->list;
}

bool module_files_include(struct probes *probes, const char *name)
{
    return module_list_find(module_list(probes), name) != NULL;
}

static struct module_file *open_file(struct probes *probes, const struct module_path *path, struct error *err)
{
    struct map *const open = &linux_of(&probes->guest)->module_files->open;
    struct module_file *const file = map_get_name(open, path->name) ?: module_file_open(path->path, err);
    if (file)
        map_put_name(open, path->name, file);
    return file;
}

static struct types *types_of_module(struct probes *probes, const char *module, struct error *err)
{
    const struct module_path *const path = module_list_find(module_list(probes), module);
    if (!path) {
        error_format(err, "the module %s has no file to take types from: name its folder with --modules", module);
        return NULL;
    }
    struct module_file *const file = open_file(probes, path, err);
    return file ? module_file_types(file, guest_types(&probes->guest), err) : NULL;
}

static void index_file(struct symtab_builder *builder, const char *path, uint64_t place)
{
    struct error unreadable;
    struct module_file *const file = module_file_open(path, &unreadable);
    const struct symtab *const symbols = file ? module_file_symbols(file) : NULL;
    for (uint32_t i = 0; symbols && i < symtab_count(symbols); i++) {
        const struct symbol symbol = symtab_get(symbols, i);
        char buffer[MAX_FUNCTION_NAME];
        if ((symbol_is_text(&symbol) && !linux_name_in(LINUX_PADDING, symbol.name)) ||
            linux_name_in(LINUX_TRACEPOINTS, symbol.name))
            symtab_add(builder, function_name(symbol.name, buffer), place, 0, 'A');
    }
    module_file_close(file);
}

static const struct symtab *file_index(struct probes *probes)
{
    struct module_files *const files = linux_of(&probes->guest)->module_files;
    if (files->index)
        return files->index;
    const struct module_list *const list = module_list(probes);
    struct cache_key key = {.kind = "modules"};
    cache_key_add_string(&key, build_id_symbols);
    VEC_FOREACH (path, &list->modules)
        cache_key_add_file(&key, path->path);
    if (cache_open(&key, &files->cached_index) && (files->index = symtab_view(files->cached_index.contents)))
        return files->index;

    struct symtab_builder builder = {0};
    for (size_t i = 0; i < list->modules.count; i++)
        index_file(&builder, list->modules.items[i].path, i);
    files->index = symtab_build(&builder);
    const struct span bytes = symtab_bytes(files->index);
    cache_store(&key, &bytes, 1);
    return files->index;
}

/* ---- Providing ---- */

static void provide_file(const struct unit_request *request, const struct module_path *path)
{
    struct probes *const probes = request->probes;
    if (!pattern_field_matches(request->pattern->module, path->name) || guest_module_named(&probes->guest, path->name))
        return;
    struct error err;
    struct module_file *const file = open_file(probes, path, &err);
    if (!file)
        probes_warn(probes, "%s", err.message);
    else if (module_file_symbols(file))
        request->provide(probes,
                         &(struct code_unit){path->name, module_file_symbols(file), module_file_elf(file), false},
                         request->pattern);
}

static void search_files(const struct unit_request *request, const char *wanted)
{
    const struct module_list *const list = module_list(request->probes);
    const struct symtab *const index = list->modules.count ? file_index(request->probes) : NULL;
    uint64_t last = UINT64_MAX;
    for (uint32_t i = 0; index && i < symtab_count(index); i++) {
        const struct symbol symbol = symtab_get(index, i);
        if (symbol.address != last && symbol.address < list->modules.count &&
            pattern_field_matches(wanted, symbol.name))
            provide_file(request, &list->modules.items[last = symbol.address]);
    }
}

static void provide_named(const struct unit_request *request)
{
    const struct module_list *const list = module_list(request->probes);
    VEC_FOREACH (path, &list->modules)
        provide_file(request, path);
}

const struct os_modules linux_module_files = {
    .provide_named = provide_named,
    .provide_by_symbol = search_files,
    .types = types_of_module,
};

/* ---- Pointers ---- */

static uint64_t relocated_pointer(const struct elf_file *elf, uint64_t address)
{
    const struct elf_section *const section = elf_section_at(elf, address);
    if (!section)
        return 0;
    AUTO_FREE char *name = must_asprintf(".rela%s", section->name);
    const struct span relocations = elf_section_contents(elf, name), symbols = elf_section_contents(elf, ".symtab");
    for (size_t at = 0; range_within(at, sizeof(Elf64_Rela), relocations.size); at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        Elf64_Sym symbol;
        memcpy(&relocation, relocations.data + at, sizeof relocation);
        const uint64_t place = ELF64_R_SYM(relocation.r_info) * sizeof symbol;
        if (relocation.r_offset != address - section->address || !range_within(place, sizeof symbol, symbols.size))
            continue;
        memcpy(&symbol, symbols.data + place, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < elf->section_count)
            return elf->sections[symbol.st_shndx].address + symbol.st_value + relocation.r_addend;
    }
    return 0;
}

uint64_t module_files_pointer(struct probes *probes, const struct code_unit *unit, uint64_t address)
{
    if (unit->elf)
        return unit->is_core ? guest_image_pointer(&probes->guest, address) : relocated_pointer(unit->elf, address);
    uint64_t pointer;
    return unit_read(probes, unit, address, &pointer, sizeof pointer) == sizeof pointer ? pointer : 0;
}
