/* Inlines and translators are kept as nodes, and checked anew wherever they are used. */
#include "dcc/check/expr.h"

/* The parameters of one expansion, and the EXPR_LETs that compute them, last one first. */
struct expansion {
    struct dcc_binding *bindings;
    struct expr *lets;
};

static void bind(struct dcc *dcc, struct expansion *frame, const char *name, struct expr *value)
{
    if (value->kind != EXPR_CONSTANT && value->kind != EXPR_STRING && value->kind != EXPR_BOUND) {
        struct expr *let = expr_let(dcc, value);
        let->next = frame->lets;
        frame->lets = let;
        value = expr_bound(dcc, let, value->type);
    }
    struct dcc_binding *binding = ARENA_NEW(dcc->nodes, struct dcc_binding);
    *binding = (struct dcc_binding){frame->bindings, name ? name : "", value};
    frame->bindings = binding;
}

static struct expr *close_frame(const struct expansion *frame, struct expr *body)
{
    for (struct expr *let = frame->lets, *outer; let; let = outer) {
        outer = let->next;
        let->next = NULL;
        body = expr_let_in(let, body);
    }
    return body;
}

static struct expr *check_in_frame(struct dcc *dcc, struct position use, bool is_system, const struct expansion *frame,
                                   const struct node *definition)
{
    const struct viewpoint outer = viewpoint_enter(dcc, use, is_system);
    dcc->now.bindings = frame->bindings;
    dcc->now.expansions++;
    struct expr *expr = check_expression(dcc, definition);
    dcc->now.expansions--;
    viewpoint_restore(dcc, outer);
    expr->position = use;
    return expr;
}

/* Stands for any value of its type, while a declaration is checked. */
static struct expr *placeholder(struct dcc *dcc, struct position at, struct type *type)
{
    return expr_new(dcc, EXPR_BOUND, at, type);
}

/* NULL if it does not suit. A translation stays one. */
static struct expr *give_type(struct dcc *dcc, struct type *type, struct expr *value)
{
    if (value->kind == EXPR_TRANSLATED)
        return type_compatible(type, value->type) ? value : NULL;
    if (value->kind == EXPR_ACTION || !expr_is_assignable(type, value))
        return NULL;
    const bool is_place = value->kind == EXPR_VARIABLE || value->kind == EXPR_MEMORY;
    if (type_compatible(type, value->type) && (is_place || value->kind == EXPR_STRING))
        return value;
    return expr_convert_assigned(dcc, type, value);
}

/* ---- Inlines ---- */

struct expr *expand_inline(struct dcc *dcc, struct position at, const struct identifier *identifier,
                           struct expr *arguments)
{
    struct expansion frame = {0};
    for (const struct member *key = identifier->keys; key && arguments; key = key->next, arguments = arguments->next)
        bind(dcc, &frame, key->name, arguments);
    struct expr *body = check_in_frame(dcc, at, identifier->is_system, &frame, identifier->definition);
    struct expr *value = give_type(dcc, identifier->type, body);
    if (!value)
        dcc_fail(dcc, at, "D_OP_INCOMPAT", "inline %s definition uses incompatible types: \"%s\" = \"%s\"",
                 identifier->name, type_name(dcc, identifier->type), expr_type_name(dcc, body));
    return close_frame(&frame, value);
}

void check_inline(struct dcc *dcc, struct position at, struct identifier *identifier)
{
    struct expr *arguments = NULL, **link = &arguments;
    for (const struct member *key = identifier->keys; key; key = key->next) {
        *link = placeholder(dcc, at, key->type);
        link = &(*link)->next;
    }
    const struct expr *value = expand_inline(dcc, at, identifier, arguments);
    identifier->is_constant = value->kind == EXPR_CONSTANT && !identifier->keys;
    identifier->value = value->value;
}

/* ---- Translators ---- */

const char *translator_key(const struct type *output)
{
    return output->name ? output->name : "";
}

static struct expr *expand_member(struct dcc *dcc, struct position at, const struct translator *translator,
                                  const struct expansion *frame, const struct node *definition)
{
    const struct member *member = type_find_member(dcc, translator->output, definition->text);
    if (!member)
        dcc_fail(dcc, definition->position, "D_XLATE_MEMB", "translator member %s is not a member of %s",
                 definition->text, type_name(dcc, translator->output));
    struct expr *body = check_in_frame(dcc, at, translator->is_system, frame, definition->right);
    const bool is_text = type_is_char_array(member->type) && type_is_stringlike(body->type);
    struct expr *value = give_type(dcc, is_text ? BASIC(dcc, STRING) : member->type, body);
    if (!value)
        dcc_fail(dcc, at, "D_XLATE_INCOMPAT",
                 "translator member %s definition uses incompatible types: \"%s\" = \"%s\"", definition->text,
                 type_name(dcc, member->type), expr_type_name(dcc, body));
    return value;
}

