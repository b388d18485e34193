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
static void gather_aliases(struct modprobe *modprobe)
{
    struct cache_key key = {.kind = "aliases"};
    VEC_FOREACH (module, &modprobe->list.modules)
        cache_key_add_file(&key, module->path);
    struct cache_entry entry;
    if (cache_open(&key, &entry)) {
        text_append(&modprobe->aliases, entry.contents.data, entry.contents.size);
        cache_close(&entry);
        return;
    }
    VEC_FOREACH (module, &modprobe->list.modules)
        add_aliases(&modprobe->aliases, module);
    cache_store(&key, &(struct span){(const uint8_t *)modprobe->aliases.data, modprobe->aliases.length}, 1);
}

/* Of several drivers for one cipher, the generic one loads on any processor. */
static const struct module_path *find_alias(struct modprobe *modprobe, const char *folder, const char *name)
{
    if (!modprobe->aliases_read && !read_index(folder, "modules.alias", &modprobe->aliases))
        gather_aliases(modprobe);
    modprobe->aliases_read = true;

    const struct module_path *found = NULL;
    AUTO_FREE char *const lines = must_strdup(text_string(&modprobe->aliases));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *const keyword = strsep(&line, " "), *const pattern = strsep(&line, " ");
        if (line && streq(keyword, "alias") && fnmatch(pattern, name, 0) == 0 &&
            (!found || ends_with(line, "_generic")))
            found = module_list_find(&modprobe->list, line);
    }
    return found;
}

static bool describe(struct modprobe *modprobe, const struct module_path *found, struct modprobe_module *module)
{
    struct error ignored;
    struct module_file *const file =
        map_get_name(&modprobe->files, found->name) ?: module_file_open(found->path, &ignored);
    if (!file)
        return false;
    map_put_name(&modprobe->files, found->name, file);
    *module = (struct modprobe_module){found->name, found->path, module_file_info(file, "depends"),
                                       module_file_elf(file)->bytes};
    return true;
}

bool modprobe_find(struct modprobe *modprobe, const char *folder, const char *name, struct modprobe_module *module)
{
    struct error ignored;
    if (!folder || (!modprobe->listed && !module_list_read(&modprobe->list, folder, &ignored)))
        return false;
    modprobe->listed = true;

    const struct module_path *found = module_list_find(&modprobe->list, name);
    if (!found && is_built_in(folder, name)) {
        *module = (struct modprobe_module){.name = ""};
        return true;
    }
    found = found ?: find_alias(modprobe, folder, name);
    return found && describe(modprobe, found, module);
}

void modprobe_free(struct modprobe *modprobe)
{
    MAP_FOREACH (entry, &modprobe->files)
        module_file_close(entry->value);
    map_free(&modprobe->files);
    module_list_free(&modprobe->list);
    text_free(&modprobe->aliases);
}
