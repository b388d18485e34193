/* One statement becomes one action. */
#include "dcc/generate/action.h"

#define MAX_FRAMES UINT16_MAX
#define MAX_RECORDED_BYTES (256 * MIB)

struct dif_expression *action_arguments(struct dcc *dcc, struct dif_action *action, size_t count)
{
    struct dif_expression *arguments = ARENA_ARRAY(&dcc->arena, struct dif_expression, count);
    action->arguments = arguments;
    action->argument_count = count;
    return arguments;
}

/* ---- Values ---- */

static bool is_constant_within(const struct expr *expr, uint64_t least, uint64_t most)
{
    return expr_is_integer_constant(expr) && expr->value >= least && expr->value <= most;
}

/* The room for Java's frame names, ustack()'s second argument, is checked and not needed. */
static uint32_t count_frames(struct dcc *dcc, const struct expr *call)
{
    const char *name = call->builtin->name;
    const bool is_user = call->value == DIF_VALUE_USTACK;
    const struct expr *frames = call->list, *room = frames ? frames->next : NULL;
    if (expr_count(frames) > (is_user ? 2 : 1))
        dcc_fail(dcc, call->position, is_user ? "D_USTACK_PROTO" : "D_STACK_PROTO",
                 "%s( ) prototype mismatch: too many arguments", name);
    if (frames && !is_constant_within(frames, 1, MAX_FRAMES))
        dcc_fail(dcc, frames->position, is_user ? "D_USTACK_FRAMES" : "D_STACK_SIZE",
                 "%s( ) argument #1 must be a positive integer constant no greater than %d", name, MAX_FRAMES);
    if (room && !is_constant_within(room, 0, INT64_MAX))
        dcc_fail(dcc, room->position, "D_USTACK_STRSIZE", "%s( ) argument #2 must be a positive integer constant",
                 name);
    if (frames)
        return frames->value;
    return streq(name, "jstack") ? dcc->settings.jstackframes : 0;
}

struct expr *expr_keep_stack(struct dcc *dcc, struct expr *expr)
{
    if (expr->kind != EXPR_ACTION || expr->type != BASIC(dcc, STACK))
        return expr;
    const uint64_t arguments[] = {expr->value, count_frames(dcc, expr), !expr->list};
    struct expr *const call =
        expr_new(dcc, EXPR_CALL, expr->position,
                 expr->value == DIF_VALUE_USTACK ? BASIC(dcc, KEPT_USER_STACK) : BASIC(dcc, KEPT_STACK));
    call->value = DIF_SUBR_KEEP_STACK;
    call->next = expr->next;
    for (size_t i = ARRAY_LEN(arguments); i-- > 0;) {
        struct expr *const argument = expr_constant(dcc, expr->position, BASIC(dcc, ULONG), arguments[i]);
        argument->next = call->list;
        call->list = argument;
    }
    return call;
}

struct dif_expression compile_value(struct dcc *dcc, struct expr *expr)
{
    if (type_is_stack(expr->type) && type_is_integer(expr->type))
        return (struct dif_expression){
            .type.kind = type_resolve(expr->type) == BASIC(dcc, KEPT_STACK) ? DIF_VALUE_STACK : DIF_VALUE_USTACK,
            .object = generate_code(dcc, expr)};
    if (expr->kind != EXPR_ACTION || expr->builtin->kind != BUILTIN_RECORDER) {
        if (type_size(dcc, expr->type) > MAX_RECORDED_BYTES)
            dcc_fail(dcc, expr->position, "D_TRACE_SIZE", "%s is larger than the limit of 256 MiB for one value",
                     expr_type_name(dcc, expr));
        return (struct dif_expression){.type = type_of_value(dcc, expr->type), .object = generate_code(dcc, expr)};
    }
    if (expr->type == BASIC(dcc, STACK))
        return (struct dif_expression){.type = {.kind = expr->value, .size = count_frames(dcc, expr)},
                                       .size_is_limit = !expr->list};
    return (struct dif_expression){.type.kind = expr->value, .object = generate_code(dcc, expr->list)};
}

struct dif_expression compile_text(struct dcc *dcc, struct expr *expr)
{
    struct dif_expression value = compile_value(dcc, expr);
    if (type_is_stringlike(expr->type)) {
        const uint32_t characters = value.type.kind == DIF_VALUE_BYTES ? value.type.size : 0;
        const bool is_short = characters && characters < MAX_RECORDED_BYTES;
        value.type = (struct dif_value_type){.kind = DIF_VALUE_STRING, .size = is_short ? characters + 1 : 0};
    }
    return value;
}

/* ---- Actions ---- */

struct dif_action action_evaluating(struct dcc *dcc, struct expr *expr)
{
    struct dif_action action = {.kind = DIF_ACT_EVALUATE};
    *action_arguments(dcc, &action, 1) = (struct dif_expression){
        .type = {.kind = DIF_VALUE_INTEGER, .size = sizeof(uint64_t)}, .object = generate_code(dcc, expr)};
    return action;
}

