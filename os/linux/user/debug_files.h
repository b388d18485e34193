/* The files that hold what was stripped from an object. They are looked for where gdb does, as the guest sees that. */
#pragma once

#include "os/linux/user/object.h"

/* The file with its symbols and DWARF, by its build id or its .gnu_debuglink; or NULL. */
struct object *debug_file_of(struct object *object);
/* Adds the symbols that are packed in its .gnu_debugdata. */
void debug_file_add_packed_symbols(const struct elf_file *elf, struct symtab_builder *builder);
/* Its own DWARF or its debug file's, with the further files in which that goes on. */
bool debug_file_source(struct object *object, struct debug_source *source, struct error *err);
