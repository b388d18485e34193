/* From nodes to checked expressions: the dispatch, and members, elements, casts and sizes. */
#include "dcc/generate/action.h"

static const struct member *require_member(struct dcc *dcc, const struct node *node, struct type *record,
                                           const char *tag)
{
    const struct member *member = type_find_member(dcc, record, node->text);
    if (member)
        return member;
    struct suggestion suggestion = {.wanted = node->text};
    suggestion_offer_all(&suggestion, &type_resolve(record)->member_index);
    suggestion_hint(dcc, &suggestion, "");
    dcc_fail(dcc, node->position, tag, "%s is not a member of %s", node->text, type_name(dcc, type_resolve(record)));
}

static void hint_at_missing_type(struct dcc *dcc)
{
    if (dcc->types.cause.message[0])
        dcc_hint(dcc, "%s", dcc->types.cause.message);
}

static struct expr *check_member(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    const char *op = token_spelling(node->op);
    struct expr *base = check_expression(dcc, node->left);
    if (node->op != TOKEN_ARROW)
        base = expr_as_record(dcc, base);
    struct type *record = base->type;
    if (node->op == TOKEN_ARROW) {
        if (!type_is(record, TYPE_POINTER) && !type_is(record, TYPE_ARRAY))
            dcc_fail(dcc, at, "D_OP_PTR", "operator -> must be applied to a pointer");
        record = type_element(dcc, record);
    }
    if (!type_is_record(record))
        dcc_fail(dcc, at, "D_OP_SOU",
                 "operator %s cannot be applied to %stype \"%s\"; must be applied to a struct or union%s", op,
                 node->op == TOKEN_ARROW ? "pointer to " : "", type_name(dcc, record),
                 node->op == TOKEN_ARROW ? " pointer" : "");
    if (type_complete(dcc, record)->incomplete) {
        hint_at_missing_type(dcc);
        dcc_fail(dcc, at, "D_OP_INCOMPLETE",
                 "operator %s cannot be applied to a forward declaration: no %s definition is available", op,
                 type_name(dcc, record));
    }
    const struct member *member = require_member(dcc, node, record, "D_TYPE_MEMBER");
    return base->kind == EXPR_TRANSLATED ? expand_translated_member(dcc, at, base, member)
                                         : expr_member(dcc, base, member);
}

struct expr *expr_dereference(struct dcc *dcc, struct position at, struct expr *pointer)
{
    struct type *target = type_element(dcc, pointer->type);
    if (!target)
        dcc_fail(dcc, at, "D_DEREF_NONPTR", "cannot dereference non-pointer type");
    if (type_is(target, TYPE_VOID))
        dcc_fail(dcc, at, "D_DEREF_VOID", "cannot dereference pointer to void");
    if (type_is(target, TYPE_FUNCTION) || type_is(target, TYPE_ASSOCIATIVE))
        dcc_fail(dcc, at, "D_DEREF_FUNC", "cannot dereference pointer to %s",
                 type_is(target, TYPE_FUNCTION) ? "function" : "associative array");
    if (pointer->kind != EXPR_TRANSLATED)
        return expr_memory(dcc, pointer, 0, target);
    pointer->type = target;
    return pointer;
}

static struct expr *check_index(struct dcc *dcc, const struct node *node)
{
    if (node_is_aggregation(node))
        return check_expression(dcc, node->left);
    struct expr *element = node->left->kind == NODE_NAME ? check_named_element(dcc, node) : NULL;
    if (element)
        return element;
    struct expr *base = check_value(dcc, node->left);
    if (type_resolve(base->type)->is_wide_integer)
        base = expr_retype(dcc, base, type_array_of(dcc, BASIC(dcc, ULONG), 2));
    if (node->list->next)
        dcc_fail(dcc, node->position, "D_ARR_BADREF", "cannot access %s as an associative array",
                 node->left->kind == NODE_NAME ? node->left->text : expr_type_name(dcc, base));
    struct expr *address = expr_binary(dcc, node->position, TOKEN_ADD, base, check_value(dcc, node->list));
    element = expr_dereference(dcc, node->position, address);
    element->is_read_only = base->is_read_only;
    return element;
}

