/*
 * The operator ?:. As in DTrace, a constant condition picks an arm before either is checked. So that arm may be an
 * action, and the other may be anything that parses.
 */
#include "dcc/check/expr.h"

struct choice {
    const struct node *node;
    struct expr *condition;
    struct expr *taken; /* the arm that a constant condition picks */
};

/* Whether `a` has the type for both: a string over a pointer, void * over another, anything over NULL. */
static bool prevails(struct dcc *dcc, const struct expr *a, const struct expr *b)
{
    if (expr_is_integer(a) || type_is(b->type, TYPE_STRING))
        return false;
    return !expr_is_pointer(b) || type_is(a->type, TYPE_STRING) || !type_is(type_element(dcc, b->type), TYPE_VOID);
}

static struct expr *join_arms(struct dcc *dcc, const struct choice *choice, struct expr *then, struct expr *otherwise)
{
    check_has_value(dcc, "?:", then);
    check_has_value(dcc, "?:", otherwise);
    struct type *const stack = type_is_stack(then->type)        ? then->type
                               : type_is_stack(otherwise->type) ? otherwise->type
                                                                : NULL;
    if (stack && expr_is_assignable(stack, then) && expr_is_assignable(stack, otherwise))
        return expr_conditional(dcc, stack, choice->condition, then, otherwise);
    if (!stack && expr_is_integer(then) && expr_is_integer(otherwise)) {
        struct type *type = type_common(dcc, then->type, otherwise->type);
        return expr_conditional(dcc, type, choice->condition, expr_convert(dcc, then, type),
                                expr_convert(dcc, otherwise, type));
    }
    if (stack || (!expr_comparable(then, otherwise) && !expr_comparable(otherwise, then) &&
                  !type_compatible(then->type, otherwise->type)))
        dcc_fail(dcc, choice->node->position, "D_OP_INCOMPAT",
                 "operator ?: operands must have compatible types: \"%s\" and \"%s\"", expr_type_name(dcc, then),
                 expr_type_name(dcc, otherwise));

    struct type *type = prevails(dcc, then, otherwise) ? then->type : otherwise->type;
    if (type_is(type, TYPE_STRING))
        type = BASIC(dcc, STRING);
    else if (type_is(type, TYPE_ARRAY) && !type_compatible(then->type, otherwise->type))
        type = type_pointer_to(dcc, type_element(dcc, type));
    return expr_conditional(dcc, type, choice->condition, then, otherwise);
}

static struct expr *check_selector(struct dcc *dcc, const struct node *node)
{
    struct expr *condition = check_value(dcc, node->list);
    if (!expr_is_scalar(condition))
        dcc_fail(dcc, node->position, "D_OP_SCALAR", "operator ?: expression must be of scalar type");
    return condition;
}

/* Where both arms make sense together, the result has the type that C gives it. */
static void convert_taken_arm(struct dcc *dcc, void *argument)
{
    struct choice *choice = argument;
    const bool holds = choice->condition->value, was_unreached = dcc->now.is_unreached;
    dcc->now.is_unreached = true;
    struct expr *other = check_value(dcc, holds ? choice->node->right : choice->node->left);
    dcc->now.is_unreached = was_unreached;
    choice->taken = join_arms(dcc, choice, holds ? choice->taken : other, holds ? other : choice->taken);
}

struct expr *check_conditional(struct dcc *dcc, const struct node *node)
{
    struct choice choice = {node, check_selector(dcc, node), NULL};
    if (choice.condition->kind != EXPR_CONSTANT) {
        struct expr *then = check_value(dcc, node->left);
        return join_arms(dcc, &choice, then, check_value(dcc, node->right));
    }
    choice.taken = check_value(dcc, choice.condition->value ? node->left : node->right);
    if (!dcc_try(dcc, convert_taken_arm, &choice) && streq(dcc->diagnostic.tag, "D_NESTING"))
        dcc_rethrow(dcc);
    dcc->diagnostic.hint[0] = '\0';
    return choice.taken;
}

static const struct node *taken_arm(struct dcc *dcc, const struct node *node)
{
    while (node->kind == NODE_CONDITIONAL) {
        const struct expr *condition = check_selector(dcc, node);
        if (condition->kind != EXPR_CONSTANT)
            break;
        node = condition->value ? node->left : node->right;
    }
    return node;
}

/* The aggregation of `(on ? @a : @b) = count()` is chosen too. */
const struct node *check_fold_statement(struct dcc *dcc, const struct node *statement)
{
    statement = taken_arm(dcc, statement);
    if (statement->kind != NODE_ASSIGN || statement->left->kind != NODE_CONDITIONAL)
        return statement;
    struct node *assignment = arena_memdup(dcc->nodes, statement, sizeof *statement);
    assignment->left = (struct node *)taken_arm(dcc, statement->left);
    return assignment;
}
