#include "dcc/parse/lexer.h"

#include <ctype.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct spelling {
    enum token_kind kind;
    const char *text;
    size_t length;
};

#define X(id, spelling) {TOKEN_##id, spelling, sizeof(spelling) - 1},
static const struct spelling punctuators[] = {PUNCTUATORS(X)};
static const struct spelling keywords[] = {KEYWORDS(X)};
#undef X

/* What word processors and web pages put into pasted code. */
static const struct {
    const char *bytes, *name, *cure;
} lookalikes[] = {
    {"\u201c", "a curly quote (U+201C)", "a straight quote, \""},
    {"\u201d", "a curly quote (U+201D)", "a straight quote, \""},
    {"\u201e", "a curly quote (U+201E)", "a straight quote, \""},
    {"\u2018", "a curly quote (U+2018)", "a straight quote, '"},
    {"\u2019", "a curly quote (U+2019)", "a straight quote, '"},
    {"\u00a0", "a no-break space (U+00A0)", "a plain space"},
    {"\u202f", "a no-break space (U+202F)", "a plain space"},
    {"\u200b", "a zero-width space (U+200B)", "a plain space"},
    {"\ufeff", "a byte order mark (U+FEFF)", "a plain space"},
    {"\u2013", "an en dash (U+2013)", "a hyphen, -"},
    {"\u2014", "an em dash (U+2014)", "a hyphen, -"},
    {"\u2212", "a minus sign (U+2212)", "a hyphen, -"},
    {"\xa0", "a no-break space (Latin-1)", "a plain space"},
    {"\x93", "a curly quote (Windows-1252)", "a straight quote, \""},
    {"\x94", "a curly quote (Windows-1252)", "a straight quote, \""},
};

const char *token_spelling(enum token_kind kind)
{
#define X(id, spelling) [TOKEN_##id] = spelling,
    static const char *const spellings[] = {[TOKEN_PREDICATE_END] = "/", PUNCTUATORS(X) KEYWORDS(X)};
#undef X
    return spellings[kind];
}

bool name_is_plain(const char *name)
{
    return !strchr(name, '`');
}

struct lexer lexer_open(struct dcc *dcc, const char *text, const char *file)
{
    return (struct lexer){.dcc = dcc, .position = {.at = text + 1, .file = file, .line = 1}};
}

static bool starts_line(const char *at)
{
    while (at[-1] == ' ' || at[-1] == '\t' || at[-1] == '\f' || at[-1] == '\v')
        at--;
    return at[-1] == '\n';
}

static void skip_comment(struct lexer *lexer)
{
    const struct position start = lexer->position;
    const char *at = start.at + 2;
    for (; at[0] != '*' || at[1] != '/'; at++) {
        if (*at == '\0')
            dcc_fail(lexer->dcc, start, "D_SYNTAX", "end-of-file encountered before matching */");
        lexer->position.line += *at == '\n';
    }
    lexer->position.at = at + 2;
}

static void skip_space(struct lexer *lexer)
{
    for (;;) {
        const char *at = lexer->position.at;
        if (*at == '\n') {
            lexer->position.line++;
            lexer->position.at++;
        } else if (isspace((unsigned char)*at) || (at[0] == '\\' && at[1] == '\n')) {
            lexer->position.at++;
        } else if (at[0] == '/' && at[1] == '*') {
            skip_comment(lexer);
        } else if (at[0] == '/' && at[1] == '/') {
            lexer->position.at = strchrnul(at, '\n');
        } else if (*at == '#' && starts_line(at)) {
            if (lexer->skimming || at[1] == '!')
                lexer->position.at = strchrnul(at, '\n');
            else
                pragma_obey(lexer);
        } else {
            return;
        }
    }
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '`';
}

/* An object's name may hold dots, as in libc.so.6`environ, but a dot after the last backquote selects a member. */
static size_t word_length(const char *start)
{
    const char *end = start;
    while (is_word_byte(*end))
        end++;
    for (const char *at = end; (is_word_byte(*at) || *at == '.') && at - end < DTRACE_MODNAMELEN; at++) {
        if (*at != '`')
            continue;
        for (end = at; is_word_byte(*end);)
            end++;
        at = end - 1;
    }
    return end - start;
}

static void lex_word(struct dcc *dcc, struct token *token)
{
    const char *at = token->position.at;
    token->length = word_length(at);
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++) {
        if (keywords[i].length == token->length && memcmp(keywords[i].text, at, token->length) == 0) {
            token->kind = keywords[i].kind;
            token->text = keywords[i].text;
            return;
        }
    }
    token->kind = TOKEN_IDENTIFIER;
    token->text = arena_strndup(dcc->nodes, at, token->length);
}

static void lex_aggregation(struct dcc *dcc, struct token *token)
{
    const char *name = token->position.at + 1;
    const size_t length = isdigit((unsigned char)*name) ? 0 : strspn(name, LETTERS "0123456789_");
    token->kind = TOKEN_AGGREGATION;
    token->length = length + 1;
    token->text = arena_strndup(dcc->nodes, name, length);
}

