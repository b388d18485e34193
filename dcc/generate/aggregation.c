/* Aggregations: the statements that add to them, and the actions that name them. */
#include "dcc/generate/action.h"

bool node_is_aggregation(const struct node *node)
{
    while (node->kind == NODE_INDEX)
        node = node->left;
    return node->kind == NODE_AGGREGATION;
}

struct expr *check_aggregation_name(struct dcc *dcc, const struct node *node)
{
    if (!map_get_name(&dcc->aggregations, node->text)) {
        struct suggestion suggestion = {.wanted = node->text};
        suggestion_offer_all(&suggestion, &dcc->aggregations);
        suggestion_hint(dcc, &suggestion, "@");
        dcc_fail(dcc, node->position, "D_IDENT_UNDEF", "unknown aggregation: @%s", node->text);
    }
    struct expr *expr = expr_new(dcc, EXPR_AGGREGATION, node->position, BASIC(dcc, DYNAMIC));
    expr->text = node->text;
    return expr;
}

static void name_aggregation(struct dcc *dcc, struct dif_action *action, const struct dcc_aggregation *aggregation)
{
    const struct dif_aggregation *description = &aggregation->description;
    action->aggregations = arena_memdup(&dcc->arena, &description, sizeof(const struct dif_aggregation *));
    action->aggregation_count = 1;
}

/* ---- @name[keys] = function(arguments) ---- */

/* Returns the arguments that have code: the value and the increment. */
static struct expr *check_function(struct dcc *dcc, const struct expr *call, struct dcc_aggregation *aggregation,
                                   bool is_first)
{
    const char *name = call->builtin->name;
    struct expr *value = call->list;
    if (!value)
        return NULL;
    if (!expr_is_scalar(value) || type_is_stack(value->type))
        dcc_fail(dcc, value->position, "D_AGG_SCALAR", "%s( ) argument #1 must be of scalar type", name);
    if (call->value == DIF_AGG_LQUANTIZE)
        value->next = check_linear_buckets(dcc, value->next, aggregation, is_first);
    if (call->value == DIF_AGG_LLQUANTIZE)
        value->next = check_log_linear_buckets(dcc, value->next, aggregation, is_first);

    const struct expr *increment = value->next;
    if (increment && !expr_is_scalar(increment))
        dcc_fail(dcc, increment->position, "D_PROTO_ARG", "%s( ) increment value must be of scalar type", name);
    if (increment && increment->next)
        dcc_fail(dcc, increment->next->position, "D_PROTO_LEN", "%s( ) prototype mismatch: too many arguments", name);
    return value;
}

static struct dcc_aggregation *aggregation_new(struct dcc *dcc, const struct node *name, const struct expr *call,
                                               struct member *keys)
{
    struct dcc_aggregation *aggregation = ARENA_NEW(&dcc->arena, struct dcc_aggregation);
    *aggregation = (struct dcc_aggregation){
        .description = {.name = name->text, .id = dcc->aggregations.count + 1, .function = call->value},
        .function = call->builtin,
        .keys = keys,
        .line = name->position.line,
    };
    return aggregation;
}

/* As first used, but a string has the room of any string. */
static void describe_keys(struct dcc *dcc, struct dif_aggregation *description, const struct dif_expression *keys,
                          size_t count)
{
    struct dif_value_type *types = ARENA_ARRAY(&dcc->arena, struct dif_value_type, count);
    for (size_t i = 0; i < count; i++) {
        types[i] = keys[i].type;
        if (types[i].kind == DIF_VALUE_STRING)
            types[i].size = 0;
    }
    description->keys = types;
    description->key_count = count;
}

/* A key that starts out as the int of @a[0] widens when a later statement gives it more. */
static void widen_keys(const struct dif_aggregation *description, const struct dif_expression *keys)
{
    struct dif_value_type *types = (struct dif_value_type *)description->keys;
    for (size_t i = 0; i < description->key_count; i++) {
        if (types[i].kind == DIF_VALUE_INTEGER && keys[i].type.kind == DIF_VALUE_INTEGER &&
            keys[i].type.size > types[i].size)
            types[i] = keys[i].type;
    }
}

static void compile_operands(struct dcc *dcc, struct dif_action *action, const struct member *signature,
                             struct expr *keys, struct expr *values)
{
    struct dif_expression *next = action_arguments(dcc, action, expr_count(keys) + expr_count(values));
    for (; keys && signature; keys = keys->next, signature = signature->next)
        *next++ = type_is(signature->type, TYPE_STRING) ? compile_text(dcc, keys) : compile_value(dcc, keys);
    for (; values; values = values->next)
        *next++ = compile_value(dcc, values);
}

struct dif_action compile_aggregating(struct dcc *dcc, const struct node *assignment)
{
    const struct node *place = assignment->left, *name = place->kind == NODE_INDEX ? place->left : place;
    if (name->kind != NODE_AGGREGATION)
        dcc_fail(dcc, place->position, "D_AGG_MDIM",
                 "an aggregation cannot be referenced as a multi-dimensional array");
    const char *spelt = arena_printf(dcc->nodes, "@%s", name->text);
    struct expr *keys = name == place ? NULL : check_list(dcc, place->list);
    const struct expr *call = check_value(dcc, assignment->right);
    if (call->kind != EXPR_ACTION || call->builtin->kind != BUILTIN_AGGREGATING)
        dcc_fail(dcc, call->position, "D_AGG_FUNC", "%s must be assigned the result of an aggregating function", spelt);

