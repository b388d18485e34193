#include "symbols/kernel/module.h"

#include <elf.h>
#include <fts.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "symbols/dwarf/debuginfo.h"
#include "symbols/kernel/unpack.h"

#define MODULE_MAX_SIZE (2 * GIB)

static const char *const suffixes[] = {".ko", ".ko.xz", ".ko.zst", ".ko.gz"};

/* ---- Lists ---- */

static void normalize(char *name)
{
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
}

static void add_module(struct module_list *list, const char *path)
{
    char *name = arena_strndup(list->strings, basename(path), strcspn(basename(path), "."));
    normalize(name);
    VEC_PUSH(&list->modules, (struct module_path){name, arena_strdup(list->strings, path)});
}

/* A line ends in .ko, or in .o in newer build trees, whatever the file is called. */
static void add_ordered(struct module_list *list, const char *folder, const char *line, size_t length)
{
    const char *dot = memrchr(line, '.', length);
    for (size_t i = 0; dot && i < ARRAY_LEN(suffixes); i++) {
        AUTO_FREE char *path = must_asprintf("%s/%.*s%s", folder, (int)(dot - line), line, suffixes[i]);
        if (access(path, F_OK) == 0) {
            add_module(list, path);
            return;
        }
    }
}

static bool read_order(struct module_list *list, const char *folder)
{
    AUTO_FREE char *path = must_asprintf("%s/modules.order", folder);
    struct span order;
    struct error absent;
    if (!file_map(path, &order, &absent))
        return false;
    for (size_t start = 0, length; start < order.size; start += length + 1) {
        const char *line = (const char *)order.data + start, *newline = memchr(line, '\n', order.size - start);
        length = newline ? (size_t)(newline - line) : order.size - start;
        add_ordered(list, folder, line, length);
    }
    file_unmap(&order);
    return true;
}

static bool walk(struct module_list *list, const char *folder, struct error *err)
{
    FTS *tree =
        fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree)
        return error_errno(err, "cannot read the modules in %s", folder);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        for (size_t i = 0; i < ARRAY_LEN(suffixes); i++)
            if (ends_with(entry->fts_name, suffixes[i]))
                add_module(list, entry->fts_path);
    fts_close(tree);
    return true;
}

/* An installed tree may hold modules that its modules.order does not name; a build tree is too large to walk. */
static bool is_build_tree(const char *folder)
{
    AUTO_FREE char *path = must_asprintf("%s/.config", folder);
    return access(path, F_OK) == 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct module_path *)left)->name, ((const struct module_path *)right)->name);
}

static int compare_names_then_paths(const void *left, const void *right)
{
    const struct module_path *a = left, *b = right;
    return compare_names(a, b) ?: strcmp(a->path, b->path);
}

bool module_list_read(struct module_list *list, const char *folder, struct error *err)
{
    *list = (struct module_list){0};
    if (access(folder, R_OK | X_OK) != 0)
        return error_errno(err, "cannot read the modules in %s", folder);
    list->strings = must_calloc(1, sizeof *list->strings);
    if (!(is_build_tree(folder) && read_order(list, folder)) && !walk(list, folder, err)) {
        module_list_free(list);
        return false;
    }
    VEC_SORT(&list->modules, compare_names_then_paths);
    return true;
}

void module_list_free(struct module_list *list)
{
    VEC_FREE(&list->modules);
    if (list->strings)
        arena_free(list->strings);
    free(list->strings);
    list->strings = NULL;
}

const struct module_path *module_list_find(const struct module_list *list, const char *name)
{
    if (!list->modules.count)
        return NULL;
    AUTO_FREE char *wanted = must_strdup(name);
    normalize(wanted);
    return bsearch(&(struct module_path){.name = wanted}, list->modules.items, list->modules.count,
                   sizeof *list->modules.items, compare_names);
}

/* ---- Files ---- */

struct module_file {
    char *path;
    struct span file, unpacked;
    struct elf_file elf;
    struct symtab *symbols;
    struct types *types, *base_types;
};

static bool read_module(struct module_file *module, struct error *err)
{
    const bool packed = unpack_format(module->file);
    if (packed && !unpack_bytes(module->file, MODULE_MAX_SIZE, &module->unpacked, err))
        return false;
    if (!elf_file_init(&module->elf, packed ? module->unpacked : module->file, err))
        return false;
    return module->elf.type == ET_REL || error_set(err, "an ELF file, but not a module");
}

struct module_file *module_file_open(const char *path, struct error *err)
{
    struct module_file *module = must_calloc(1, sizeof *module);
    module->path = must_strdup(path);
    if (file_map(path, &module->file, err) && (read_module(module, err) || error_prefix(err, "module %s", path)))
        return module;
    module_file_close(module);
    return NULL;
}

void module_file_close(struct module_file *module)
{
    if (!module)
        return;
    types_free(module->types);
    types_free(module->base_types);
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
    if (!module->symbols) {
        struct symtab_builder builder = {0};
        elf_add_symbols(&module->elf, &builder);
        module->symbols = symtab_build(&builder);
    }
    return module->symbols;
}

struct types *module_file_types(struct module_file *module, struct types *kernel_types, struct error *err)
{
    if (module->types)
        return module->types;
    const struct span raw = elf_section_contents(&module->elf, ".BTF");
    /* BTF on a base of its own, .BTF.base, has ids that mean nothing on top of the kernel's. */
    const struct span own_base = elf_section_contents(&module->elf, ".BTF.base");
    if (raw.size && own_base.size) {
        module->base_types = module->base_types ?: types_from_btf(own_base, NULL, err);
        module->types = module->base_types ? types_from_btf(raw, module->base_types, err) : NULL;
    } else if (raw.size && kernel_types) {
        module->types = types_from_btf(raw, kernel_types, err);
    } else if (debuginfo_present(&module->elf)) {
        module->types = debuginfo_types((struct debug_source){.bytes = module->elf.bytes}, err);
    } else {
        error_format(err, "it has neither BTF nor DWARF: turn on CONFIG_DEBUG_INFO_BTF_MODULES");
    }
    if (!module->types)
        error_format_prefix(err, "no types for module %s", module->path);
    return module->types;
}
