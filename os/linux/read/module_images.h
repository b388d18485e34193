/* The file that a loaded module has come from, and where its sections have gone. */
#pragma once

#include "os/linux/read/module.h"

/* At the entry of the kernel's loader: keeps a copy of the file that it is given, if that has DWARF. */
void module_images_capture(struct guest_view *view, uint64_t load_info);
/* Gives a module that has just been loaded its copy. */
void module_images_adopt(struct guest *guest, struct guest_module *module);

/* These two are members of struct os_modules. */
const struct module_image *module_images_find(struct probes *probes, const struct guest_module *base);
struct module_file *module_images_file(struct probes *probes, const char *name);

void module_images_free(struct module_images *images);
