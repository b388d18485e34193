#include "symbols/kernel/modprobe.h"

#include <fnmatch.h>

#include "base/cache.h"
#include "base/file.h"

static bool read_index(const char *folder, const char *name, struct text *text)
{
    AUTO_FREE char *const path = must_asprintf("%s/%s", folder, name);
    struct span contents;
    struct error absent;
    if (!file_map(path, &contents, &absent))
        return false;
    if (contents.size)
        text_append(text, contents.data, contents.size);
    file_unmap(&contents);
    return true;
}

static bool is_built_in(const struct module_set *set, const char *name)
{
    AUTO_TEXT struct text list = {0};
    VEC_FOREACH (source, &set->sources) {
        if (source->is_folder)
            read_index(source->path, "modules.builtin", &list);
        else if (source->built_in.size)
            text_append(&list, source->built_in.data, source->built_in.size);
    }
    AUTO_FREE char *const ending = must_asprintf("/%s.ko\n", name);
    return list.data && strstr(module_name_normalize(list.data), module_name_normalize(ending));
}

static void add_aliases(struct text *aliases, const struct module_path *module)
{
    struct error ignored;
    struct module_file *const file = module_file_open(module, &ignored);
    const struct span info = file ? elf_section_contents(module_file_elf(file), ".modinfo") : (struct span){0};
    for (size_t offset = 0; offset < info.size;) {
        const char *const pair = elf_string(info, offset);
        if (starts_with(pair, "alias="))
            text_printf(aliases, "alias %s %s\n", pair + strlen("alias="), module->name);
        offset += strlen(pair) + 1;
    }
    module_file_close(file);
}

/* A package, or a build tree, has had no depmod. */
static void gather_aliases(const struct module_set *set, size_t source, struct text *aliases)
{
    struct cache_key key = {.kind = "aliases"};
    VEC_FOREACH (module, &set->modules)
        if (module->source == source)
            cache_key_add_file(&key, module->path);
    struct cache_entry entry;
    if (cache_open(&key, &entry)) {
        text_append(aliases, entry.contents.data, entry.contents.size);
        cache_close(&entry);
        return;
    }
    const size_t start = aliases->length;
    VEC_FOREACH (module, &set->modules)
        if (module->source == source)
            add_aliases(aliases, module);
    cache_store(&key, &(struct span){(const uint8_t *)text_string(aliases) + start, aliases->length - start}, 1);
}

/* Of several drivers for one cipher, the generic one loads on any processor. */
static const struct module_path *find_alias(struct modprobe *modprobe, struct module_set *set, const char *name)
{
    for (size_t i = set->sources.count; !modprobe->aliases_read && i-- > 0;)
        if (!set->sources.items[i].is_folder ||
            !read_index(set->sources.items[i].path, "modules.alias", &modprobe->aliases))
            gather_aliases(set, i, &modprobe->aliases);
    modprobe->aliases_read = true;

    const struct module_path *found = NULL;
    AUTO_FREE char *const lines = must_strdup(text_string(&modprobe->aliases));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *const keyword = strsep(&line, " "), *const pattern = strsep(&line, " ");
        if (line && streq(keyword, "alias") && fnmatch(pattern, name, 0) == 0 &&
            (!found || ends_with(line, "_generic")))
            found = module_set_find(set, line);
    }
    return found;
}

static bool describe(struct modprobe *modprobe, const struct module_path *found, struct modprobe_module *module)
{
    struct error ignored;
    struct module_file *const file = map_get_name(&modprobe->files, found->name) ?: module_file_open(found, &ignored);
    if (!file)
        return false;
    map_put_name(&modprobe->files, found->name, file);
    *module = (struct modprobe_module){found->name, found->path, module_file_info(file, "depends"),
                                       module_file_elf(file)->bytes};
    return true;
}

bool modprobe_find(struct modprobe *modprobe, struct module_set *set, const char *name, struct modprobe_module *module)
{
    const struct module_path *found = module_set_find(set, name);
    if (!found && is_built_in(set, name)) {
        *module = (struct modprobe_module){.name = ""};
        return true;
    }
    found = found ?: find_alias(modprobe, set, name);
    return found && describe(modprobe, found, module);
}

void modprobe_free(struct modprobe *modprobe)
{
    MAP_FOREACH (entry, &modprobe->files)
        module_file_close(entry->value);
    map_free(&modprobe->files);
    text_free(&modprobe->aliases);
}
