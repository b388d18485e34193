/* The symbol table that Linux keeps for itself, found in an image that has no other. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"

/* Returns the symbols at their linked addresses, or NULL if the image has no kallsyms. The caller frees the table. */
struct symtab *kallsyms_read(const struct elf_file *elf);
