#include "symbols/kernel/unwrap.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/build_id.h"
#include "base/file.h"
#include "symbols/kernel/kernel.h"
#include "symbols/kernel/module.h"
#include "symbols/kernel/package.h"
#include "symbols/kernel/unpack.h"

/* A larger file would push all else out of the cache. */
#define MAX_CACHED_SIZE (CACHE_MAX_SIZE / 2)

static bool is_kernel(const char *path)
{
    return fnmatch("*boot/vmlinuz*", path, 0) == 0 || fnmatch("*lib/modules/*/vmlinuz*", path, 0) == 0;
}

static bool is_debuginfo(const char *path)
{
    return fnmatch("*lib/debug/*vmlinux*", path, 0) == 0;
}

static bool is_module_or_index(const char *path)
{
    return module_has_suffix(path) || ends_with(path, "/modules.builtin");
}

static const struct {
    bool (*wanted)(const char *path);
    uint64_t limit;
} goals[] = {
    [UNWRAP_KERNEL] = {is_kernel, KERNEL_MAX_SIZE},
    [UNWRAP_DEBUGINFO] = {is_debuginfo, 8 * GIB},
    [UNWRAP_MODULES] = {is_module_or_index, 8 * GIB},
};

bool unwrap_open(const char *path, struct unwrapped *file, struct error *err)
{
    *file = (struct unwrapped){0};
    if (!file_map(path, &file->mapping, err))
        return false;
    file->is_package = package_has_magic(file->mapping);
    file->is_plain = !file->is_package && !unpack_format(file->mapping);
    if (file->is_plain)
        file->contents = file->mapping;
    return true;
}

static bool take_from_package(enum unwrap_goal goal, struct unwrapped *file, struct error *err)
{
    AUTO_TEXT struct text members = {0};
    if (!package_extract(file->mapping, goals[goal].wanted, goals[goal].limit, &members, err))
        return false;
    file->contents.size = members.length;
    file->contents.data = file->heap = text_take(&members);
    struct package_member first;
    if (goal != UNWRAP_MODULES && package_next_member(&file->contents, &first))
        file->contents = first.contents;
    return true;
}

static bool decompress(enum unwrap_goal goal, struct unwrapped *file, struct error *err)
{
    const bool unpacked = unpack_bytes(file->mapping, goals[goal].limit, &file->contents, err);
    file->heap = (void *)file->contents.data;
    return unpacked;
}

bool unwrap_contents(const char *path, enum unwrap_goal goal, struct unwrapped *file, struct error *err)
{
    if (file->is_plain || file->contents.size)
        return true;
    struct cache_key key = {.kind = "unwrapped"};
    cache_key_add_string(&key, build_id_symbols);
    cache_key_add_u64(&key, goal);
    cache_key_add_file(&key, path);
    if (cache_open(&key, &file->entry)) {
        file->contents = file->entry.contents;
        return true;
    }
    if (!(file->is_package ? take_from_package(goal, file, err) : decompress(goal, file, err)))
        return false;
    if (file->contents.size && file->contents.size <= MAX_CACHED_SIZE)
        cache_store(&key, &file->contents, 1);
    return true;
}

void unwrap_close(struct unwrapped *file)
{
    file_unmap(&file->mapping);
    cache_close(&file->entry);
    free(file->heap);
    *file = (struct unwrapped){0};
}
