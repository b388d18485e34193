/*
 * Clauses, each compiled once for each of its probe descriptions.
 *
 * An action cannot be conditional, so as in DTrace a clause with `if` becomes several: one for each run of statements.
 * These blocks have numbers. Each ends by leaving its successor's in a hidden clause-local variable, and runs only if
 * it finds its own there. The runtime runs the blocks as one clause: see `continues` in struct dif_clause.
 */
#include <fnmatch.h>

#include "dcc/generate/action.h"

#define NO_BLOCK 0

/* What a block has done so far. It speculates, too, if any way to it has. */
struct history {
    bool commits, speculates, records;
};

struct work {
    const struct clause *clause;
    struct dif_probe_pattern pattern;
    struct expr *predicate;         /* the script's */
    const struct dif_object *guard; /* of the block that is open; NULL for the first */
    struct history history;
};

/* ---- The order of actions ---- */

static bool is_destructive(const struct dif_action *action)
{
    const struct dif_clause alone = {.actions = action, .action_count = 1};
    return action->kind != DIF_ACT_FREOPEN && dif_clause_is_destructive(&alone);
}

static void check_order(struct dcc *dcc, struct position at, struct history *history, const struct dif_action *action)
{
    const enum dif_action_kind kind = action->kind;
    const bool controls = kind == DIF_ACT_SPECULATE || kind == DIF_ACT_COMMIT || kind == DIF_ACT_DISCARD;
    const bool records = !controls && kind != DIF_ACT_EVALUATE && !is_destructive(action);
    const struct {
        bool is_broken;
        const char *tag, *message;
    } rules[] = {
        {kind == DIF_ACT_COMMIT && history->commits, "D_COMM_COMM", "commit( ) may not follow commit( )"},
        {kind == DIF_ACT_COMMIT && history->records, "D_COMM_DREC",
         "commit( ) may not follow data-recording action(s)"},
        {kind == DIF_ACT_SPECULATE && history->speculates, "D_SPEC_SPEC", "speculate( ) may not follow speculate( )"},
        {kind == DIF_ACT_SPECULATE && history->commits, "D_SPEC_COMM", "speculate( ) may not follow commit( )"},
        {kind == DIF_ACT_SPECULATE && history->records, "D_SPEC_DREC",
         "speculate( ) may not follow data-recording action(s)"},
        {kind == DIF_ACT_AGGREGATE && history->commits, "D_AGG_COMM", "aggregating actions may not follow commit( )"},
        {kind == DIF_ACT_AGGREGATE && history->speculates, "D_AGG_SPEC",
         "aggregating actions may not follow speculate( )"},
        {history->speculates && is_destructive(action), "D_ACT_SPEC",
         "destructive actions may not follow speculate( )"},
        {kind == DIF_ACT_EXIT && history->speculates, "D_EXIT_SPEC", "exit( ) may not follow speculate( )"},
        {records && history->commits, "D_DREC_COMM", "data-recording actions may not follow commit( )"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        if (rules[i].is_broken)
            dcc_fail(dcc, at, rules[i].tag, "%s", rules[i].message);
    }
    history->commits |= kind == DIF_ACT_COMMIT;
    history->speculates |= kind == DIF_ACT_SPECULATE;
    history->records |= records && !history->speculates;
}

/* ---- Blocks ---- */

static const struct dif_object *compile_predicate(struct dcc *dcc, struct expr *expr)
{
    const struct dif_object object = generate_code(dcc, expr);
    return arena_memdup(&dcc->arena, &object, sizeof object);
}

static struct expr *block_number(struct dcc *dcc, struct position at, uint32_t block)
{
    return expr_constant(dcc, at, BASIC(dcc, UINT), block);
}

static struct expr *next_block(struct dcc *dcc, struct position at)
{
    if (!dcc->next_block)
        dcc->next_block = scope_add_variable(dcc, TOKEN_THIS, "%block", BASIC(dcc, UINT), NULL);
    return expr_variable(dcc, at, dcc->next_block, NULL);
}

static void open_block(struct dcc *dcc, struct work *work, struct position at, uint32_t block, bool speculates)
{
    work->guard =
        compile_predicate(dcc, expr_compare(dcc, DIF_OP_BE, next_block(dcc, at), block_number(dcc, at, block)));
    work->history = (struct history){.speculates = speculates};
}

/* `successor` may be NULL. */
static void close_block(struct dcc *dcc, const struct work *work, struct expr *successor)
{
    if (successor)
        VEC_PUSH(&dcc->now.actions,
                 action_evaluating(dcc, expr_assign(dcc, next_block(dcc, successor->position), successor)));
    const size_t count = dcc->now.actions.count;
    const struct dif_action *actions =
        count ? arena_memdup(&dcc->arena, dcc->now.actions.items, count * sizeof *actions) : NULL;
    VEC_PUSH(&dcc->now.clauses,
             (struct dif_clause){work->pattern, work->guard, actions, count, .continues = work->guard});
    dcc->now.actions.count = 0;
}

static struct expr *check_condition(struct dcc *dcc, const struct node *node, const char *what)
{
    struct expr *condition = check_value(dcc, node);
    if (!expr_is_scalar(condition))
        dcc_fail(dcc, condition->position, "D_PRED_SCALAR", "%s result must be of scalar type", what);
    return condition;
}

static void compile_block(struct dcc *dcc, struct work *work, const struct node *statements, uint32_t successor);

static void compile_if(struct dcc *dcc, struct work *work, const struct node *node, uint32_t after)
{
    const struct position at = node->position;
    const uint32_t then = node->left ? ++dcc->block_count : after, otherwise = node->right ? ++dcc->block_count : after;
    close_block(dcc, work,
                expr_conditional(dcc, BASIC(dcc, UINT), check_condition(dcc, node->list, "if( ) condition"),
                                 block_number(dcc, at, then), block_number(dcc, at, otherwise)));
    const bool speculated = work->history.speculates;
    if (node->left) {
        open_block(dcc, work, at, then, speculated);
        compile_block(dcc, work, node->left, after);
    }
    const bool then_speculates = work->history.speculates;
    if (node->right) {
        open_block(dcc, work, at, otherwise, speculated);
        compile_block(dcc, work, node->right, after);
    }
    work->history.speculates |= then_speculates;
}

/* Adds to the block that is open, and leaves none open. */
static void compile_block(struct dcc *dcc, struct work *work, const struct node *statements, uint32_t successor)
{
    for (const struct node *statement = statements; statement; statement = statement->next) {
        if (statement->kind != NODE_IF) {
            const struct dif_action action = compile_statement(dcc, check_fold_statement(dcc, statement));
            check_order(dcc, statement->position, &work->history, &action);
            VEC_PUSH(&dcc->now.actions, action);
            continue;
        }
        const uint32_t after = statement->next ? ++dcc->block_count : successor;
        compile_if(dcc, work, statement, after);
        if (!statement->next)
            return;
        open_block(dcc, work, statement->position, after, work->history.speculates);
    }
    close_block(dcc, work,
                successor == NO_BLOCK ? NULL : block_number(dcc, work->clause->descriptions->position, successor));
}

/* ---- Clauses ---- */

static bool field_covers(const char *pattern, const char *field)
{
    return !*pattern || fnmatch(pattern, field, 0) == 0;
}

/* A script loses nothing by naming another system's call, if it also traces the one that does the job here. */
static bool is_superfluous(struct dcc *dcc, const struct clause *clauses, const struct dcc_probe_desc *fields)
{
    const char *const successor = dcc->host.successor ? dcc->host.successor(dcc->host.context, fields) : NULL;
    for (const struct clause *clause = successor ? clauses : NULL; clause; clause = clause->next)
        for (const struct dcc_description *other = clause->descriptions; other; other = other->next)
            if (streq(other->fields.provider, fields->provider) && field_covers(other->fields.function, successor) &&
                field_covers(other->fields.name, fields->name))
                return true;
    return false;
}

/* Returns whether the description is to be enabled. */
static bool match_description(struct dcc *dcc, const struct clause *all, const struct dcc_description *description)
{
    const struct dcc_probe_desc *fields = &description->fields;
    const struct position at = description->position;
    dtrace_attribute_t attributes = ATTRIBUTES_STABLE;
    struct error err = {0};
    const enum dcc_match match =
        dcc->host.match ? dcc->host.match(dcc->host.context, fields, &attributes, &err) : DCC_MATCH_NONE;
    const char *text = fields->id ? arena_printf(dcc->nodes, "%u", fields->id)
                                  : arena_printf(dcc->nodes, "%s:%s:%s:%s", fields->provider, fields->module,
                                                 fields->function, fields->name);
    if (match == DCC_MATCH_BAD_PID || match == DCC_MATCH_FAILED)
        dcc_fail(dcc, at, match == DCC_MATCH_BAD_PID ? "D_PROC_BADPID" : "D_UNKNOWN", "%s", err.message);
    const bool is_left_out = match == DCC_MATCH_NONE && is_superfluous(dcc, all, fields);
    if (match == DCC_MATCH_NONE && !is_left_out && !(dcc->flags & DTRACE_C_ZDEFS)) {
        dcc_hint(dcc, "%s", err.message);
        dcc_fail(dcc, at, "D_PDESC_ZERO", "probe description %s does not match any probes", text);
    }
    if (match == DCC_MATCH_NONE && dcc->host.passed_over)
        dcc->host.passed_over(dcc->host.context, fields);
    const dtrace_attribute_t of_statements = dcc->now.attributes;
    attributes_use(dcc, at, text, attributes);
    dcc->now.attributes = of_statements;
    dcc->now.description_attributes = attributes_least(dcc->now.description_attributes, attributes);
    return !is_left_out;
}

static void check_predicate(struct dcc *dcc, void *argument)
{
    struct work *work = argument;
    dcc->now.region = "predicate";
    work->predicate = check_condition(dcc, work->clause->predicate, "predicate");
}

static void compile_for(struct dcc *dcc, const struct clause *clause, const struct dcc_description *description)
{
    const struct dcc_probe_desc *fields = &description->fields;
    struct work work = {
        clause, {fields->provider, fields->module, fields->function, fields->name, fields->id}, NULL, NULL, {0}};

    /* The actions may declare a variable that the predicate reads. */
    dcc->now.actions_may_declare = true;
    const bool waits = clause->predicate && !dcc_try(dcc, check_predicate, &work);
    dcc->now.actions_may_declare = false;
    if (waits && !streq(dcc->diagnostic.tag, "D_IDENT_UNDEF"))
        dcc_rethrow(dcc);
    dcc->diagnostic.hint[0] = '\0';
    const size_t first = dcc->now.clauses.count;
    dcc->now.region = "action list";
    compile_block(dcc, &work, clause->statements, NO_BLOCK);
    if (waits)
        check_predicate(dcc, &work);
    if (work.predicate)
        dcc->now.clauses.items[first].predicate = compile_predicate(dcc, work.predicate);
    dcc->now.region = NULL;
}

void compile_clause(struct dcc *dcc, const struct clause *all, const struct clause *clause)
{
    dcc->nodes = &dcc->now.checked;
    for (const struct dcc_description *description = clause->descriptions; description;
         description = description->next) {
        dcc->now.probe = ARENA_NEW(dcc->nodes, struct probe_context);
        dcc->now.probe->description = description;
        const size_t before = dcc->now.clauses.count;
        const bool is_enabled = match_description(dcc, all, description);
        compile_for(dcc, clause, description);
        if (!is_enabled)
            dcc->now.clauses.count = before;
        dcc->now.probe = NULL;
        arena_free(&dcc->now.checked);
    }
    dcc->nodes = &dcc->arena;
    if (!clause->next)
        check_operands_assigned(dcc);
}
