/*
 * From checked expressions to DIF. Registers are a stack: an expression leaves its value in the register that it is
 * given, and may use those above it.
 */
#include "dcc/check/expr.h"

struct generator {
    struct dcc *dcc;
    struct position position;
    VEC(struct dif_instruction) code;
    VEC(struct expr *) pending; /* operators that wait for their left operands */
    struct text strings;
};

static void evaluate(struct generator *gen, struct expr *expr, uint32_t rd);

static size_t emit(struct generator *gen, enum dif_opcode op, uint32_t rd, uint32_t r1, uint32_t r2, uint64_t imm)
{
    if (MAX(rd, MAX(r1, r2)) >= DIF_MAX_REGISTERS)
        dcc_fail(gen->dcc, gen->position, "D_NOREG", "an expression holds more than the limit of %d values at once",
                 DIF_MAX_REGISTERS - 1);
    VEC_PUSH(&gen->code, (struct dif_instruction){op, rd, r1, r2, imm});
    return gen->code.count - 1;
}

static void set(struct generator *gen, uint32_t rd, uint64_t value)
{
    emit(gen, DIF_OP_SETX, rd, 0, 0, value);
}

static void move(struct generator *gen, uint32_t rd, uint32_t source)
{
    emit(gen, DIF_OP_MOV, rd, source, 0, 0);
}

/* rd = rd op value, by way of `spare`. */
static void operate(struct generator *gen, enum dif_opcode op, uint32_t rd, uint64_t value, uint32_t spare)
{
    set(gen, spare, value);
    emit(gen, op, rd, rd, spare, 0);
}

static size_t branch_on(struct generator *gen, enum dif_opcode branch, uint32_t tested)
{
    emit(gen, DIF_OP_TST, 0, tested, 0, 0);
    return emit(gen, branch, 0, 0, 0, 0);
}

static void land(struct generator *gen, size_t branch)
{
    gen->code.items[branch].imm = gen->code.count;
}

static uint64_t low_bits(uint32_t count)
{
    return count ? UINT64_MAX >> (64 - count) : 0;
}

/* Leaves `count` bits from `offset` on, extended. */
static void extract(struct generator *gen, uint32_t rd, uint32_t offset, uint32_t count, bool is_signed)
{
    if (offset == 0 && !is_signed) {
        operate(gen, DIF_OP_AND, rd, low_bits(count), rd + 1);
        return;
    }
    operate(gen, DIF_OP_SLL, rd, 64 - offset - count, rd + 1);
    if (offset)
        set(gen, rd + 1, 64 - count);
    emit(gen, is_signed ? DIF_OP_SRA : DIF_OP_SRL, rd, rd, rd + 1, 0);
}

/* ---- Tuples ---- */

static uint32_t evaluate_list(struct generator *gen, struct expr *list, uint32_t first)
{
    uint32_t next = first;
    for (; list; list = list->next)
        evaluate(gen, list, next++);
    return next - first;
}

static void push_list(struct generator *gen, const struct expr *list, uint32_t first, bool as_keys)
{
    emit(gen, DIF_OP_FLUSHTS, 0, 0, 0, 0);
    for (; list; list = list->next) {
        const bool is_string = type_is(list->type, TYPE_STRING);
        if (is_string || (as_keys && type_is_by_reference(list->type)))
            emit(gen, DIF_OP_PUSHTR, 0, first++, 0, is_string ? 0 : type_size(gen->dcc, list->type));
        else
            emit(gen, DIF_OP_PUSHTV, 0, first++, 0, 0);
    }
}

/* ---- Variables: their keys are in the registers from `keys` on ---- */

static enum dif_opcode variable_opcode(const struct dif_variable *variable, bool stores)
{
    static const enum dif_opcode opcodes[][2][2] = {
        [DIF_SCOPE_GLOBAL] = {{DIF_OP_LDGS, DIF_OP_STGS}, {DIF_OP_LDGAA, DIF_OP_STGAA}},
        [DIF_SCOPE_THREAD] = {{DIF_OP_LDTS, DIF_OP_STTS}, {DIF_OP_LDTAA, DIF_OP_STTAA}},
        [DIF_SCOPE_CLAUSE] = {{DIF_OP_LDLS, DIF_OP_STLS}},
    };
    return opcodes[variable->scope][variable->associative][stores];
}

static void load_variable(struct generator *gen, const struct expr *place, uint32_t keys, uint32_t rd)
{
    const struct dif_variable *variable = &place->variable->variable;
    if (place->list)
        push_list(gen, place->list, keys, true);
    emit(gen, place->is_created ? DIF_OP_REF : variable_opcode(variable, false), rd, 0, 0, variable->id);

    const bool may_be_missing = !place->is_created && (variable->associative || variable->scope == DIF_SCOPE_THREAD);
    if (may_be_missing && variable->type.kind == DIF_VALUE_BYTES) {
        const size_t if_present = branch_on(gen, DIF_OP_BNE, rd);
        set(gen, rd, variable->type.size);
        emit(gen, DIF_OP_ALLOCS, rd, rd, 0, 0);
        land(gen, if_present);
    }
}

