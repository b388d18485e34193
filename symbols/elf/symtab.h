/* A symbol table, by name and by address. Several symbols may have one name or one address. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

struct symtab;

struct symbol {
    const char *name; /* belongs to the table */
    uint64_t address; /* with the slide */
    uint64_t size;    /* the distance to the next address, where the source gives no size */
    uint32_t index;
    char kind; /* as nm prints it: 't' text, 'd' data, 'i' IFUNC..., in upper case if global. 'A' does not slide. */
};

static inline bool symbol_is_text(const struct symbol *symbol)
{
    return symbol->kind == 't' || symbol->kind == 'T' || symbol->kind == 'w' || symbol->kind == 'W';
}

/* Indexes follow the addresses. Of the symbols at one address, the one that best names it comes first. */
uint32_t symtab_count(const struct symtab *table);
struct symbol symtab_get(const struct symtab *table, uint32_t index);

/* symtab_find finds the first symbol of that name, preferring a global one. symtab_find_next moves on to the next. */
bool symtab_find(const struct symtab *table, const char *name, struct symbol *symbol);
bool symtab_find_next(const struct symtab *table, struct symbol *symbol);
/* Goes through the compiler's numbered copies of `name`, such as name.isra.0. `symbol` starts as zeros. */
bool symtab_next_copy(const struct symtab *table, const char *name, struct symbol *symbol);
/* Returns the address of the first symbol of that name, or 0 if there is none. A per-CPU variable may be at 0 too. */
uint64_t symtab_address(const struct symtab *table, const char *name);

/* Finds the symbol that covers `address`. */
bool symtab_at(const struct symtab *table, uint64_t address, struct symbol *symbol);

void symtab_set_slide(struct symtab *table, uint64_t slide);
void symtab_free(struct symtab *table);

/* A zeroed builder is empty and ready. */
struct symtab_builder {
    VEC(struct symtab_entry) entries;
    struct text names;
};

/* The size of a symbol that extends to the next one. */
#define SYMBOL_SIZE_UNKNOWN UINT64_MAX

/* Copies the name. */
void symtab_add(struct symtab_builder *builder, const char *name, uint64_t address, uint64_t size, char kind);
/* The same for one of unknown size that cannot be larger than `most`. */
void symtab_add_label(struct symtab_builder *builder, const char *name, uint64_t address, uint64_t most, char kind);
/* Makes a table of the symbols that were added, and leaves the builder empty. */
struct symtab *symtab_build(struct symtab_builder *builder);

/*
 * A table is one block of bytes without pointers, so it can be cached. symtab_view makes a table that borrows such
 * bytes, or returns NULL if they are not one.
 */
struct span symtab_bytes(const struct symtab *table);
struct symtab *symtab_view(struct span bytes);
