/*
 * A compiled D program: what dcc/ makes, the runtime enables and consumer/output/ prints by. Everything here is
 * immutable and outlives the runtime. Record layout is the runtime's business.
 *
 * The programs of one handle share variables and aggregations, by id.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "dif/dif.h"

/* ---- Values ---- */

enum dif_value_kind {
    DIF_VALUE_INTEGER, /* or pointer, enum or float's bits: 1, 2, 4 or 8 bytes */
    DIF_VALUE_STRING,  /* by reference, at most `size` bytes with its terminator; 0 is strsize */
    DIF_VALUE_BYTES,   /* by reference, exactly `size` bytes */
    /* The kinds below are recorded or aggregated only. The code gives an address. */
    DIF_VALUE_SYM, /* sym() and func() */
    DIF_VALUE_MOD,
    DIF_VALUE_USYM, /* usym() and ufunc() */
    DIF_VALUE_UMOD,
    DIF_VALUE_UADDR,
    /* `size` counts frames; 0 is the option's value. Code gives a kept stack, and without any it is the present one. */
    DIF_VALUE_STACK,
    DIF_VALUE_USTACK, /* jstack() too */
};

struct dif_value_type {
    enum dif_value_kind kind;
    uint32_t size;
    bool is_signed;
};

struct dif_expression {
    struct dif_value_type type;
    struct dif_object object;
    bool size_is_limit; /* a stack's size comes from an option, so cutting a deeper stack is reported */
};

/* ---- Variables and aggregations ---- */

enum dif_scope {
    DIF_SCOPE_GLOBAL,
    DIF_SCOPE_THREAD,
    DIF_SCOPE_CLAUSE,
};

struct dif_variable {
    const char *name;
    uint32_t id; /* from DIF_VAR_USER up, in one sequence for all scopes */
    enum dif_scope scope;
    bool associative;
    struct dif_value_type type; /* an integer is kept as the 64 bits that were stored */
};

enum dif_aggregator {
    DIF_AGG_COUNT,
    DIF_AGG_MIN,
    DIF_AGG_MAX,
    DIF_AGG_AVG,
    DIF_AGG_SUM,
    DIF_AGG_STDDEV,
    DIF_AGG_QUANTIZE,
    DIF_AGG_LQUANTIZE,
    DIF_AGG_LLQUANTIZE,
};

struct dif_aggregation {
    const char *name; /* without the @ */
    uint32_t id;      /* from 1 up, in the order of first appearance */
    enum dif_aggregator function;
    const struct dif_value_type *keys; /* as first used */
    size_t key_count;
    struct {
        int32_t base;
        uint16_t step, levels; /* levels is (limit - base) / step */
    } linear;
    struct {
        uint16_t factor, low, high, steps;
    } log_linear;
};

/* ---- Types, for print() ---- */

enum dif_type_kind {
    DIF_TYPE_INTEGER,
    DIF_TYPE_FLOAT,
    DIF_TYPE_POINTER,
    DIF_TYPE_ENUM,
    DIF_TYPE_ARRAY, /* a D string is an array of char */
    DIF_TYPE_STRUCT,
    DIF_TYPE_UNION,
};

struct dif_member {
    const char *name; /* "" if it has none */
    const struct dif_type *type;
    uint64_t bit_offset;
    uint32_t bit_size; /* 0 unless it is a bit-field */
};

struct dif_enumerator {
    const char *name;
    int64_t value;
};

struct dif_type {
    const char *name;        /* as written, typedef and all: "size_t", "struct file *", "char [16]" */
    enum dif_type_kind kind; /* with typedefs and qualifiers resolved */
    uint32_t size;
    bool is_signed, is_char;
    size_t count; /* of elements, members or enumerators */
    const struct dif_type *element;
    const struct dif_member *members;
    const struct dif_enumerator *enumerators;
};

/* ---- Clauses ---- */

