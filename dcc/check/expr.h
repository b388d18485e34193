/*
 * Checked expressions: typed, with constants folded and inlines and translators expanded. They last for one clause.
 *
 * An integer's register holds its value extended to 64 bits. Unsigned arithmetic wraps as in C. Signed arithmetic,
 * whose overflow C leaves undefined, keeps all 64 bits until a cast, as it does in DTrace: scripts count on
 * `seconds * 1000000000`.
 */
#pragma once

#include "dcc/builtins.h"
#include "dcc/parse/syntax.h"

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
    bool reads_old, yields_old; /* an assignment reads its place first, as += does; it gives that value, as x++ does */
    bool is_read_only;
    bool is_created;  /* a dynamic variable that is to be written in part, and so must exist */
    uint16_t kept_in; /* the register in which an EXPR_LET or an EXPR_ASSIGN keeps its value */
};

/* A parameter of the inline or the translator that is being expanded, with the argument that it stands for. */
struct dcc_binding {
    struct dcc_binding *next;
    const char *name;
    const struct expr *value; /* has no operands, so that each use can take a copy */
};

/* The probe description that a clause is being checked for. */
struct probe_context {
    const struct dcc_description *description;
    bool has_args;
    struct dcc_probe_args args;
};

/* ---- expr.c: constructors, which fold what is constant ---- */

struct expr *expr_new(struct dcc *dcc, enum expr_kind kind, struct position at, struct type *type);
struct expr *expr_constant(struct dcc *dcc, struct position at, struct type *type, uint64_t value);
/* Gives the operand another type, and leaves its bits alone. */
struct expr *expr_retype(struct dcc *dcc, struct expr *operand, struct type *type);
/* Cuts or extends the operand to a scalar type, as a cast does. */
struct expr *expr_narrow(struct dcc *dcc, struct expr *operand, struct type *type);
/* Converts an integer operand as C does, with no code if the new type holds all values of the old. */
struct expr *expr_convert(struct dcc *dcc, struct expr *operand, struct type *type);
struct expr *expr_arithmetic(struct dcc *dcc, enum dif_opcode opcode, struct type *type, struct expr *left,
                             struct expr *right);
struct expr *expr_compare(struct dcc *dcc, enum dif_opcode branch, struct expr *left, struct expr *right);
/* Returns `operand != 0`. */
struct expr *expr_truth(struct dcc *dcc, struct expr *operand);
struct expr *expr_conditional(struct dcc *dcc, struct type *type, struct expr *condition, struct expr *then,
                              struct expr *otherwise);
struct expr *expr_sequence(struct dcc *dcc, struct expr *first, struct expr *second);
struct expr *expr_memory(struct dcc *dcc, struct expr *address, uint64_t offset, struct type *type);
struct expr *expr_member(struct dcc *dcc, struct expr *address, const struct member *member);
struct expr *expr_variable(struct dcc *dcc, struct position at, struct identifier *variable, struct expr *keys);
struct expr *expr_assign(struct dcc *dcc, struct expr *place, struct expr *value);
/* Refers to the value that `binder`, an EXPR_LET or an EXPR_ASSIGN, has computed, without computing it again. */
struct expr *expr_bound(struct dcc *dcc, struct expr *binder, struct type *type);
/* Starts an EXPR_LET, which computes `value` once. Build a body with expr_bound, and finish with expr_let_in. */
struct expr *expr_let(struct dcc *dcc, struct expr *value);
struct expr *expr_let_in(struct expr *let, struct expr *body);
/* Stores `value` in scratch memory as the type `stored`, and returns its address as the type `as`. */
struct expr *expr_in_scratch(struct dcc *dcc, struct expr *value, struct type *stored, struct type *as);
/* Notes that `place` may be written, so that a dynamic variable of which it is a part gets created. */
void expr_will_write(struct expr *place);

size_t expr_count(const struct expr *list);
bool expr_is_integer_constant(const struct expr *expr);
bool expr_is_null(const struct expr *expr);
/* Whether it is a translated pointer or an aggregation. Neither has a value at run time. */
bool expr_is_dynamic(const struct expr *expr);
bool expr_is_integer(const struct expr *expr);
bool expr_is_scalar(const struct expr *expr);
/* Whether it is a pointer or an array. */
bool expr_is_pointer(const struct expr *expr);
const char *expr_type_name(struct dcc *dcc, const struct expr *expr);

/* ---- expression.c ---- */

/* Checks a node. A translated struct stays an EXPR_TRANSLATED here, while check_value builds it in scratch memory. */
struct expr *check_expression(struct dcc *dcc, const struct node *node);
struct expr *check_value(struct dcc *dcc, const struct node *node);
struct expr *check_list(struct dcc *dcc, const struct node *list);
/* Returns false unless the node is an integer constant expression. */
bool check_constant(struct dcc *dcc, const struct node *node, int64_t *value);
struct expr *expr_dereference(struct dcc *dcc, struct position at, struct expr *pointer);

/* ---- operator.c ---- */

struct expr *check_prefix(struct dcc *dcc, const struct node *node);
struct expr *check_binary(struct dcc *dcc, const struct node *node);
struct expr *expr_binary(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left,
                         struct expr *right);
_Noreturn void check_fail_incompatible(struct dcc *dcc, struct position at, enum token_kind op, const struct expr *left,
                                       const struct expr *right);
/* Whether `a` is a pointer or a string that `b` can be compared with. */
bool expr_comparable(const struct expr *a, const struct expr *b);
/* Fails if the operand of `op` is an action, or has no value of its own. */
void check_has_value(struct dcc *dcc, const char *op, const struct expr *operand);

