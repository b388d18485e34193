/* The statically defined probes of a program, as its .note.stapsdt section describes them. Addresses are as linked. */
#pragma once

#include "symbols/elf/elf.h"

#define STAPSDT_NO_REGISTER (-1)

struct stapsdt_probe {
    const char *provider, *name;
    uint64_t address;
    uint64_t semaphore;    /* the address of a 16-bit count of the tracers that want the probe, or 0 */
    const char *arguments; /* operands in AT&T syntax, each with its size: "-4@%eax 8@16(%rbp)" */
};

/* Takes the first probe off `notes`, which starts as the section's contents. */
bool stapsdt_next_probe(const struct elf_file *elf, struct span *notes, struct stapsdt_probe *probe);

/*
 * One argument of a probe. Its value is displacement + base + index * scale, or with `in_memory` what is stored at that
 * address. Registers are numbered as in instructions.
 */
struct stapsdt_argument {
    bool readable; /* false for a thread-local variable or a symbol that was stripped */
    uint8_t size;
    bool is_signed, is_float;
    bool in_vector; /* `base` is the number of an XMM register */
    bool in_memory;
    bool relocated; /* the displacement is an address in the file */
    bool high_byte; /* %ah to %bh */
    int8_t base, index;
    uint8_t scale;
    uint64_t displacement;
};

/* Whether every value of the type of `b` keeps its bits when it is read as the type of `a`. */
static inline bool stapsdt_type_holds(const struct stapsdt_argument *a, const struct stapsdt_argument *b)
{
    if (a->is_float || b->is_float)
        return a->is_float == b->is_float && a->size == b->size;
    return a->size == sizeof(uint64_t) ||
           (a->is_signed == b->is_signed ? a->size >= b->size : a->is_signed && a->size > b->size);
}

/* Takes the first argument off `text`. */
bool stapsdt_next_argument(const char **text, const struct symtab *symbols, struct stapsdt_argument *argument);
