/* A kernel's one table of symbols, made from those that its image and its debug file have. */
#pragma once

#include "symbols/elf/elf.h"
#include "symbols/elf/symtab.h"

/* `debug` may be an empty file. Returns NULL if neither has symbols. The addresses are without the slide. */
struct symtab *kernel_symbols_merge(const struct elf_file *image, const struct elf_file *debug);

/*
 * Adds a symbol of the kernel or of a module under the name that its source gives it. Link-time optimization appends
 * ".llvm.NUMBER" to a static symbol that it has made global, and changes nothing else about it.
 */
void kernel_symbols_add(struct symtab_builder *builder, const struct symbol *symbol);
