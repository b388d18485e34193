/* Declarations at the top level: variables, typedefs, the types of symbols, inlines and translators. */
#include "dcc/check/expr.h"

/* ---- Variables, typedefs and externs ---- */

static bool same_keys(const struct member *a, const struct member *b)
{
    for (; a && b; a = a->next, b = b->next) {
        if (!type_compatible(a->type, b->type))
            return false;
    }
    return !a && !b;
}

static void check_global_name(struct dcc *dcc, const struct declarator *declarator)
{
    if (builtin_reserves(dcc, declarator->name))
        dcc_fail(dcc, declarator->position, "D_DECL_IDRED", "built-in identifier redeclared: %s", declarator->name);
    if (map_get_name(&scope_current(dcc)->typedefs, declarator->name))
        dcc_fail(dcc, declarator->position, "D_DECL_IDRED", "typedef identifier redeclared: %s", declarator->name);
}

static void declare_variable(struct dcc *dcc, enum token_kind scope, const struct declarator *declarator)
{
    const struct position at = declarator->position;
    const char *name = declarator->name;
    const struct type *resolved = type_resolve(declarator->type);
    struct member *keys = resolved->kind == TYPE_ASSOCIATIVE ? resolved->members : NULL;
    struct type *type = keys ? resolved->target : declarator->type;
    if (resolved->kind == TYPE_ARRAY && resolved->count == 0)
        dcc_fail(dcc, at, "D_DECL_ARRNULL", "array declaration requires array dimension or tuple signature: %s", name);
    if (keys && scope == TOKEN_THIS)
        dcc_fail(dcc, at, "D_DECL_LOCASSC", "associative arrays may not be declared as local variables: %s", name);
    if (scope != TOKEN_SELF && scope != TOKEN_THIS)
        check_global_name(dcc, declarator);
    type_require_complete(dcc, at, type, "object", name);

    const struct identifier *previous = scope_find_variable(dcc, at, scope, name);
    if (!previous || previous->is_system != dcc->in_system_library)
        scope_add_variable(dcc, scope, name, type, keys);
    else if (previous->kind != IDENTIFIER_VARIABLE || !type_compatible(previous->type, type) ||
             !same_keys(previous->keys, keys))
        dcc_fail(dcc, at, "D_DECL_IDRED", "identifier redeclared: %s\n\t current: %s%s\n\tprevious: %s%s", name,
                 type_name(dcc, type), keys ? " []" : "", type_name(dcc, previous->type), previous->keys ? " []" : "");
}

static void declare_typedef(struct dcc *dcc, const struct declarator *declarator)
{
    struct scope *scope = scope_current(dcc);
    const char *name = declarator->name;
    struct type *previous = map_get_name(&scope->typedefs, name);
    if (map_get_name(&scope->identifiers, name))
        dcc_fail(dcc, declarator->position, "D_DECL_IDRED", "global variable identifier redeclared: %s", name);
    if (previous && !type_compatible(previous, declarator->type))
        dcc_fail(dcc, declarator->position, "D_DECL_IDRED", "typedef redeclared: %s", name);
    struct type *type = type_new(dcc, TYPE_TYPEDEF, name, declarator->type);
    type_limit_depth(dcc, declarator->position, type);
    map_put_name(&scope->typedefs, name, type);
}

static void declare_extern(struct dcc *dcc, const struct declarator *declarator)
{
    struct map *externs = &scope_current(dcc)->externs;
    struct type *previous = map_get_name(externs, declarator->name);
    if (previous && !type_compatible(previous, declarator->type))
        dcc_fail(dcc, declarator->position, "D_DECL_IDRED",
                 "identifier redeclared: `%s\n\t current: %s\n\tprevious: %s", declarator->name,
                 type_name(dcc, declarator->type), type_name(dcc, previous));
    map_put_name(externs, declarator->name, declarator->type);
}

static void declare(struct dcc *dcc, enum token_kind storage, const struct declarator *declarator)
{
    const bool is_function = type_is(declarator->type, TYPE_FUNCTION);
    if (!name_is_plain(declarator->name))
        dcc_fail(dcc, declarator->position, "D_DECL_SCOPE",
                 "D scoping operator may not be used in a declaration name (%s)", declarator->name);
    if (storage == TOKEN_TYPEDEF)
        declare_typedef(dcc, declarator);
    else if (storage == TOKEN_EXTERN || is_function)
        declare_extern(dcc, declarator);
    else if (storage == TOKEN_AUTO || storage == TOKEN_REGISTER || storage == TOKEN_STATIC)
        dcc_fail(dcc, declarator->position, "D_DECL_BADCLASS", "specified storage class not appropriate in D");
    else
        declare_variable(dcc, storage, declarator);
}

/* Of a header's inline function. */
static void skip_function_body(struct lexer *lexer)
{
    size_t depth = 0;
    do {
        if (lexer_at(lexer, TOKEN_END))
            lexer_syntax_error(lexer);
        const enum token_kind kind = lexer_next(lexer).kind;
        depth += (kind == TOKEN_OPEN_BRACE) - (kind == TOKEN_CLOSE_BRACE);
    } while (depth);
}

