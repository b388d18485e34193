/*
 * Checked expressions: typed, with constants folded and inlines and translators expanded. They last for one clause.
 *
 * An integer's register holds its value extended to 64 bits. Unsigned arithmetic wraps as in C. Signed arithmetic,
 * whose overflow C leaves undefined, keeps all 64 bits until a cast, as it does in DTrace: scripts count on
 * `seconds * 1000000000`.
 */
#pragma once

#include "dcc/builtins.h"
#include "dcc/syntax.h"

enum expr_kind {
    EXPR_CONSTANT,    /* value */
    EXPR_STRING,      /* text, and its length in value */
    EXPR_BUILTIN,     /* the variable `value`; of an array, the element `left` */
    EXPR_VARIABLE,    /* variable[list] */
    EXPR_MEMORY,      /* the object at left + value; a bit-field has bit_size */
    EXPR_RETYPE,      /* left, as it is */
    EXPR_NARROW,      /* left, cut to the size of the type */
    EXPR_ARITHMETIC,  /* left opcode right */
    EXPR_COMPARE,     /* whether the branch `opcode` is taken after comparing left with right */
    EXPR_LOGICAL,     /* left && right if opcode is be, left || right if it is bne; both are 0 or 1 */
    EXPR_CONDITIONAL, /* list ? left : right */
    EXPR_SEQUENCE,    /* left, and then the value of right */
    EXPR_ASSIGN,      /* left = right, which may refer to left's old value */
    EXPR_CALL,        /* the subroutine `value` of list */
    EXPR_SCRATCH,     /* `value` zeroed bytes */
    EXPR_LET,         /* right, which may refer to the value of left */
    EXPR_BOUND,       /* the value that `binder`, an EXPR_LET or an EXPR_ASSIGN, keeps */
    /* These have no code. */
    EXPR_ACTION,      /* builtin(list), an aggregating function too */
    EXPR_AGGREGATION, /* @text */
    EXPR_TRANSLATED,  /* left through translator */
};

struct expr {
    enum expr_kind kind;
    enum dif_opcode opcode;
    struct position position;
    struct type *type;
    struct expr *left, *right, *list;
    struct expr *next; /* in a list */
    uint64_t value;
    union {
        const char *text;
        struct identifier *variable;
        const struct builtin *builtin;
        const struct translator *translator;
        struct expr *binder;
    };
    uint8_t bit_offset, bit_size;
    bool compares_strings;
    bool reads_old, yields_old; /* of an assignment */
    bool is_read_only;
    bool is_created;  /* a dynamic variable that is to be written in part, and so must exist */
    uint16_t kept_in; /* a binder's register, while its code is made */
};

/* A parameter of the inline or the translator that is being expanded. */
struct binding {
    struct binding *next;
    const char *name;
    const struct expr *value; /* a leaf, to copy */
};

/* The probe description that a clause is being checked for. */
struct probe_context {
    const struct description *description;
    bool has_args;
    struct dcc_probe_args args;
};

/* ---- expr.c: constructors, which fold what is constant ---- */

struct expr *expr_new(struct dcc *dcc, enum expr_kind kind, struct position at, struct type *type);
struct expr *expr_constant(struct dcc *dcc, struct position at, struct type *type, uint64_t value);
struct expr *expr_retype(struct dcc *dcc, struct expr *operand, struct type *type);
/* As a cast to a scalar type does. */
struct expr *expr_narrow(struct dcc *dcc, struct expr *operand, struct type *type);
/* As C converts an operand. */
struct expr *expr_convert(struct dcc *dcc, struct expr *operand, struct type *type);
struct expr *expr_arithmetic(struct dcc *dcc, enum dif_opcode opcode, struct type *type, struct expr *left,
                             struct expr *right);
struct expr *expr_compare(struct dcc *dcc, enum dif_opcode branch, struct expr *left, struct expr *right);
/* 1 if it is not 0. */
struct expr *expr_truth(struct dcc *dcc, struct expr *operand);
struct expr *expr_conditional(struct dcc *dcc, struct type *type, struct expr *condition, struct expr *then,
                              struct expr *otherwise);
struct expr *expr_sequence(struct dcc *dcc, struct expr *first, struct expr *second);
struct expr *expr_memory(struct dcc *dcc, struct expr *address, uint64_t offset, struct type *type);
struct expr *expr_member(struct dcc *dcc, struct expr *address, const struct member *member);
struct expr *expr_variable(struct dcc *dcc, struct position at, struct identifier *variable, struct expr *keys);
struct expr *expr_assign(struct dcc *dcc, struct expr *place, struct expr *value);
struct expr *expr_bound(struct dcc *dcc, struct expr *binder, struct type *type);
/* Starts an EXPR_LET, which expr_let_in ends. */
struct expr *expr_let(struct dcc *dcc, struct expr *value);
struct expr *expr_let_in(struct expr *let, struct expr *body);
/* Puts a value into scratch memory, and gives the address the type `as`. */
struct expr *expr_in_scratch(struct dcc *dcc, struct expr *value, struct type *stored, struct type *as);
/* Notes that the memory at `place` may be written. */
void expr_will_write(struct expr *place);

size_t expr_count(const struct expr *list);
bool expr_is_integer_constant(const struct expr *expr);
bool expr_is_null(const struct expr *expr);
/* A translated pointer or an aggregation: it has no value of its own. */
bool expr_is_dynamic(const struct expr *expr);
bool expr_is_integer(const struct expr *expr);
bool expr_is_scalar(const struct expr *expr);
/* A pointer or an array. */
bool expr_is_pointer(const struct expr *expr);
const char *expr_type_name(struct dcc *dcc, const struct expr *expr);

