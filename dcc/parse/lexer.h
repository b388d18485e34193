/* Tokens, made on demand: between clauses the parser asks for probe descriptions instead, which lex differently. */
#pragma once

#include "dcc/compiler.h"

/* The lexer takes the first that matches, so "<<=" comes before "<<" and "<". */
/* clang-format off */
#define PUNCTUATORS(X) \
    X(OPEN_PAREN, "(") X(CLOSE_PAREN, ")") X(SEMICOLON, ";") X(COMMA, ",") X(OPEN_BRACE, "{") X(CLOSE_BRACE, "}") \
    X(OPEN_BRACKET, "[") X(CLOSE_BRACKET, "]") X(ELLIPSIS, "...") X(DOT, ".") X(ARROW, "->") X(QUESTION, "?") \
    X(COLON, ":") X(SHL_ASSIGN, "<<=") X(SHR_ASSIGN, ">>=") X(ADD_ASSIGN, "+=") X(SUB_ASSIGN, "-=") \
    X(MUL_ASSIGN, "*=") X(DIV_ASSIGN, "/=") X(MOD_ASSIGN, "%=") X(AND_ASSIGN, "&=") X(XOR_ASSIGN, "^=") \
    X(OR_ASSIGN, "|=") X(INCREMENT, "++") X(DECREMENT, "--") X(SHL, "<<") X(SHR, ">>") X(LOGICAL_AND, "&&") \
    X(LOGICAL_XOR, "^^") X(LOGICAL_OR, "||") X(EQ, "==") X(NE, "!=") X(LE, "<=") X(GE, ">=") X(LT, "<") X(GT, ">") \
    X(ASSIGN, "=") X(ADD, "+") X(SUB, "-") X(MUL, "*") X(DIV, "/") X(MOD, "%") X(AND, "&") X(XOR, "^") X(OR, "|") \
    X(NOT, "!") X(COMPLEMENT, "~")
/* clang-format on */

/* The order counts: AUTO to VOLATILE can start a declaration, and CHAR to VOLATILE a type. */
/* clang-format off */
#define KEYWORDS(X) \
    X(AUTO, "auto") X(REGISTER, "register") X(STATIC, "static") X(EXTERN, "extern") X(TYPEDEF, "typedef") \
    X(SELF, "self") X(THIS, "this") X(CHAR, "char") X(SHORT, "short") X(INT, "int") X(LONG, "long") \
    X(SIGNED, "signed") X(UNSIGNED, "unsigned") X(FLOAT, "float") X(DOUBLE, "double") X(VOID, "void") \
    X(BOOL, "_Bool") X(STRING_TYPE, "string") X(STRUCT, "struct") X(UNION, "union") X(ENUM, "enum") X(CONST, "const") \
    X(RESTRICT, "restrict") X(USERLAND, "userland") X(VOLATILE, "volatile") X(INLINE, "inline") \
    X(TRANSLATOR, "translator") X(IF, "if") X(ELSE, "else") X(SIZEOF, "sizeof") X(OFFSETOF, "offsetof") \
    X(STRINGOF, "stringof") X(XLATE, "xlate") X(HAS_TYPE, "__has_type") X(HAS_MEMBER, "__has_member") \
    X(FOR, "for") X(WHILE, "while") X(DO, "do") X(GOTO, "goto") X(SWITCH, "switch") X(CASE, "case") \
    X(DEFAULT, "default") X(BREAK, "break") X(CONTINUE, "continue") X(RETURN, "return")
/* clang-format on */

enum token_kind {
    TOKEN_END,
    TOKEN_IDENTIFIER, /* with its backquotes, if any */
    TOKEN_AGGREGATION,
    TOKEN_INTEGER,
    TOKEN_STRING,
    TOKEN_PREDICATE_END,
#define X(id, spelling) TOKEN_##id,
    PUNCTUATORS(X) KEYWORDS(X)
#undef X
};

struct token {
    enum token_kind kind;
    struct position position;
    size_t length;     /* in the source */
    const char *text;  /* of a word, an aggregation (without its '@') or a string */
    uint64_t value;    /* of an integer; the length of a string */
    struct type *type; /* of an integer */
};

/* To look more than one token ahead, read from a copy of the lexer that has `skimming` set. */
struct lexer {
    struct dcc *dcc;
    struct position position;
    bool skimming; /* control lines are passed over */
    bool has_token;
    struct token token;
};

/* `text` comes from source_prepare. `file` is NULL for the program itself. */
struct lexer lexer_open(struct dcc *dcc, const char *text, const char *file);
const struct token *lexer_peek(struct lexer *lexer);
struct token lexer_next(struct lexer *lexer);
bool lexer_at(struct lexer *lexer, enum token_kind kind);
bool lexer_accept(struct lexer *lexer, enum token_kind kind);
struct token lexer_expect(struct lexer *lexer, enum token_kind kind);
/* Takes an identifier, or a keyword in a place where only a name can stand. */
struct token lexer_expect_word(struct lexer *lexer);
_Noreturn void lexer_syntax_error(struct lexer *lexer);

/* Moves to the next token without reading it, and returns its first byte. */
char lexer_peek_byte(struct lexer *lexer);
/* Returns the length of the probe description at the lexer's position, or 0 if there is none. */
size_t lexer_description_length(const struct lexer *lexer);

const char *token_spelling(enum token_kind kind);
/* Whether the name has no backquote. */
bool name_is_plain(const char *name);

/* ---- literal.c ---- */

/* Each of these reads the literal at token->position, and fills in the rest of the token. */
void lex_number(struct dcc *dcc, struct token *token);
void lex_string(struct dcc *dcc, struct token *token);
void lex_character(struct dcc *dcc, struct token *token);
void lex_macro(struct dcc *dcc, struct token *token);
/* Returns the text of the macro variable at `*cursor`, and moves the cursor past its name. */
const char *lex_expand_macro(struct dcc *dcc, struct position at, const char **cursor);
