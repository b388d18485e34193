/* Numbers, characters, strings, and the macro variables that stand for them. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "dcc/parse/lexer.h"

#define DIGITS "0123456789"

/* The first of C's types for a constant that can hold it. */
static struct type *constant_type(struct dcc *dcc, uint64_t value, bool decimal, bool is_unsigned, int longs)
{
    const bool may_be_unsigned = is_unsigned || !decimal;
    if (longs == 0 && !is_unsigned && value <= INT32_MAX)
        return BASIC(dcc, INT);
    if (longs == 0 && may_be_unsigned && value <= UINT32_MAX)
        return BASIC(dcc, UINT);
    if (!is_unsigned && value <= INT64_MAX)
        return longs == 2 ? BASIC(dcc, LLONG) : BASIC(dcc, LONG);
    return longs == 2 ? BASIC(dcc, ULLONG) : BASIC(dcc, ULONG);
}

/* Reads digits and a suffix, and returns where they end; NULL on overflow. */
static const char *read_integer(struct dcc *dcc, const char *text, struct token *token)
{
    char *end;
    errno = 0;
    token->kind = TOKEN_INTEGER;
    token->value = strtoull(text, &end, 0);
    if (errno == ERANGE)
        return NULL;
    bool is_unsigned = false;
    int longs = 0;
    for (;; end++) {
        if (tolower((unsigned char)*end) == 'u' && !is_unsigned)
            is_unsigned = true;
        else if (tolower((unsigned char)*end) == 'l' && longs < 2)
            longs++;
        else
            break;
    }
    token->type = constant_type(dcc, token->value, text[0] != '0', is_unsigned, longs);
    return end;
}

void lex_number(struct dcc *dcc, struct token *token)
{
    const char *text = token->position.at;
    const bool hex = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    const int digits = hex ? 2 + strspn(text + 2, DIGITS "abcdefABCDEF") : strspn(text, DIGITS);
    const char *after = text + digits;
    if (!hex && (*after == '.' || (tolower((unsigned char)*after) == 'e' && isdigit((unsigned char)after[1]))))
        dcc_fail(dcc, token->position, "D_SYNTAX", "floating-point constants are not permitted");

    const char *end = read_integer(dcc, text, token);
    if (!end)
        dcc_fail(dcc, token->position, "D_INT_OFLOW", "constant %.*s results in integer overflow", digits, text);
    if (end < after)
        dcc_fail(dcc, token->position, "D_INT_DIGIT", "constant %.*s contains invalid digit %c", digits, text, *end);
    token->length = end - text;
}

static const char *read_digits(const char *at, const char *end, int base, int most, char *byte)
{
    unsigned value = 0;
    for (; at < end && most-- > 0; at++) {
        const int c = (unsigned char)*at;
        const int digit = isdigit(c) ? c - '0' : isxdigit(c) ? tolower(c) - 'a' + 10 : base;
        if (digit >= base)
            break;
        value = value * base + digit;
    }
    *byte = (char)value;
    return at;
}

/* Sets the token's text and length. An unknown escape keeps its backslash, as in DTrace. */
static void unescape(struct dcc *dcc, const char *at, const char *end, struct token *token)
{
    static const char letters[] = "abfnrtv\"'?\\", meanings[] = "\a\b\f\n\r\t\v\"'?\\";
    char *text = arena_alloc(dcc->nodes, end - at + 1), *out = text;
    while (at < end) {
        const char escape = *at == '\\' && at + 1 < end ? at[1] : '\0';
        const char *letter = escape ? strchr(letters, escape) : NULL;
        if (letter) {
            *out++ = meanings[letter - letters];
            at += 2;
        } else if (escape == '\n') {
            at += 2;
        } else if (escape == 'x') {
            at = read_digits(at + 2, end, 16, INT32_MAX, out++);
        } else if (escape >= '0' && escape <= '7') {
            at = read_digits(at + 1, end, 8, 3, out++);
        } else {
            *out++ = *at++;
        }
    }
    token->text = text;
    token->value = out - text;
}

static void read_quoted(struct dcc *dcc, struct token *token, const char *tag, const char *what)
{
    const char *start = token->position.at, *at = start + 1;
    for (; *at != *start; at++) {
        if (*at == '\n' || *at == '\0') {
            if (memmem(start, at - start, "\u201d", strlen("\u201d")))
                dcc_hint(dcc, "a curly quote (U+201D) does not end a string: replace it with a straight quote");
            dcc_fail(dcc, token->position, tag, "%s encountered in %s", *at ? "newline" : "end-of-file", what);
        }
        at += at[0] == '\\' && at[1];
    }
    token->length = at + 1 - start;
    unescape(dcc, start + 1, at, token);
}

