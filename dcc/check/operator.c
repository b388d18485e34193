/* Unary and binary operators, by C's rules and D's for strings. */
#include "dcc/check/expr.h"

void check_fail_incompatible(struct dcc *dcc, struct position at, enum token_kind op, const struct expr *left,
                             const struct expr *right)
{
    dcc_fail(dcc, at, "D_OP_INCOMPAT", "operands have incompatible types: \"%s\" %s \"%s\"", expr_type_name(dcc, left),
             token_spelling(op), expr_type_name(dcc, right));
}

static struct expr *promote(struct dcc *dcc, struct expr *operand)
{
    return expr_convert(dcc, operand, type_promote(dcc, operand->type));
}

/* ---- Unary ---- */

static struct expr *check_address(struct dcc *dcc, const struct node *node)
{
    const struct node *name = node->left;
    const bool is_symbol = name->kind == NODE_NAME && scoped_name_split(dcc, name->text).scope;
    const struct node *const outer = dcc->now.addressed;
    dcc->now.addressed = name;
    struct expr *place = is_symbol ? check_symbol(dcc, name, false) : check_expression(dcc, name);
    dcc->now.addressed = outer;
    if (place->is_read_only)
        place = expr_as_record(dcc, place);
    if (place->kind == EXPR_VARIABLE || place->kind == EXPR_BUILTIN || place->kind == EXPR_AGGREGATION)
        dcc_fail(dcc, node->position, "D_ADDROF_VAR", "cannot take address of dynamic variable");
    if (place->kind != EXPR_MEMORY)
        dcc_fail(dcc, node->position, "D_ADDROF_LVAL", "unacceptable operand for unary & operator");
    if (place->bit_size)
        dcc_fail(dcc, node->position, "D_ADDROF_BITFIELD", "cannot take address of bit-field");

    expr_will_write(place);
    struct type *pointer = type_pointer_to(dcc, place->type);
    struct expr *offset = expr_constant(dcc, node->position, BASIC(dcc, ULONG), place->value);
    return expr_arithmetic(dcc, DIF_OP_ADD, pointer, place->left, offset);
}

static struct expr *apply_integer_prefix(struct dcc *dcc, const struct node *node, struct expr *operand)
{
    if (!expr_is_integer(operand))
        dcc_fail(dcc, node->position, node->op == TOKEN_COMPLEMENT ? "D_OP_INT" : "D_OP_ARITH",
                 "operator %s requires an operand of %s type", token_spelling(node->op),
                 node->op == TOKEN_COMPLEMENT ? "integral" : "arithmetic");
    operand = promote(dcc, operand);
    const uint64_t minuend = node->op == TOKEN_COMPLEMENT ? UINT64_MAX : 0;
    return expr_arithmetic(dcc, node->op == TOKEN_ADD ? DIF_OP_ADD : DIF_OP_SUB, operand->type,
                           expr_constant(dcc, node->position, operand->type, minuend), operand);
}

struct expr *check_prefix(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    if (node->op == TOKEN_INCREMENT || node->op == TOKEN_DECREMENT)
        return check_increment(dcc, node);
    if (node->op == TOKEN_AND)
        return check_address(dcc, node);

    if (node->op != TOKEN_MUL)
        check_declare_operand(dcc, node->left, node->op != TOKEN_STRINGOF);
    struct expr *operand = check_value(dcc, node->left);
    switch (node->op) {
    case TOKEN_MUL: return expr_dereference(dcc, at, operand);
    case TOKEN_NOT:
        if (!expr_is_scalar(operand))
            dcc_fail(dcc, at, "D_OP_SCALAR", "operator ! requires an operand of scalar type");
        return expr_compare(dcc, DIF_OP_BE, operand, expr_constant(dcc, at, BASIC(dcc, INT), 0));
    case TOKEN_STRINGOF:
        if (!expr_is_scalar(operand) && !expr_is_pointer(operand) && !type_is(operand->type, TYPE_STRING))
            dcc_fail(dcc, at, "D_STRINGOF_TYPE", "cannot apply stringof to a value of type %s",
                     expr_type_name(dcc, operand));
        return expr_retype(dcc, operand, BASIC(dcc, STRING));
    default: return apply_integer_prefix(dcc, node, operand);
    }
}

