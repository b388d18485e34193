/* Expressions, by C's grammar. A run of binary operators is a loop, so that its length is not nesting. */
#include "dcc/builtins.h"
#include "dcc/parse/syntax.h"

static struct node *parse_unary(struct lexer *lexer);

struct node *node_new(struct dcc *dcc, enum node_kind kind, const struct token *token)
{
    struct node *node = ARENA_NEW(dcc->nodes, struct node);
    *node = (struct node){.kind = kind,
                          .op = token->kind,
                          .position = token->position,
                          .text = token->text,
                          .type = token->type,
                          .value = token->value};
    return node;
}

/* A node for the next token, which it takes. */
static struct node *take(struct lexer *lexer, enum node_kind kind)
{
    struct node *node = node_new(lexer->dcc, kind, lexer_peek(lexer));
    lexer_next(lexer);
    return node;
}

static struct node *parse_list(struct lexer *lexer, enum token_kind closer)
{
    struct node *list = NULL, **link = &list;
    if (lexer_accept(lexer, closer))
        return NULL;
    size_t count = 0;
    do {
        *link = parse_assignment(lexer);
        if (++count > MAX_LIST_LENGTH)
            dcc_fail(lexer->dcc, (*link)->position, "D_PROTO_LEN", "a list is longer than the limit of %d expressions",
                     MAX_LIST_LENGTH);
        link = &(*link)->next;
    } while (lexer_accept(lexer, TOKEN_COMMA));
    lexer_expect(lexer, closer);
    return list;
}

static struct node *parse_parenthesized(struct lexer *lexer)
{
    lexer_expect(lexer, TOKEN_OPEN_PAREN);
    struct node *node = parse_expression(lexer);
    lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    node->parenthesized = true;
    return node;
}

/* Neighbouring literals are one, as in C. */
static struct node *parse_string(struct lexer *lexer)
{
    struct node *node = take(lexer, NODE_STRING);
    size_t capacity = 0;
    char *joined = NULL;
    while (lexer_at(lexer, TOKEN_STRING)) {
        const struct token more = lexer_next(lexer);
        if (node->value + more.value >= capacity) {
            capacity = 2 * (node->value + more.value) + 1;
            joined = memcpy(arena_alloc(lexer->dcc->nodes, capacity), node->text, node->value);
        }
        memcpy(joined + node->value, more.text, more.value);
        node->text = joined;
        node->value += more.value;
    }
    return node;
}

static struct node *parse_offsetof(struct lexer *lexer)
{
    struct node *node = take(lexer, NODE_OFFSETOF);
    lexer_expect(lexer, TOKEN_OPEN_PAREN);
    node->type = parse_type_name(lexer);
    lexer_expect(lexer, TOKEN_COMMA);
    node->text = lexer_expect_word(lexer).text;
    lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    return node;
}

/* __has_type(type), or __has_member(type, name.name...) */
static struct node *parse_has(struct lexer *lexer)
{
    struct node *node = take(lexer, NODE_HAS), **link = &node->list;
    lexer_expect(lexer, TOKEN_OPEN_PAREN);
    if (parse_at_type(lexer))
        node->type = parse_type_name(lexer);
    else
        lexer_expect(lexer, TOKEN_IDENTIFIER);
    if (node->op == TOKEN_HAS_MEMBER) {
        lexer_expect(lexer, TOKEN_COMMA);
        do {
            const struct token name = lexer_expect_word(lexer);
            *link = node_new(lexer->dcc, NODE_NAME, &name);
            link = &(*link)->next;
        } while (lexer_accept(lexer, TOKEN_DOT));
    }
    lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    return node;
}

static struct node *parse_xlate(struct lexer *lexer)
{
    struct node *node = take(lexer, NODE_XLATE);
    lexer_expect(lexer, TOKEN_LT);
    node->type = parse_type_name(lexer);
    lexer_expect(lexer, TOKEN_GT);
    node->left = parse_parenthesized(lexer);
    return node;
}

static struct node *parse_local_name(struct lexer *lexer)
{
    struct node *node = take(lexer, NODE_NAME);
    lexer_expect(lexer, TOKEN_ARROW);
    node->text = lexer_expect_word(lexer).text;
    return node;
}

static struct node *parse_primary(struct lexer *lexer)
{
    switch (lexer_peek(lexer)->kind) {
    case TOKEN_INTEGER: return take(lexer, NODE_INTEGER);
    case TOKEN_IDENTIFIER: return take(lexer, NODE_NAME);
    case TOKEN_AGGREGATION: return take(lexer, NODE_AGGREGATION);
    case TOKEN_STRING: return parse_string(lexer);
    case TOKEN_SELF:
    case TOKEN_THIS: return parse_local_name(lexer);
    case TOKEN_OFFSETOF: return parse_offsetof(lexer);
    case TOKEN_HAS_TYPE:
    case TOKEN_HAS_MEMBER: return parse_has(lexer);
    case TOKEN_XLATE: return parse_xlate(lexer);
    case TOKEN_OPEN_PAREN: return parse_parenthesized(lexer);
    default:
        if (lexer->token.kind >= TOKEN_AUTO && lexer->token.kind <= TOKEN_VOLATILE)
            dcc_hint(lexer->dcc, "expected an expression; declarations stand outside of clauses");
        lexer_syntax_error(lexer);
    }
}