static void store_variable(struct generator *gen, const struct expr *place, uint32_t keys, uint32_t value)
{
    const struct dif_variable *variable = &place->variable->variable;
    if (place->list)
        push_list(gen, place->list, keys, true);
    emit(gen, variable_opcode(variable, true), 0, value, 0, variable->id);
}

/* ---- Memory: the place's offset is still to be added to `base` ---- */

/* log2 of the bytes in which the value lies. */
static uint32_t width_of(const struct expr *place)
{
    const uint64_t size =
        place->bit_size ? (place->bit_offset + place->bit_size + 7u) / 8 : type_resolve(place->type)->size;
    return size <= 1 ? 0 : size <= 2 ? 1 : size <= 4 ? 2 : 3;
}

static void load_unit(struct generator *gen, const struct expr *place, bool is_signed, uint32_t base, uint32_t rd)
{
    static const enum dif_opcode loads[2][4] = {{DIF_OP_LDUB, DIF_OP_LDUH, DIF_OP_LDUW, DIF_OP_LDX},
                                                {DIF_OP_LDSB, DIF_OP_LDSH, DIF_OP_LDSW, DIF_OP_LDX}};
    emit(gen, loads[is_signed][width_of(place)], rd, base, 0, place->value);
}

static void load_memory(struct generator *gen, const struct expr *place, uint32_t base, uint32_t rd)
{
    if (type_is_by_reference(place->type)) {
        if (place->value)
            operate(gen, DIF_OP_ADD, rd, place->value, rd + 1);
        return;
    }
    const bool is_signed = type_is_integer(place->type) && type_is_signed(place->type);
    load_unit(gen, place, is_signed, base, rd);
    if (place->bit_size) /* as in GNU C, a field of an enum is unsigned */
        extract(gen, rd, place->bit_offset, place->bit_size, is_signed && !type_is(place->type, TYPE_ENUM));
}

/* Returns the register that has the field's unit, with the value in it. */
static uint32_t merge_bits(struct generator *gen, const struct expr *place, uint32_t base, uint32_t value,
                           uint32_t spare)
{
    const uint32_t unit = spare, field = spare + 1;
    load_unit(gen, place, false, base, unit);
    operate(gen, DIF_OP_AND, unit, ~(low_bits(place->bit_size) << place->bit_offset), field);
    move(gen, field, value);
    operate(gen, DIF_OP_AND, field, low_bits(place->bit_size), field + 1);
    operate(gen, DIF_OP_SLL, field, place->bit_offset, field + 1);
    emit(gen, DIF_OP_OR, unit, unit, field, 0);
    return unit;
}

static void store_memory(struct generator *gen, const struct expr *place, uint32_t base, uint32_t value, uint32_t spare)
{
    static const enum dif_opcode stores[] = {DIF_OP_STB, DIF_OP_STH, DIF_OP_STW, DIF_OP_STX};
    if (type_is_by_reference(place->type)) {
        operate(gen, DIF_OP_ADD, base, place->value, spare);
        set(gen, spare, type_size(gen->dcc, place->type));
        emit(gen, type_is(place->type, TYPE_STRING) ? DIF_OP_COPYS : DIF_OP_COPY, base, value, spare, 0);
        return;
    }
    const uint32_t unit = place->bit_size ? merge_bits(gen, place, base, value, spare) : value;
    emit(gen, stores[width_of(place)], base, unit, 0, place->value);
    if (place->bit_size) { /* the assignment's value is what the field has kept */
        load_memory(gen, place, base, spare);
        move(gen, value, spare);
    }
}

/* ---- Expressions ---- */

static void evaluate_assignment(struct generator *gen, struct expr *expr, uint32_t rd)
{
    const struct expr *place = expr->left;
    const bool is_variable = place->kind == EXPR_VARIABLE;
    if (!expr->reads_old)
        evaluate(gen, expr->right, rd);

    const uint32_t where = rd + 1;
    uint32_t old = where + 1;
    if (is_variable)
        old = where + evaluate_list(gen, place->list, where);
    else
        evaluate(gen, place->left, where);
    if (expr->reads_old) {
        (is_variable ? load_variable : load_memory)(gen, place, where, old);
        expr->kept_in = old;
        evaluate(gen, expr->right, old + 1);
        move(gen, rd, old + 1);
    }

    if (is_variable)
        store_variable(gen, place, where, rd);
    else
        store_memory(gen, place, where, rd, old + 1);
    if (expr->yields_old)
        move(gen, rd, old);
}

static void evaluate_conditional(struct generator *gen, const struct expr *expr, uint32_t rd)
{
    evaluate(gen, expr->list, rd);
    const size_t if_false = branch_on(gen, DIF_OP_BE, rd);
    evaluate(gen, expr->left, rd);
    const size_t done = emit(gen, DIF_OP_BA, 0, 0, 0, 0);
    land(gen, if_false);
    evaluate(gen, expr->right, rd);
    land(gen, done);
}

