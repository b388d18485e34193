#include "dif/isa.h"

const struct dif_opcode_info dif_opcodes[DIF_OP_COUNT] = {
#define X(NAME, mnemonic, operands) {#mnemonic, DIF_##operands},
    DIF_OPCODES(X)
#undef X
};

const struct dif_builtin_info dif_builtins[DIF_BUILTIN_COUNT] = {
#define X(NAME, name, kind) {#name, BUILTIN_##kind},
    DIF_BUILTINS(X)
#undef X
};

const struct dif_subroutine_info dif_subroutines[DIF_SUBR_COUNT] = {
#define X(NAME, name, fewest, most) {#name, fewest, most},
    DIF_SUBROUTINES(X)
#undef X
};

const char *dif_action_name(enum dif_action_kind kind)
{
    static const char *const names[] = {
#define X(NAME, name) #name,
        DIF_ACTIONS(X)
#undef X
    };
    return names[kind];
}

const char *dif_aggregator_name(enum dif_aggregator function)
{
    static const char *const names[] = {
        [DIF_AGG_COUNT] = "count",
        [DIF_AGG_MIN] = "min",
        [DIF_AGG_MAX] = "max",
        [DIF_AGG_AVG] = "avg",
        [DIF_AGG_SUM] = "sum",
        [DIF_AGG_STDDEV] = "stddev",
        [DIF_AGG_QUANTIZE] = "quantize",
        [DIF_AGG_LQUANTIZE] = "lquantize",
        [DIF_AGG_LLQUANTIZE] = "llquantize",
    };
    return names[function];
}