static struct node *parse_call(struct lexer *lexer, struct node *callee)
{
    if (callee->kind != NODE_NAME || callee->op != TOKEN_IDENTIFIER)
        dcc_fail(lexer->dcc, callee->position, "D_FUNC_IDENT", "function designator is not of function type");
    lexer_next(lexer);
    callee->kind = NODE_CALL;
    callee->list = parse_list(lexer, TOKEN_CLOSE_PAREN);
    return callee;
}

/* NULL if no postfix operator follows. */
static struct node *parse_suffix(struct lexer *lexer, struct node *operand)
{
    struct node *node;
    switch (lexer_peek(lexer)->kind) {
    case TOKEN_OPEN_PAREN: return parse_call(lexer, operand);
    case TOKEN_OPEN_BRACKET:
        node = take(lexer, NODE_INDEX);
        node->position = operand->position;
        if (lexer_at(lexer, TOKEN_CLOSE_BRACKET))
            lexer_syntax_error(lexer);
        node->list = parse_list(lexer, TOKEN_CLOSE_BRACKET);
        break;
    case TOKEN_DOT:
    case TOKEN_ARROW:
        node = take(lexer, NODE_MEMBER);
        node->position = lexer_peek(lexer)->position;
        node->text = lexer_expect_word(lexer).text;
        break;
    case TOKEN_INCREMENT:
    case TOKEN_DECREMENT: node = take(lexer, NODE_POSTFIX); break;
    default: return NULL;
    }
    node->left = operand;
    return node;
}

static struct node *parse_postfix(struct lexer *lexer)
{
    struct node *node = parse_primary(lexer);
    for (struct node *outer; (outer = parse_suffix(lexer, node));)
        node = outer;
    return node;
}

/* Whether what follows a word in parentheses allows it to be a type. */
static bool may_continue_type(struct lexer *ahead, bool needs_operand)
{
    bool has_star = false;
    while (lexer_accept(ahead, TOKEN_MUL))
        has_star = true;
    const enum token_kind kind = lexer_next(ahead).kind;
    if (kind == TOKEN_CONST || kind == TOKEN_VOLATILE || kind == TOKEN_RESTRICT)
        return true;
    if (kind == TOKEN_OPEN_PAREN)
        return !has_star && lexer_at(ahead, TOKEN_MUL);
    if (kind == TOKEN_OPEN_BRACKET)
        return has_star;
    if (kind != TOKEN_CLOSE_PAREN || has_star || !needs_operand)
        return kind == TOKEN_CLOSE_PAREN && has_star;
    switch (lexer_peek(ahead)->kind) {
    case TOKEN_IDENTIFIER:
    case TOKEN_INTEGER:
    case TOKEN_STRING:
    case TOKEN_OPEN_PAREN:
    case TOKEN_INCREMENT:
    case TOKEN_DECREMENT:
    case TOKEN_ADD:
    case TOKEN_SUB:
    case TOKEN_MUL:
    case TOKEN_AND:
    case TOKEN_NOT:
    case TOKEN_COMPLEMENT: return true;
    default: return ahead->token.kind >= TOKEN_AUTO;
    }
}

/* Whether what follows the word in a parenthesis would be no expression's end. */
static bool must_continue_type(struct lexer ahead)
{
    bool has_star = false;
    while (lexer_accept(&ahead, TOKEN_MUL))
        has_star = true;
    if (!lexer_accept(&ahead, TOKEN_CLOSE_PAREN))
        return false;
    const enum token_kind kind = lexer_peek(&ahead)->kind;
    return has_star || kind == TOKEN_IDENTIFIER || kind == TOKEN_INTEGER || kind == TOKEN_STRING ||
           kind == TOKEN_OPEN_PAREN || kind == TOKEN_SELF || kind == TOKEN_THIS;
}

/* The guest's types are searched only for a word that stands where a type could. */
static bool at_parenthesized_type(struct lexer *lexer, bool needs_operand)
{
    if (!lexer_at(lexer, TOKEN_OPEN_PAREN))
        return false;
    struct lexer inside = *lexer;
    inside.skimming = true;
    lexer_next(&inside);
    if (!lexer_at(&inside, TOKEN_IDENTIFIER))
        return parse_at_type(&inside);

    struct lexer ahead = inside;
    const struct token word = lexer_next(&ahead);
    if (builtin_find(lexer->dcc, word.text) && !map_get_name(&lexer->dcc->script.typedefs, word.text))
        return false;
    if (scope_find_declared_typedef(lexer->dcc, word.position, word.text))
        return true;
    const bool must_be_type = must_continue_type(ahead);
    if (!may_continue_type(&ahead, needs_operand))
        return false;
    if (must_be_type && !parse_at_type(&inside))
        parse_fail_unknown_type(&inside);
    return parse_at_type(&inside);
}