/* An expression that does not begin with its left operand. */
static void begin(struct generator *gen, struct expr *expr, uint32_t rd)
{
    switch (expr->kind) {
    case EXPR_CONSTANT: set(gen, rd, expr->value); break;
    case EXPR_BUILTIN: emit(gen, DIF_OP_LDGS, rd, 0, 0, expr->value); break;
    case EXPR_BOUND: move(gen, rd, expr->binder->kept_in); break;
    case EXPR_ASSIGN: evaluate_assignment(gen, expr, rd); break;
    case EXPR_CONDITIONAL: evaluate_conditional(gen, expr, rd); break;
    case EXPR_STRING:
        emit(gen, DIF_OP_SETS, rd, 0, 0, gen->strings.length);
        text_append(&gen->strings, expr->text, expr->value);
        text_putc(&gen->strings, '\0');
        break;
    case EXPR_VARIABLE:
        evaluate_list(gen, expr->list, rd);
        load_variable(gen, expr, rd, rd);
        break;
    case EXPR_CALL:
        evaluate_list(gen, expr->list, rd);
        push_list(gen, expr->list, rd, false);
        emit(gen, DIF_OP_CALL, rd, 0, 0, expr->value);
        break;
    case EXPR_SCRATCH:
        set(gen, rd, expr->value);
        emit(gen, DIF_OP_ALLOCS, rd, rd, 0, 0);
        break;
    case EXPR_ACTION:
        dcc_fail(gen->dcc, expr->position, "D_CG_EXPR", "%s( ) may not be called from a D expression",
                 expr->builtin->name);
    default: dcc_fail(gen->dcc, expr->position, "D_CG_DYN", "expression cannot evaluate to result of dynamic type");
    }
}

/* Returns the register that has it. */
static uint32_t evaluate_right(struct generator *gen, struct expr *right, uint32_t spare)
{
    if (right->kind == EXPR_CONSTANT && right->value == 0)
        return 0;
    if (right->kind == EXPR_BOUND)
        return right->binder->kept_in;
    evaluate(gen, right, spare);
    return spare;
}

/* The rest of an expression whose left operand is in `rd`. */
static void finish(struct generator *gen, struct expr *expr, uint32_t rd)
{
    size_t branch;
    switch (expr->kind) {
    case EXPR_BUILTIN: emit(gen, DIF_OP_LDGA, rd, rd, 0, expr->value); break;
    case EXPR_MEMORY: load_memory(gen, expr, rd, rd); break;
    case EXPR_NARROW: extract(gen, rd, 0, 8 * type_resolve(expr->type)->size, type_is_signed(expr->type)); break;
    case EXPR_ARITHMETIC: emit(gen, expr->opcode, rd, rd, evaluate_right(gen, expr->right, rd + 1), 0); break;
    case EXPR_SEQUENCE: evaluate(gen, expr->right, rd); break;
    case EXPR_COMPARE:
        emit(gen, expr->compares_strings ? DIF_OP_SCMP : DIF_OP_CMP, 0, rd, evaluate_right(gen, expr->right, rd + 1),
             0);
        set(gen, rd, 1);
        branch = emit(gen, expr->opcode, 0, 0, 0, 0);
        set(gen, rd, 0);
        land(gen, branch);
        break;
    case EXPR_LOGICAL:
        branch = branch_on(gen, expr->opcode, rd);
        evaluate(gen, expr->right, rd);
        land(gen, branch);
        break;
    case EXPR_LET:
        expr->kept_in = rd;
        evaluate(gen, expr->right, rd + 1);
        move(gen, rd, rd + 1);
        break;
    default: break;
    }
}

static bool begins_with_left(const struct expr *expr)
{
    return expr->left && expr->kind != EXPR_ASSIGN && expr->kind != EXPR_CONDITIONAL && expr->kind != EXPR_TRANSLATED;
}

/* The way down the left is a loop, since a run of operators may be of any length. */
static void evaluate(struct generator *gen, struct expr *expr, uint32_t rd)
{
    const size_t outer = gen->pending.count;
    for (; begins_with_left(expr); expr = expr->left)
        VEC_PUSH(&gen->pending, expr);
    begin(gen, expr, rd);
    while (gen->pending.count > outer)
        finish(gen, gen->pending.items[--gen->pending.count], rd);
}

struct dif_object generate_code(struct dcc *dcc, struct expr *expr)
{
    if (!dcc->generator)
        dcc->generator = must_calloc(1, sizeof *dcc->generator);
    struct generator *gen = dcc->generator;
    gen->dcc = dcc;
    gen->position = expr->position;
    gen->code.count = gen->pending.count = 0;
    text_truncate(&gen->strings, 0);

    evaluate(gen, expr, 1);
    emit(gen, DIF_OP_RET, 1, 0, 0, 0);
    return (struct dif_object){
        .code = arena_memdup(&dcc->arena, gen->code.items, gen->code.count * sizeof *gen->code.items),
        .length = gen->code.count,
        .strings = arena_memdup(&dcc->arena, text_string(&gen->strings), gen->strings.length),
        .strings_size = gen->strings.length,
    };
}

void generator_free(struct generator *generator)
{
    if (!generator)
        return;
    VEC_FREE(&generator->code);
    VEC_FREE(&generator->pending);
    text_free(&generator->strings);
    free(generator);
}