static void require_traceable(struct dcc *dcc, const struct expr *call)
{
    const struct expr *value = call->list;
    const char *name = call->builtin->name;
    const bool prints = call->value == DIF_ACT_PRINT;
    if (value->kind == EXPR_AGGREGATION) {
        dcc_hint(dcc, "printa() prints an aggregation");
        dcc_fail(dcc, value->position, prints ? "D_PRINT_AGG" : "D_TRACE_AGG",
                 "%s( ) may not be applied to an aggregation", name);
    }
    if (expr_is_dynamic(value))
        dcc_fail(dcc, value->position, prints ? "D_PRINT_DYN" : "D_TRACE_DYN",
                 "%s( ) may not be applied to a translated pointer", name);
    if (type_size(dcc, value->type) == 0 && (prints || !type_is(value->type, TYPE_OPAQUE)))
        dcc_fail(dcc, value->position, prints ? "D_PRINT_VOID" : "D_TRACE_VOID",
                 "%s( ) may not be applied to a %s expression", name, expr_type_name(dcc, value));
}

static void compile_print(struct dcc *dcc, const struct expr *call, struct dif_action *action)
{
    require_traceable(dcc, call);
    if (type_is_stack(call->list->type))
        dcc_fail(dcc, call->position, "D_PRINT_VOID", "print( ) may not be applied to a stack: trace( ) prints one");
    struct expr *value = expr_as_record(dcc, call->list);
    action->type = type_describe(dcc, value->position, value->type);
    *action_arguments(dcc, action, 1) = compile_value(dcc, value);
}

static void compile_tracemem(struct dcc *dcc, const struct expr *call, struct dif_action *action)
{
    struct expr *address = call->list, *size = address->next, *dynamic_size = size->next;
    if (!expr_is_scalar(address) && !expr_is_pointer(address) && !type_is(address->type, TYPE_STRING))
        check_fail_argument(dcc, "D_TRACEMEM_ADDR", "tracemem( )", 1, "pointer or integer", address);
    if (!is_constant_within(size, 1, MAX_RECORDED_BYTES))
        dcc_fail(dcc, size->position, "D_TRACEMEM_SIZE",
                 "tracemem( ) argument #2 must be a non-zero positive integral constant expression of at most 256 MiB");
    if (dynamic_size && !expr_is_integer(dynamic_size))
        check_fail_argument(dcc, "D_TRACEMEM_DYNSIZE", "tracemem( )", 3, "integer", dynamic_size);
    if (dynamic_size && dynamic_size->next)
        dcc_fail(dcc, call->position, "D_TRACEMEM_ARGS", "tracemem( ) prototype mismatch: too many arguments");

    struct dif_expression *arguments = action_arguments(dcc, action, dynamic_size ? 2 : 1);
    arguments[0] = (struct dif_expression){.type = {.kind = DIF_VALUE_BYTES, .size = size->value},
                                           .object = generate_code(dcc, address)};
    if (dynamic_size)
        arguments[1] = compile_value(dcc, dynamic_size);
}

static void compile_arguments(struct dcc *dcc, struct expr *list, struct dif_action *action)
{
    for (struct dif_expression *next = action_arguments(dcc, action, expr_count(list)); list; list = list->next)
        *next++ = compile_value(dcc, list);
}

static struct dif_action compile_action(struct dcc *dcc, struct expr *call)
{
    struct dif_action action = {.kind = call->value};
    switch (action.kind) {
    case DIF_ACT_PRINTF ... DIF_ACT_FREOPEN: compile_formatted(dcc, call, &action); break;
    case DIF_ACT_CLEAR ... DIF_ACT_DENORMALIZE: compile_aggregation_action(dcc, call, &action); break;
    case DIF_ACT_PRINTA: compile_printa(dcc, call, &action); break;
    case DIF_ACT_PRINT: compile_print(dcc, call, &action); break;
    case DIF_ACT_TRACEMEM: compile_tracemem(dcc, call, &action); break;
    case DIF_ACT_TRACE: require_traceable(dcc, call); __attribute__((fallthrough));
    default: compile_arguments(dcc, call->list, &action);
    }
    return action;
}

struct dif_action compile_statement(struct dcc *dcc, const struct node *statement)
{
    if (statement->kind == NODE_ASSIGN && statement->op == TOKEN_ASSIGN && node_is_aggregation(statement->left))
        return compile_aggregating(dcc, statement);
    const bool has_keys_only = statement->kind == NODE_INDEX && node_is_aggregation(statement);
    struct expr *expr = has_keys_only ? NULL : check_value(dcc, statement);
    if (!expr || expr->kind == EXPR_AGGREGATION)
        dcc_fail(dcc, statement->position, "D_AGG_NULL", "expression has null effect: an aggregation needs a function");
    if (expr->kind != EXPR_ACTION)
        return action_evaluating(dcc, expr);
    if (expr->builtin->kind == BUILTIN_ACTION)
        return compile_action(dcc, expr);
    if (expr->builtin->kind == BUILTIN_AGGREGATING)
        dcc_fail(dcc, expr->position, "D_AGG_FUNC", "%s( ) must be assigned to an aggregation, as in @name = %s(...)",
                 expr->builtin->name, expr->builtin->name);
    struct dif_action action = {.kind = DIF_ACT_TRACE};
    compile_arguments(dcc, expr, &action);
    return action;
}
