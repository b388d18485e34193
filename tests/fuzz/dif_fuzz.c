/* Programs that no compiler would make. The verifier refuses each, or the interpreter runs it without harm. */
#include "base/arena.h"
#include "tests/unit/dif/rehearse.h"

#define VARIABLES 8
#define AGGREGATIONS 2
#define REGISTERS 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct maker {
    struct span input;
    struct arena arena;
    const struct dif_aggregation *aggregations[AGGREGATIONS];
};

static uint8_t take(struct maker *maker, uint32_t bound)
{
    if (!maker->input.size)
        return 0;
    maker->input.size--;
    return *maker->input.data++ % bound;
}

static uint64_t take_number(struct maker *maker)
{
    const uint64_t number = take(maker, 256);
    if (number < 128)
        return number;
    if (number < 192)
        return DIF_VAR_USER + number % (VARIABLES + 1);
    return ((uint64_t)1 << number % 64) + (uint64_t)(int8_t)take(maker, 256);
}

static struct dif_value_type take_type(struct maker *maker, enum dif_value_kind last)
{
    const enum dif_value_kind kind = take(maker, last + 1);
    const uint32_t size = kind == DIF_VALUE_INTEGER ? 8u >> take(maker, 5) : (uint32_t)take_number(maker);
    return (struct dif_value_type){kind, size, size % 3};
}

static struct dif_object take_object(struct maker *maker)
{
    static const char strings[] = "a/b\0{\"k\": [1, \"\\u00e9\"]}\0k[1]\0-0x1f\0quiet";
    const size_t length = 1 + (size_t)take(maker, 32);
    struct dif_instruction *const code = ARENA_ARRAY(&maker->arena, struct dif_instruction, length);
    for (size_t i = 0; i + 1 < length; i++) {
        code[i].op = take(maker, DIF_OP_COUNT + 1);
        const uint8_t registers = take(maker, 256);
        code[i].rd = registers % REGISTERS;
        code[i].r1 = registers / REGISTERS % REGISTERS;
        code[i].r2 = registers / REGISTERS / REGISTERS;
        code[i].imm = take_number(maker);
    }
    code[length - 1] = (struct dif_instruction){.op = DIF_OP_RET, .rd = 1};
    return (struct dif_object){code, length, strings, sizeof strings};
}

static const struct dif_aggregation *take_aggregation(struct maker *maker, uint32_t id)
{
    struct dif_aggregation *const aggregation = ARENA_NEW(&maker->arena, struct dif_aggregation);
    struct dif_value_type *const keys = ARENA_ARRAY(&maker->arena, struct dif_value_type, 2);
    *aggregation = (struct dif_aggregation){.name = "a", .id = id, .keys = keys, .key_count = take(maker, 3)};
    for (size_t i = 0; i < aggregation->key_count; i++)
        keys[i] = take_type(maker, DIF_VALUE_USTACK);
    aggregation->function = take(maker, DIF_AGG_LLQUANTIZE + 2);
    if (aggregation->function == DIF_AGG_LQUANTIZE) {
        aggregation->linear.base = (int32_t)take_number(maker);
        aggregation->linear.step = take_number(maker);
        aggregation->linear.levels = take_number(maker);
    } else if (aggregation->function == DIF_AGG_LLQUANTIZE) {
        aggregation->log_linear.factor = take_number(maker);
        aggregation->log_linear.low = take_number(maker);
        aggregation->log_linear.high = take_number(maker);
        aggregation->log_linear.steps = take_number(maker);
    }
    return aggregation;
}

