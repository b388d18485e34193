/* The top level of a program: probe descriptions, clauses and their statements. */
#include <ctype.h>

#include "dcc/parse/syntax.h"

static struct node *parse_block(struct lexer *lexer);
static struct node *parse_statement(struct lexer *lexer);

/* ---- Statements ---- */

static struct node *parse_if(struct lexer *lexer)
{
    struct node *node = node_new(lexer->dcc, NODE_IF, lexer_peek(lexer));
    lexer_next(lexer);
    lexer_expect(lexer, TOKEN_OPEN_PAREN);
    node->list = parse_expression(lexer);
    lexer_expect(lexer, TOKEN_CLOSE_PAREN);
    dcc_enter(lexer->dcc, node->position);
    node->left = lexer_at(lexer, TOKEN_OPEN_BRACE) ? parse_block(lexer) : parse_statement(lexer);
    if (lexer_accept(lexer, TOKEN_ELSE))
        node->right = lexer_at(lexer, TOKEN_OPEN_BRACE) ? parse_block(lexer) : parse_statement(lexer);
    dcc_leave(lexer->dcc);
    return node;
}

/* NULL for an empty one. */
static struct node *parse_statement(struct lexer *lexer)
{
    if (lexer_accept(lexer, TOKEN_SEMICOLON))
        return NULL;
    if (lexer_at(lexer, TOKEN_IF))
        return parse_if(lexer);
    struct node *statement = parse_expression(lexer);
    if (!lexer_at(lexer, TOKEN_CLOSE_BRACE))
        lexer_expect(lexer, TOKEN_SEMICOLON);
    return statement;
}

static struct node *parse_block(struct lexer *lexer)
{
    struct node *statements = NULL, **link = &statements;
    lexer_expect(lexer, TOKEN_OPEN_BRACE);
    while (!lexer_accept(lexer, TOKEN_CLOSE_BRACE)) {
        if (lexer_at(lexer, TOKEN_END))
            lexer_expect(lexer, TOKEN_CLOSE_BRACE);
        *link = parse_statement(lexer);
        if (*link)
            link = &(*link)->next;
    }
    return statements;
}

/* ---- Probe descriptions ---- */

static char *expand_macros(struct dcc *dcc, struct position at, size_t length)
{
    char text[DTRACE_FULLNAMELEN * 8];
    size_t used = 0;
    for (const char *cursor = at.at; cursor < at.at + length;) {
        const bool is_macro = *cursor == '$';
        const char *piece = is_macro ? lex_expand_macro(dcc, at, &cursor) : cursor++;
        const size_t size = is_macro ? strlen(piece) : 1;
        if (size >= sizeof text - used)
            dcc_fail(dcc, at, "D_PDESC_INVAL", "a probe description is longer than the limit of %zu bytes",
                     sizeof text - 1);
        used = (size_t)((char *)mempcpy(text + used, piece, size) - text);
    }
    return arena_strndup(&dcc->arena, text, used);
}

static uint32_t parse_probe_id(struct dcc *dcc, struct position at, const char *text)
{
    const unsigned long long id = strtoull(text, NULL, 10);
    if (id > UINT32_MAX)
        dcc_fail(dcc, at, "D_PDESC_INVAL", "identifier %s exceeds maximum probe id", text);
    if (id == 0)
        dcc_fail(dcc, at, "D_PDESC_INVAL", "invalid probe identifier 0: No probe matches description");
    return id;
}

/* Fields are filled from the right. */
static struct dcc_probe_desc split_description(struct dcc *dcc, struct position at, const char *text)
{
    const char *fields[] = {"", "", "", ""};
    const dtrace_probespec_t spec = dcc->now.source->spec;
    int field = spec == DTRACE_PROBESPEC_NONE ? DTRACE_PROBESPEC_NAME : spec;
    if (field == DTRACE_PROBESPEC_NAME && *text && text[strspn(text, "0123456789")] == '\0')
        return (struct dcc_probe_desc){"", "", "", "", parse_probe_id(dcc, at, text)};

    char *rest = arena_strdup(&dcc->arena, text);
    for (char *colon; (colon = strrchr(rest, ':')); field--) {
        if (field == DTRACE_PROBESPEC_PROVIDER)
            dcc_fail(dcc, at, "D_PDESC_INVAL", "invalid probe description \"%s\": Overspecified probe description",
                     text);
        fields[field] = colon + 1;
        *colon = '\0';
    }
    fields[field] = rest;
    return (struct dcc_probe_desc){fields[0], fields[1], fields[2], fields[3], 0};
}

