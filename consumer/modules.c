#include "consumer/modules.h"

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

static char *with_underscores(char *name)
{
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static bool is_built_in(const char *folder, const char *name)
{
    AUTO_TEXT struct text list = {0};
    AUTO_FREE char *const ending = must_asprintf("/%s.ko\n", name);
    return read_index(folder, "modules.builtin", &list) && list.data &&
           strstr(with_underscores(list.data), with_underscores(ending));
}

static void add_aliases(struct text *aliases, const struct module_path *module)
{
    struct error ignored;
    struct module_file *const file = module_file_open(module->path, &ignored);
    const struct span info = file ? elf_section_contents(module_file_elf(file), ".modinfo") : (struct span){0};
    for (size_t offset = 0; offset < info.size;) {
        const char *const pair = elf_string(info, offset);
        if (starts_with(pair, "alias="))
            text_printf(aliases, "alias %s %s\n", pair + strlen("alias="), module->name);
        offset += strlen(pair) + 1;
    }
    module_file_close(file);
}

/* A package that was only unpacked, or a build tree, has had no depmod. */
static void gather_aliases(struct modules *modules)
{
    struct cache_key key = {.kind = "aliases"};
    VEC_FOREACH (module, &modules->list.modules)
        cache_key_add_file(&key, module->path);
    struct cache_entry entry;
    if (cache_open(&key, &entry)) {
        text_append(&modules->aliases, entry.contents.data, entry.contents.size);
        cache_close(&entry);
        return;
    }
    VEC_FOREACH (module, &modules->list.modules)
        add_aliases(&modules->aliases, module);
    cache_store(&key, &(struct span){(const uint8_t *)modules->aliases.data, modules->aliases.length}, 1);
}

/* Of several drivers for one cipher, the generic one loads on any processor. */
static const struct module_path *find_alias(struct modules *modules, const char *folder, const char *name)
{
    if (!modules->aliases_read && !read_index(folder, "modules.alias", &modules->aliases))
        gather_aliases(modules);
    modules->aliases_read = true;

    const struct module_path *found = NULL;
    AUTO_FREE char *const lines = must_strdup(text_string(&modules->aliases));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *const keyword = strsep(&line, " "), *const pattern = strsep(&line, " ");
        if (line && streq(keyword, "alias") && fnmatch(pattern, name, 0) == 0 &&
            (!found || ends_with(line, "_generic")))
            found = module_list_find(&modules->list, line);
    }
    return found;
}

static bool describe(struct modules *modules, const struct module_path *found, struct vm_module *module)
{
    struct error ignored;
    struct module_file *const file =
        map_get_name(&modules->files, found->name) ?: module_file_open(found->path, &ignored);
    if (!file)
        return false;
    map_put_name(&modules->files, found->name, file);
    *module =
        (struct vm_module){found->name, found->path, module_file_info(file, "depends"), module_file_elf(file)->bytes};
    return true;
}

bool modules_find(struct modules *modules, const char *folder, const char *name, struct vm_module *module)
{
    struct error ignored;
    if (!folder || (!modules->listed && !module_list_read(&modules->list, folder, &ignored)))
        return false;
    modules->listed = true;

    const struct module_path *found = module_list_find(&modules->list, name);
    if (!found && is_built_in(folder, name)) {
        *module = (struct vm_module){.name = ""};
        return true;
    }
    found = found ?: find_alias(modules, folder, name);
    return found && describe(modules, found, module);
}

void modules_free(struct modules *modules)
{
    MAP_FOREACH (entry, &modules->files)
        module_file_close(entry->value);
    map_free(&modules->files);
    module_list_free(&modules->list);
    text_free(&modules->aliases);
}
