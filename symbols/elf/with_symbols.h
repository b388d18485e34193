/* Gives a stripped ELF file a symbol table, for tools that read no other. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"

/*
 * Appends a copy of the 64-bit file to an empty `out`, with `frames` as its .debug_frame. The symbols have the file's
 * slide, which the copy has not.
 */
bool elf_with_symbols(const struct elf_file *elf, const struct symtab *symbols, const struct text *frames,
                      struct text *out, struct error *err);