static struct expr *check_cast(struct dcc *dcc, const struct node *node)
{
    struct type *type = node->type;
    struct expr *operand = check_value(dcc, node->left);
    if (type_is_record(type))
        operand = expr_as_record(dcc, operand);
    else if (type_is_scalar(type) && type_resolve(operand->type)->is_wide_integer)
        operand = expr_member(dcc, operand, type_resolve(operand->type)->members);
    const bool has_value = operand->kind != EXPR_ACTION && !expr_is_dynamic(operand);
    const bool is_number = expr_is_scalar(operand) || expr_is_pointer(operand) || type_is(operand->type, TYPE_STRING);
    if (type_is_scalar(type) && is_number)
        return expr_narrow(dcc, expr_retype(dcc, operand, BASIC(dcc, ULONG)), type);
    if (has_value &&
        (type_is(type, TYPE_VOID) || type_compatible(type, operand->type) || (type_is(type, TYPE_STRING) && is_number)))
        return expr_retype(dcc, operand, type);
    dcc_fail(dcc, node->position, "D_CAST_INVAL", "invalid cast expression: \"%s\" to \"%s\"",
             expr_type_name(dcc, operand), type_name(dcc, type));
}

static struct expr *size_constant(struct dcc *dcc, const struct node *node, uint64_t size)
{
    return expr_constant(dcc, node->position, type_standard(dcc, "size_t"), size);
}

/*
 * The parser leaves the word in `sizeof (word)` as a name, since an assignment may yet declare it as a variable.
 * It is one of the guest's typedefs if it has turned out to be nothing else.
 */
static struct type *named_type(struct dcc *dcc, const struct node *name)
{
    if (name->kind != NODE_NAME || name->op != TOKEN_IDENTIFIER || !name->parenthesized)
        return NULL;
    const bool is_unknown = !name_is_plain(name->text) || name_is_unknown(dcc, name);
    return is_unknown ? scope_find_typedef(dcc, name->position, name->text) : NULL;
}

static struct expr *check_sizeof(struct dcc *dcc, const struct node *node)
{
    struct type *type = node->type ?: named_type(dcc, node->left);
    if (!type)
        check_declare_operand(dcc, node->left, false);
    const struct expr *operand = type ? NULL : check_expression(dcc, node->left);
    if (operand && operand->kind == EXPR_STRING)
        return size_constant(dcc, node, operand->value + 1);
    if (operand && operand->bit_size)
        dcc_fail(dcc, node->position, "D_SIZEOF_BITFIELD", "cannot apply sizeof to a bit-field");
    if (operand)
        type = operand->type->stands_for ?: operand->type;
    const uint64_t size = type_size(dcc, type);
    if (size == 0 && (!type_is_record(type) || type_resolve(type)->incomplete)) {
        hint_at_missing_type(dcc);
        dcc_fail(dcc, node->position, "D_SIZEOF_TYPE", "cannot apply sizeof to an operand of unknown size");
    }
    return size_constant(dcc, node, size);
}

static struct expr *check_offsetof(struct dcc *dcc, const struct node *node)
{
    if (!type_is_record(node->type) || type_complete(dcc, node->type)->incomplete)
        dcc_fail(dcc, node->position, "D_OFFSETOF_TYPE", "offsetof operand must be a struct or union type");
    const struct member *member = require_member(dcc, node, node->type, "D_UNKNOWN");
    if (member->bit_size)
        dcc_fail(dcc, node->position, "D_OFFSETOF_BITFIELD", "cannot take offset of a bit-field: %s", node->text);
    return size_constant(dcc, node, member->bit_offset / 8);
}