/* ---- Binary ---- */

static enum dif_opcode opcode_of(enum token_kind op, bool is_signed)
{
    switch (op) {
    case TOKEN_ADD: return DIF_OP_ADD;
    case TOKEN_SUB: return DIF_OP_SUB;
    case TOKEN_MUL: return DIF_OP_MUL;
    case TOKEN_DIV: return is_signed ? DIF_OP_SDIV : DIF_OP_UDIV;
    case TOKEN_MOD: return is_signed ? DIF_OP_SREM : DIF_OP_UREM;
    case TOKEN_AND: return DIF_OP_AND;
    case TOKEN_OR: return DIF_OP_OR;
    case TOKEN_XOR: return DIF_OP_XOR;
    case TOKEN_SHL: return DIF_OP_SLL;
    case TOKEN_SHR: return is_signed ? DIF_OP_SRA : DIF_OP_SRL;
    case TOKEN_EQ: return DIF_OP_BE;
    case TOKEN_NE: return DIF_OP_BNE;
    case TOKEN_LT: return is_signed ? DIF_OP_BL : DIF_OP_BLU;
    case TOKEN_LE: return is_signed ? DIF_OP_BLE : DIF_OP_BLEU;
    case TOKEN_GT: return is_signed ? DIF_OP_BG : DIF_OP_BGU;
    default: return is_signed ? DIF_OP_BGE : DIF_OP_BGEU;
    }
}

static struct expr *apply_to_integers(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left,
                                      struct expr *right)
{
    const bool is_arithmetic = op == TOKEN_MUL || op == TOKEN_DIV;
    if (!expr_is_integer(left) || !expr_is_integer(right))
        dcc_fail(dcc, at, is_arithmetic ? "D_OP_ARITH" : "D_OP_INT", "operator %s requires operands of %s type",
                 token_spelling(op), is_arithmetic ? "arithmetic" : "integral");
    /* An inline's argument may be a zero that its definition guards against. */
    if ((op == TOKEN_DIV || op == TOKEN_MOD) && expr_is_null(right) && !dcc->now.bindings)
        dcc_fail(dcc, at, "D_DIV_ZERO", "expression contains division by zero");

    const bool shifts = op == TOKEN_SHL || op == TOKEN_SHR;
    struct type *type = shifts ? type_promote(dcc, left->type) : type_common(dcc, left->type, right->type);
    return expr_arithmetic(dcc, opcode_of(op, type_is_signed(type)), type, expr_convert(dcc, left, type),
                           shifts ? right : expr_convert(dcc, right, type));
}

/* The size of what it points to; 0 if it is no pointer that can be stepped. */
static uint64_t stride_of(struct dcc *dcc, const struct expr *pointer)
{
    struct type *element = expr_is_dynamic(pointer) ? NULL : type_element(dcc, pointer->type);
    return element ? type_size(dcc, element) : 0;
}

static struct expr *step_pointer(struct dcc *dcc, enum token_kind op, struct expr *pointer, struct expr *count)
{
    struct type *type = pointer->type, *distance = BASIC(dcc, LONG);
    const uint64_t stride = stride_of(dcc, pointer);
    if (type_is(type, TYPE_ARRAY))
        type = type_pointer_to(dcc, type_element(dcc, type));
    if (stride > 1)
        count =
            expr_arithmetic(dcc, DIF_OP_MUL, distance, count, expr_constant(dcc, count->position, distance, stride));
    return expr_arithmetic(dcc, opcode_of(op, false), type, pointer, count);
}

static struct expr *apply_additive(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left,
                                   struct expr *right)
{
    if (expr_is_integer(left) && expr_is_integer(right))
        return apply_to_integers(dcc, at, op, left, right);
    const uint64_t stride = stride_of(dcc, left);
    if (stride && expr_is_integer(right))
        return step_pointer(dcc, op, left, right);
    if (op == TOKEN_ADD && expr_is_integer(left) && stride_of(dcc, right))
        return step_pointer(dcc, op, right, left);
    if (op == TOKEN_ADD && type_is(left->type, TYPE_STRING))
        dcc_hint(dcc, "strjoin() joins strings");
    if (op == TOKEN_ADD || !stride || stride != stride_of(dcc, right) || !type_interchangeable(left->type, right->type))
        check_fail_incompatible(dcc, at, op, left, right);
    struct type *type = type_standard(dcc, "ptrdiff_t");
    return expr_arithmetic(dcc, DIF_OP_SDIV, type, expr_arithmetic(dcc, DIF_OP_SUB, type, left, right),
                           expr_constant(dcc, at, type, stride));
}

