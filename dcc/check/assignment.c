/* Assignments and increments, and the variables that a first use declares. */
#include "dcc/generate/action.h"

static struct type *pointee(struct type *type)
{
    type = type_resolve(type);
    return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY ? type->target : NULL;
}

static bool points_to_void(struct type *type)
{
    return pointee(type) && type_is(pointee(type), TYPE_VOID);
}

bool type_interchangeable(struct type *a, struct type *b)
{
    if (type_is_stack(a) || type_is_stack(b))
        return type_is_stack(a) && type_is_stack(b) &&
               (type_resolve(a) == type_resolve(b) || type_is(a, TYPE_OPAQUE) || type_is(b, TYPE_OPAQUE));
    if ((type_is_integer(a) && type_is_integer(b)) || (type_is_stringlike(a) && type_is_stringlike(b)))
        return true;
    if (type_is(a, TYPE_STRING) || type_is(b, TYPE_STRING))
        return points_to_void(a) || points_to_void(b);
    if (pointee(a) && pointee(b))
        return points_to_void(a) || points_to_void(b) || type_compatible(pointee(a), pointee(b));
    return !type_is(a, TYPE_VOID) && type_compatible(a, b);
}

bool expr_is_assignable(struct type *type, const struct expr *value)
{
    if (expr_is_dynamic(value))
        return false;
    if (expr_is_null(value) &&
        (pointee(type) || type_is(type, TYPE_STRING) || (type_is_stack(type) && type_is_integer(type))))
        return true;
    return type_interchangeable(type, value->type);
}

struct expr *expr_convert_assigned(struct dcc *dcc, struct type *type, struct expr *value)
{
    return type_is_integer(type) ? expr_narrow(dcc, value, type) : expr_retype(dcc, value, type);
}

/* ---- Places ---- */

/* The name of the variable that an assignment to `place` would declare, or NULL. */
static const struct node *new_name_in(struct dcc *dcc, const struct node *place)
{
    const struct node *name = place->kind == NODE_INDEX ? place->left : place;
    if (name->kind != NODE_NAME || !name_is_free(dcc, name))
        return NULL;
    return name != place && name_is_provided_array(dcc, name) ? NULL : name;
}

static struct expr *declare_implicitly(struct dcc *dcc, const struct node *place, struct type *type)
{
    const struct node *name = place->kind == NODE_INDEX ? place->left : place;
    if (dcc->now.is_unreached)
        name_fail_unknown(dcc, name);
    if (name != place && name->op == TOKEN_THIS)
        dcc_fail(dcc, name->position, "D_ARR_LOCAL",
                 "associative arrays may not be declared as local variables: this->%s", name->text);
    struct expr *keys = name != place ? check_list(dcc, place->list) : NULL;
    if (!name_is_free(dcc, name)) /* a key has declared it */
        return check_expression(dcc, place);
    type_require_complete(dcc, name->position, type, "object", name->text);
    struct identifier *variable =
        scope_add_variable(dcc, name->op, name->text, type, check_first_keys(dcc, name->text, keys));
    variable->is_implicit = true;
    return keys ? check_element(dcc, name->position, variable, keys)
                : expr_variable(dcc, name->position, variable, NULL);
}

static bool is_global_scalar(const struct node *place)
{
    return place->kind == NODE_NAME && place->op != TOKEN_SELF && place->op != TOKEN_THIS;
}

void check_declare_operand(struct dcc *dcc, const struct node *operand, bool needs_integer)
{
    const struct node *name = operand->kind == NODE_INDEX ? operand->left : operand;
    const bool waits = dcc->now.actions_may_declare && (!needs_integer || is_global_scalar(operand));
    if (name->kind != NODE_NAME || waits || dcc->in_system_library || !name_is_unknown(dcc, name))
        return;
    const struct expr *place = declare_implicitly(dcc, operand, type_standard(dcc, "int64_t"));
    if (place->kind == EXPR_VARIABLE)
        place->variable->first_read = name->position;
}

void check_operands_assigned(struct dcc *dcc)
{
    MAP_FOREACH (entry, &dcc->script.identifiers) {
        const struct identifier *variable = entry->value;
        if (variable->first_read.at && !variable->keys) {
            map_remove_name(&dcc->script.identifiers, variable->name);
            name_fail_unknown(dcc, &(struct node){NODE_NAME, .position = variable->first_read, .text = variable->name});
        }
    }
}

/* A variable that has only been tested so far, as by `!self->file`, may turn out to hold a pointer or a stack. */
static void note_assignment(struct dcc *dcc, struct expr *place, struct type *type)
{
    if (place->kind != EXPR_VARIABLE || !place->variable->first_read.at || dcc->now.is_unreached)
        return;
    place->variable->first_read.at = NULL;
    if (type_is(type, TYPE_POINTER) || type_is_stack(type))
        place->type = place->variable->type = type;
}