static struct expr *check_has(struct dcc *dcc, const struct node *node)
{
    struct type *type = node->type;
    for (const struct node *name = node->list; name && type; name = name->next) {
        const struct member *member = type_find_member(dcc, type, name->text);
        type = member ? member->type : NULL;
    }
    return expr_constant(dcc, node->position, BASIC(dcc, INT), type && !type_complete(dcc, type)->incomplete);
}

static struct expr *check_xlate(struct dcc *dcc, const struct node *node)
{
    struct expr *input = check_value(dcc, node->left);
    struct expr *output = expr_translate(dcc, node->position, node->type, input);
    if (!output && input->type->stands_for)
        output = expr_translate(dcc, node->position, node->type, expr_as_record(dcc, input));
    if (!output)
        dcc_fail(dcc, node->position, "D_XLATE_NONE", "cannot translate from \"%s\" to \"%s\"",
                 expr_type_name(dcc, input), type_name(dcc, node->type));
    return output;
}

static struct expr *check_string(struct dcc *dcc, const struct node *node)
{
    struct expr *expr = expr_new(dcc, EXPR_STRING, node->position, BASIC(dcc, STRING));
    expr->text = node->text;
    expr->value = node->value;
    return expr;
}

/* Whether & is applied to the node, or to a member or an element of it. */
static bool is_addressed(const struct dcc *dcc, const struct node *node)
{
    const struct node *part = dcc->now.addressed;
    while (part && part != node && (part->kind == NODE_INDEX || (part->kind == NODE_MEMBER && part->op != TOKEN_ARROW)))
        part = part->left;
    return part == node;
}

static struct expr *check_node(struct dcc *dcc, const struct node *node)
{
    switch (node->kind) {
    case NODE_INTEGER: return expr_constant(dcc, node->position, node->type, node->value);
    case NODE_STRING: return check_string(dcc, node);
    case NODE_NAME: return check_name(dcc, node);
    case NODE_AGGREGATION: return check_aggregation_name(dcc, node);
    case NODE_CALL: return check_call(dcc, node);
    case NODE_INDEX: return check_index(dcc, node);
    case NODE_MEMBER:
        return check_names_local(dcc, node) ? check_local(dcc, node, is_addressed(dcc, node)) : check_member(dcc, node);
    case NODE_PREFIX: return check_prefix(dcc, node);
    case NODE_POSTFIX: return check_increment(dcc, node);
    case NODE_BINARY: return check_binary(dcc, node);
    case NODE_ASSIGN: return check_assignment(dcc, node);
    case NODE_CONDITIONAL: return check_conditional(dcc, node);
    case NODE_CAST: return check_cast(dcc, node);
    case NODE_SIZEOF: return check_sizeof(dcc, node);
    case NODE_OFFSETOF: return check_offsetof(dcc, node);
    case NODE_HAS: return check_has(dcc, node);
    case NODE_XLATE: return check_xlate(dcc, node);
    case NODE_IF: break;
    }
    __builtin_unreachable(); /* an `if` is a statement */
}

struct expr *check_expression(struct dcc *dcc, const struct node *node)
{
    dcc_enter(dcc, node->position);
    struct expr *expr = check_node(dcc, node);
    dcc_leave(dcc);
    return expr;
}

struct expr *check_value(struct dcc *dcc, const struct node *node)
{
    struct expr *expr = expr_materialize(dcc, check_expression(dcc, node));
    return type_is(expr->type, TYPE_FUNCTION) ? expr_retype(dcc, expr, type_pointer_to(dcc, expr->type)) : expr;
}

struct expr *check_list(struct dcc *dcc, const struct node *list)
{
    struct expr *first = NULL, **link = &first;
    for (; list; list = list->next) {
        *link = check_value(dcc, list);
        link = &(*link)->next;
    }
    return first;
}

bool check_constant(struct dcc *dcc, const struct node *node, int64_t *value)
{
    const struct expr *expr = check_expression(dcc, node);
    *value = (int64_t)expr->value;
    return expr_is_integer_constant(expr);
}