/* ---- check_expression.c ---- */

/* The result may be an EXPR_TRANSLATED struct, which check_value builds in scratch memory. */
struct expr *check_expression(struct dcc *dcc, const struct node *node);
struct expr *check_value(struct dcc *dcc, const struct node *node);
struct expr *check_list(struct dcc *dcc, const struct node *list);
/* False unless it is an integer constant. */
bool check_constant(struct dcc *dcc, const struct node *node, int64_t *value);
struct expr *dereference(struct dcc *dcc, struct position at, struct expr *pointer);

/* ---- check_operator.c ---- */

struct expr *check_prefix(struct dcc *dcc, const struct node *node);
struct expr *check_binary(struct dcc *dcc, const struct node *node);
struct expr *apply_binary(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left,
                          struct expr *right);
_Noreturn void fail_incompatible(struct dcc *dcc, struct position at, enum token_kind op, const struct expr *left,
                                 const struct expr *right);
/* Whether `a` is a pointer or a string that `b` can be compared with. */
bool are_comparable(const struct expr *a, const struct expr *b);
/* Fails if the operand of `op` is an action, or has no value of its own. */
void require_code(struct dcc *dcc, const char *op, const struct expr *operand);

/* ---- check_conditional.c ---- */

struct expr *check_conditional(struct dcc *dcc, const struct node *node);
/* What a statement comes to once each constant ?: at its top is replaced by the arm that it takes. */
const struct node *fold_statement(struct dcc *dcc, const struct node *statement);

/* ---- check_assignment.c ---- */

struct expr *check_assignment(struct dcc *dcc, const struct node *node);
struct expr *check_increment(struct dcc *dcc, const struct node *node);
/* As in DTrace, a variable that is first seen as the operand of a unary operator is an int64_t. */
void declare_operand(struct dcc *dcc, const struct node *operand, bool needs_integer);
/* Fails if such a global scalar is assigned nowhere in the program, since its name is then a slip. */
void require_operands_assigned(struct dcc *dcc);
/* Whether it can be assigned to, or passed as, that type. */
bool is_assignable(struct type *type, const struct expr *value);
bool types_interchange(struct type *a, struct type *b);
/* What is stored when it is. */
struct expr *convert_assigned(struct dcc *dcc, struct type *type, struct expr *value);

/* ---- check_name.c ---- */

struct expr *check_name(struct dcc *dcc, const struct node *node);
/* name[keys], or NULL if the name is no array of D's own. */
struct expr *check_named_element(struct dcc *dcc, const struct node *node);
/* Whether an assignment would declare it. */
bool name_is_free(struct dcc *dcc, const struct node *name);
/* Whether it stands for nothing at all: not even in a library, or among the kernel's enumerators. */
bool name_is_unknown(struct dcc *dcc, const struct node *name);
/* Whether it stands for args[], regs[], fds[] or another array that D provides. */
bool name_is_provided_array(struct dcc *dcc, const struct node *name);
_Noreturn void fail_unknown(struct dcc *dcc, const struct node *node);
/* The signature that a first use gives. `name` is for messages, as in the next. */
struct member *signature_of(struct dcc *dcc, const char *name, const struct expr *keys);
/* Holds keys to a signature. */
void match_signature(struct dcc *dcc, struct position at, const char *name, const struct member *signature,
                     const struct expr *keys);
/* The element of an associative array, with its keys checked. */
struct expr *check_element(struct dcc *dcc, struct position at, struct identifier *array, struct expr *keys);

/* ---- check_symbol.c ---- */

/* module`name. Under `&` it needs no type. */
struct expr *check_symbol(struct dcc *dcc, const struct node *node, bool needs_type);

/* ---- check_argument.c ---- */

/* args[index] */
struct expr *check_probe_argument(struct dcc *dcc, const struct node *node);
/* The struct that a value stands for, if its type says so; else the value. */
struct expr *as_record(struct dcc *dcc, struct expr *value);

/* ---- check_call.c ---- */

struct expr *check_call(struct dcc *dcc, const struct node *node);
/* `function` is spelt with its brackets. */
_Noreturn void fail_argument(struct dcc *dcc, const char *tag, const char *function, size_t number,
                             const char *expected, const struct expr *argument);

/* ---- expand.c ---- */

struct expr *expand_inline(struct dcc *dcc, struct position at, const struct identifier *identifier,
                           struct expr *arguments);
/* Checks a new inline or translator, and notes an inline's value if it is constant. */
void check_inline(struct dcc *dcc, struct position at, struct identifier *identifier);
void check_translator(struct dcc *dcc, const struct translator *translator);
/* Under which a scope lists the translators to a struct. */
const char *translator_key(const struct type *output);
/* `output` is a struct or a pointer to one. NULL if no translator fits. */
struct expr *expr_translate(struct dcc *dcc, struct position at, struct type *output, struct expr *input);
struct expr *translate_member(struct dcc *dcc, struct position at, struct expr *translated,
                              const struct member *member);
/* Builds a translated struct, and returns anything else as it is. */
struct expr *materialize(struct dcc *dcc, struct expr *expr);

/* ---- generate.c ---- */

struct dif_object generate(struct dcc *dcc, struct expr *expr);
void generator_free(struct generator *generator);

/* ---- describe.c ---- */

struct dif_value_type value_type_of(struct dcc *dcc, struct type *type);
/* For print(). */
const struct dif_type *describe_type(struct dcc *dcc, struct position at, struct type *type);
