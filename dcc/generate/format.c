/* Format strings, checked against their arguments or an aggregation's keys. */
#include "dif/format.h"

#include "dcc/generate/action.h"

/* The conversion that is being matched, for messages. */
struct matching {
    const char *function;
    struct position position;
    const struct dif_conversion *conversion;
    size_t number;
};

static struct dif_format parse_format(struct dcc *dcc, const struct expr *string)
{
    struct dif_format format;
    struct error err;
    if (!*string->text)
        dcc_fail(dcc, string->position, "D_PRINTF_FMT_EMPTY", "format string is empty");
    if (!dif_format_parse(dcc->nodes, string->text, &format, &err))
        dcc_fail(dcc, string->position, "D_SYNTAX", "%s", err.message);
    return format;
}

/* NULL if the type suits the conversion, or else what would. */
static const char *misfit(struct dcc *dcc, const struct dif_conversion *conversion, struct type *type)
{
    if (type_is_stack(type) && type_is_integer(type))
        type = BASIC(dcc, STACK);
    const bool is_address = type_is_scalar(type);
    switch (conversion->takes) {
    case DIF_FORMAT_INTEGER:
        if (strchr("ouxX", conversion->letter))
            return is_address ? NULL : "pointer or integer";
        return type_is_integer(type) ? NULL : "char, short, int, long, or long long";
    case DIF_FORMAT_POINTER: return is_address || type_is(type, TYPE_ARRAY) ? NULL : "pointer or integer";
    case DIF_FORMAT_ADDRESS: return is_address || type == BASIC(dcc, SYMBOL) ? NULL : "pointer or integer";
    case DIF_FORMAT_USER_ADDRESS: return is_address || type == BASIC(dcc, USER_SYMBOL) ? NULL : "pointer or integer";
    case DIF_FORMAT_FLOAT: return type_is(type, TYPE_FLOAT) ? NULL : "float, double, or long double";
    case DIF_FORMAT_STRING: return type_is_stringlike(type) ? NULL : "char [] or string (or use stringof)";
    case DIF_FORMAT_STACK: return type == BASIC(dcc, STACK) ? NULL : "stack";
    default:
        return type_is(type, TYPE_ARRAY) && type_is_integer(type_element(dcc, type)) &&
                       type_size(dcc, type_element(dcc, type)) == sizeof(int32_t)
                   ? NULL
                   : "wchar_t []";
    }
}

static void require_fit(struct dcc *dcc, const struct matching *matching, struct position at, const char *what,
                        struct type *type)
{
    const char *expected = misfit(dcc, matching->conversion, type);
    if (expected)
        dcc_fail(dcc, at, "D_PRINTF_ARG_TYPE",
                 "%s( ) %s is incompatible with conversion #%zu prototype:\n\tconversion: %%%s\n\t prototype: %s\n\t  "
                 "argument: %s",
                 matching->function, what, matching->number, matching->conversion->name, expected,
                 type_name(dcc, type));
}

static _Noreturn void fail_missing(struct dcc *dcc, const struct matching *matching, const char *tag, const char *what)
{
    dcc_fail(dcc, matching->position, tag,
             "%s( ) prototype mismatch: conversion #%zu (%%%s) is missing a corresponding %s", matching->function,
             matching->number, matching->conversion->name, what);
}

static size_t count_stars(const struct dif_conversion *conversion)
{
    return !!(conversion->flags & DIF_FORMAT_STAR_WIDTH) + !!(conversion->flags & DIF_FORMAT_STAR_PRECISION);
}

/* `type` is NULL if the arguments have run out. */
static void require_star(struct dcc *dcc, const struct matching *matching, struct type *type)
{
    if (!type)
        fail_missing(dcc, matching, "D_PRINTF_DYN_PROTO", "\"*\" argument");
    if (!type_is_integer(type))
        dcc_fail(dcc, matching->position, "D_PRINTF_DYN_TYPE",
                 "%s( ) conversion #%zu (%%%s) needs an int for its \"*\", and is given %s", matching->function,
                 matching->number, matching->conversion->name, type_name(dcc, type));
}

/* ---- printf(), system() and freopen() ---- */

