/* Calls, checked against the signatures of the built-ins. */
#include "dcc/check/expr.h"

void check_fail_argument(struct dcc *dcc, const char *tag, const char *function, size_t number, const char *expected,
                         const struct expr *argument)
{
    dcc_fail(dcc, argument->position, tag, "%s %s #%zu is incompatible with prototype:\n\tprototype: %s\n\t%9s: %s",
             function, ends_with(function, "]") ? "key" : "argument", number, expected,
             ends_with(function, "]") ? "key" : "argument", expr_type_name(dcc, argument));
}

static const struct builtin *find_function(struct dcc *dcc, const struct node *node)
{
    const struct builtin *builtin = builtin_find(dcc, node->text);
    if (builtin && builtin->kind >= BUILTIN_SUBROUTINE)
        return builtin;
    if (builtin || scope_find_global(dcc, node->position, node->text))
        dcc_fail(dcc, node->position, "D_FUNC_IDKIND", "%s is a variable, and may not be referenced as a function",
                 node->text);
    struct suggestion suggestion = {.wanted = node->text};
    suggestion_offer_all(&suggestion, &dcc->builtins);
    suggestion_hint(dcc, &suggestion, "");
    dcc_fail(dcc, node->position, "D_FUNC_UNDEF", "undefined function name: %s", node->text);
}

static void check_count(struct dcc *dcc, struct position at, const struct builtin *function, size_t given)
{
    size_t fewest = 0, most = 0;
    for (const char *const *parameter = function->parameters; *parameter; parameter++) {
        most = streq(*parameter, "...") ? SIZE_MAX : most + 1;
        fewest += most != SIZE_MAX && **parameter != '?';
    }
    if (given < fewest || given > most)
        dcc_fail(dcc, at, "D_PROTO_LEN", "%s( ) prototype mismatch: %zu arg%s passed, %s%zu expected", function->name,
                 given, given == 1 ? "" : "s",
                 fewest == most   ? ""
                 : given < fewest ? "at least "
                                  : "at most ",
                 given < fewest ? fewest : most);
}

static struct expr *convert_argument(struct dcc *dcc, const struct builtin *function, size_t index, struct expr *given)
{
    const char *parameter = function->parameters[index] + (function->parameters[index][0] == '?');
    if (streq(parameter, "@"))
        return given;
    const bool is_address = streq(parameter, "&");
    if (is_address)
        parameter = "uintptr_t";
    struct type *type = type_from_text(dcc, given->position, parameter);
    if (is_address && expr_is_pointer(given))
        return expr_retype(dcc, given, type);
    if (!expr_is_assignable(type, given))
        check_fail_argument(dcc, "D_PROTO_ARG", arena_printf(dcc->nodes, "%s( )", function->name), index + 1, parameter,
                            given);
    return type_is_integer(type) ? expr_convert(dcc, given, type) : expr_retype(dcc, given, type);
}

static struct expr *convert_arguments(struct dcc *dcc, const struct builtin *function, struct expr *arguments)
{
    struct expr **link = &arguments;
    for (size_t i = 0; *link && !streq(function->parameters[i], "..."); i++) {
        struct expr *rest = (*link)->next;
        *link = convert_argument(dcc, function, i, *link);
        link = &(*link)->next;
        *link = rest;
    }
    return arguments;
}

/* poke() writes as many bytes as its pointer's type has, which becomes a third argument. */
static struct expr *poke_arguments(struct dcc *dcc, struct expr *pointer)
{
    struct expr *value = pointer->next;
    struct type *const type = type_is(pointer->type, TYPE_POINTER) ? type_resolve(pointer->type)->target : NULL;
    if (!type || !(type_is_integer(type) || type_is(type, TYPE_POINTER)))
        check_fail_argument(dcc, "D_PROTO_ARG", "poke( )", 1, "a pointer to an integer or to a pointer", pointer);
    if (!expr_is_assignable(type, value))
        check_fail_argument(dcc, "D_PROTO_ARG", "poke( )", 2, type_name(dcc, type), value);
    value = pointer->next = expr_convert_assigned(dcc, type, value);
    value->next = expr_constant(dcc, value->position, BASIC(dcc, ULONG), type_size(dcc, type));
    return pointer;
}

struct expr *check_call(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    const struct builtin *function = find_function(dcc, node);
    attributes_use(dcc, at, function->name, function->attributes);
    struct expr *arguments = check_list(dcc, node->list);
    check_count(dcc, at, function, expr_count(arguments));

    struct expr *call = expr_new(dcc, function->kind == BUILTIN_SUBROUTINE ? EXPR_CALL : EXPR_ACTION, at,
                                 builtin_type(dcc, at, function));
    call->builtin = function;
    call->value = function->id;
    call->list = call->kind == EXPR_CALL && function->id == DIF_SUBR_POKE ? poke_arguments(dcc, arguments)
                                                                          : convert_arguments(dcc, function, arguments);
    return call;
}
