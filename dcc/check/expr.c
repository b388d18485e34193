/* Making checked expressions. What is constant is folded here, by the rules of DIF's own instructions. */
#include "dcc/check/expr.h"

/* What inlines and translators may add to a program, so that a few lines cannot double it again and again. */
#define EXPANSION_BASE MIB
#define EXPANSION_PER_SOURCE_BYTE 8

struct expr *expr_new(struct dcc *dcc, enum expr_kind kind, struct position at, struct type *type)
{
    const uint64_t limit = EXPANSION_BASE + EXPANSION_PER_SOURCE_BYTE * dcc->now.source->text.size;
    if (dcc->now.expansions && ++dcc->now.expanded_nodes > limit)
        dcc_fail(dcc, at, "D_NESTING", "inlines and translators expand to more than the limit of %llu operations",
                 (unsigned long long)limit);
    struct expr *expr = ARENA_NEW(dcc->nodes, struct expr);
    *expr = (struct expr){.kind = kind, .position = at, .type = type};
    return expr;
}

static struct expr *expr_around(struct dcc *dcc, enum expr_kind kind, struct type *type, struct expr *left,
                                struct expr *right)
{
    struct expr *expr = expr_new(dcc, kind, left->position, type);
    expr->left = left;
    expr->right = right;
    return expr;
}

struct expr *expr_constant(struct dcc *dcc, struct position at, struct type *type, uint64_t value)
{
    struct expr *expr = expr_new(dcc, EXPR_CONSTANT, at, type);
    expr->value = value;
    return expr;
}

/* ---- Conversions ---- */

struct expr *expr_retype(struct dcc *dcc, struct expr *operand, struct type *type)
{
    if (operand->type == type)
        return operand;
    if (operand->kind == EXPR_CONSTANT)
        return expr_constant(dcc, operand->position, type, operand->value);
    struct expr *expr = expr_around(dcc, EXPR_RETYPE, type, operand, NULL);
    expr->is_read_only = operand->is_read_only;
    return expr;
}

struct expr *expr_narrow(struct dcc *dcc, struct expr *operand, struct type *type)
{
    const struct type *resolved = type_resolve(type);
    const uint32_t bits = 8 * resolved->size;
    if (resolved->is_bool)
        return expr_retype(dcc, expr_truth(dcc, operand), type);
    if (bits >= 64)
        return expr_retype(dcc, operand, type);
    if (operand->kind != EXPR_CONSTANT)
        return expr_around(dcc, EXPR_NARROW, type, operand, NULL);
    const uint64_t low = operand->value & ((UINT64_C(1) << bits) - 1);
    return expr_constant(dcc, operand->position, type, resolved->is_signed ? (uint64_t)sign_extend(low, bits) : low);
}

struct expr *expr_convert(struct dcc *dcc, struct expr *operand, struct type *type)
{
    const struct type *from = type_resolve(operand->type), *to = type_resolve(type);
    const bool keeps_value =
        from->is_signed == to->is_signed ? from->size <= to->size : to->is_signed && from->size < to->size;
    return keeps_value && !to->is_bool ? expr_retype(dcc, operand, type) : expr_narrow(dcc, operand, type);
}

/* ---- Operators ---- */

static uint64_t fold_arithmetic(enum dif_opcode opcode, uint64_t a, uint64_t b)
{
    switch (opcode) {
    case DIF_OP_OR: return a | b;
    case DIF_OP_XOR: return a ^ b;
    case DIF_OP_AND: return a & b;
    case DIF_OP_SLL: return a << (b & 63);
    case DIF_OP_SRL: return a >> (b & 63);
    case DIF_OP_SRA: return (int64_t)a >> (b & 63);
    case DIF_OP_SUB: return a - b;
    case DIF_OP_ADD: return a + b;
    case DIF_OP_MUL: return a * b;
    case DIF_OP_SDIV: return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case DIF_OP_SREM: return b == UINT64_MAX ? 0 : (int64_t)a % (int64_t)b;
    case DIF_OP_UDIV: return a / b;
    case DIF_OP_UREM: return a % b;
    default: abort();
    }
}

