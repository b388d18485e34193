/* The lists of dif.h and program.h as tables. */
#pragma once

#include "dif/program.h"

struct dif_opcode_info {
    const char *mnemonic;
    enum dif_operands operands;
};

struct dif_builtin_info {
    const char *name;
    enum {
        BUILTIN_INTEGER,
        BUILTIN_STRING,
        BUILTIN_ARRAY,
        BUILTIN_DIALECT,
    } kind;
};

struct dif_subroutine_info {
    const char *name;
    uint8_t fewest, most;
};

#define DIF_MOST_ARGUMENTS 3

extern const struct dif_opcode_info dif_opcodes[DIF_OP_COUNT];
extern const struct dif_builtin_info dif_builtins[DIF_BUILTIN_COUNT];
extern const struct dif_subroutine_info dif_subroutines[DIF_SUBR_COUNT];

const char *dif_action_name(enum dif_action_kind kind);
const char *dif_aggregator_name(enum dif_aggregator function);

static inline bool dif_is_stack(enum dif_value_kind kind)
{
    return kind == DIF_VALUE_STACK || kind == DIF_VALUE_USTACK;
}

static inline bool dif_is_symbol(enum dif_value_kind kind)
{
    return kind >= DIF_VALUE_SYM && kind <= DIF_VALUE_UADDR;
}

static inline bool dif_is_user(enum dif_value_kind kind)
{
    return kind == DIF_VALUE_USTACK || (kind >= DIF_VALUE_USYM && kind <= DIF_VALUE_UADDR);
}
