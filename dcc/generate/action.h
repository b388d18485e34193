/* From statements to dif/program.h's actions and clauses. */
#pragma once

#include "dcc/check/expr.h"

/* An aggregation as the compiler knows it. Its first use fixes its function and the types of its keys. */
struct dcc_aggregation {
    struct dif_aggregation description;
    const struct builtin *function;
    struct member *keys;
    uint32_t line;
    uint32_t program; /* the number of the program that first used it; later programs cannot widen its keys */
};

/* ---- action.c ---- */

/* Compiles any statement but an `if` into one action. */
struct dif_action compile_statement(struct dcc *dcc, const struct node *statement);
/* Returns an action that evaluates `expr` for its side effects, and records nothing. */
struct dif_action action_evaluating(struct dcc *dcc, struct expr *expr);
/* Compiles a value to record or to use as a key. It may be a call of stack(), sym() or the like. */
struct dif_expression compile_value(struct dcc *dcc, struct expr *expr);
/* Like compile_value, but treats an array of characters, or a pointer to them, as a string. */
struct dif_expression compile_text(struct dcc *dcc, struct expr *expr);
/* Allocates `count` arguments for the action, and returns them to be filled in. */
struct dif_expression *action_arguments(struct dcc *dcc, struct dif_action *action, size_t count);

/* ---- aggregation.c ---- */

/* Whether the node is @name or @name[keys], with any number of subscripts. */
bool node_is_aggregation(const struct node *node);
struct expr *check_aggregation_name(struct dcc *dcc, const struct node *node);
/* Compiles the statement `@name[keys] = function(arguments)`. */
struct dif_action compile_aggregating(struct dcc *dcc, const struct node *assignment);
/* Compiles clear(), trunc(), normalize() or denormalize(). */
void compile_aggregation_action(struct dcc *dcc, const struct expr *call, struct dif_action *action);
void compile_printa(struct dcc *dcc, const struct expr *call, struct dif_action *action);

/* ---- histogram.c ---- */

/*
 * These two check the constant parameters of lquantize() and llquantize(), and return the argument after them, if any.
 * The aggregation's first use sets its buckets, and later ones must agree.
 */
struct expr *check_linear_buckets(struct dcc *dcc, struct expr *parameters, struct dcc_aggregation *aggregation,
                                  bool is_first);
struct expr *check_log_linear_buckets(struct dcc *dcc, struct expr *parameters, struct dcc_aggregation *aggregation,
                                      bool is_first);

/* ---- format.c ---- */

/* Compiles printf(), system() or freopen(). */
void compile_formatted(struct dcc *dcc, const struct expr *call, struct dif_action *action);
void check_printa_format(struct dcc *dcc, const struct expr *string, const struct dcc_aggregation *aggregation);

/* ---- clause.c ---- */

/* Appends the clause to dcc->now.clauses, once for each of its probe descriptions. `all` is the program's first. */
void compile_clause(struct dcc *dcc, const struct clause *all, const struct clause *clause);
