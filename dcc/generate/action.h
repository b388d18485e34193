/* From statements to dif/program.h's actions and clauses. */
#pragma once

#include "dcc/check/expr.h"

struct dcc_aggregation {
    struct dif_aggregation description;
    const struct builtin *function;
    struct member *keys;
    uint32_t line;
    uint32_t program; /* that first used it, and after which its description is fixed */
};

/* ---- action.c ---- */

/* `statement` is no `if`. */
struct dif_action compile_statement(struct dcc *dcc, const struct node *statement);
/* An action that runs `expr` for its effects. */
struct dif_action action_evaluating(struct dcc *dcc, struct expr *expr);
/* A value to record or to aggregate by: stack(), sym() and their kin too. */
struct dif_expression compile_value(struct dcc *dcc, struct expr *expr);
/* Likewise, but an array of or a pointer to characters is a string. */
struct dif_expression compile_text(struct dcc *dcc, struct expr *expr);
/* Gives the action room for that many arguments. */
struct dif_expression *action_arguments(struct dcc *dcc, struct dif_action *action, size_t count);

/* ---- aggregation.c ---- */

/* @name or @name[keys], with any number of subscripts. */
bool node_is_aggregation(const struct node *node);
struct expr *check_aggregation_name(struct dcc *dcc, const struct node *node);
/* @name[keys] = function(arguments) */
struct dif_action compile_aggregating(struct dcc *dcc, const struct node *assignment);
/* clear(), trunc(), normalize() and denormalize() */
void compile_aggregation_action(struct dcc *dcc, const struct expr *call, struct dif_action *action);
void compile_printa(struct dcc *dcc, const struct expr *call, struct dif_action *action);

/* ---- histogram.c ---- */

/* These read the constants that follow the value, and return what follows them. */
struct expr *check_linear_buckets(struct dcc *dcc, struct expr *parameters, struct dcc_aggregation *aggregation,
                                  bool is_first);
struct expr *check_log_linear_buckets(struct dcc *dcc, struct expr *parameters, struct dcc_aggregation *aggregation,
                                      bool is_first);

/* ---- format.c ---- */

/* printf(), system() and freopen() */
void compile_formatted(struct dcc *dcc, const struct expr *call, struct dif_action *action);
void check_printa_format(struct dcc *dcc, const struct expr *string, const struct dcc_aggregation *aggregation);

/* ---- clause.c ---- */

/* Adds to dcc->now.clauses. */
void compile_clause(struct dcc *dcc, const struct clause *clause);