static struct dif_expression compile_converted(struct dcc *dcc, const struct matching *matching, size_t number,
                                               struct expr *argument)
{
    if (!argument)
        fail_missing(dcc, matching, "D_PRINTF_ARG_PROTO", "value argument");
    require_fit(dcc, matching, argument->position, arena_printf(dcc->nodes, "argument #%zu", number),
                expr_is_dynamic(argument) ? BASIC(dcc, DYNAMIC) : argument->type);
    if (matching->conversion->takes == DIF_FORMAT_STRING)
        return compile_text(dcc, argument);
    if (matching->conversion->takes == DIF_FORMAT_POINTER)
        argument = expr_retype(dcc, argument, type_is(argument->type, TYPE_ARRAY) ? BASIC(dcc, ULONG) : argument->type);
    return compile_value(dcc, argument);
}

void compile_formatted(struct dcc *dcc, const struct expr *call, struct dif_action *action)
{
    const struct expr *string = call->list;
    struct matching matching = {.function = call->builtin->name, .position = string->position};
    if (string->kind != EXPR_STRING)
        check_fail_argument(dcc, "D_PRINTF_ARG_FMT", arena_printf(dcc->nodes, "%s( )", matching.function), 1,
                            "string constant", string);
    if (action->kind == DIF_ACT_FREOPEN && streq(string->text, "."))
        dcc_fail(dcc, string->position, "D_FREOPEN_INVALID", "freopen( ) argument #1 cannot be \".\"");
    const bool restores_output = action->kind == DIF_ACT_FREOPEN && !*string->text;
    const struct dif_format format = restores_output ? (struct dif_format){0} : parse_format(dcc, string);
    action->format = string->text;

    struct expr *argument = string->next;
    struct dif_expression *compiled = action_arguments(dcc, action, expr_count(argument));
    size_t used = 0;
    while (matching.number < format.count) {
        matching.conversion = &format.conversions[matching.number++];
        if (matching.conversion->flags & DIF_FORMAT_VALUE)
            dcc_fail(dcc, string->position, "D_PRINTF_AGG_CONV",
                     "%%@ conversion requires an aggregation and is not for use with %s( )", matching.function);
        for (size_t stars = count_stars(matching.conversion); stars > 0; stars--, argument = argument->next) {
            require_star(dcc, &matching, argument ? argument->type : NULL);
            compiled[used++] = compile_value(dcc, argument);
        }
        const struct dif_expression value = compile_converted(dcc, &matching, used + 2, argument);
        compiled[used++] = value;
        argument = argument->next;
    }
    if (argument)
        dcc_fail(dcc, argument->position, "D_PRINTF_ARG_EXTRA",
                 "%s( ) prototype mismatch: only %zu arguments required by this format string", matching.function,
                 used + 1);
}

/* ---- printa() ---- */

void check_printa_format(struct dcc *dcc, const struct expr *string, const struct dcc_aggregation *aggregation)
{
    const struct dif_format format = parse_format(dcc, string);
    struct matching matching = {.function = "printa", .position = string->position};
    const struct member *key = aggregation->keys;
    while (matching.number < format.count) {
        matching.conversion = &format.conversions[matching.number++];
        for (size_t stars = count_stars(matching.conversion); stars > 0; stars--, key = key->next)
            require_star(dcc, &matching, key ? key->type : NULL);
        if (matching.conversion->flags & DIF_FORMAT_VALUE) {
            require_fit(dcc, &matching, string->position, "aggregating function", type_standard(dcc, "int64_t"));
            continue;
        }
        if (!key) {
            dcc_hint(dcc, "%%@%s converts the aggregation's value", matching.conversion->name);
            fail_missing(dcc, &matching, "D_PRINTF_ARG_PROTO", "aggregation key");
        }
        const bool is_pointer_as_text =
            matching.conversion->takes == DIF_FORMAT_STRING && type_is(key->type, TYPE_POINTER);
        require_fit(dcc, &matching, string->position, "aggregation key",
                    is_pointer_as_text ? BASIC(dcc, ULONG) : key->type);
        key = key->next;
    }
}
