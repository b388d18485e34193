/* An open file's DWARF, for the three files that call libdw: die.c, source.c and variables.c. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "symbols/dwarf/die.h"

struct dwarf {
    int fd;
    struct elf_file layout; /* where the sections of a relocatable file are taken to be */
    Dwfl *session;
    Dwarf *debug;
    struct debug_source source;
    int supplement_fd;
    Dwarf *supplement;
    VEC(Dwarf *) parts;      /* the .dwo files that have been opened */
    struct map part_numbers; /* from 1 */
    Dwarf_Off next_unit;
    bool failed;
    struct error error;
};

/* Replaces a unit that only names its .dwo file with the one in there, if that can be had. */
void die_complete_unit(struct dwarf *dwarf, Dwarf_Die *unit);
/* These are die_offset and die_entry_address. */
uint64_t die_offset_of(const struct dwarf *dwarf, Dwarf_Die *entry);
uint64_t die_entry_of(Dwarf_Die *entry);

/* A stretch of code, and the compilation unit that describes it. */
struct unit_range {
    uint64_t start, end;
    Dwarf_Off unit;
};

struct converted_type {
    struct types *types;
    uint32_t id;
};

struct source_file {
    struct dwarf *dwarf;
    const struct elf_file *code;
    struct eh_frame *frames;
    const struct symtab *file_index;
    VEC(struct unit_range) ranges; /* in order; read at the first need */
    struct arena arena;
    struct map places, types;
};

#define MAX_SCOPES 128

/* The entries that hold an address: its unit, its function, and then blocks and inlined functions, inwards. */
struct scopes {
    size_t count;
    Dwarf_Die items[MAX_SCOPES];
};

/* False if it is in no function. */
bool source_scopes_at(struct source_file *file, uint64_t address, struct scopes *scopes);
/* The innermost of them that is a function declared at that line, or NULL. */
Dwarf_Die *source_function_declared_at(struct scopes *scopes, uint32_t line);
/* The first address of a function at which its frame is set up and holds its parameters. */
uint64_t source_prologue_end(Dwarf_Die *unit, Dwarf_Die *function);

static inline bool is_function_entry(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine;
}