void parse_declaration(struct lexer *lexer)
{
    const struct specifiers specifiers = parse_specifiers(lexer);
    if (lexer_accept(lexer, TOKEN_SEMICOLON)) {
        if (!specifiers.has_tag)
            dcc_fail(lexer->dcc, specifiers.position, "D_DECL_USELESS", "useless declaration");
        return;
    }
    do {
        const struct declarator declarator = parse_declarator(lexer, specifiers.type);
        if (!declarator.name)
            lexer_syntax_error(lexer);
        if (declarator.position.file && type_is(declarator.type, TYPE_FUNCTION) && lexer_at(lexer, TOKEN_OPEN_BRACE)) {
            skip_function_body(lexer);
            return;
        }
        if (lexer_at(lexer, TOKEN_ASSIGN))
            dcc_hint(lexer->dcc, "a declaration takes no value: assign it in BEGIN, or use inline for a constant");
        if (!lexer_at(lexer, TOKEN_COMMA) && !lexer_at(lexer, TOKEN_SEMICOLON))
            lexer_syntax_error(lexer);
        declare(lexer->dcc, specifiers.storage, &declarator);
    } while (lexer_accept(lexer, TOKEN_COMMA));
    lexer_expect(lexer, TOKEN_SEMICOLON);
}

/* ---- Inlines ---- */

static struct identifier *inline_new(struct dcc *dcc, const struct declarator *declarator)
{
    const struct position at = declarator->position;
    const char *name = declarator->name;
    const struct type *resolved = type_resolve(declarator->type);
    if (!name)
        dcc_fail(dcc, at, "D_DECL_USELESS", "inline declaration requires a name");
    if (!name_is_plain(name))
        dcc_fail(dcc, at, "D_DECL_SCOPE", "D scoping operator may not be used in a declaration name (%s)", name);
    if (map_get_name(&scope_current(dcc)->identifiers, name) || builtin_reserves(dcc, name))
        dcc_fail(dcc, at, "D_DECL_IDRED", "identifier redefined: %s", name);
    if (resolved->kind == TYPE_ARRAY)
        dcc_fail(dcc, at, "D_DECL_ARRNULL", "inline declaration %s: %s",
                 resolved->count ? "cannot be of scalar array type" : "requires array tuple signature", name);
    if (resolved->kind == TYPE_VOID || resolved->kind == TYPE_FUNCTION)
        dcc_fail(dcc, at, "D_DECL_VOIDOBJ", "cannot declare void inline: %s", name);

    const bool has_keys = resolved->kind == TYPE_ASSOCIATIVE;
    struct identifier *identifier =
        identifier_new(dcc, IDENTIFIER_INLINE, name, has_keys ? resolved->target : declarator->type);
    identifier->keys = has_keys ? resolved->members : NULL;
    return identifier;
}

void parse_inline(struct lexer *lexer)
{
    struct dcc *dcc = lexer->dcc;
    lexer_expect(lexer, TOKEN_INLINE);
    const struct specifiers specifiers = parse_specifiers(lexer);
    if (specifiers.storage)
        dcc_fail(dcc, specifiers.position, "D_DECL_BADCLASS",
                 "specified storage class not appropriate for inline declaration");
    const struct declarator declarator = parse_declarator(lexer, specifiers.type);
    lexer_expect(lexer, TOKEN_ASSIGN);
    struct identifier *identifier = inline_new(dcc, &declarator);
    identifier->definition = parse_assignment(lexer);
    lexer_expect(lexer, TOKEN_SEMICOLON);
    check_inline(dcc, declarator.position, identifier);
    map_put_name(&scope_current(dcc)->identifiers, identifier->name, identifier);
}

/* ---- Translators ---- */

static struct node *parse_translator_members(struct lexer *lexer)
{
    struct node *members = NULL, **link = &members;
    lexer_expect(lexer, TOKEN_OPEN_BRACE);
    while (!lexer_accept(lexer, TOKEN_CLOSE_BRACE)) {
        const struct token name = lexer_expect_word(lexer);
        lexer_expect(lexer, TOKEN_ASSIGN);
        *link = node_new(lexer->dcc, NODE_ASSIGN, &name);
        (*link)->right = parse_assignment(lexer);
        link = &(*link)->next;
        lexer_expect(lexer, TOKEN_SEMICOLON);
    }
    return members;
}

static void add_translator(struct dcc *dcc, struct position at, struct translator *translator)
{
    const struct type *output = type_complete(dcc, translator->output);
    if (output->incomplete)
        dcc_fail(dcc, at, "D_XLATE_SOU", "incomplete struct/union/enum %s", type_name(dcc, translator->output));
    if (!type_is_record(translator->output))
        dcc_fail(dcc, at, "D_XLATE_SOU", "translator output type must be a struct or union");

    struct map *translators = &scope_current(dcc)->translators;
    const char *key = translator_key(output);
    translator->next = map_get_name(translators, key);
    for (const struct translator *other = translator->next; other; other = other->next) {
        if (type_compatible(other->output, translator->output) && type_compatible(other->input, translator->input))
            dcc_fail(dcc, at, "D_XLATE_REDECL", "translator from %s to %s has already been declared",
                     type_name(dcc, translator->input), type_name(dcc, translator->output));
    }
    /* A system library's members are checked as they are used: one that misfits this kernel spoils no other. */
    if (!translator->is_system)
        check_translator(dcc, translator);
    map_put_name(translators, key, translator);
}

void parse_translator(struct lexer *lexer)
{
    struct dcc *dcc = lexer->dcc;
    const struct position at = lexer_expect(lexer, TOKEN_TRANSLATOR).position;
    struct translator *translator = ARENA_NEW(&dcc->arena, struct translator);
    translator->is_system = dcc->in_system_library;
    translator->output = parse_type_name(lexer);
    lexer_expect(lexer, TOKEN_LT);
    const struct declarator input = parse_declarator(lexer, parse_specifiers(lexer).type);
    if (!input.name)
        lexer_syntax_error(lexer);
    translator->input = input.type;
    translator->parameter = input.name;
    lexer_expect(lexer, TOKEN_GT);
    translator->members = parse_translator_members(lexer);
    lexer_expect(lexer, TOKEN_SEMICOLON);
    add_translator(dcc, at, translator);
}
