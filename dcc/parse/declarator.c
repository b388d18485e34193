/* Declaration specifiers and declarators, by C's grammar. */
#include "dcc/check/expr.h"

/* ---- Specifiers ---- */

struct type_words {
    uint32_t shorts, longs, signeds, unsigneds;
    struct type *base;
    bool base_is_keyword;
};

bool parse_at_type(struct lexer *lexer)
{
    const struct token *token = lexer_peek(lexer);
    if (token->kind != TOKEN_IDENTIFIER)
        return token->kind >= TOKEN_CHAR && token->kind <= TOKEN_VOLATILE;
    return scope_find_typedef(lexer->dcc, token->position, token->text);
}

static struct type *keyword_type(struct dcc *dcc, enum token_kind kind)
{
    switch (kind) {
    case TOKEN_CHAR: return BASIC(dcc, CHAR);
    case TOKEN_INT: return BASIC(dcc, INT);
    case TOKEN_FLOAT: return BASIC(dcc, FLOAT);
    case TOKEN_DOUBLE: return BASIC(dcc, DOUBLE);
    case TOKEN_VOID: return BASIC(dcc, VOID);
    case TOKEN_BOOL: return BASIC(dcc, BOOL);
    case TOKEN_STRING_TYPE: return BASIC(dcc, STRING);
    default: return NULL;
    }
}

static void count_modifier(struct dcc *dcc, const struct token *token, uint32_t *count, uint32_t most)
{
    if (++*count > most)
        dcc_fail(dcc, token->position, "D_DECL_COMBO",
                 "the attribute '%s' may only be used at most %s in a declaration", token->text,
                 most == 1 ? "once" : "twice");
}

static bool has_modifier(const struct type_words *words)
{
    return words->shorts || words->longs || words->signeds || words->unsigneds;
}

static void check_modifiers(struct dcc *dcc, struct position at, const struct type_words *words)
{
    const struct type *base = words->base_is_keyword ? words->base : NULL;
    const bool is_integer = !words->base || base == BASIC(dcc, INT), is_char = base == BASIC(dcc, CHAR);
    const bool has_size = words->shorts || words->longs, has_sign = words->signeds || words->unsigneds;
    if (is_char && has_size)
        dcc_fail(dcc, at, "D_DECL_CHARATTR", "invalid type declaration: short and long may not be used with char type");
    if (base == BASIC(dcc, VOID))
        dcc_fail(dcc, at, "D_DECL_VOIDATTR", "invalid type declaration: attributes may not be used with void type");
    if (has_sign && !is_integer && !is_char)
        dcc_fail(dcc, at, "D_DECL_SIGNINT",
                 "invalid type declaration: signed and unsigned may only be used with integer type");
    if (has_size && !is_integer && (base != BASIC(dcc, DOUBLE) || words->shorts))
        dcc_fail(dcc, at, "D_DECL_LONGINT",
                 "invalid type declaration: long and long long may only be used with integer or floating-point type");
    if ((words->shorts && words->longs) || (words->signeds && words->unsigneds))
        dcc_fail(dcc, at, "D_UNKNOWN", "failed to resolve type %s: Unknown type name",
                 words->shorts && words->longs ? "short long" : "signed unsigned");
}

static struct type *combine_words(struct dcc *dcc, struct position at, const struct type_words *words)
{
    if (!has_modifier(words))
        return words->base ? words->base : BASIC(dcc, INT);
    check_modifiers(dcc, at, words);
    const bool is_unsigned = words->unsigneds;
    if (words->base == BASIC(dcc, DOUBLE))
        return BASIC(dcc, LDOUBLE);
    if (words->base == BASIC(dcc, CHAR))
        return is_unsigned ? BASIC(dcc, UCHAR) : BASIC(dcc, SCHAR);
    if (words->shorts)
        return is_unsigned ? BASIC(dcc, USHORT) : BASIC(dcc, SHORT);
    if (words->longs == 2)
        return is_unsigned ? BASIC(dcc, ULLONG) : BASIC(dcc, LLONG);
    if (words->longs)
        return is_unsigned ? BASIC(dcc, ULONG) : BASIC(dcc, LONG);
    return is_unsigned ? BASIC(dcc, UINT) : BASIC(dcc, INT);
}

/* In `self x;` the word is the variable, and the type int. */
static bool at_declared_name(const struct lexer *lexer)
{
    struct lexer ahead = *lexer;
    ahead.skimming = true;
    lexer_next(&ahead);
    return lexer_at(&ahead, TOKEN_SEMICOLON) || lexer_at(&ahead, TOKEN_COMMA) || lexer_at(&ahead, TOKEN_OPEN_BRACKET);
}

