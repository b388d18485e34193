/* Names for the stubs through which an object calls into others, which have no symbols of their own. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"

/* Each is "FUNCTION@plt". The caller frees the table. */
struct symtab *stubs_of(const struct elf_file *elf);
