#include "symbols/kernel/module_set.h"

#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/kernel/package.h"

char *module_name_normalize(char *name)
{
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

/* Adds a module of the source that is being read. `file_name` gives its name, up to the first dot. */
static void add_module(struct module_set *set, const char *file_name, const char *path, struct span packaged)
{
    char *const name = arena_strndup(&set->arena, basename(file_name), strcspn(basename(file_name), "."));
    VEC_PUSH(&set->modules,
             (struct module_path){module_name_normalize(name), arena_strdup(&set->arena, path), packaged, set->listed});
}

/* ---- Folders ---- */

/* A line ends in .ko, or in .o in newer build trees. */
static void add_ordered(struct module_set *set, const char *folder, const char *line, size_t length)
{
    const char *const dot = memrchr(line, '.', length);
    AUTO_FREE char *path = must_asprintf("%s/%.*s.ko", folder, dot ? (int)(dot - line) : 0, line);
    if (access(path, F_OK) == 0)
        add_module(set, path, path, (struct span){0});
}

/* A build tree is too large to walk. An installed tree may hold modules that its modules.order does not name. */
static bool read_build_tree(struct module_set *set, const char *folder)
{
    AUTO_FREE char *config = must_asprintf("%s/.config", folder), *path = must_asprintf("%s/modules.order", folder);
    struct span order;
    struct error absent;
    if (access(config, F_OK) != 0 || !file_map(path, &order, &absent))
        return false;
    for (size_t start = 0, length; start < order.size; start += length + 1) {
        const char *line = (const char *)order.data + start, *newline = memchr(line, '\n', order.size - start);
        length = newline ? (size_t)(newline - line) : order.size - start;
        add_ordered(set, folder, line, length);
    }
    file_unmap(&order);
    return true;
}

static bool walk(struct module_set *set, const char *folder, struct error *err)
{
    FTS *const tree =
        access(folder, R_OK | X_OK) != 0
            ? NULL
            : fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree)
        return error_errno(err, "cannot read the modules in %s", folder);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (module_has_suffix(entry->fts_name))
            add_module(set, entry->fts_name, entry->fts_path, (struct span){0});
    fts_close(tree);
    return true;
}

/* ---- Files ---- */

static void add_members(struct module_set *set, struct module_source *source, struct span members)
{
    for (struct package_member member; package_next_member(&members, &member);) {
        if (module_has_suffix(member.path) && member.contents.size)
            add_module(set, member.path, source->path, member.contents);
        else if (ends_with(member.path, "/modules.builtin"))
            source->built_in = member.contents;
    }
}

static bool read_package(struct module_set *set, struct module_source *source, struct error *err)
{
    if (!unwrap_contents(source->path, UNWRAP_MODULES, &source->package, err))
        return error_prefix(err, "%s", source->path);
    add_members(set, source, source->package.contents);
    return source->package.contents.size || error_set(err, "the package %s holds no modules", source->path);
}

/* The kernel knows a module by the name inside it, whatever its file is called. */
static bool read_module(struct module_set *set, const char *path, struct error *err)
{
    struct module_file *const file = module_file_open(&(struct module_path){.path = path}, err);
    if (!file)
        return false;
    const char *const name = module_file_info(file, "name");
    if (name)
        add_module(set, name, path, (struct span){0});
    module_file_close(file);
    return name || error_set(err, "%s is an object file, but not a kernel module", path);
}

static bool read_source(struct module_set *set, struct module_source *source, struct error *err)
{
    struct stat status;
    if (source->fetch) {
        add_members(set, source, source->fetch(source->context));
        return true;
    }
    if (stat(source->path, &status) != 0)
        return error_errno(err, "%s is not a folder, a module or a package", source->path);
    source->is_folder = S_ISDIR(status.st_mode);
    if (source->is_folder)
        return read_build_tree(set, source->path) || walk(set, source->path, err);
    return unwrap_open(source->path, &source->package, err) &&
           (source->package.is_package ? read_package(set, source, err) : read_module(set, source->path, err));
}

/* ---- The set ---- */

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct module_path *)left)->name, ((const struct module_path *)right)->name);
}

/* Of the modules with one name, that of the latest source comes first. */
static int compare_ranks(const void *left, const void *right)
{
    const struct module_path *a = left, *b = right;
    return compare_names(a, b) ?: (a->source < b->source) - (a->source > b->source) ?: strcmp(a->path, b->path);
}

static bool read_next_source(struct module_set *set, struct error *err)
{
    const bool read = read_source(set, &set->sources.items[set->listed], err);
    set->listed++;
    VEC_SORT(&set->modules, compare_ranks);
    size_t kept = 0;
    VEC_FOREACH (module, &set->modules)
        if (kept == 0 || !streq(module->name, set->modules.items[kept - 1].name))
            set->modules.items[kept++] = *module;
    set->modules.count = kept;
    return read;
}

const struct module_set *module_set_list(struct module_set *set)
{
    struct error has_none;
    while (set->listed < set->sources.count)
        read_next_source(set, &has_none);
    return set;
}

void module_set_add_own(struct module_set *set, const char *path)
{
    VEC_PUSH(&set->sources, (struct module_source){.path = arena_strdup(&set->arena, path)});
}

void module_set_add_image(struct module_set *set, const char *path, module_fetch_fn *fetch, void *context)
{
    VEC_PUSH(&set->sources,
             (struct module_source){arena_strdup(&set->arena, path), .fetch = fetch, .context = context});
}

bool module_set_add(struct module_set *set, const char *path, struct error *err)
{
    module_set_list(set);
    VEC_PUSH(&set->sources, (struct module_source){arena_strdup(&set->arena, path), .is_added = true});
    return read_next_source(set, err);
}

void module_set_free(struct module_set *set)
{
    VEC_FOREACH (source, &set->sources)
        unwrap_close(&source->package);
    VEC_FREE(&set->sources);
    VEC_FREE(&set->modules);
    arena_free(&set->arena);
}

const struct module_path *module_set_find(struct module_set *set, const char *name)
{
    if (!module_set_list(set)->modules.count)
        return NULL;
    AUTO_FREE char *wanted = must_strdup(name);
    return bsearch(&(struct module_path){.name = module_name_normalize(wanted)}, set->modules.items, set->modules.count,
                   sizeof *set->modules.items, compare_names);
}
