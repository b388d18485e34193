/* The symbol table that Linux keeps for itself, found in an image that has no other. */
#pragma once

#include "symbols/elf.h"
#include "symbols/symtab.h"

/* Without the slide, or NULL if there is none. The caller frees it. */
struct symtab *kallsyms_read(const struct elf_file *elf);