static _Noreturn void reject_character(struct dcc *dcc, struct position position)
{
    const unsigned char byte = *position.at;
    for (size_t i = 0; i < ARRAY_LEN(lookalikes); i++) {
        if (starts_with(position.at, lookalikes[i].bytes))
            dcc_fail(dcc, position, "D_SYNTAX", "syntax error near %s: replace it with %s", lookalikes[i].name,
                     lookalikes[i].cure);
    }
    if (isprint(byte))
        dcc_fail(dcc, position, "D_SYNTAX", "syntax error near \"%c\"", byte);
    dcc_fail(dcc, position, "D_SYNTAX", "syntax error near byte 0x%02x: only strings and comments may hold %s", byte,
             byte < 0x80 ? "control characters" : "characters outside ASCII");
}

/* A slash ends a predicate if no operand can follow it. */
static bool ends_predicate(const struct lexer *lexer)
{
    struct lexer ahead = *lexer;
    ahead.skimming = true;
    ahead.position.at++;
    skip_space(&ahead);
    return strchr("{;", *ahead.position.at);
}

static void lex_punctuator(struct lexer *lexer, struct token *token)
{
    const char *at = token->position.at;
    for (size_t i = 0; i < ARRAY_LEN(punctuators); i++) {
        if (punctuators[i].text[0] == *at && strncmp(punctuators[i].text, at, punctuators[i].length) == 0) {
            token->kind = punctuators[i].kind;
            token->length = punctuators[i].length;
            if (token->kind == TOKEN_DIV && ends_predicate(lexer))
                token->kind = TOKEN_PREDICATE_END;
            return;
        }
    }
    reject_character(lexer->dcc, token->position);
}

const struct token *lexer_peek(struct lexer *lexer)
{
    struct token *token = &lexer->token;
    if (lexer->has_token)
        return token;
    skip_space(lexer);
    *token = (struct token){.position = lexer->position};
    const char *at = lexer->position.at;
    if (*at == '\0')
        token->kind = TOKEN_END;
    else if (isdigit((unsigned char)at[*at == '.']))
        lex_number(lexer->dcc, token);
    else if (is_word_byte(*at))
        lex_word(lexer->dcc, token);
    else if (*at == '@')
        lex_aggregation(lexer->dcc, token);
    else if (*at == '"')
        lex_string(lexer->dcc, token);
    else if (*at == '\'')
        lex_character(lexer->dcc, token);
    else if (*at == '$')
        lex_macro(lexer->dcc, token);
    else
        lex_punctuator(lexer, token);
    lexer->has_token = true;
    return token;
}

struct token lexer_next(struct lexer *lexer)
{
    const struct token token = *lexer_peek(lexer);
    for (size_t i = 0; token.kind == TOKEN_STRING && i < token.length; i++)
        lexer->position.line += token.position.at[i] == '\n';
    lexer->position.at += token.length;
    lexer->has_token = false;
    return token;
}

bool lexer_at(struct lexer *lexer, enum token_kind kind)
{
    return lexer_peek(lexer)->kind == kind;
}

bool lexer_accept(struct lexer *lexer, enum token_kind kind)
{
    if (!lexer_at(lexer, kind))
        return false;
    lexer_next(lexer);
    return true;
}

struct token lexer_expect(struct lexer *lexer, enum token_kind kind)
{
    if (lexer_at(lexer, kind))
        return lexer_next(lexer);
    if (token_spelling(kind))
        dcc_hint(lexer->dcc, "expected '%s'", token_spelling(kind));
    lexer_syntax_error(lexer);
}

struct token lexer_expect_word(struct lexer *lexer)
{
    return lexer_peek(lexer)->kind >= TOKEN_AUTO ? lexer_next(lexer) : lexer_expect(lexer, TOKEN_IDENTIFIER);
}

void lexer_syntax_error(struct lexer *lexer)
{
    const struct token *token = lexer_peek(lexer);
    struct position position = token->position;
    if (token->kind == TOKEN_FOR || token->kind == TOKEN_WHILE || token->kind == TOKEN_DO)
        dcc_hint(lexer->dcc, "D has no loops");
    if (token->kind != TOKEN_END)
        dcc_fail(lexer->dcc, position, "D_SYNTAX", "syntax error near \"%.*s\"", (int)MIN(token->length, 80),
                 position.at);
    for (; position.line > 1 && isspace((unsigned char)position.at[-1]); position.at--)
        position.line -= position.at[-1] == '\n';
    dcc_fail(lexer->dcc, position, "D_SYNTAX", "syntax error near end of input");
}

char lexer_peek_byte(struct lexer *lexer)
{
    lexer->has_token = false;
    skip_space(lexer);
    return *lexer->position.at;
}

#define IN_FIELD LETTERS "0123456789_-$.`?*\\[]!+~"

/* A slash starts a predicate, except in the path that is the third field of a line probe. */
size_t lexer_description_length(const struct lexer *lexer)
{
    const char *const start = lexer->position.at, *at = start;
    for (uint32_t field = 0;; field++, at++) {
        const size_t path = field == 2 && starts_with(start, "line") ? strspn(at, IN_FIELD "/") : 0;
        at += path && at[path] == ':' ? path : strspn(at, IN_FIELD);
        if (*at != ':')
            return (size_t)(at - start);
    }
}
