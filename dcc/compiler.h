/*
 * The compiler's state, shared by its passes:
 *
 *     text -> parse/ -> struct node -> check/ -> struct expr -> generate/ -> DIF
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

/* A place in a source. `at` points into a text that has a newline before its start and a NUL after its end. */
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

/* The state that lasts for one call of dcc_compile. */
struct compilation {
    const struct dcc_source *source;
    struct arena checked;   /* the expressions of one clause */
    bool *argument_used;    /* for each macro argument */
    size_t options_to_skip; /* pragmas that dcc_apply_options has applied */
    struct pending_pragma *pending_pragmas;
    bool in_library; /* a library from -L is being compiled */
    VEC(struct dif_clause) clauses;
    VEC(struct dif_action) actions; /* of the clause that is being compiled */

    const char *region;           /* "predicate" or "action list" */
    struct position use;          /* where the script uses the system library's code that is being compiled */
    struct probe_context *probe;  /* NULL outside a clause */
    struct dcc_binding *bindings; /* the parameters of the inline or translator that is being expanded */
    const struct node *addressed; /* the operand of the innermost & that is being checked */
    bool actions_may_declare;     /* a predicate is being tried before its clause's actions */
    bool is_unreached;            /* the arm that a constant ?: does not take is being checked: it declares nothing */
    dtrace_attribute_t attributes, description_attributes; /* the lowest stability of anything used so far */
    uint32_t nesting;
    uint32_t expansions;     /* how many inlines and translators are being expanded */
    uint64_t expanded_nodes; /* how many expressions they have added to the program */
};

struct dcc {
    struct dcc_host host;
    struct arena arena;  /* sources, their nodes, types and programs */
    struct arena *nodes; /* the arena in which tokens, nodes and expressions are now made */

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
    const struct dif_dialect *dialect;       /* whose names are among `builtins` */
    struct map kernel_enumerators;           /* struct type, filled on first use */
    struct dcc_provider *providers;
    struct libraries *libraries;
    struct map prepared; /* what dcc_apply_options leaves for dcc_compile, by the hash of a source */
    struct generator *generator;
    VEC(const struct dif_variable *) variables;
    struct identifier *next_block; /* the hidden variable that implements `if`: see generate/clause.c */
    uint32_t block_count, program_count;

    struct compilation now;
    jmp_buf *on_failure;
    struct diagnostic diagnostic;
};

/* ---- dcc.c ---- */

/* Reads the host's options again, after a pragma may have changed them. */
void dcc_refresh_settings(struct dcc *dcc);

/* ---- diagnostic.c ---- */

/* Ends the compilation, or the innermost dcc_try. `tag` is DTrace's name for the mistake. */
PRINTF_LIKE(4) _Noreturn void dcc_fail(struct dcc *dcc, struct position at, const char *tag, const char *format, ...);
/* Sets a line of advice, which is printed under the message of the next dcc_fail. */
PRINTF_LIKE(2) void dcc_hint(struct dcc *dcc, const char *format, ...);
/* Passes on the failure that dcc_try has caught. */
_Noreturn void dcc_rethrow(struct dcc *dcc);
/* Runs `body` and catches its failure. Returns false then, with the cause in dcc->diagnostic. */
bool dcc_try(struct dcc *dcc, void (*body)(struct dcc *dcc, void *argument), void *argument);
void dcc_describe_failure(const struct dcc *dcc, struct error *err);

/* Call these around any recursion whose depth a script controls. dcc_enter fails beyond DCC_MAX_NESTING. */
void dcc_enter(struct dcc *dcc, struct position at);
void dcc_leave(struct dcc *dcc);

/* A search for the name nearest to a misspelt one. Offer it candidates, and suggestion_hint proposes the best. */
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
/* Notes that the program depends on `name`. Fails if `attributes` are lower than the option amin allows. */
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
/* Applies the option pragmas in `text` up to the first that fails, and returns how many it applied. */
size_t pragma_apply_options(struct dcc *dcc, const char *text);
/* Applies the pragmas that name identifiers, which may be declared after them. */
void pragma_finish(struct dcc *dcc);

/* ---- library.c ---- */

/* Compiles the libraries in the folders of -L that have not been compiled yet. */
void library_load_all(struct dcc *dcc);
void library_free_all(struct dcc *dcc);
/*
 * Compiles the system libraries' declarations of `prefix` and `name`, as in "typedef " and "psinfo_t", unless it has
 * done so before. library.c lists the prefixes.
 */
void library_require(struct dcc *dcc, struct position use, const char *prefix, const char *name);
void library_offer_names(struct dcc *dcc, struct suggestion *suggestion);
/* Obeys `#pragma D depends_on library NAME`. */
void library_depend(struct dcc *dcc, struct position at, const char *name);

/*
 * Which names are visible. A system library's code sees nothing that the script declares, and its mistakes are reported
 * where the script uses it.
 */
struct viewpoint {
    bool in_system_library;
    struct dcc_binding *bindings;
    struct arena *nodes;
};

/* Switches to the system libraries' names or the script's, with no parameter visible. Returns the viewpoint before. */
struct viewpoint viewpoint_enter(struct dcc *dcc, struct position use, bool is_system);
void viewpoint_restore(struct dcc *dcc, struct viewpoint outer);
