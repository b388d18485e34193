/* What we take from DWARF: types, as BTF, and the places where functions are inlined. */
#pragma once

#include "symbols/elf.h"
#include "symbols/symtab.h"
#include "symbols/types.h"

/* An ELF file: by its path, if that is not NULL. */
struct debug_source {
    const char *path;
    struct span bytes;
};

static inline bool debuginfo_present(const struct elf_file *elf)
{
    return elf_section_contents(elf, ".debug_info").size;
}

/* Raw BTF, whose `data` the caller frees. A C++ function has its mangled name. */
bool debuginfo_to_btf(struct debug_source source, struct span *raw, struct error *err);
struct types *debuginfo_types(struct debug_source source, struct error *err);

/* A symbol at the entry of each copy, or NULL if the DWARF cannot be read. The caller frees them. */
struct symtab *debuginfo_inlined_copies(struct debug_source source);