static struct dif_action take_action(struct maker *maker)
{
    static const char *const formats[] = {NULL, "", "%d %s", "%*.*s %c %a %A %Y", "%@d %k %S %p", "%s %@x %@u", "%"};
    static const struct dif_type number = {.name = "long", .size = 8};
    static const struct dif_type array = {"long [3]", DIF_TYPE_ARRAY, 24, .count = 3, .element = &number};
    struct dif_action action = {.kind = take(maker, DIF_ACT_COUNT + 1), .aggregations = maker->aggregations};
    const uint8_t choice = take(maker, 256);
    action.aggregation_count = choice % 3;
    action.aggregations += action.aggregation_count == 1 && choice % 2;
    action.format = formats[choice % ARRAY_LEN(formats)];
    action.type = choice % 2 ? &number : &array;
    action.argument_count = take(maker, 5);

    struct dif_expression *const arguments = ARENA_ARRAY(&maker->arena, struct dif_expression, action.argument_count);
    for (size_t i = 0; i < action.argument_count; i++) {
        arguments[i].type = take_type(maker, DIF_VALUE_USTACK + 1);
        arguments[i].object = take_object(maker);
    }
    action.arguments = arguments;
    return action;
}

static struct dif_clause take_clause(struct maker *maker)
{
    static const char *const names[] = {"entry", "return", "END", "ERROR"};
    struct dif_clause clause = {.pattern = {"", "", "", names[take(maker, ARRAY_LEN(names))], 0}};
    if (take(maker, 4) == 3) {
        const struct dif_object predicate = take_object(maker);
        clause.predicate = arena_memdup(&maker->arena, &predicate, sizeof predicate);
    }
    clause.action_count = take(maker, 4);
    struct dif_action *const actions = ARENA_ARRAY(&maker->arena, struct dif_action, clause.action_count);
    for (size_t i = 0; i < clause.action_count; i++)
        actions[i] = take_action(maker);
    clause.actions = actions;
    return clause;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {"text", "json", "folded", "flamegraph", "perfetto"};
    static const struct dif_variable variables[VARIABLES] = {
        {"a", DIF_VAR_USER + 0, DIF_SCOPE_GLOBAL, false, {DIF_VALUE_INTEGER, 8, true}},
        {"b", DIF_VAR_USER + 1, DIF_SCOPE_GLOBAL, false, {DIF_VALUE_BYTES, 12, false}},
        {"c", DIF_VAR_USER + 2, DIF_SCOPE_GLOBAL, true, {DIF_VALUE_BYTES, 40, false}},
        {"d", DIF_VAR_USER + 3, DIF_SCOPE_GLOBAL, true, {DIF_VALUE_INTEGER, 4, false}},
        {"e", DIF_VAR_USER + 4, DIF_SCOPE_THREAD, false, {DIF_VALUE_STRING, 0, false}},
        {"f", DIF_VAR_USER + 5, DIF_SCOPE_THREAD, true, {DIF_VALUE_STRING, 3, false}},
        {"g", DIF_VAR_USER + 6, DIF_SCOPE_CLAUSE, false, {DIF_VALUE_STRING, 0, false}},
        {"h", DIF_VAR_USER + 7, DIF_SCOPE_CLAUSE, false, {DIF_VALUE_INTEGER, 1, true}},
    };
    const struct dif_variable *listed[VARIABLES];
    for (size_t i = 0; i < VARIABLES; i++)
        listed[i] = &variables[i];

    struct maker maker = {.input = {data, size}};
    struct options options = {0};
    struct error err;
    options_set(&options, OPT_FORMAT, formats[take(&maker, ARRAY_LEN(formats))], SET_BY_USER, &err);
    for (uint32_t i = 0; i < AGGREGATIONS; i++)
        maker.aggregations[i] = take_aggregation(&maker, i + 1);
    VEC(struct dif_clause) clauses = {0};
    while (maker.input.size)
        VEC_PUSH(&clauses, take_clause(&maker));

    rehearse(&(struct dif_program){clauses.items, clauses.count, listed, VARIABLES, &rehearsal_dialect}, &options,
             &err);
    VEC_FREE(&clauses);
    options_free(&options);
    arena_free(&maker.arena);
    return 0;
}