/* X(NAME, name): the comment gives the action's arguments, and any other field that it uses. */
/* clang-format off */
#define DIF_ACTIONS(X) \
    X(EVALUATE, evaluate)       /* an expression statement */ \
    X(AGGREGATE, aggregate)     /* the keys, the value (none for count), an optional increment; aggregations[0] */ \
    X(TRACE, trace)             /* a value of any kind: stack(), sym() and their kin as statements are this too */ \
    X(TRACEMEM, tracemem)       /* bytes, an optional dynamic size */ \
    X(PRINT, print)             /* an integer or bytes; type */ \
    X(PRINTF, printf)           /* one for each conversion and each `*`; format */ \
    X(SYSTEM, system)           /* likewise */ \
    X(FREOPEN, freopen)         /* likewise */ \
    X(PRINTA, printa)           /* none; aggregations, and format unless it is NULL */ \
    X(CLEAR, clear)             /* none; aggregations[0] */ \
    X(TRUNC, trunc)             /* an optional count; aggregations[0] */ \
    X(NORMALIZE, normalize)     /* the factor; aggregations[0] */ \
    X(DENORMALIZE, denormalize) /* none; aggregations[0] */ \
    X(SETOPT, setopt)           /* the name, an optional value */ \
    X(FTRUNCATE, ftruncate)     /* none */ \
    X(EXIT, exit)               /* the status */ \
    X(SPECULATE, speculate)     /* the id */ \
    X(COMMIT, commit)           /* the id */ \
    X(DISCARD, discard)         /* the id */ \
    X(STOP, stop)               /* none */ \
    X(RAISE, raise)             /* the signal */ \
    X(CHILL, chill)             /* nanoseconds */ \
    X(PANIC, panic)             /* none */ \
    X(BREAKPOINT, breakpoint)   /* none */

enum dif_action_kind {
#define X(NAME, name) DIF_ACT_##NAME,
    DIF_ACTIONS(X)
#undef X
    DIF_ACT_COUNT,
};
/* clang-format on */

struct dif_action {
    enum dif_action_kind kind;
    const struct dif_expression *arguments;
    size_t argument_count;
    const char *format;
    const struct dif_aggregation *const *aggregations;
    size_t aggregation_count;
    const struct dif_type *type;
};

/* A probe description with its macro variables expanded. A field is "" or a glob. */
struct dif_probe_pattern {
    const char *provider, *module, *function, *name;
    uint32_t id; /* 0 unless the probe is given by its id */
};

/*
 * A clause for one probe description: a clause with several gives one of these for each. With no actions it has the
 * default action, which records the firing alone. Otherwise it leaves a record only if an action records something.
 */
struct dif_clause {
    struct dif_probe_pattern pattern;
    const struct dif_object *predicate; /* or NULL */
    const struct dif_action *actions;
    size_t action_count;
    /*
     * Whether this is a further block of the clause before it: the compiler cuts a clause into blocks at each `if`. The
     * blocks share one speculation, still run after an exit() in one of them, and lose all their records if one faults.
     */
    bool continues;
};

struct dif_dialect;

struct dif_program {
    const struct dif_clause *clauses;
    size_t clause_count;
    /* Every variable that the code uses. Those that an earlier program listed may be listed again. */
    const struct dif_variable *const *variables;
    size_t variable_count;
    const struct dif_dialect *dialect; /* that it was compiled for, or NULL */
};

/* Appends the listing that -S prints. */
void dif_disassemble(const struct dif_program *program, struct text *out);

/* Whether it uses an action or a subroutine that needs -w. */
bool dif_clause_is_destructive(const struct dif_clause *clause);
bool dif_clause_has_action(const struct dif_clause *clause, enum dif_action_kind kind);
bool dif_clause_calls(const struct dif_clause *clause, uint32_t subroutine);
bool dif_clause_reads(const struct dif_clause *clause, uint32_t variable);
