/* The kernel's functions by the names that its source gives them. */
#pragma once

#include "probes/traps/traps.h"

#define MAX_FUNCTION_NAME 512

enum symbol_role function_symbol_role(const struct probes *probes, const char *name);
/* Whether code can be entered there by a call: not a .cold part, padding, a thunk or a label in the entry code. */
bool function_starts_at(struct probes *probes, const struct symtab *symbols, const struct symbol *symbol);
/*
 * "f" for the clones f.isra.0 and f.constprop.1. But f.part.0 keeps its name: it is a piece of f that f itself calls.
 * Returns `symbol` or `buffer`.
 */
const char *function_name(const char *symbol, char buffer[MAX_FUNCTION_NAME]);

/* The copies of one function: for (walk = function_copies(...); function_next_copy(&walk, &symbol);) */
struct copy_walk {
    struct probes *probes;
    const struct symtab *symbols;
    const char *name; /* must outlive the walk */
    struct symbol plain, clone;
    bool has_plain;
};

struct copy_walk function_copies(struct probes *probes, const struct symtab *symbols, const char *name);
/* Those of that very name come first. */
bool function_next_copy(struct copy_walk *walk, struct symbol *symbol);

/* trap_entry_named, with the clones. The caller knows that they keep the arguments that it reads. */
bool trap_entry_of_copies(struct probes *probes, const char *name, struct trap trap);
