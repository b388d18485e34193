/* Where the files that belong to a kernel lie, as packages, installers and the kernel's build leave them. */
#pragma once

#include "base/arena.h"

/* Each returns a path that lives in the arena, or NULL. */

/* The image that a folder or a package with no files of its own stands for; else `path` itself. */
const char *places_image(struct arena *arena, const char *path);
/* The top of the build tree that holds the image. */
const char *places_build_tree(struct arena *arena, const char *image);
/* The folder or the package with its modules. */
const char *places_modules(struct arena *arena, const char *image, const char *release, bool is_package);
