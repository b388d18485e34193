#include "symbols/kernel/places.h"

#include <libgen.h>
#include <unistd.h>

#include "base/alloc.h"

static const char *folder_of(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return dirname(arena_strdup(arena, real ?: path));
}

static const char *existing(struct arena *arena, const char *folder, const char *name)
{
    const char *const path = arena_printf(arena, "%s/%s", folder, name);
    return access(path, F_OK) == 0 ? path : NULL;
}

/* The end of a package's file name, from its version on. The parts of one kernel share it. */
static const char *version_of(const char *package)
{
    return strchrnul(strrchr(package, '/') ?: package, '_');
}

/* Debian has split its linux-image packages, which now only depend on a linux-binary and a linux-modules. */
const char *places_image(struct arena *arena, const char *path)
{
    static const char stub[] = "linux-image-";
    const char *const slash = strrchr(path, '/'), *const name = slash ? slash + 1 : path;
    const char *const binary =
        starts_with(name, stub) && ends_with(name, ".deb")
            ? existing(arena, folder_of(arena, path), arena_printf(arena, "linux-binary-%s", name + strlen(stub)))
            : NULL;
    return binary ?: existing(arena, path, "vmlinuz") ?: existing(arena, path, "arch/x86/boot/bzImage") ?: path;
}

/* A build leaves vmlinux at the top of its tree and bzImage in arch/x86/boot. */
const char *places_build_tree(struct arena *arena, const char *image)
{
    static const char boot[] = "/arch/x86/boot";
    const char *folder = folder_of(arena, image);
    if (ends_with(folder, boot))
        folder = arena_strndup(arena, folder, strlen(folder) - strlen(boot));
    return existing(arena, folder, ".config") && existing(arena, folder, "vmlinux") ? folder : NULL;
}

const char *places_modules(struct arena *arena, const char *image, const char *release, bool is_package)
{
    const char *const folder = folder_of(arena, image);
    if (is_package)
        return existing(arena, folder, arena_printf(arena, "linux-modules-%s%s", release, version_of(image))) ?: image;
    if (ends_with(folder, arena_printf(arena, "/modules/%s", release)))
        return folder;
    const char *const tree = places_build_tree(arena, image);
    return existing(arena, folder, arena_printf(arena, "../lib/modules/%s", release))
               ?: existing(arena, folder, arena_printf(arena, "../usr/lib/modules/%s", release))
               ?: tree && existing(arena, tree, "modules.order") ? tree
                                                                 : NULL;
}
