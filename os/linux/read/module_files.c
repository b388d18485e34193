#include "os/linux/read/module_files.h"

#include <elf.h>

#include "base/build_id.h"
#include "base/cache.h"
#include "os/linux/read/module_images.h"
#include "probes/code/functions.h"
#include "symbols/kernel/module_set.h"

/* A symbol of a module that a script names, with where it was in the load that was last asked about. */
struct named_symbol {
    const char *module, *name;
    const struct guest_module *load;
    uint64_t address;
};

struct module_files {
    VEC(struct named_symbol) named; /* by their handles */
    struct map open;                /* by name */
    /* The functions and tracepoints of all files. A symbol's address is its file's place in the list. */
    struct symtab *index;
    struct cache_entry cached_index;
};

struct module_files *module_files_create(const struct probes *model)
{
    struct module_files *const files = must_calloc(1, sizeof *files);
    if (model)
        VEC_FOREACH (named, &linux_of(&model->guest)->module_files->named)
            VEC_PUSH(&files->named, (struct named_symbol){named->module, .name = named->name});
    return files;
}

void module_files_destroy(struct module_files *files)
{
    MAP_FOREACH (entry, &files->open)
        module_file_close(entry->value);
    map_free(&files->open);
    symtab_free(files->index);
    cache_close(&files->cached_index);
    VEC_FREE(&files->named);
    free(files);
}

/* ---- Files ---- */

bool module_files_include(struct probes *probes, const char *name)
{
    return module_set_find(probes->config.modules, name) != NULL;
}

static struct module_file *open_file(struct probes *probes, const struct module_path *path, struct error *err)
{
    struct map *const open = &linux_of(&probes->guest)->module_files->open;
    struct module_file *const file = map_get_name(open, path->name) ?: module_file_open(path, err);
    if (file)
        map_put_name(open, path->name, file);
    return file;
}

static struct module_file *open_named(struct probes *probes, const char *module, struct error *err)
{
    const struct module_path *const path = module_set_find(probes->config.modules, module);
    if (!path)
        error_format(err, "the module %s has no file to take types from: name it or its folder with --modules", module);
    return path ? open_file(probes, path, err) : NULL;
}

struct module_file *module_files_open(struct probes *probes, const char *name)
{
    struct error unreadable;
    return open_named(probes, name, &unreadable);
}

static struct types *types_of_module(struct probes *probes, const char *module, struct error *err)
{
    struct module_file *const file = open_named(probes, module, err);
    return file ? module_file_types(file, guest_types(&probes->guest), err) : NULL;
}

static void index_file(struct symtab_builder *builder, const struct module_path *path, uint64_t place)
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
    const struct module_set *const list = module_set_list(probes->config.modules);
    struct cache_key key = {.kind = "modules"};
    cache_key_add_string(&key, build_id_symbols);
    VEC_FOREACH (path, &list->modules)
        cache_key_add_file(&key, path->path);
    if (cache_open(&key, &files->cached_index) && (files->index = symtab_view(files->cached_index.contents)))
        return files->index;

    struct symtab_builder builder = {0};
    for (size_t i = 0; i < list->modules.count; i++)
        index_file(&builder, &list->modules.items[i], i);
    files->index = symtab_build(&builder);
    const struct span bytes = symtab_bytes(files->index);
    cache_store(&key, &bytes, 1);
    return files->index;
}

/* ---- Variables ---- */

static bool find_in_file(struct probes *probes, struct module_file *file, const char *name,
                         struct probes_module_symbol *out)
{
    struct module_files *const files = linux_of(&probes->guest)->module_files;
    const char *const module = module_file_info(file, "name");
    if (!module || !symtab_find(module_file_symbols(file), name, &out->symbol))
        return false;
    const struct elf_section *const section = elf_section_at(module_file_elf(file), out->symbol.address);
    out->per_cpu = section && linux_name_in(LINUX_PER_CPU_SECTION, section->name);
    out->types = module_file_variable_types(file, guest_types(&probes->guest));
    out->handle = files->named.count;
    VEC_PUSH(&files->named, (struct named_symbol){module, .name = out->symbol.name});
    return true;
}

static bool symbol_of_module(struct probes *probes, const char *module, const char *name,
                             struct probes_module_symbol *out, struct error *err)
{
    struct module_file *file;
    if (*module)
        return (file = open_named(probes, module, err)) && find_in_file(probes, file, name, out);
    const struct module_set *const set = probes->config.modules;
    struct error unreadable;
    VEC_FOREACH (path, &set->modules)
        if (set->sources.items[path->source].is_added && (file = open_file(probes, path, &unreadable)) &&
            find_in_file(probes, file, name, out))
            return true;
    return false;
}

bool module_files_address(struct probes *probes, uint64_t handle, uint64_t *address)
{
    const struct module_files *const files = linux_of(&probes->guest)->module_files;
    if (handle >= files->named.count)
        return false;
    struct named_symbol *const named = &files->named.items[handle];
    if (unlikely(!named->load || !named->load->loaded)) {
        named->load = guest_module_named(&probes->guest, named->module);
        named->address = named->load ? symtab_address(named->load->symbols, named->name) : 0;
    }
    const struct guest_region *const region = named->load ? guest_module_region_at(named->load, named->address) : NULL;
    const char *const hindrance = !named->load      ? "the module is not loaded"
                                  : !named->address ? "that needs CONFIG_KALLSYMS_ALL"
                                  : region && region->init && named->load->init_freed
                                      ? "it was freed after the module's init"
                                      : NULL;
    if (unlikely(hindrance))
        probes_warn(probes, "%s`%s has no address: %s", named->module, named->name, hindrance);
    *address = named->address;
    return !hindrance;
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
    const struct module_set *const list = module_set_list(request->probes->config.modules);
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
    const struct module_set *const list = module_set_list(request->probes->config.modules);
    VEC_FOREACH (path, &list->modules)
        provide_file(request, path);
}

static void provide_added(const struct unit_request *request)
{
    const struct module_set *const set = request->probes->config.modules;
    for (size_t i = 0; i < set->modules.count; i++)
        if (set->sources.items[set->modules.items[i].source].is_added)
            provide_file(request, &set->modules.items[i]);
}

const struct os_modules linux_module_files = {
    .provide_named = provide_named,
    .provide_by_symbol = search_files,
    .provide_added = provide_added,
    .types = types_of_module,
    .symbol = symbol_of_module,
    .file = module_images_file,
    .image = module_images_find,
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