static struct dcc_description *parse_description(struct lexer *lexer)
{
    struct dcc *dcc = lexer->dcc;
    lexer_peek_byte(lexer);
    const size_t length = lexer_description_length(lexer);
    if (length == 0)
        lexer_syntax_error(lexer);
    struct dcc_description *description = ARENA_NEW(&dcc->arena, struct dcc_description);
    description->position = lexer->position;
    description->fields = split_description(dcc, lexer->position, expand_macros(dcc, lexer->position, length));
    lexer->position.at += length;
    return description;
}

/* ---- Clauses ---- */

static bool accept_byte(struct lexer *lexer, char byte)
{
    if (lexer_peek_byte(lexer) != byte)
        return false;
    lexer->position.at++;
    return true;
}

static struct clause *parse_clause(struct lexer *lexer)
{
    struct dcc *dcc = lexer->dcc;
    struct clause *clause = ARENA_NEW(&dcc->arena, struct clause);
    struct dcc_description **link = &clause->descriptions;
    do {
        *link = parse_description(lexer);
        link = &(*link)->next;
    } while (accept_byte(lexer, ','));

    if (accept_byte(lexer, '/')) {
        clause->predicate = parse_expression(lexer);
        lexer_expect(lexer, TOKEN_PREDICATE_END);
    }
    if (!lexer_at(lexer, TOKEN_END))
        clause->statements = parse_block(lexer);
    else if (dcc->now.source->path)
        dcc_fail(dcc, clause->descriptions->position, "D_SYNTAX", "expected %s",
                 clause->predicate ? "actions { } following probe description and predicate"
                                   : "predicate and/or actions following probe description");
    return clause;
}

/* A word may start a declaration or be a probe's name. What follows it mostly tells which. */
static bool at_declaration(struct lexer *lexer)
{
    const char *start = lexer->position.at;
    const size_t length = lexer_description_length(lexer);
    if (!length || memchr(start, ':', length) || !(isalpha((unsigned char)*start) || *start == '_' || *start == '`'))
        return false;

    struct lexer ahead = *lexer;
    ahead.skimming = true;
    const struct token word = *lexer_peek(&ahead);
    if (word.length < length && start[word.length] != '*')
        return false;
    ahead.position.at += length;
    const char after = lexer_peek_byte(&ahead);
    const bool is_keyword = word.kind >= TOKEN_AUTO && word.kind <= TOKEN_TRANSLATOR;
    if (after == '\0' || after == '/')
        return false;
    if (after == '{' || after == ',') {
        if (word.length == length)
            return word.kind == TOKEN_STRUCT || word.kind == TOKEN_UNION || word.kind == TOKEN_ENUM;
        return after == ',' && !(lexer->dcc->flags & DTRACE_C_PSPEC) &&
               (is_keyword || scope_find_declared_typedef(lexer->dcc, word.position, word.text));
    }
    if (is_keyword || streq(word.text, "provider") || parse_at_type(lexer))
        return true;
    if (ends_with(word.text, "_t") && word.length + strspn(start + word.length, "*") == length &&
        parse_at_unknown_type(lexer))
        parse_fail_unknown_type(lexer);
    lexer->has_token = false;
    return false;
}

void parse_definition(struct lexer *lexer)
{
    const struct token *token = lexer_peek(lexer);
    if (token->kind == TOKEN_INLINE)
        parse_inline(lexer);
    else if (token->kind == TOKEN_TRANSLATOR)
        parse_translator(lexer);
    else if (streq(token->text, "provider"))
        parse_provider(lexer);
    else
        parse_declaration(lexer);
}

struct clause *parse_program(struct lexer *lexer, bool *is_empty)
{
    struct clause *clauses = NULL, **link = &clauses;
    *is_empty = true;
    while (lexer_peek_byte(lexer)) {
        if (accept_byte(lexer, ';'))
            continue;
        *is_empty = false;
        if (at_declaration(lexer)) {
            parse_definition(lexer);
        } else {
            *link = parse_clause(lexer);
            link = &(*link)->next;
        }
    }
    return clauses;
}