static struct type *parse_parenthesized_type(struct lexer *lexer)
{
    lexer_expect(lexer, TOKEN_OPEN_PAREN);
    struct type *type = parse_type_name(lexer);
    lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    return type;
}

static struct node *parse_sizeof(struct lexer *lexer)
{
    struct node *node = take(lexer, NODE_SIZEOF);
    if (at_parenthesized_type(lexer, false))
        node->type = parse_parenthesized_type(lexer);
    else
        node->left = parse_unary(lexer);
    return node;
}

static struct node *parse_prefixed(struct lexer *lexer)
{
    struct node *node;
    switch (lexer_peek(lexer)->kind) {
    case TOKEN_SIZEOF: return parse_sizeof(lexer);
    case TOKEN_INCREMENT:
    case TOKEN_DECREMENT:
    case TOKEN_ADD:
    case TOKEN_SUB:
    case TOKEN_MUL:
    case TOKEN_AND:
    case TOKEN_NOT:
    case TOKEN_COMPLEMENT:
    case TOKEN_STRINGOF: node = take(lexer, NODE_PREFIX); break;
    default:
        if (!at_parenthesized_type(lexer, true))
            return parse_postfix(lexer);
        node = node_new(lexer->dcc, NODE_CAST, lexer_peek(lexer));
        node->type = parse_parenthesized_type(lexer);
    }
    node->left = parse_unary(lexer);
    return node;
}

static struct node *parse_nested(struct lexer *lexer, struct node *(*parse)(struct lexer *lexer))
{
    dcc_enter(lexer->dcc, lexer_peek(lexer)->position);
    struct node *node = parse(lexer);
    dcc_leave(lexer->dcc);
    return node;
}

static struct node *parse_unary(struct lexer *lexer)
{
    return parse_nested(lexer, parse_prefixed);
}

/* 0 if it is no binary operator. */
static int precedence(enum token_kind kind)
{
    static const uint8_t levels[] = {
        [TOKEN_LOGICAL_OR] = 1, [TOKEN_LOGICAL_XOR] = 2, [TOKEN_LOGICAL_AND] = 3, [TOKEN_OR] = 4,   [TOKEN_XOR] = 5,
        [TOKEN_AND] = 6,        [TOKEN_EQ] = 7,          [TOKEN_NE] = 7,          [TOKEN_LT] = 8,   [TOKEN_LE] = 8,
        [TOKEN_GT] = 8,         [TOKEN_GE] = 8,          [TOKEN_SHL] = 9,         [TOKEN_SHR] = 9,  [TOKEN_ADD] = 10,
        [TOKEN_SUB] = 10,       [TOKEN_MUL] = 11,        [TOKEN_DIV] = 11,        [TOKEN_MOD] = 11,
    };
    return kind < ARRAY_LEN(levels) ? levels[kind] : 0;
}

static struct node *parse_binary(struct lexer *lexer, int weakest)
{
    struct node *left = parse_unary(lexer);
    while (precedence(lexer_peek(lexer)->kind) >= weakest) {
        struct node *node = take(lexer, NODE_BINARY);
        node->left = left;
        node->right = parse_binary(lexer, precedence(node->op) + 1);
        left = node;
    }
    return left;
}

struct node *parse_conditional(struct lexer *lexer)
{
    struct node *condition = parse_binary(lexer, 1);
    if (!lexer_at(lexer, TOKEN_QUESTION))
        return condition;
    struct node *node = take(lexer, NODE_CONDITIONAL);
    node->list = condition;
    node->left = parse_nested(lexer, parse_expression);
    lexer_expect(lexer, TOKEN_COLON);
    node->right = parse_nested(lexer, parse_conditional);
    return node;
}

struct node *parse_assignment(struct lexer *lexer)
{
    struct node *left = parse_conditional(lexer);
    const enum token_kind op = lexer_peek(lexer)->kind;
    if (op != TOKEN_ASSIGN && (op < TOKEN_SHL_ASSIGN || op > TOKEN_OR_ASSIGN))
        return left;
    if ((left->kind == NODE_BINARY || left->kind == NODE_CONDITIONAL) && !left->parenthesized)
        lexer_syntax_error(lexer);
    struct node *node = take(lexer, NODE_ASSIGN);
    node->left = left;
    node->right = parse_nested(lexer, parse_assignment);
    return node;
}

struct node *parse_expression(struct lexer *lexer)
{
    struct node *left = parse_assignment(lexer);
    while (lexer_at(lexer, TOKEN_COMMA)) {
        struct node *node = take(lexer, NODE_BINARY);
        node->left = left;
        node->right = parse_assignment(lexer);
        left = node;
    }
    return left;
}