    struct dcc_aggregation *aggregation = map_get_name(&dcc->aggregations, name->text);
    const bool is_first = !aggregation;
    if (is_first)
        aggregation = aggregation_new(dcc, name, call, check_first_keys(dcc, spelt, keys));
    if (aggregation->function->id != call->builtin->id)
        dcc_fail(dcc, call->position, "D_AGG_REDEF",
                 "aggregation redefined: %s\n\t current: %s = %s( )\n\tprevious: %s = %s( ) : line %u", spelt, spelt,
                 call->builtin->name, spelt, aggregation->function->name, aggregation->line);
    check_keys(dcc, name->position, spelt, aggregation->keys, keys);

    struct dif_action action = {.kind = DIF_ACT_AGGREGATE};
    compile_operands(dcc, &action, aggregation->keys, keys, check_function(dcc, call, aggregation, is_first));
    name_aggregation(dcc, &action, aggregation);
    if (is_first) {
        describe_keys(dcc, &aggregation->description, action.arguments, expr_count(keys));
        aggregation->program = dcc->program_count;
        map_put_name(&dcc->aggregations, name->text, aggregation);
    } else if (aggregation->program == dcc->program_count) {
        widen_keys(&aggregation->description, action.arguments);
    }
    return action;
}

/* ---- Actions on aggregations ---- */

static const struct dcc_aggregation *require_aggregation(struct dcc *dcc, const struct expr *call, const char *tag,
                                                         size_t number, const struct expr *argument)
{
    if (argument->kind != EXPR_AGGREGATION)
        check_fail_argument(dcc, tag, arena_printf(dcc->nodes, "%s( )", call->builtin->name), number, "aggregation",
                            argument);
    return map_get_name(&dcc->aggregations, argument->text);
}

void compile_aggregation_action(struct dcc *dcc, const struct expr *call, struct dif_action *action)
{
    static const struct {
        uint8_t fewest, most;
        const char *count_tag, *aggregation_tag, *number_tag;
    } rules[] = {
        [DIF_ACT_CLEAR] = {1, 1, "D_CLEAR_PROTO", "D_CLEAR_AGGARG", NULL},
        [DIF_ACT_TRUNC] = {1, 2, "D_TRUNC_PROTO", "D_TRUNC_AGGARG", "D_TRUNC_SCALAR"},
        [DIF_ACT_NORMALIZE] = {2, 2, "D_NORMALIZE_PROTO", "D_NORMALIZE_AGGARG", "D_NORMALIZE_SCALAR"},
        [DIF_ACT_DENORMALIZE] = {1, 1, "D_NORMALIZE_PROTO", "D_NORMALIZE_AGGARG", NULL},
    };
    const __auto_type rule = &rules[action->kind];
    const char *name = call->builtin->name;
    const size_t count = expr_count(call->list);
    if (!call->list || count < rule->fewest || count > rule->most)
        dcc_fail(dcc, call->position, rule->count_tag, "%s( ) prototype mismatch: %zu arg%s passed, %u expected", name,
                 count, count == 1 ? "" : "s", count < rule->fewest ? rule->fewest : rule->most);
    name_aggregation(dcc, action, require_aggregation(dcc, call, rule->aggregation_tag, 1, call->list));

    struct expr *number = call->list->next;
    if (number && !expr_is_scalar(number))
        dcc_fail(dcc, number->position, rule->number_tag, "%s( ) argument #2 must be of scalar type", name);
    if (number)
        *action_arguments(dcc, action, 1) = compile_value(dcc, number);
}

static void require_same_keys(struct dcc *dcc, struct position at, const struct dcc_aggregation *first,
                              const struct dcc_aggregation *other)
{
    const struct dif_aggregation *a = &first->description, *b = &other->description;
    if (a->key_count != b->key_count)
        dcc_fail(dcc, at, "D_PRINTA_AGGKEY",
                 "printa( ): @%s and @%s do not have matching key signatures: @%s has %zu key%s, @%s has %zu", a->name,
                 b->name, a->name, a->key_count, a->key_count == 1 ? "" : "s", b->name, b->key_count);
    size_t number = 1;
    for (const struct member *x = first->keys, *y = other->keys; x && y; x = x->next, y = y->next, number++) {
        if (!type_interchangeable(x->type, y->type))
            dcc_fail(dcc, at, "D_PRINTA_AGGPROTO",
                     "printa( ): @%s[ ] key #%zu is incompatible with @%s:\n\t%9s key #%zu: %s\n\t%9s key #%zu: %s",
                     b->name, number, a->name, b->name, number, type_name(dcc, y->type), a->name, number,
                     type_name(dcc, x->type));
    }
}

void compile_printa(struct dcc *dcc, const struct expr *call, struct dif_action *action)
{
    const struct expr *format = call->list->kind == EXPR_STRING ? call->list : NULL;
    const struct expr *argument = format ? format->next : call->list;
    if (!argument)
        dcc_fail(dcc, call->position, "D_PRINTA_PROTO", "printa( ) prototype mismatch: 1 arg passed, 2 expected");

    const struct dif_aggregation **all = ARENA_ARRAY(&dcc->arena, const struct dif_aggregation *, expr_count(argument));
    const struct dcc_aggregation *first = require_aggregation(dcc, call, "D_PRINTA_AGGARG", format ? 2 : 1, argument);
    for (; argument; argument = argument->next) {
        const size_t number = action->aggregation_count + (format ? 2 : 1);
        const struct dcc_aggregation *aggregation = require_aggregation(dcc, call, "D_PRINTA_AGGARG", number, argument);
        require_same_keys(dcc, argument->position, first, aggregation);
        all[action->aggregation_count++] = &aggregation->description;
    }
    action->aggregations = all;
    if (format) {
        check_printa_format(dcc, format, first);
        action->format = format->text;
    }
}