static void require_writable(struct dcc *dcc, const struct node *node, const struct expr *place)
{
    const char *op = token_spelling(node->op);
    if (place->is_read_only)
        dcc_fail(dcc, node->position, "D_OP_WRITE", "operator %s can only be applied to a writable variable", op);
    if (place->kind != EXPR_VARIABLE && place->kind != EXPR_MEMORY)
        dcc_fail(dcc, node->position, "D_OP_LVAL", "operator %s requires modifiable lvalue as an operand", op);
}

/*
 * A variable that `x = 0` has declared is an int, and scripts go on to keep timestamps in it. As in DTrace, it keeps
 * all that it is given. A declared one holds what its type can.
 */
static struct expr *value_to_store(struct dcc *dcc, const struct expr *place, struct expr *value)
{
    if (place->kind == EXPR_VARIABLE && place->variable->is_implicit)
        return value;
    return expr_convert_assigned(dcc, place->type, value);
}

/* ---- Registers ---- */

static bool is_register(const struct expr *place)
{
    return place->kind == EXPR_BUILTIN && (place->value == DIF_VAR_REGS || place->value == DIF_VAR_UREGS);
}

static struct expr *store_register(struct dcc *dcc, const struct node *node, const struct expr *place,
                                   struct expr *index, struct expr *value)
{
    if (!expr_is_scalar(value))
        check_fail_incompatible(dcc, node->position, node->op, place, value);
    struct expr *call = expr_new(dcc, EXPR_CALL, node->position, place->type);
    call->value = place->value == DIF_VAR_REGS ? DIF_SUBR_SET_REGS : DIF_SUBR_SET_UREGS;
    call->list = index;
    index->next = value;
    return call;
}

static struct expr *update_register(struct dcc *dcc, const struct node *node, enum token_kind op, struct expr *place,
                                    struct expr *operand)
{
    struct type *const word = place->type;
    struct expr *index = expr_let(dcc, place->left);
    place->left = expr_bound(dcc, index, word);
    struct expr *old = expr_let(dcc, place);
    struct expr *store = store_register(dcc, node, place, expr_bound(dcc, index, word),
                                        expr_binary(dcc, node->position, op, expr_bound(dcc, old, word), operand));
    if (node->kind == NODE_POSTFIX)
        store = expr_sequence(dcc, store, expr_bound(dcc, old, word));
    return expr_let_in(index, expr_let_in(old, store));
}

/* ---- Plain assignment ---- */

static struct type *type_of_new_variable(struct dcc *dcc, struct type *type)
{
    if (type_is(type, TYPE_STRING) || type_is_char_array(type))
        return BASIC(dcc, STRING);
    return type_is(type, TYPE_ARRAY) ? type_pointer_to(dcc, type_element(dcc, type)) : type;
}

/* Scripts keep `(char *)curpsinfo->pr_psargs`, which on Solaris points into the kernel, and here into scratch memory.
 */
static struct expr *made_to_last(struct dcc *dcc, const struct node *source, const struct expr *place,
                                 struct expr *value)
{
    if (source->kind != NODE_CAST || place->kind != EXPR_VARIABLE || !type_is(value->type, TYPE_POINTER) ||
        !type_is_stringlike(value->type) || source->left->kind != NODE_MEMBER)
        return value;
    struct expr *const call = expr_new(dcc, EXPR_CALL, value->position, value->type);
    call->value = DIF_SUBR_KEEP_STRING;
    call->list = value;
    return call;
}

static struct expr *check_plain_assignment(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    struct expr *value = expr_keep_stack(dcc, check_value(dcc, node->right));
    if (value->kind == EXPR_ACTION && value->builtin->kind == BUILTIN_AGGREGATING)
        dcc_hint(dcc, "only an aggregation takes it, as in @name = %s(...)", value->builtin->name);
    if (value->kind == EXPR_ACTION || type_is(value->type, TYPE_VOID))
        dcc_fail(dcc, at, "D_OP_ACT", "operator = cannot be applied to an action or a void expression");
    if (expr_is_dynamic(value))
        dcc_fail(dcc, at, "D_OP_DYN", "operator = cannot be applied to operand of type \"%s\"",
                 expr_type_name(dcc, value));

    struct expr *place = new_name_in(dcc, node->left)
                             ? declare_implicitly(dcc, node->left, type_of_new_variable(dcc, value->type))
                             : check_expression(dcc, node->left);
    if (is_register(place))
        return store_register(dcc, node, place, place->left, value);
    require_writable(dcc, node, place);
    note_assignment(dcc, place, type_of_new_variable(dcc, value->type));
    if (type_is_record(place->type))
        value = expr_as_record(dcc, value);
    const bool fills_characters =
        place->kind == EXPR_MEMORY && type_is_char_array(place->type) && type_is(value->type, TYPE_STRING);
    if (fills_characters)
        place->type = type_sized_string(dcc, type_size(dcc, place->type));
    const bool deletes = place->kind == EXPR_VARIABLE && expr_is_null(value);
    if (type_is(place->type, TYPE_ARRAY) && !deletes)
        dcc_fail(dcc, at, "D_OP_ARRFUN", "operator = may not be applied to operand of type \"%s\"",
                 type_name(dcc, place->type));
    if (!deletes && !expr_is_assignable(place->type, value))
        check_fail_incompatible(dcc, at, node->op, place, value);
    return expr_assign(dcc, place, value_to_store(dcc, place, made_to_last(dcc, node->right, place, value)));
}