struct expr *expr_arithmetic(struct dcc *dcc, enum dif_opcode opcode, struct type *type, struct expr *left,
                             struct expr *right)
{
    const bool divides = opcode >= DIF_OP_SDIV && opcode <= DIF_OP_UREM;
    const bool may_carry = opcode == DIF_OP_SLL || (opcode >= DIF_OP_SUB && opcode <= DIF_OP_MUL);
    struct expr *result;
    if (left->kind == EXPR_CONSTANT && right->kind == EXPR_CONSTANT && (right->value || !divides)) {
        result = expr_constant(dcc, left->position, type, fold_arithmetic(opcode, left->value, right->value));
    } else {
        result = expr_around(dcc, EXPR_ARITHMETIC, type, left, right);
        result->opcode = opcode;
    }
    return may_carry && type_is_integer(type) && !type_is_signed(type) ? expr_narrow(dcc, result, type) : result;
}

static bool fold_comparison(enum dif_opcode branch, uint64_t a, uint64_t b)
{
    switch (branch) {
    case DIF_OP_BE: return a == b;
    case DIF_OP_BNE: return a != b;
    case DIF_OP_BG: return (int64_t)a > (int64_t)b;
    case DIF_OP_BGE: return (int64_t)a >= (int64_t)b;
    case DIF_OP_BL: return (int64_t)a < (int64_t)b;
    case DIF_OP_BLE: return (int64_t)a <= (int64_t)b;
    case DIF_OP_BGU: return a > b;
    case DIF_OP_BGEU: return a >= b;
    case DIF_OP_BLU: return a < b;
    default: return a <= b;
    }
}

struct expr *expr_compare(struct dcc *dcc, enum dif_opcode branch, struct expr *left, struct expr *right)
{
    const bool of_strings = type_is(left->type, TYPE_STRING) || type_is(right->type, TYPE_STRING);
    if (left->kind == EXPR_CONSTANT && right->kind == EXPR_CONSTANT && !of_strings)
        return expr_constant(dcc, left->position, BASIC(dcc, INT), fold_comparison(branch, left->value, right->value));
    struct expr *expr = expr_around(dcc, EXPR_COMPARE, BASIC(dcc, INT), left, right);
    expr->opcode = branch;
    expr->compares_strings = of_strings;
    return expr;
}

struct expr *expr_truth(struct dcc *dcc, struct expr *operand)
{
    if (operand->kind == EXPR_COMPARE || operand->kind == EXPR_LOGICAL)
        return operand;
    return expr_compare(dcc, DIF_OP_BNE, operand, expr_constant(dcc, operand->position, BASIC(dcc, INT), 0));
}

struct expr *expr_conditional(struct dcc *dcc, struct type *type, struct expr *condition, struct expr *then,
                              struct expr *otherwise)
{
    if (condition->kind == EXPR_CONSTANT)
        return expr_retype(dcc, condition->value ? then : otherwise, type);
    struct expr *expr = expr_around(dcc, EXPR_CONDITIONAL, type, then, otherwise);
    expr->position = condition->position;
    expr->list = condition;
    return expr;
}

struct expr *expr_sequence(struct dcc *dcc, struct expr *first, struct expr *second)
{
    return expr_around(dcc, EXPR_SEQUENCE, second->type, first, second);
}

/* ---- Places ---- */

struct expr *expr_memory(struct dcc *dcc, struct expr *address, uint64_t offset, struct type *type)
{
    const bool is_read_only = address->is_read_only;
    if (address->kind == EXPR_MEMORY && type_is_by_reference(address->type)) {
        offset += address->value;
        address = address->left;
    }
    struct expr *expr = expr_around(dcc, EXPR_MEMORY, type, address, NULL);
    expr->value = offset;
    expr->is_read_only = is_read_only;
    return expr;
}

