/* What we take from DWARF: types, as BTF, and the places where functions are inlined. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"
#include "symbols/types/types.h"

/* An ELF file with DWARF. It is read from `path`, or from `bytes` if the path is NULL. */
struct debug_source {
    const char *path;
    struct span bytes;
};

static inline bool debuginfo_present(const struct elf_file *elf)
{
    return elf_section_contents(elf, ".debug_info").size;
}

/* Converts the file's types to raw BTF, whose `data` the caller frees. A C++ function gets its mangled name. */
bool debuginfo_to_btf(struct debug_source source, struct span *raw, struct error *err);
struct types *debuginfo_types(struct debug_source source, struct error *err);

/*
 * Returns a table with a symbol at the entry of each inlined copy of a function, or NULL if the DWARF cannot be read.
 * The caller frees it.
 */
struct symtab *debuginfo_inlined_copies(struct debug_source source);
