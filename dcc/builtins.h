/* The names that every program has: variables, subroutines, actions and aggregating functions. */
#pragma once

#include "dcc/compiler.h"

enum builtin_kind {
    BUILTIN_VARIABLE,    /* id is an enum dif_builtin, as for the next */
    BUILTIN_ARRAY,       /* args[], regs[] and uregs[] */
    BUILTIN_CONSTANT,    /* id is the value */
    BUILTIN_SUBROUTINE,  /* enum dif_subroutine */
    BUILTIN_ACTION,      /* enum dif_action_kind */
    BUILTIN_RECORDER,    /* stack(), sym() and their kin: enum dif_value_kind */
    BUILTIN_AGGREGATING, /* enum dif_aggregator */
};

#define MAX_BUILTIN_PARAMETERS 6

struct builtin {
    const char *name;
    enum builtin_kind kind;
    uint32_t id;
    uint32_t since; /* the version of D that brought it; 0 if it is not DTrace's, and a script may take the name */
    const char *type;
    /*
     * Types by name. "@" takes anything and "&" an address, as an integer or a pointer. "?" starts one that may be left
     * out, and "..." stands for any more.
     */
    const char *parameters[MAX_BUILTIN_PARAMETERS + 1];
};

/* NULL if there is none in the program's version of D. */
const struct builtin *builtin_find(struct dcc *dcc, const char *name);
/* Whether a script may not declare the name. */
bool builtin_reserves(struct dcc *dcc, const char *name);
/* Of its value. */
struct type *builtin_type(struct dcc *dcc, struct position use, const struct builtin *builtin);
dtrace_attribute_t builtin_attributes(const struct builtin *builtin);
/* "scalar", "function" and so on, for messages. */
const char *builtin_kind_name(const struct builtin *builtin);