static bool accept_typedef(struct lexer *lexer, const struct specifiers *specifiers, struct type_words *words)
{
    const struct token *token = lexer_peek(lexer);
    if (words->base || has_modifier(words) || (specifiers->storage && at_declared_name(lexer)))
        return false;
    words->base = scope_find_typedef(lexer->dcc, token->position, token->text);
    if (!words->base) {
        const char *cause = lexer->dcc->types.cause.message;
        dcc_hint(lexer->dcc, "'%s' is not the name of a type%s%s", token->text, *cause ? ": " : "", cause);
        return false;
    }
    lexer_next(lexer);
    return true;
}

static bool accept_specifier(struct lexer *lexer, struct specifiers *specifiers, struct type_words *words)
{
    struct dcc *dcc = lexer->dcc;
    const struct token *token = lexer_peek(lexer);
    const bool is_tag = token->kind == TOKEN_STRUCT || token->kind == TOKEN_UNION || token->kind == TOKEN_ENUM;
    if (token->kind == TOKEN_IDENTIFIER)
        return accept_typedef(lexer, specifiers, words);
    if (token->kind < TOKEN_AUTO || token->kind > TOKEN_INLINE)
        return false;
    if (words->base && (is_tag || keyword_type(dcc, token->kind)))
        dcc_fail(dcc, token->position, "D_DECL_COMBO", "invalid type combination");
    if (is_tag) {
        specifiers->has_tag = true;
        words->base = parse_tagged_type(lexer);
        return true;
    }

    if (token->kind <= TOKEN_THIS) {
        if (specifiers->storage)
            dcc_fail(dcc, token->position, "D_DECL_CLASS", "only one storage class allowed in a declaration");
        specifiers->storage = token->kind;
    } else if (keyword_type(dcc, token->kind)) {
        words->base = keyword_type(dcc, token->kind);
        words->base_is_keyword = true;
    } else if (token->kind == TOKEN_SHORT) {
        count_modifier(dcc, token, &words->shorts, 1);
    } else if (token->kind == TOKEN_LONG) {
        count_modifier(dcc, token, &words->longs, 2);
    } else if (token->kind == TOKEN_SIGNED) {
        count_modifier(dcc, token, &words->signeds, 1);
    } else if (token->kind == TOKEN_UNSIGNED) {
        count_modifier(dcc, token, &words->unsigneds, 1);
    }
    lexer_next(lexer);
    return true;
}

bool parse_at_unknown_type(struct lexer *lexer)
{
    if (!lexer_at(lexer, TOKEN_IDENTIFIER))
        return false;
    struct lexer ahead = *lexer;
    ahead.skimming = true;
    lexer_next(&ahead);
    while (lexer_accept(&ahead, TOKEN_MUL))
        continue;
    return lexer_at(&ahead, TOKEN_IDENTIFIER) && !parse_at_type(lexer);
}

void parse_fail_unknown_type(struct lexer *lexer)
{
    struct dcc *const dcc = lexer->dcc;
    const struct token word = *lexer_peek(lexer);
    parse_at_type(lexer);
    if (dcc->types.cause.message[0])
        dcc_hint(dcc, "%s", dcc->types.cause.message);
    else if (name_is_plain(word.text) && type_from_host(dcc, "", word.text, DCC_TYPE_STRUCT, false))
        dcc_hint(dcc, "did you mean 'struct %s'?", word.text);
    dcc_fail(dcc, word.position, "D_SYNTAX", "unknown type %s", word.text);
}

struct specifiers parse_specifiers(struct lexer *lexer)
{
    struct specifiers specifiers = {.position = lexer_peek(lexer)->position};
    struct type_words words = {0};
    if (!accept_specifier(lexer, &specifiers, &words)) {
        if (lexer_at(lexer, TOKEN_IDENTIFIER))
            parse_fail_unknown_type(lexer);
        lexer_syntax_error(lexer);
    }
    while (accept_specifier(lexer, &specifiers, &words))
        continue;
    if (parse_at_unknown_type(lexer) && !words.base && !has_modifier(&words))
        parse_fail_unknown_type(lexer);
    specifiers.type = combine_words(lexer->dcc, specifiers.position, &words);
    return specifiers;
}

void type_require_complete(struct dcc *dcc, struct position at, struct type *type, const char *what, const char *name)
{
    const struct type *resolved = type_complete(dcc, type);
    if (resolved->kind == TYPE_VOID || resolved->kind == TYPE_FUNCTION)
        dcc_fail(dcc, at, "D_DECL_VOIDOBJ", "cannot have void %s: %s", what, name);
    if (resolved->kind == TYPE_ASSOCIATIVE)
        dcc_fail(dcc, at, "D_DECL_DYNOBJ", "cannot have dynamic %s: %s", what, name);
    if (resolved->incomplete)
        dcc_fail(dcc, at, "D_DECL_INCOMPLETE", "incomplete struct/union/enum %s: %s", type_name(dcc, type), name);
}