void lex_string(struct dcc *dcc, struct token *token)
{
    token->kind = TOKEN_STRING;
    read_quoted(dcc, token, "D_STR_NL", "string literal");
}

void lex_character(struct dcc *dcc, struct token *token)
{
    read_quoted(dcc, token, "D_CHR_NL", "character constant");
    const size_t length = token->value;
    if (length == 0)
        dcc_fail(dcc, token->position, "D_CHR_NULL", "empty character constant");
    if (length > sizeof token->value)
        dcc_fail(dcc, token->position, "D_CHR_OFLOW", "character constant is too long");
    token->kind = TOKEN_INTEGER;
    token->value = 0;
    for (size_t i = 0; i < length; i++)
        token->value = token->value << 8 | (unsigned char)token->text[i];
    token->type = constant_type(dcc, token->value, false, false, 0);
    if (length == 1)
        token->value = sign_extend(token->value, 8);
}

static const char *expand_argument(struct dcc *dcc, struct position at, const char *start, const char *name, int length)
{
    const struct dcc_source *source = dcc->now.source;
    const unsigned long index = strtoul(name, NULL, 10);
    if (index < (unsigned long)source->argc) {
        dcc->now.argument_used[index] = true;
        return source->argv[index];
    }
    if (!(dcc->flags & DTRACE_C_DEFARG))
        dcc_fail(dcc, at, "D_MACRO_UNDEF", "macro argument %.*s is not defined", (int)(name - start) + length, start);
    return start[1] == '$' ? "" : "0";
}

const char *lex_expand_macro(struct dcc *dcc, struct position at, const char **cursor)
{
    const char *start = *cursor, *name = start + 1 + (start[1] == '$'), *end = name;
    const bool numbered = isdigit((unsigned char)*name);
    while (isdigit((unsigned char)*end) || (!numbered && (isalpha((unsigned char)*end) || *end == '_')))
        end++;
    if (end == name)
        dcc_fail(dcc, at, "D_SYNTAX", "syntax error near \"$\"");
    *cursor = end;
    if (numbered)
        return expand_argument(dcc, at, start, name, end - name);

    const char *variable = arena_strndup(dcc->nodes, name, end - name);
    int64_t value;
    if (dcc->host.macro && dcc->host.macro(dcc->host.context, variable, &value))
        return arena_printf(dcc->nodes, "%" PRId64, value);
    if (streq(variable, "seed"))
        dcc_hint(dcc,
                 "$seed is known only at run time, so it cannot be part of a description; lltostr($seed) is its text");
    if (streq(variable, "target"))
        dcc_hint(dcc, "$target is the process that -c starts or -p names");
    dcc_fail(dcc, at, "D_MACRO_UNDEF", "macro variable %.*s is not defined", (int)(end - start), start);
}

/* False if `text` is no number. */
static bool read_macro_number(struct dcc *dcc, const char *text, struct token *token)
{
    const char *digits = text + (*text == '-' || *text == '+');
    if (!isdigit((unsigned char)*digits))
        return false;
    const char *end = read_integer(dcc, digits, token);
    if (!end)
        dcc_fail(dcc, token->position, "D_MACRO_OFLOW", "macro argument %.*s constant %s results in integer overflow",
                 (int)token->length, token->position.at, text);
    if (*text == '-') {
        token->type = constant_type(dcc, token->value, true, false, 0);
        token->value = -token->value;
    }
    return *end == '\0';
}

#define SEED_MACRO "$seed"

void lex_macro(struct dcc *dcc, struct token *token)
{
    const char *start = token->position.at, *end = start;
    /* One compiled program serves every seed of a search, so this one is a variable. */
    if (starts_with(start, SEED_MACRO) && !isalnum((unsigned char)start[strlen(SEED_MACRO)]) &&
        start[strlen(SEED_MACRO)] != '_') {
        token->kind = TOKEN_IDENTIFIER;
        token->text = SEED_MACRO;
        token->length = strlen(SEED_MACRO);
        return;
    }
    const char *text = lex_expand_macro(dcc, token->position, &end);
    const size_t length = strlen(text);
    token->length = end - start;
    if (length >= 2 && text[0] == '"' && text[length - 1] == '"') {
        token->kind = TOKEN_STRING;
        unescape(dcc, text + 1, text + length - 1, token);
    } else if (start[1] == '$' || (start[1] == '0' && token->length == 2)) {
        token->kind = TOKEN_STRING;
        unescape(dcc, text, text + length, token);
    } else if (!read_macro_number(dcc, text, token)) {
        token->kind = TOKEN_IDENTIFIER;
        token->text = arena_strdup(dcc->nodes, text);
    }
}
