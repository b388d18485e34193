/*
 * The compiler's state, shared by its passes:
 *
 *     source.c -> lexer.c -> parse_*.c -> check_*.c -> generate*.c
 *     text        tokens     struct node  struct expr  DIF
 *
 * As in DTrace, declarations and pragmas take effect while a program is parsed, and its clauses are then checked in
 * order, so that a first assignment can declare a variable.
 *
 * A mistake ends the compilation with longjmp. So everything lives in an arena or hangs from `struct dcc`, and no
 * function holds heap memory of its own across a call that may fail.
 */
#pragma once

#include <setjmp.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "dcc/dcc.h"
#include "dcc/types/type.h"
#include "dif/program.h"

/* `at` points into a text that has a newline before its start and a NUL after its end. */
struct position {
    const char *at;
    const char *file; /* NULL in the program itself */
    uint32_t line;
};

/* A name space for declarations. A script's own hide those of the system's libraries. */
struct scope {
    struct map identifiers; /* global variables, inlines and enumerators: struct identifier */
    struct map typedefs;    /* struct type, as are the next two */
    struct map tags;        /* by "struct NAME" */
    struct map externs;
    struct map translators; /* the first struct translator, by the name of its output type */
};

struct diagnostic {
    const char *tag;
    struct position position;
    char message[1024];
    char hint[512];
};

/* What lasts for one call of dcc_compile. */
struct compilation {
    const struct dcc_source *source;
    struct arena checked;   /* the expressions of one clause */
    bool *argument_used;    /* for each macro argument */
    size_t options_to_skip; /* pragmas that dcc_apply_options has applied */
    struct pending_pragma *pending_pragmas;
    bool in_library; /* of -L */
    VEC(struct dif_clause) clauses;
    VEC(struct dif_action) actions; /* of the clause that is being compiled */

    const char *region;           /* "predicate" or "action list" */
    struct position use;          /* of what is being taken from a system library */
    struct probe_context *probe;  /* NULL outside a clause */
    struct dcc_binding *bindings; /* the parameters in sight */
    bool actions_may_declare;     /* a predicate is being tried before its clause's actions */
    bool is_unreached;            /* the arm that a constant ?: does not take is being checked: it declares nothing */
    dtrace_attribute_t attributes, description_attributes; /* the least of what has been used */
    uint32_t nesting;
    uint32_t expansions;     /* of inlines and translators, that are under way */
    uint64_t expanded_nodes; /* what they have added to the program */
};

struct dcc {
    struct dcc_host host;
    struct arena arena;  /* sources, their nodes, types and programs */
    struct arena *nodes; /* where tokens, nodes and expressions go just now */

    struct dcc_settings settings;
    uint32_t flags;
    uint32_t version;
    bool has_minimum;
    dtrace_attribute_t minimum;

    struct type_table types;
    struct scope script, system;
    bool in_system_library;
    struct map thread_locals, clause_locals; /* struct identifier */
    struct map aggregations;                 /* struct dcc_aggregation */
    struct map builtins;                     /* struct builtin */
    struct map kernel_enumerators;           /* struct type, filled on first use */
    struct dcc_provider *providers;
    struct libraries *libraries;
    struct map prepared; /* what dcc_apply_options leaves for dcc_compile, by the hash of a source */
    struct generator *generator;
    VEC(const struct dif_variable *) variables;
    struct identifier *next_block; /* see clause.c */
    uint32_t block_count, program_count;

    struct compilation now;
    jmp_buf *on_failure;
    struct diagnostic diagnostic;
};

/* ---- dcc.c ---- */

/* Reads the host's options anew. */
void dcc_refresh_settings(struct dcc *dcc);

/* ---- diagnostic.c ---- */

/* `tag` is DTrace's name for the mistake. */
PRINTF_LIKE(4) _Noreturn void dcc_fail(struct dcc *dcc, struct position at, const char *tag, const char *format, ...);
/* A further line for the failure that comes next. */
PRINTF_LIKE(2) void dcc_hint(struct dcc *dcc, const char *format, ...);
/* Fails again, after dcc_try. */
_Noreturn void dcc_rethrow(struct dcc *dcc);
/* False if `body` failed, with the cause in dcc->diagnostic. */
bool dcc_try(struct dcc *dcc, void (*body)(struct dcc *dcc, void *argument), void *argument);
void dcc_describe_failure(const struct dcc *dcc, struct error *err);

/* Around whatever recurses on the script's behalf. */
void dcc_enter(struct dcc *dcc, struct position at);
void dcc_leave(struct dcc *dcc);

/* Finds the name nearest to a misspelt one. */
struct suggestion {
    const char *wanted, *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
void suggestion_offer_all(struct suggestion *suggestion, const struct map *names);
void suggestion_hint(struct dcc *dcc, const struct suggestion *suggestion, const char *prefix);

/* ---- attributes.c ---- */

#define ATTRIBUTES(name, data, class)                                                                                  \
    ((dtrace_attribute_t){DTRACE_STABILITY_##name, DTRACE_STABILITY_##data, DTRACE_CLASS_##class})
#define ATTRIBUTES_STABLE ATTRIBUTES(STABLE, STABLE, COMMON)
#define ATTRIBUTES_PRIVATE ATTRIBUTES(PRIVATE, PRIVATE, UNKNOWN)

#define D_VERSION(major, minor, micro) ((major) << 24 | (minor) << 12 | (micro))
#define D_VERSION_LATEST D_VERSION(1, 14, 0)

dtrace_attribute_t attributes_least(dtrace_attribute_t a, dtrace_attribute_t b);
/* Notes that the program depends on `name`, and holds it to the option amin. */
void attributes_use(struct dcc *dcc, struct position at, const char *name, dtrace_attribute_t attributes);
bool dcc_parse_version(const char *text, uint32_t *version);

/* ---- source.c ---- */

/* Returns text for the lexer, in the arena: with plain newlines, and preprocessed if `flags` say so. NULL on failure.
 */
const char *source_prepare(struct dcc *dcc, struct span raw, const char *path, uint32_t flags, struct error *err);

/* ---- pragma.c ---- */

struct lexer;

/* Obeys the control line whose '#' the lexer is at, and leaves the lexer at the line's end. */
void pragma_obey(struct lexer *lexer);
/* Sets options as far as it can, and returns how many. */
size_t pragma_apply_options(struct dcc *dcc, const char *text);
/* Applies the pragmas that name identifiers, which may be declared after them. */
void pragma_finish(struct dcc *dcc);

/* ---- library.c ---- */

/* Compiles the libraries of -L that are new. */
void library_load_all(struct dcc *dcc);
void library_free_all(struct dcc *dcc);
/* Compiles what the system's libraries say of `prefix` and `name`, once. See library.c for the keys. */
void library_require(struct dcc *dcc, struct position use, const char *prefix, const char *name);
void library_offer_names(struct dcc *dcc, struct suggestion *suggestion);
/* For #pragma D depends_on library. */
void library_depend(struct dcc *dcc, struct position at, const char *name);

/* A system library's code sees nothing of the script, and its mistakes are reported where the script uses it. */
struct viewpoint {
    bool in_system_library;
    struct dcc_binding *bindings;
    struct arena *nodes;
};

/* Also puts all parameters out of sight. Returns what to restore. */
struct viewpoint viewpoint_enter(struct dcc *dcc, struct position use, bool is_system);
void viewpoint_restore(struct dcc *dcc, struct viewpoint outer);