/* ---- Parameters ---- */

static const char *const parameter_owners[] = {"function", "array", "probe"};

/* NULL for the void of an empty list. */
static struct member *parse_parameter(struct lexer *lexer, enum parameter_use use, size_t number)
{
    struct dcc *dcc = lexer->dcc;
    const struct specifiers specifiers = parse_specifiers(lexer);
    if (specifiers.storage && specifiers.storage != TOKEN_REGISTER)
        dcc_fail(dcc, specifiers.position, "D_DECL_PARMCLASS",
                 "inappropriate storage class for function or associative array parameter");
    const struct declarator declarator = parse_declarator(lexer, specifiers.type);
    const bool is_void = type_is(declarator.type, TYPE_VOID);
    if (type_is(declarator.type, TYPE_ASSOCIATIVE) || (is_void && use == PARAMETERS_OF_ARRAY))
        dcc_fail(dcc, specifiers.position, "D_DECL_PROTO_TYPE",
                 "%s prototype may not use parameter of type %s: parameter #%zu", parameter_owners[use],
                 type_name(dcc, declarator.type), number);
    if (is_void && declarator.name)
        dcc_fail(dcc, declarator.position, "D_DECL_PROTO_NAME", "void parameter may not have a name: %s",
                 declarator.name);
    if (is_void && (number > 1 || lexer_at(lexer, TOKEN_COMMA)))
        dcc_fail(dcc, specifiers.position, "D_DECL_PROTO_VOID", "void must be sole parameter");
    if (is_void)
        return NULL;
    struct member *parameter = ARENA_NEW(&dcc->arena, struct member);
    *parameter = (struct member){.name = declarator.name, .type = declarator.type};
    return parameter;
}

struct member *parse_parameters(struct lexer *lexer, enum parameter_use use)
{
    struct member *parameters = NULL, **link = &parameters;
    if (lexer_at(lexer, TOKEN_CLOSE_PAREN) && use != PARAMETERS_OF_ARRAY)
        return NULL;
    size_t count = 0;
    do {
        const struct position at = lexer_peek(lexer)->position;
        if (lexer_accept(lexer, TOKEN_ELLIPSIS)) {
            if (use == PARAMETERS_OF_FUNCTION)
                break;
            dcc_fail(lexer->dcc, at, "D_DECL_PROTO_VARARGS", "%s prototype may not use a variable-length argument list",
                     parameter_owners[use]);
        }
        if (++count > MAX_LIST_LENGTH)
            dcc_fail(lexer->dcc, at, "D_PROTO_LEN", "a list is longer than the limit of %d types", MAX_LIST_LENGTH);
        *link = parse_parameter(lexer, use, count);
        if (*link)
            link = &(*link)->next;
    } while (lexer_accept(lexer, TOKEN_COMMA));
    return parameters;
}

/* ---- Declarators ---- */

/* A declarator is a list of these, to be applied to the base type in turn. */
struct derivation {
    struct derivation *next;
    struct position position;
    enum type_kind kind;
    uint64_t count;
    struct member *keys;
};

static struct derivation *derivation_new(struct lexer *lexer, enum type_kind kind, struct derivation *next)
{
    struct derivation *derivation = ARENA_NEW(lexer->dcc->nodes, struct derivation);
    *derivation = (struct derivation){.next = next, .position = lexer_next(lexer).position, .kind = kind};
    return derivation;
}

static void parse_subscript(struct lexer *lexer, struct derivation *array)
{
    struct dcc *dcc = lexer->dcc;
    if (lexer_at(lexer, TOKEN_ELLIPSIS) || parse_at_type(lexer)) {
        array->kind = TYPE_ASSOCIATIVE;
        array->keys = parse_parameters(lexer, PARAMETERS_OF_ARRAY);
    } else if (!lexer_at(lexer, TOKEN_CLOSE_BRACKET)) {
        const struct node *size = parse_conditional(lexer);
        const int64_t least = size->position.file ? 0 : 1; /* headers have GNU C's empty arrays */
        int64_t count;
        if (!check_constant(dcc, size, &count) || count < least)
            dcc_fail(
                dcc, size->position, "D_DECL_ARRSUB",
                "positive integral constant expression or tuple signature expected as array declaration subscript");
        array->count = count;
    }
    lexer_expect(lexer, TOKEN_CLOSE_BRACKET);
}