/* ---- conditional.c ---- */

struct expr *check_conditional(struct dcc *dcc, const struct node *node);
/* Returns the statement with each constant ?: at its top replaced by the arm that it takes. */
const struct node *check_fold_statement(struct dcc *dcc, const struct node *statement);

/* ---- assignment.c ---- */

struct expr *check_assignment(struct dcc *dcc, const struct node *node);
struct expr *check_increment(struct dcc *dcc, const struct node *node);
/* Declares an unknown name that is the operand of a unary operator as an int64_t variable, as DTrace does. */
void check_declare_operand(struct dcc *dcc, const struct node *operand, bool needs_integer);
/* Fails if a global that check_declare_operand has declared is never assigned, since it is then a misspelling. */
void check_operands_assigned(struct dcc *dcc);
/* Whether `value` can be assigned to, or passed as, `type`. */
bool expr_is_assignable(struct type *type, const struct expr *value);
/* Whether values of the two types may stand in for each other, as any two integers may. */
bool type_interchangeable(struct type *a, struct type *b);
/* Converts an assignable value to what a place of that type stores. */
struct expr *expr_convert_assigned(struct dcc *dcc, struct type *type, struct expr *value);

/* ---- name.c ---- */

struct expr *check_name(struct dcc *dcc, const struct node *node);
/* Checks name[keys] for an associative, inline or built-in array. Returns NULL for any other name. */
struct expr *check_named_element(struct dcc *dcc, const struct node *node);
/* Whether an assignment to the name would declare a new variable. */
bool name_is_free(struct dcc *dcc, const struct node *name);
/* Whether the name stands for nothing at all, not even in a library or among the kernel's enumerators. */
bool name_is_unknown(struct dcc *dcc, const struct node *name);
/* Whether the name stands for args[], regs[], fds[] or another array that D provides. */
bool name_is_provided_array(struct dcc *dcc, const struct node *name);
_Noreturn void name_fail_unknown(struct dcc *dcc, const struct node *node);
/* Returns the types of the keys in the first use of an array or an aggregation. `name` is for messages. */
struct member *check_first_keys(struct dcc *dcc, const char *name, const struct expr *keys);
/* Fails unless the keys agree in number and type with `signature`. */
void check_keys(struct dcc *dcc, struct position at, const char *name, const struct member *signature,
                const struct expr *keys);
/* Returns array[keys], for an associative array or an inline with parameters. */
struct expr *check_element(struct dcc *dcc, struct position at, struct identifier *array, struct expr *keys);

/* ---- symbol.c ---- */

/* Checks module`name. A symbol with no known type is a mistake if `needs_type`, which is false under `&`. */
struct expr *check_symbol(struct dcc *dcc, const struct node *node, bool needs_type);
/* The library's inline that stands in for that symbol, if the kernel lacks it; or NULL. */
struct identifier *symbol_stand_in(struct dcc *dcc, const struct node *node);

/* ---- argument.c ---- */

/* Whether the node is locals.NAME, in a script that has no `locals` of its own. */
bool check_names_local(struct dcc *dcc, const struct node *node);
/* Unless it is `in_memory`, a small variable is a copy, so that it may be in registers. */
struct expr *check_local(struct dcc *dcc, const struct node *node, bool in_memory);
/* Checks args[index]. */
struct expr *check_probe_argument(struct dcc *dcc, const struct node *node);
/*
 * An argument that is a struct of one word is held as a number. This returns it as the struct, and any other value
 * unchanged.
 */
struct expr *expr_as_record(struct dcc *dcc, struct expr *value);

/* ---- call.c ---- */

struct expr *check_call(struct dcc *dcc, const struct node *node);
/* Reports an argument of the wrong type. `function` includes its brackets: "trunc( )" or "table[ ]". */
_Noreturn void check_fail_argument(struct dcc *dcc, const char *tag, const char *function, size_t number,
                                   const char *expected, const struct expr *argument);

/* ---- expand.c ---- */

struct expr *expand_inline(struct dcc *dcc, struct position at, const struct identifier *identifier,
                           struct expr *arguments);
/* Checks a new inline or translator, and notes an inline's value if it is constant. */
void check_inline(struct dcc *dcc, struct position at, struct identifier *identifier);
void check_translator(struct dcc *dcc, const struct translator *translator);
/* The key under which a scope lists the translators to this struct. */
const char *translator_key(const struct type *output);
/* Returns xlate <output> (input), or NULL if no translator fits. `output` is a struct or a pointer to one. */
struct expr *expr_translate(struct dcc *dcc, struct position at, struct type *output, struct expr *input);
struct expr *expand_translated_member(struct dcc *dcc, struct position at, struct expr *translated,
                                      const struct member *member);
/* Builds a translated struct in scratch memory. Any other expression is returned unchanged. */
struct expr *expr_materialize(struct dcc *dcc, struct expr *expr);

/* ---- generate/action.c ---- */

/* Makes a value of a call of stack() or ustack(). Any other expression is returned unchanged. */
struct expr *expr_keep_stack(struct dcc *dcc, struct expr *expr);

/* ---- generate/code.c ---- */

struct dif_object generate_code(struct dcc *dcc, struct expr *expr);
void generator_free(struct generator *generator);

/* ---- types/describe.c ---- */

struct dif_value_type type_of_value(struct dcc *dcc, struct type *type);
/* Describes a type for print(), with all its members. */
const struct dif_type *type_describe(struct dcc *dcc, struct position at, struct type *type);
