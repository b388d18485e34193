/* What we take from DWARF: types, as BTF, and the places where functions are inlined. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"
#include "symbols/types/types.h"

struct dwarf;

/* An ELF file with DWARF. `path` is NULL unless a file of that name holds just these bytes. */
struct debug_source {
    const char *path;
    struct span bytes;
    struct span supplement; /* the file that dwz has made, if the caller has found it */
    /* Whether a .dwo file at that path of the host may be read. Without this, none is. */
    bool (*may_open)(const void *context, const char *path);
    const void *context;
};

static inline bool debuginfo_present(const struct elf_file *elf)
{
    return elf_section_contents(elf, ".debug_info").size || elf_section_contents(elf, ".zdebug_info").size;
}

/* Converts the file's types to raw BTF, whose `data` the caller frees. A C++ function gets its mangled name. */
bool debuginfo_to_btf(struct debug_source source, struct span *raw, struct error *err);
struct types *debuginfo_types(struct debug_source source, struct error *err);
/* Converts one type of an open file, with all that it leads to. */
struct types *debuginfo_type_at(struct dwarf *dwarf, uint64_t offset, uint32_t *id, struct error *err);

/*
 * Returns a table with a symbol at the entry of each inlined copy of a function, or NULL if the DWARF cannot be read.
 * The caller frees it.
 */
struct symtab *debuginfo_inlined_copies(struct debug_source source);