/* A parenthesis starts either a declarator within this one or a function's parameters. */
static bool at_inner_declarator(struct lexer *lexer)
{
    if (!lexer_at(lexer, TOKEN_OPEN_PAREN))
        return false;
    struct lexer ahead = *lexer;
    ahead.skimming = true;
    lexer_next(&ahead);
    return lexer_at(&ahead, TOKEN_MUL) || lexer_at(&ahead, TOKEN_OPEN_PAREN) ||
           (lexer_at(&ahead, TOKEN_IDENTIFIER) && !parse_at_type(&ahead));
}

static struct derivation *parse_derivations(struct lexer *lexer, struct declarator *declarator)
{
    struct derivation *list = NULL, **link = &list;
    dcc_enter(lexer->dcc, lexer_peek(lexer)->position);
    while (lexer_at(lexer, TOKEN_MUL)) {
        *link = derivation_new(lexer, TYPE_POINTER, NULL);
        link = &(*link)->next;
        while (lexer_peek(lexer)->kind >= TOKEN_CONST && lexer_peek(lexer)->kind <= TOKEN_VOLATILE)
            lexer_next(lexer);
    }

    /* Headers may use D's own keywords as names. */
    const struct token *token = lexer_peek(lexer);
    if (token->kind == TOKEN_IDENTIFIER || (token->kind >= TOKEN_AUTO && token->position.file)) {
        declarator->position = token->position;
        declarator->name = lexer_next(lexer).text;
    } else if (at_inner_declarator(lexer)) {
        lexer_next(lexer);
        *link = parse_derivations(lexer, declarator);
        lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    }

    for (;;) {
        if (lexer_at(lexer, TOKEN_OPEN_BRACKET)) {
            *link = derivation_new(lexer, TYPE_ARRAY, *link);
            parse_subscript(lexer, *link);
        } else if (lexer_at(lexer, TOKEN_OPEN_PAREN)) {
            *link = derivation_new(lexer, TYPE_FUNCTION, *link);
            parse_parameters(lexer, PARAMETERS_OF_FUNCTION);
            lexer_expect(lexer, TOKEN_CLOSE_PAREN);
        } else {
            dcc_leave(lexer->dcc);
            return list;
        }
    }
}

static struct type *derive_array(struct dcc *dcc, const struct derivation *array, struct type *element)
{
    if (type_is(element, TYPE_ASSOCIATIVE))
        dcc_fail(dcc, array->position, "D_DECL_DYNOBJ", "cannot declare array of associative arrays");
    if (type_is(element, TYPE_VOID))
        dcc_fail(dcc, array->position, "D_DECL_VOIDOBJ", "cannot declare array of void");
    if (array->kind == TYPE_ASSOCIATIVE) {
        struct type *type = type_new(dcc, TYPE_ASSOCIATIVE, NULL, element);
        type->members = array->keys;
        return type;
    }
    type_require_complete(dcc, array->position, element, "element", "[]");
    if (array->count > TYPE_MAX_SIZE / MAX(type_size(dcc, element), 1))
        dcc_fail(dcc, array->position, "D_DECL_ARRBIG", "array dimension too big");
    return type_array_of(dcc, type_with_fixed_size(dcc, element), array->count);
}

struct declarator parse_declarator(struct lexer *lexer, struct type *base)
{
    struct dcc *dcc = lexer->dcc;
    struct declarator declarator = {.position = lexer_peek(lexer)->position, .type = base};
    for (const struct derivation *step = parse_derivations(lexer, &declarator); step; step = step->next) {
        if (step->kind == TYPE_POINTER)
            declarator.type = type_pointer_to(dcc, declarator.type);
        else if (step->kind == TYPE_FUNCTION) /* D calls none, so to it they all have one type */
            declarator.type = type_new(dcc, TYPE_FUNCTION, NULL, BASIC(dcc, INT));
        else
            declarator.type = derive_array(dcc, step, declarator.type);
        type_limit_depth(dcc, step->position, declarator.type);
    }
    return declarator;
}

void type_limit_depth(struct dcc *dcc, struct position at, const struct type *type)
{
    if (type->depth > DCC_MAX_NESTING)
        dcc_fail(dcc, at, "D_NESTING", "a type's nesting is deeper than the limit of %d levels", DCC_MAX_NESTING);
}

struct type *parse_type_name(struct lexer *lexer)
{
    const struct specifiers specifiers = parse_specifiers(lexer);
    const struct declarator declarator = parse_declarator(lexer, specifiers.type);
    if (specifiers.storage || declarator.name)
        dcc_fail(lexer->dcc, declarator.name ? declarator.position : specifiers.position, "D_SYNTAX",
                 "syntax error near \"%s\"", declarator.name ? declarator.name : token_spelling(specifiers.storage));
    return declarator.type;
}
