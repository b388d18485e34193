/* Kernel modules as files on the host: NAME.ko, or that compressed. */
#pragma once

#include "symbols/dwarf/source.h"
#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"
#include "symbols/types/types.h"

struct module_path {
    const char *name;     /* as the kernel knows it, with underscores for dashes */
    const char *path;     /* of its file, or of the package that holds it */
    struct span packaged; /* its file's bytes, if it is in a package */
    size_t source;        /* its place among the sources of its set */
};

/* Whether a file of this name is a module, compressed or not. */
bool module_has_suffix(const char *path);

struct module_file;

struct module_file *module_file_open(const struct module_path *path, struct error *err);
void module_file_close(struct module_file *module);

/* Its `bytes` are unpacked, as init_module takes them. */
const struct elf_file *module_file_elf(const struct module_file *module);
/* Returns the value of a key in .modinfo, such as "name" or "depends", or NULL. */
const char *module_file_info(const struct module_file *module, const char *key);
/* The symbols have the addresses of module_file_elf's sections, so elf_section_at finds the section of each. */
const struct symtab *module_file_symbols(struct module_file *module);
/* Returns the module's split BTF on top of `kernel_types`, or else the types from its DWARF. */
struct types *module_file_types(struct module_file *module, struct types *kernel_types, struct error *err);
/* Returns types that may describe its variables: those from its DWARF, since BTF seldom does. NULL if it has none. */
struct types *module_file_variable_types(struct module_file *module, struct types *kernel_types);
/* Returns NULL without DWARF. Its addresses are those of module_file_elf's sections. */
struct source_file *module_file_source(struct module_file *module);
/* Returns the file as a debugger can read it. */
struct debug_source module_file_debug_file(const struct module_file *module);