void check_translator(struct dcc *dcc, const struct translator *translator)
{
    for (const struct node *definition = translator->members; definition; definition = definition->next) {
        struct expansion frame = {0};
        bind(dcc, &frame, translator->parameter, placeholder(dcc, definition->position, translator->input));
        expand_member(dcc, definition->position, translator, &frame, definition);
    }
}

static const struct translator *find_translator(const struct scope *scope, struct type *output,
                                                const struct expr *input, bool exactly)
{
    const struct translator *translator = map_get_name(&scope->translators, translator_key(type_resolve(output)));
    for (; translator; translator = translator->next) {
        if (type_compatible(translator->output, output) &&
            (exactly ? type_compatible(translator->input, input->type) : expr_is_assignable(translator->input, input)))
            return translator;
    }
    return NULL;
}

struct expr *expr_translate(struct dcc *dcc, struct position at, struct type *output, struct expr *input)
{
    struct type *record = type_is(output, TYPE_POINTER) ? type_element(dcc, output) : output;
    if (expr_is_dynamic(input) || input->kind == EXPR_ACTION)
        return NULL;
    library_require(dcc, at, "translator ", translator_key(type_resolve(record)));
    const struct translator *translator = NULL;
    for (int exactly = 1; exactly >= 0 && !translator; exactly--) {
        translator = find_translator(scope_current(dcc), record, input, exactly);
        if (!translator)
            translator = find_translator(&dcc->system, record, input, exactly);
    }
    if (!translator)
        return NULL;
    struct expr *expr = expr_new(dcc, EXPR_TRANSLATED, at, output);
    expr->translator = translator;
    expr->left = expr_convert_assigned(dcc, translator->input, input);
    return expr;
}

struct expr *expand_translated_member(struct dcc *dcc, struct position at, struct expr *translated,
                                      const struct member *member)
{
    const struct translator *translator = translated->translator;
    const struct node *definition = translator->members;
    while (definition && !streq(definition->text, member->name))
        definition = definition->next;
    if (!definition)
        dcc_fail(dcc, at, "D_XLATE_NOCONV", "translator does not define conversion for member: %s", member->name);
    struct expansion frame = {0};
    bind(dcc, &frame, translator->parameter, translated->left);
    struct expr *value = close_frame(&frame, expand_member(dcc, at, translator, &frame, definition));
    value->is_read_only = true;
    return value;
}

/* ---- Whole structs ---- */

struct filling {
    const struct expr *translated;
    struct expansion frame;
    struct expr *storage; /* an EXPR_LET */
    struct expr *stores;
    const struct node *definition;
};

static void fill_member(struct dcc *dcc, void *argument)
{
    struct filling *filling = argument;
    const struct translator *translator = filling->translated->translator;
    struct expr *value = expr_materialize(
        dcc, expand_member(dcc, filling->translated->position, translator, &filling->frame, filling->definition));
    if (expr_is_dynamic(value))
        return;
    const struct member *member = type_find_member(dcc, translator->output, filling->definition->text);
    struct expr *place = expr_member(dcc, expr_bound(dcc, filling->storage, translator->output), member);
    if (type_is(value->type, TYPE_STRING) && type_is_char_array(place->type))
        place->type = type_sized_string(dcc, type_size(dcc, place->type));
    filling->stores = expr_sequence(dcc, filling->stores, expr_assign(dcc, place, value));
}

struct expr *expr_materialize(struct dcc *dcc, struct expr *expr)
{
    if (expr->kind != EXPR_TRANSLATED || expr_is_dynamic(expr))
        return expr;
    const struct translator *translator = expr->translator;
    struct expr *scratch = expr_new(dcc, EXPR_SCRATCH, expr->position, expr->type);
    scratch->value = type_size(dcc, expr->type);
    struct filling filling = {.translated = expr, .storage = expr_let(dcc, scratch)};
    filling.stores = expr_constant(dcc, expr->position, BASIC(dcc, INT), 0);
    bind(dcc, &filling.frame, translator->parameter, expr->left);

    dcc_enter(dcc, expr->position);
    for (filling.definition = translator->members; filling.definition; filling.definition = filling.definition->next) {
        /* A system library's member that this kernel has no counterpart for stays 0. */
        if (!dcc_try(dcc, fill_member, &filling) && (!translator->is_system || streq(dcc->diagnostic.tag, "D_NESTING")))
            dcc_rethrow(dcc);
    }
    dcc_leave(dcc);
    dcc->diagnostic.hint[0] = '\0';
    struct expr *filled = expr_sequence(dcc, filling.stores, expr_bound(dcc, filling.storage, expr->type));
    return close_frame(&filling.frame, expr_let_in(filling.storage, filled));
}
