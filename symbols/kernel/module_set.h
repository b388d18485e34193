/* The modules that a guest can load: the kernel's own, and those that the user adds. */
#pragma once

#include "base/arena.h"
#include "symbols/kernel/module.h"
#include "symbols/kernel/unwrap.h"

/* Gives a list for package_next_member, which outlives the set. */
typedef struct span module_fetch_fn(void *context);

/* A folder, one module's file, a Debian package, or a system image. */
struct module_source {
    const char *path;
    bool is_added; /* by the user */
    bool is_folder;
    struct unwrapped package;
    struct span built_in;   /* a package's modules.builtin */
    module_fetch_fn *fetch; /* for an image */
    void *context;
};

/* A zeroed set is empty. */
struct module_set {
    struct arena arena;
    VEC(struct module_source) sources;
    size_t listed;                   /* how many of the sources have been read */
    VEC(struct module_path) modules; /* sorted by name; see module_set_list */
};

/*
 * A source's modules take the place of earlier ones of the same name. The kernel's own are read only when they are
 * needed, and the user's at once, so that a mistake shows.
 */
void module_set_add_own(struct module_set *set, const char *path);
void module_set_add_image(struct module_set *set, const char *path, module_fetch_fn *fetch, void *context);
bool module_set_add(struct module_set *set, const char *path, struct error *err);
void module_set_free(struct module_set *set);

/* Brings `modules` up to date, and returns the set. */
const struct module_set *module_set_list(struct module_set *set);
/* Finds a module by name, taking dashes and underscores as equal. Returns NULL if there is none. */
const struct module_path *module_set_find(struct module_set *set, const char *name);

/* Turns the dashes of a module's name into underscores, as the kernel does. Returns `name`. */
char *module_name_normalize(char *name);
