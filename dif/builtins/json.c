/*
 * json(). It gives a piece of the document's own text and looks no further than that piece, so it works on a document
 * that strsize has cut short; a parser that builds a tree can do neither.
 */
#include <ctype.h>

#include "dif/runtime/internal.h"

struct scanner {
    const char *next, *end;
};

static char peek(const struct scanner *scanner)
{
    return scanner->next < scanner->end ? *scanner->next : '\0';
}

static bool accept_one_of(struct scanner *scanner, const char *set)
{
    const bool found = peek(scanner) && strchr(set, peek(scanner));
    scanner->next += found;
    return found;
}

static void skip_all(struct scanner *scanner, const char *set)
{
    while (accept_one_of(scanner, set))
        continue;
}

static void skip_space(struct scanner *scanner)
{
    skip_all(scanner, " \t\r\n");
}

static bool accept_token(struct scanner *scanner, const char *token)
{
    skip_space(scanner);
    return accept_one_of(scanner, token);
}

static struct string since(const struct scanner *scanner, const char *start)
{
    return (struct string){start, (size_t)(scanner->next - start)};
}

static bool equal(struct string a, struct string b)
{
    return a.length == b.length && !memcmp(a.text, b.text, a.length);
}

/* After the opening quote. Escapes stay as they are. */
static bool scan_string(struct scanner *scanner, struct string *contents)
{
    const char *start = scanner->next;
    while (peek(scanner) != '"') {
        if (accept_one_of(scanner, "\\") && accept_one_of(scanner, "u")) {
            for (int i = 0; i < 4; i++)
                if (!accept_one_of(scanner, "0123456789abcdefABCDEF"))
                    return false;
        } else if (peek(scanner)) {
            scanner->next++;
        } else {
            return false;
        }
    }
    *contents = since(scanner, start);
    scanner->next++;
    return true;
}

/* Only its brackets and strings are checked. */
static bool scan_container(struct scanner *scanner)
{
    int64_t braces = 0, brackets = 0;
    do {
        struct string unused;
        const char c = peek(scanner);
        if (!c)
            return false;
        scanner->next++;
        braces += (c == '{') - (c == '}');
        brackets += (c == '[') - (c == ']');
        if (braces < 0 || brackets < 0 || (c == '"' && !scan_string(scanner, &unused)))
            return false;
    } while (braces || brackets);
    return true;
}

static bool scan_number(struct scanner *scanner)
{
    static const char decimal[] = "0123456789";
    if (!accept_one_of(scanner, "-") && !isdigit((uint8_t)peek(scanner)))
        return false;
    skip_all(scanner, decimal);
    if (accept_one_of(scanner, "."))
        skip_all(scanner, decimal);
    if (accept_one_of(scanner, "eE")) {
        accept_one_of(scanner, "+-");
        skip_all(scanner, decimal);
    }
    /* At the end of the text, digits may have been cut off. */
    return peek(scanner) && !accept_one_of(scanner, "xX+-");
}

static bool scan_word(struct scanner *scanner)
{
    const char *start = scanner->next;
    while (islower((uint8_t)peek(scanner)))
        scanner->next++;
    const struct string word = since(scanner, start);
    return peek(scanner) && (equal(word, (struct string){"true", 4}) || equal(word, (struct string){"false", 5}) ||
                             equal(word, (struct string){"null", 4}));
}

static bool scan_value(struct scanner *scanner, struct string *value)
{
    if (accept_token(scanner, "\""))
        return scan_string(scanner, value);
    const char *start = scanner->next, first = peek(scanner);
    const bool valid = first == '{' || first == '[' ? scan_container(scanner)
                       : islower((uint8_t)first)    ? scan_word(scanner)
                                                    : scan_number(scanner);
    *value = since(scanner, start);
    return valid;
}

static bool skip_element(struct scanner *scanner)
{
    struct string unused;
    return scan_value(scanner, &unused) && accept_token(scanner, ",");
}

/* These two stop in front of the value. */
static bool enter_member(struct scanner *scanner, struct string name)
{
    do {
        struct string key;
        if (!accept_token(scanner, "\"") || !scan_string(scanner, &key) || !accept_token(scanner, ":"))
            return false;
        if (equal(key, name))
            return true;
    } while (skip_element(scanner));
    return false;
}

static bool enter_element(struct scanner *scanner, struct string number)
{
    uint64_t index = 0;
    for (size_t i = 0; i < number.length; i++) {
        if (!isdigit((uint8_t)number.text[i]) || index > UINT32_MAX)
            return false;
        index = index * 10 + (uint64_t)(number.text[i] - '0');
    }
    for (; index; index--)
        if (!skip_element(scanner))
            return false;
    return number.length;
}

/* A selector is like a.b[2].c or [0][1]. */
bool dif_json_find(struct string document, struct string selector, struct string *found)
{
    struct scanner scanner = {document.text, document.text + document.length};
    struct scanner path = {selector.text, selector.text + selector.length};
    accept_one_of(&path, "[");
    do {
        const char *start = path.next;
        while (peek(&path) && !strchr(".[]", peek(&path)))
            path.next++;
        const struct string step = since(&path, start);
        accept_one_of(&path, "]");
        if (accept_token(&scanner, "{") ? !enter_member(&scanner, step)
                                        : !accept_token(&scanner, "[") || !enter_element(&scanner, step))
            return false;
    } while (accept_one_of(&path, ".["));
    return !peek(&path) && scan_value(&scanner, found);
}
