/* Kernel modules as files on the host: NAME.ko, or that compressed. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"
#include "symbols/types/types.h"

struct module_path {
    const char *name; /* as the kernel knows it, with underscores for dashes */
    const char *path;
};

/* The modules under a folder, an installed tree or a build tree, sorted by name. */
struct module_list {
    VEC(struct module_path) modules;
    struct arena *strings;
};

bool module_list_read(struct module_list *list, const char *folder, struct error *err);
void module_list_free(struct module_list *list);
/* Finds a module by name, taking dashes and underscores as equal. Returns NULL if there is none. */
const struct module_path *module_list_find(const struct module_list *list, const char *name);

struct module_file;

struct module_file *module_file_open(const char *path, struct error *err);
void module_file_close(struct module_file *module);

/* Its `bytes` are unpacked, as init_module takes them. */
const struct elf_file *module_file_elf(const struct module_file *module);
/* Returns the value of a key in .modinfo, such as "name" or "depends", or NULL. */
const char *module_file_info(const struct module_file *module, const char *key);
/* The symbols have the addresses of module_file_elf's sections, so elf_section_at finds the section of each. */
const struct symtab *module_file_symbols(struct module_file *module);
/* Returns the module's split BTF on top of `kernel_types`, or else the types from its DWARF. */
struct types *module_file_types(struct module_file *module, struct types *kernel_types, struct error *err);