/* A bit-field is reached through the least aligned unit that holds it. Only a packed one has none. */
struct expr *expr_member(struct dcc *dcc, struct expr *address, const struct member *member)
{
    uint64_t unit = 8;
    while (unit <= 64 && member->bit_offset % unit + member->bit_size > unit)
        unit *= 2;
    const uint64_t start = align_down(member->bit_offset, unit <= 64 ? unit : 8);
    struct expr *expr = expr_memory(dcc, address, start / 8, member->type);
    if (member->bit_size) {
        expr->bit_offset = member->bit_offset - start;
        expr->bit_size = MIN(member->bit_size, 64u - expr->bit_offset);
    }
    return expr;
}

struct expr *expr_variable(struct dcc *dcc, struct position at, struct identifier *variable, struct expr *keys)
{
    struct expr *expr = expr_new(dcc, EXPR_VARIABLE, at, variable->type);
    expr->variable = variable;
    expr->list = keys;
    return expr;
}

void expr_will_write(struct expr *place)
{
    struct expr *base = place->kind == EXPR_MEMORY ? place->left : NULL;
    while (base && (base->kind == EXPR_RETYPE || base->kind == EXPR_ARITHMETIC ||
                    (base->kind == EXPR_MEMORY && type_is_by_reference(base->type))))
        base = base->left;
    if (base && base->kind == EXPR_VARIABLE && type_is_by_reference(base->type))
        base->is_created = true;
}

struct expr *expr_assign(struct dcc *dcc, struct expr *place, struct expr *value)
{
    expr_will_write(place);
    return expr_around(dcc, EXPR_ASSIGN, place->type, place, value);
}

/* ---- Values that are used twice ---- */

struct expr *expr_bound(struct dcc *dcc, struct expr *binder, struct type *type)
{
    struct expr *expr = expr_new(dcc, EXPR_BOUND, binder->position, type);
    expr->binder = binder;
    return expr;
}

struct expr *expr_let(struct dcc *dcc, struct expr *value)
{
    return expr_around(dcc, EXPR_LET, NULL, value, NULL);
}

struct expr *expr_let_in(struct expr *let, struct expr *body)
{
    if (body->kind == EXPR_TRANSLATED) {
        body->left = expr_let_in(let, body->left);
        return body;
    }
    let->right = body;
    let->type = body->type;
    let->is_read_only = body->is_read_only;
    return let;
}

struct expr *expr_in_scratch(struct dcc *dcc, struct expr *value, struct type *stored, struct type *as)
{
    struct expr *scratch = expr_new(dcc, EXPR_SCRATCH, value->position, as);
    scratch->value = type_size(dcc, stored);
    struct expr *let = expr_let(dcc, scratch);
    struct expr *store = expr_assign(dcc, expr_memory(dcc, expr_bound(dcc, let, as), 0, stored), value);
    return expr_let_in(let, expr_sequence(dcc, store, expr_bound(dcc, let, as)));
}

/* ---- Questions ---- */

size_t expr_count(const struct expr *list)
{
    size_t count = 0;
    for (; list; list = list->next)
        count++;
    return count;
}

bool expr_is_integer_constant(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT && type_is_integer(expr->type);
}

bool expr_is_null(const struct expr *expr)
{
    return expr_is_integer_constant(expr) && expr->value == 0;
}

bool expr_is_dynamic(const struct expr *expr)
{
    return expr->kind == EXPR_AGGREGATION || (expr->kind == EXPR_TRANSLATED && type_is(expr->type, TYPE_POINTER));
}

bool expr_is_integer(const struct expr *expr)
{
    return type_is_integer(expr->type);
}

bool expr_is_scalar(const struct expr *expr)
{
    return type_is_scalar(expr->type) && !expr_is_dynamic(expr);
}

bool expr_is_pointer(const struct expr *expr)
{
    return (type_is(expr->type, TYPE_POINTER) || type_is(expr->type, TYPE_ARRAY)) && !expr_is_dynamic(expr);
}

const char *expr_type_name(struct dcc *dcc, const struct expr *expr)
{
    if (expr->kind == EXPR_AGGREGATION)
        return "aggregation";
    const char *name = type_name(dcc, expr->type);
    return expr_is_dynamic(expr) ? arena_printf(dcc->nodes, "translated %s", name) : name;
}