bool expr_comparable(const struct expr *a, const struct expr *b)
{
    if (!expr_is_pointer(a) && !type_is(a->type, TYPE_STRING))
        return false;
    return expr_is_null(b) || (!expr_is_dynamic(b) && type_interchangeable(a->type, b->type));
}

static struct expr *apply_comparison(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left,
                                     struct expr *right)
{
    if (expr_is_integer(left) && expr_is_integer(right)) {
        struct type *type = type_common(dcc, left->type, right->type);
        return expr_compare(dcc, opcode_of(op, type_is_signed(type)), expr_convert(dcc, left, type),
                            expr_convert(dcc, right, type));
    }
    if (!expr_comparable(left, right) && !expr_comparable(right, left))
        check_fail_incompatible(dcc, at, op, left, right);
    return expr_compare(dcc, opcode_of(op, false), left, right);
}

static struct expr *apply_logical(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left,
                                  struct expr *right)
{
    if (!expr_is_scalar(left) || !expr_is_scalar(right))
        dcc_fail(dcc, at, "D_OP_SCALAR", "operator %s requires operands of scalar type", token_spelling(op));
    left = expr_truth(dcc, left);
    right = expr_truth(dcc, right);
    if (op == TOKEN_LOGICAL_XOR)
        return expr_compare(dcc, DIF_OP_BNE, left, right);
    if (left->kind == EXPR_CONSTANT)
        return left->value == (op == TOKEN_LOGICAL_OR) ? left : right;
    struct expr *expr = expr_new(dcc, EXPR_LOGICAL, left->position, BASIC(dcc, INT));
    expr->opcode = op == TOKEN_LOGICAL_OR ? DIF_OP_BNE : DIF_OP_BE;
    expr->left = left;
    expr->right = right;
    return expr;
}

void check_has_value(struct dcc *dcc, const char *op, const struct expr *operand)
{
    if (operand->kind == EXPR_ACTION)
        dcc_fail(dcc, operand->position, "D_OP_ACT", "operator %s operands may not be actions", op);
    if (expr_is_dynamic(operand))
        dcc_fail(dcc, operand->position, "D_OP_DYN", "operator %s operands cannot be of dynamic type", op);
}

struct expr *expr_binary(struct dcc *dcc, struct position at, enum token_kind op, struct expr *left, struct expr *right)
{
    switch (op) {
    case TOKEN_ADD:
    case TOKEN_SUB: return apply_additive(dcc, at, op, left, right);
    case TOKEN_EQ ... TOKEN_GT: return apply_comparison(dcc, at, op, left, right);
    case TOKEN_LOGICAL_AND ... TOKEN_LOGICAL_OR: return apply_logical(dcc, at, op, left, right);
    case TOKEN_COMMA:
        check_has_value(dcc, ",", left);
        check_has_value(dcc, ",", right);
        return expr_sequence(dcc, left, right);
    default: return apply_to_integers(dcc, at, op, left, right);
    }
}

/* A run of operators leans left, and is walked by a loop, so it may be of any length. */
struct expr *check_binary(struct dcc *dcc, const struct node *node)
{
    size_t count = 0;
    for (const struct node *step = node; step->kind == NODE_BINARY; step = step->left)
        count++;
    const struct node **steps = ARENA_ARRAY(dcc->nodes, const struct node *, count);
    for (size_t i = count; i-- > 0; node = node->left)
        steps[i] = node;

    struct expr *result = check_value(dcc, node);
    for (size_t i = 0; i < count; i++)
        result = expr_binary(dcc, steps[i]->position, steps[i]->op, result, check_value(dcc, steps[i]->right));
    return result;
}
