/* Finds a kernel's modules by name or alias, as modprobe does. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "symbols/kernel/module_set.h"

/* A zeroed one is ready, and reads nothing until it is asked. */
struct modprobe {
    bool aliases_read;
    struct map files;    /* by name */
    struct text aliases; /* as in modules.alias */
};

/* What it points to lasts until modprobe_free. */
struct modprobe_module {
    const char *name, *path;
    const char *depends; /* names, with commas between */
    struct span image;   /* unpacked; empty if the module is built into the kernel */
};

/* `set` is the same in each call. */
bool modprobe_find(struct modprobe *modprobe, struct module_set *set, const char *name, struct modprobe_module *module);
void modprobe_free(struct modprobe *modprobe);
