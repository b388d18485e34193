/* A program as it is parsed, and what its declarations leave behind. All of it lasts as long as the compiler. */
#pragma once

#include "dcc/parse/lexer.h"
#include "dif/program.h"

/* The most arguments, keys or parameters in one list. Each takes a register. */
#define MAX_LIST_LENGTH 4096

enum node_kind {
    NODE_INTEGER,     /* value, type */
    NODE_STRING,      /* text, and its length in value */
    NODE_NAME,        /* text, in the scope that op gives: TOKEN_SELF, TOKEN_THIS, or else the global one */
    NODE_AGGREGATION, /* @text */
    NODE_CALL,        /* text(list) */
    NODE_INDEX,       /* left[list] */
    NODE_MEMBER,      /* left op text */
    NODE_PREFIX,      /* op left */
    NODE_POSTFIX,     /* left op */
    NODE_BINARY,      /* left op right */
    NODE_ASSIGN,      /* left op right */
    NODE_CONDITIONAL, /* list ? left : right */
    NODE_CAST,        /* (type)left */
    NODE_SIZEOF,      /* of type, or else of left */
    NODE_OFFSETOF,    /* offsetof(type, text) */
    NODE_HAS,         /* __has_type(type) or __has_member(type, list); type is NULL for an unknown name */
    NODE_XLATE,       /* xlate <type> (left) */
    NODE_IF,          /* if (list) left else right, which are lists of statements */
};

struct node {
    enum node_kind kind;
    enum token_kind op;
    struct position position;
    struct node *left, *right, *list;
    struct node *next; /* in a list */
    const char *text;
    struct type *type;
    uint64_t value;
    bool parenthesized;
};

struct dcc_description {
    struct dcc_description *next;
    struct position position;
    struct dcc_probe_desc fields;
};

struct clause {
    struct clause *next;
    struct dcc_description *descriptions;
    struct node *predicate, *statements;
};

enum identifier_kind {
    IDENTIFIER_VARIABLE,
    IDENTIFIER_INLINE,
    IDENTIFIER_ENUMERATOR,
};

struct identifier {
    enum identifier_kind kind;
    const char *name;
    struct type *type;   /* of an array's values */
    struct member *keys; /* of an associative array, or an inline's parameters */
    dtrace_attribute_t attributes;
    bool is_system;

    struct dif_variable variable;
    bool is_implicit;           /* declared by its first use */
    struct position first_read; /* set from check_declare_operand until the first assignment */

    const struct node *definition; /* of an inline */
    bool is_constant;              /* an enumerator, or an inline that folds to `value` */
    uint64_t value;
};

struct translator {
    struct translator *next; /* another translator to the same type */
    struct type *output, *input;
    const char *parameter;
    struct node *members; /* each is a NODE_ASSIGN: text = right */
    bool is_system;
};

struct provider_probe {
    struct provider_probe *next;
    const char *name;
    struct member *parameters;
};

struct dcc_provider {
    struct dcc_provider *next;
    const char *name;
    struct provider_probe *probes;
};

/* ---- expression.c ---- */

struct node *node_new(struct dcc *dcc, enum node_kind kind, const struct token *token);
struct node *parse_expression(struct lexer *lexer);
/* These stop at a comma operator, and parse_conditional at an assignment too. */
struct node *parse_assignment(struct lexer *lexer);
struct node *parse_conditional(struct lexer *lexer);

/* ---- program.c ---- */

/*
 * Parses a whole source. Declarations take effect at once, and the clauses are returned unchecked. `is_empty` is set if
 * it has neither.
 */
struct clause *parse_program(struct lexer *lexer, bool *is_empty);
/* Parses one declaration, inline, translator or provider. */
void parse_definition(struct lexer *lexer);

/* ---- declarator.c ---- */

struct specifiers {
    struct position position;
    enum token_kind storage; /* TOKEN_END if there is no class */
    struct type *type;
    bool has_tag;
};

struct declarator {
    struct position position;
    const char *name; /* NULL in an abstract one */
    struct type *type;
};

enum parameter_use {
    PARAMETERS_OF_FUNCTION,
    PARAMETERS_OF_ARRAY,
    PARAMETERS_OF_PROBE,
};

/* Whether a type's name starts at the next token. It may ask the host about an unknown word. */
bool parse_at_type(struct lexer *lexer);
/* Whether a word that is no type's name stands before a declarator. */
bool parse_at_unknown_type(struct lexer *lexer);
_Noreturn void parse_fail_unknown_type(struct lexer *lexer);
struct specifiers parse_specifiers(struct lexer *lexer);
struct declarator parse_declarator(struct lexer *lexer, struct type *base);
struct type *parse_type_name(struct lexer *lexer);
/* Parses a list of parameters, and stops in front of the closing bracket. */
struct member *parse_parameters(struct lexer *lexer, enum parameter_use use);
void type_limit_depth(struct dcc *dcc, struct position at, const struct type *type);
/* Fails unless an object can have this type. */
void type_require_complete(struct dcc *dcc, struct position at, struct type *type, const char *what, const char *name);

/* ---- tag.c ---- */

/* Parses a struct, union or enum specifier, with its body if it has one. */
struct type *parse_tagged_type(struct lexer *lexer);

/* ---- declaration.c ---- */

void parse_declaration(struct lexer *lexer);
void parse_inline(struct lexer *lexer);
void parse_translator(struct lexer *lexer);

/* ---- provider.c ---- */

void parse_provider(struct lexer *lexer);

/* ---- ../scope.c ---- */

/* "module`name" in parts. `scope` is NULL for a plain name, and for D`name and C`name. */
struct scoped_name {
    const char *scope, *name;
    bool user;
};

struct scoped_name scoped_name_split(struct dcc *dcc, const char *text);

/* Returns the scope that declarations now go into: the system libraries' or the script's. */
struct scope *scope_current(struct dcc *dcc);
void scope_free(struct scope *scope);

/* These look in the script, then in the system libraries. They return NULL if there is no such thing. */
struct identifier *scope_find_global(struct dcc *dcc, struct position at, const char *name);
struct type *scope_find_extern(struct dcc *dcc, struct position at, const char *name);
struct type *scope_find_tag(struct dcc *dcc, struct position at, const char *name);
struct type *scope_find_declared_typedef(struct dcc *dcc, struct position at, const char *name);
/* Like scope_find_declared_typedef, but goes on to the guest's types. */
struct type *scope_find_typedef(struct dcc *dcc, struct position at, const char *name);
/* `scope` is TOKEN_SELF, TOKEN_THIS, or any other token for a global. */
struct identifier *scope_find_variable(struct dcc *dcc, struct position at, enum token_kind scope, const char *name);

struct identifier *identifier_new(struct dcc *dcc, enum identifier_kind kind, const char *name, struct type *type);
struct identifier *scope_add_variable(struct dcc *dcc, enum token_kind scope, const char *name, struct type *type,
                                      struct member *keys);
/* Returns "self->", "this->" or "". */
const char *scope_prefix(enum token_kind scope);

/*
 * Parses a type's name that the compiler or its host supplies, such as "struct file *". Mistakes are reported at `use`.
 */
struct type *type_from_text(struct dcc *dcc, struct position use, const char *text);
