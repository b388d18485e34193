/* What a name stands for in an expression, with its keys if it is an array of D's own. */
#include <ctype.h>

#include "dcc/check/expr.h"

static bool is_global(const struct node *name)
{
    return name->op != TOKEN_SELF && name->op != TOKEN_THIS;
}

/* A script's own names come first, then the built-in ones, and last the libraries'. */
struct meaning {
    struct identifier *identifier;
    const struct builtin *builtin;
};

static struct meaning look_up(struct dcc *dcc, const struct node *node)
{
    const char *name = scoped_name_split(dcc, node->text).name;
    if (is_global(node) && !map_get_name(&scope_current(dcc)->identifiers, name) && builtin_find(dcc, name))
        return (struct meaning){.builtin = builtin_find(dcc, name)};
    struct identifier *identifier = scope_find_variable(dcc, node->position, node->op, name);
    if (identifier)
        attributes_use(dcc, node->position, name, identifier->attributes);
    return (struct meaning){.identifier = identifier};
}

bool name_is_free(struct dcc *dcc, const struct node *name)
{
    if (!name_is_plain(name->text))
        return false;
    if (!is_global(name))
        return !scope_find_variable(dcc, name->position, name->op, name->text);
    for (const struct dcc_binding *binding = dcc->now.bindings; binding; binding = binding->next) {
        if (streq(binding->name, name->text))
            return false;
    }
    return !map_get_name(&scope_current(dcc)->identifiers, name->text) && !builtin_reserves(dcc, name->text);
}

void name_fail_unknown(struct dcc *dcc, const struct node *node)
{
    struct suggestion suggestion = {.wanted = node->text};
    const char *prefix = scope_prefix(node->op);
    if (is_global(node)) {
        suggestion_offer_all(&suggestion, &dcc->script.identifiers);
        suggestion_offer_all(&suggestion, &dcc->builtins);
        library_offer_names(dcc, &suggestion);
    } else {
        suggestion_offer_all(&suggestion, node->op == TOKEN_SELF ? &dcc->thread_locals : &dcc->clause_locals);
    }
    suggestion_hint(dcc, &suggestion, prefix);
    if (node->op != TOKEN_SELF && map_get_name(&dcc->thread_locals, node->text))
        dcc_hint(dcc, "did you mean 'self->%s'?", node->text);
    if (node->op != TOKEN_THIS && map_get_name(&dcc->clause_locals, node->text))
        dcc_hint(dcc, "did you mean 'this->%s'?", node->text);
    dcc_fail(dcc, node->position, "D_IDENT_UNDEF", "failed to resolve %s%s: Unknown variable name", prefix, node->text);
}

/* Only a name in capitals is looked for, so that a script's own variables never make us read the kernel's types. */
static struct type *find_kernel_enumerator(struct dcc *dcc, const struct node *node, int64_t *value)
{
    bool in_capitals = is_global(node);
    for (const char *letter = node->text; *letter; letter++)
        in_capitals &= !islower((unsigned char)*letter);
    return in_capitals ? type_of_kernel_enumerator(dcc, node->text, value) : NULL;
}

static struct expr *check_kernel_enumerator(struct dcc *dcc, const struct node *node)
{
    int64_t value = 0;
    struct type *type = find_kernel_enumerator(dcc, node, &value);
    if (!type)
        name_fail_unknown(dcc, node);
    return expr_constant(dcc, node->position, type, value);
}

bool name_is_unknown(struct dcc *dcc, const struct node *name)
{
    if (!name_is_free(dcc, name))
        return false;
    const struct meaning meaning = look_up(dcc, name);
    int64_t value;
    return !meaning.builtin && !meaning.identifier && !find_kernel_enumerator(dcc, name, &value);
}

bool name_is_provided_array(struct dcc *dcc, const struct node *name)
{
    const struct meaning meaning = look_up(dcc, name);
    if (meaning.builtin)
        return meaning.builtin->kind == BUILTIN_ARRAY;
    return meaning.identifier && meaning.identifier->is_system && meaning.identifier->keys &&
           type_is_record(meaning.identifier->type);
}

static struct expr *builtin_value(struct dcc *dcc, struct position at, const struct builtin *builtin)
{
    attributes_use(dcc, at, builtin->name, builtin->attributes);
    const enum expr_kind kind = builtin->kind == BUILTIN_CONSTANT ? EXPR_CONSTANT : EXPR_BUILTIN;
    struct expr *expr = expr_new(dcc, kind, at, type_from_text(dcc, at, builtin->type));
    expr->value = builtin->id;
    expr->is_read_only = kind == EXPR_BUILTIN;
    return expr;
}

static struct expr *copy_parameter(struct dcc *dcc, const struct node *node)
{
    for (const struct dcc_binding *binding = dcc->now.bindings; binding && is_global(node); binding = binding->next) {
        if (streq(binding->name, node->text)) {
            struct expr *copy = expr_new(dcc, EXPR_BOUND, node->position, NULL);
            *copy = *binding->value;
            copy->position = node->position;
            copy->next = NULL;
            return copy;
        }
    }
    return NULL;
}

