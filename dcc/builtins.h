/* The names that every program has: variables, subroutines, actions and aggregating functions. */
#pragma once

#include "dcc/compiler.h"
#include "dif/dialect.h"

enum builtin_kind {
    BUILTIN_VARIABLE, /* id is its number in DIF, as for an array and a subroutine */
    BUILTIN_ARRAY,    /* args[], regs[] and uregs[] */
    BUILTIN_CONSTANT, /* id is the value */
    BUILTIN_SUBROUTINE,
    BUILTIN_ACTION,      /* enum dif_action_kind */
    BUILTIN_RECORDER,    /* stack(), sym() and their kin: enum dif_value_kind */
    BUILTIN_AGGREGATING, /* enum dif_aggregator */
};

struct builtin {
    const char *name;
    enum builtin_kind kind;
    uint32_t id;
    uint32_t since; /* the version of D that introduced it; 0 if it is not DTrace's, and a script may take the name */
    dtrace_attribute_t attributes;
    const char *type;
    const char *parameters[DIF_MOST_PARAMETERS + 1]; /* as the signature spells them, and then NULL */
};

/* Asks the host for its dialect, and brings the built-in names up to date if that has changed. */
const struct dif_dialect *builtin_dialect(struct dcc *dcc);
/* Returns NULL if the program's version of D has no built-in of this name. */
const struct builtin *builtin_find(struct dcc *dcc, const char *name);
/* Whether the name is a built-in that a script may not declare for itself. */
bool builtin_reserves(struct dcc *dcc, const char *name);
/* Returns the type of the built-in's value or result. */
struct type *builtin_type(struct dcc *dcc, struct position use, const struct builtin *builtin);
/* Returns "scalar", "function" and so on, for messages. */
const char *builtin_kind_name(const struct builtin *builtin);