/* ---- Updates ---- */

static struct expr *check_updated_place(struct dcc *dcc, const struct node *node)
{
    if (new_name_in(dcc, node->left))
        return declare_implicitly(dcc, node->left, type_standard(dcc, "int64_t"));
    return check_expression(dcc, node->left);
}

static void require_steppable(struct dcc *dcc, const struct node *node, const struct expr *operand)
{
    if (type_is(operand->type, TYPE_POINTER) && type_size(dcc, pointee(operand->type)) == 0)
        dcc_fail(dcc, node->position, "D_OP_VFPTR", "operator %s cannot be applied to a pointer of type \"%s\"",
                 token_spelling(node->op), expr_type_name(dcc, operand));
}

static struct expr *update(struct dcc *dcc, const struct node *node, enum token_kind op, struct expr *place,
                           struct expr *operand)
{
    if (is_register(place))
        return update_register(dcc, node, op, place, operand);
    require_steppable(dcc, node, place);
    require_steppable(dcc, node, operand);
    require_writable(dcc, node, place);
    note_assignment(dcc, place, place->type);
    struct expr *assignment = expr_assign(dcc, place, NULL);
    struct expr *value = expr_binary(dcc, node->position, op, expr_bound(dcc, assignment, place->type), operand);
    if (!expr_is_scalar(place) || !expr_is_integer(operand))
        check_fail_incompatible(dcc, node->position, node->op, place, operand);
    assignment->right = value_to_store(dcc, place, value);
    assignment->reads_old = true;
    return assignment;
}

struct expr *check_increment(struct dcc *dcc, const struct node *node)
{
    struct expr *place = check_updated_place(dcc, node);
    if (!expr_is_scalar(place))
        dcc_fail(dcc, node->position, "D_OP_SCALAR", "operator %s requires operand of scalar type",
                 token_spelling(node->op));
    struct expr *one = expr_constant(dcc, node->position, BASIC(dcc, INT), 1);
    struct expr *assignment = update(dcc, node, node->op == TOKEN_INCREMENT ? TOKEN_ADD : TOKEN_SUB, place, one);
    assignment->yields_old = node->kind == NODE_POSTFIX;
    return assignment;
}

struct expr *check_assignment(struct dcc *dcc, const struct node *node)
{
    static const enum token_kind operators[] = {
        [TOKEN_SHL_ASSIGN] = TOKEN_SHL, [TOKEN_SHR_ASSIGN] = TOKEN_SHR, [TOKEN_ADD_ASSIGN] = TOKEN_ADD,
        [TOKEN_SUB_ASSIGN] = TOKEN_SUB, [TOKEN_MUL_ASSIGN] = TOKEN_MUL, [TOKEN_DIV_ASSIGN] = TOKEN_DIV,
        [TOKEN_MOD_ASSIGN] = TOKEN_MOD, [TOKEN_AND_ASSIGN] = TOKEN_AND, [TOKEN_XOR_ASSIGN] = TOKEN_XOR,
        [TOKEN_OR_ASSIGN] = TOKEN_OR,
    };
    if (node_is_aggregation(node->left))
        dcc_fail(dcc, node->position, "D_AGG_FUNC",
                 "an aggregation can only be given an aggregating function, by = and as a statement of its own");
    if (node->op == TOKEN_ASSIGN)
        return check_plain_assignment(dcc, node);

    struct expr *operand = check_value(dcc, node->right);
    const struct node *name = new_name_in(dcc, node->left);
    if (name && !expr_is_integer(operand))
        dcc_fail(dcc, name->position, "D_VAR_UNDEF", "%s%s has not yet been declared or assigned",
                 scope_prefix(name->op), name->text);
    return update(dcc, node, operators[node->op], check_updated_place(dcc, node), operand);
}