struct expr *check_name(struct dcc *dcc, const struct node *node)
{
    const struct position at = node->position;
    struct expr *parameter = copy_parameter(dcc, node);
    if (parameter)
        return parameter;
    if (is_global(node) && scoped_name_split(dcc, node->text).scope)
        return check_symbol(dcc, node, true);

    const struct meaning meaning = look_up(dcc, node);
    if (meaning.builtin) {
        if (meaning.builtin->kind != BUILTIN_VARIABLE && meaning.builtin->kind != BUILTIN_CONSTANT)
            dcc_fail(dcc, at, "D_IDENT_BADREF", "%s '%s' may not be referenced as scalar",
                     builtin_kind_name(meaning.builtin), node->text);
        return builtin_value(dcc, at, meaning.builtin);
    }
    struct identifier *identifier = meaning.identifier;
    if (!identifier)
        return check_kernel_enumerator(dcc, node);
    if (identifier->keys)
        dcc_fail(dcc, at, "D_IDENT_BADREF", "associative array '%s' may not be referenced as scalar", node->text);
    if (identifier->is_constant)
        return expr_constant(dcc, at, identifier->type, identifier->value);
    if (identifier->kind == IDENTIFIER_INLINE)
        return expand_inline(dcc, at, identifier, NULL);
    return expr_variable(dcc, at, identifier, NULL);
}

/* ---- Keys ---- */

struct member *check_first_keys(struct dcc *dcc, const char *name, const struct expr *keys)
{
    struct member *signature = NULL, **link = &signature;
    for (size_t number = 1; keys; keys = keys->next, number++) {
        const bool is_recorded = keys->kind == EXPR_ACTION && keys->builtin->kind == BUILTIN_RECORDER && *name == '@';
        if (expr_is_dynamic(keys) || (type_size(dcc, keys->type) == 0 && !is_recorded))
            dcc_fail(dcc, keys->position, "D_KEY_TYPE", "%s expression may not be used as %s index: key #%zu",
                     expr_type_name(dcc, keys), *name == '@' ? "aggregation" : "associative array", number);
        *link = ARENA_NEW(&dcc->arena, struct member);
        (*link)->type = type_is_char_array(keys->type) ? BASIC(dcc, STRING) : keys->type;
        link = &(*link)->next;
    }
    return signature;
}

void check_keys(struct dcc *dcc, struct position at, const char *name, const struct member *signature,
                const struct expr *keys)
{
    const size_t given = expr_count(keys);
    size_t expected = 0;
    for (const struct member *key = signature; key; key = key->next)
        expected++;
    if (given != expected)
        dcc_fail(dcc, at, "D_PROTO_LEN", "%s[ ] prototype mismatch: %zu key%s passed, %zu expected", name, given,
                 given == 1 ? "" : "s", expected);
    for (size_t number = 1; keys && signature; keys = keys->next, signature = signature->next, number++) {
        if (!expr_is_assignable(signature->type, keys))
            check_fail_argument(dcc, "D_PROTO_ARG", arena_printf(dcc->nodes, "%s[ ]", name), number,
                                type_name(dcc, signature->type), keys);
    }
}

/* Like a variable, a key that was never declared keeps all of an integer. */
static struct expr *convert_keys(struct dcc *dcc, const struct identifier *array, struct expr *keys)
{
    struct expr *converted = NULL, **link = &converted;
    for (const struct member *key = array->keys; key && keys; key = key->next) {
        struct expr *given = keys;
        keys = keys->next;
        *link = array->is_implicit ? expr_retype(dcc, given, key->type) : expr_convert_assigned(dcc, key->type, given);
        link = &(*link)->next;
    }
    *link = NULL;
    return converted;
}

struct expr *check_element(struct dcc *dcc, struct position at, struct identifier *array, struct expr *keys)
{
    check_keys(dcc, at, array->name, array->keys, keys);
    keys = convert_keys(dcc, array, keys);
    return array->kind == IDENTIFIER_INLINE ? expand_inline(dcc, at, array, keys) : expr_variable(dcc, at, array, keys);
}

static struct expr *check_register(struct dcc *dcc, const struct node *node, const struct builtin *array)
{
    const struct member index = {.type = BASIC(dcc, UINT)};
    struct expr *expr = builtin_value(dcc, node->position, array);
    expr->left = check_list(dcc, node->list);
    check_keys(dcc, node->position, array->name, &index, expr->left);
    return expr;
}

struct expr *check_named_element(struct dcc *dcc, const struct node *node)
{
    const struct node *name = node->left;
    if (copy_parameter(dcc, name))
        return NULL;
    if (scoped_name_split(dcc, name->text).scope) {
        struct identifier *const stand_in = symbol_stand_in(dcc, name);
        return stand_in && stand_in->keys ? check_element(dcc, node->position, stand_in, check_list(dcc, node->list))
                                          : NULL;
    }
    const struct meaning meaning = look_up(dcc, name);
    if (meaning.builtin && meaning.builtin->kind == BUILTIN_ARRAY)
        return meaning.builtin->id == DIF_VAR_ARGS ? check_probe_argument(dcc, node)
                                                   : check_register(dcc, node, meaning.builtin);
    if (!meaning.identifier || !meaning.identifier->keys)
        return NULL;
    return check_element(dcc, node->position, meaning.identifier, check_list(dcc, node->list));
}
