#include "symbols/kernel/module.h"

#include <elf.h>

#include "base/file.h"
#include "symbols/dwarf/debuginfo.h"
#include "symbols/kernel/symbols.h"
#include "symbols/kernel/unpack.h"
#include "symbols/types/relocate.h"

#define MODULE_MAX_SIZE (2 * GIB)

bool module_has_suffix(const char *path)
{
    return ends_with(path, ".ko") || ends_with(path, ".ko.xz") || ends_with(path, ".ko.zst") ||
           ends_with(path, ".ko.gz");
}

struct module_file {
    char *path;
    struct span file, unpacked;
    struct elf_file elf;
    struct symtab *symbols;
    struct types *types, *dwarf_types;
    struct source_file *source;
    bool looked_for_source;
};

static bool read_module(struct module_file *module, struct span bytes, struct error *err)
{
    const bool packed = unpack_format(bytes);
    if (packed && !unpack_bytes(bytes, MODULE_MAX_SIZE, &module->unpacked, err))
        return false;
    if (!elf_file_init(&module->elf, packed ? module->unpacked : bytes, err))
        return false;
    return module->elf.type == ET_REL || error_set(err, "an ELF file, but not a module");
}

struct module_file *module_file_open(const struct module_path *path, struct error *err)
{
    struct module_file *module = must_calloc(1, sizeof *module);
    const bool is_packaged = path->packaged.data;
    module->path = is_packaged ? must_asprintf("%s of %s", path->name, path->path) : must_strdup(path->path);
    if ((is_packaged || file_map(path->path, &module->file, err)) &&
        (read_module(module, is_packaged ? path->packaged : module->file, err) ||
         error_prefix(err, "module %s", module->path)))
        return module;
    module_file_close(module);
    return NULL;
}

void module_file_close(struct module_file *module)
{
    if (!module)
        return;
    source_close(module->source);
    types_free(module->types);
    types_free(module->dwarf_types);
    symtab_free(module->symbols);
    elf_file_free(&module->elf);
    free((void *)module->unpacked.data);
    file_unmap(&module->file);
    free(module->path);
    free(module);
}

const struct elf_file *module_file_elf(const struct module_file *module)
{
    return &module->elf;
}

const char *module_file_info(const struct module_file *module, const char *key)
{
    const struct span info = elf_section_contents(&module->elf, ".modinfo");
    for (size_t offset = 0; offset < info.size;) {
        const char *pair = elf_string(info, offset);
        if (starts_with(pair, key) && pair[strlen(key)] == '=')
            return pair + strlen(key) + 1;
        offset += strlen(pair) + 1;
    }
    return NULL;
}

const struct symtab *module_file_symbols(struct module_file *module)
{
    if (module->symbols)
        return module->symbols;
    struct symtab_builder builder = {0};
    struct symtab *const own = elf_read_symbols(&module->elf);
    for (uint32_t i = 0; own && i < symtab_count(own); i++) {
        const struct symbol symbol = symtab_get(own, i);
        kernel_symbols_add(&builder, &symbol);
    }
    symtab_free(own);
    module->symbols = symtab_build(&builder);
    return module->symbols;
}

struct types *module_file_types(struct module_file *module, struct types *kernel_types, struct error *err)
{
    if (module->types)
        return module->types;
    const struct span raw = elf_section_contents(&module->elf, ".BTF");
    const struct span own_base = elf_section_contents(&module->elf, ".BTF.base");
    if (raw.size && kernel_types) {
        module->types =
            own_base.size ? types_relocate(raw, own_base, kernel_types, err) : types_from_btf(raw, kernel_types, err);
    } else if (debuginfo_present(&module->elf)) {
        module->types = debuginfo_types((struct debug_source){.bytes = module->elf.bytes}, err);
    } else {
        error_format(err, "it has neither BTF nor DWARF: turn on CONFIG_DEBUG_INFO_BTF_MODULES");
    }
    if (!module->types)
        error_format_prefix(err, "no types for module %s", module->path);
    return module->types;
}

struct types *module_file_variable_types(struct module_file *module, struct types *kernel_types)
{
    struct error none;
    if (!module->dwarf_types && elf_section_named(&module->elf, ".BTF") && debuginfo_present(&module->elf))
        module->dwarf_types = debuginfo_types((struct debug_source){.bytes = module->elf.bytes}, &none);
    return module->dwarf_types ?: module_file_types(module, kernel_types, &none);
}

struct debug_source module_file_debug_file(const struct module_file *module)
{
    return (struct debug_source){module->file.data == module->elf.bytes.data ? module->path : NULL,
                                 .bytes = module->elf.bytes};
}

struct source_file *module_file_source(struct module_file *module)
{
    struct error none;
    if (!module->looked_for_source && debuginfo_present(&module->elf))
        module->source = source_open(module_file_debug_file(module), &module->elf, &none);
    module->looked_for_source = true;
    return module->source;
}
