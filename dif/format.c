#include "dif/format.h"

#include <ctype.h>

#include "base/text.h"
#include "base/vec.h"

#define POINTER_DIGITS 16
#define MOST_COLUMNS (16 * MIB)

/* The names of the conversions, each between spaces. */
static const char *const names_of[] = {
    [DIF_FORMAT_INTEGER] = " c d i o u x X C Y T P lc wc hd hi ho hu hx hX ld li lo lu lx lX lld lli llo llu llx llX ",
    [DIF_FORMAT_POINTER] = " p ",
    [DIF_FORMAT_ADDRESS] = " a ",
    [DIF_FORMAT_USER_ADDRESS] = " A ",
    [DIF_FORMAT_FLOAT] = " e E f g G Le LE Lf Lg LG ",
    [DIF_FORMAT_STRING] = " s S H I ",
    [DIF_FORMAT_WIDE_STRING] = " ls ws ",
    [DIF_FORMAT_STACK] = " k ",
};

struct parser {
    const char *next;
    unsigned int number; /* of the conversion, counting %% */
    bool after_dot;
    struct error *err;
};

#define refuse(parser, message, ...)                                                                                   \
    error_set((parser)->err, "format conversion #%u " message, (parser)->number, ##__VA_ARGS__)

static enum dif_format_class class_of(const char *name)
{
    AUTO_FREE char *word = must_asprintf(" %s ", name);
    for (size_t takes = DIF_FORMAT_INTEGER; takes < ARRAY_LEN(names_of); takes++)
        if (strstr(names_of[takes], word))
            return takes;
    return DIF_FORMAT_END;
}

static bool parse_number(struct parser *parser, struct dif_conversion *conversion)
{
    uint64_t number = 0;
    for (; isdigit((uint8_t)*parser->next); parser->next++) {
        number = number * 10 + (uint64_t)(*parser->next - '0');
        if (number > MOST_COLUMNS)
            return refuse(parser, "has a width or precision over %d", (int)MOST_COLUMNS);
    }
    *(parser->after_dot ? &conversion->precision : &conversion->width) = (int32_t)number;
    return true;
}

static bool parse_star(struct parser *parser, struct dif_conversion *conversion)
{
    const uint32_t flag = parser->after_dot ? DIF_FORMAT_STAR_PRECISION : DIF_FORMAT_STAR_WIDTH;
    if (conversion->flags & flag)
        return refuse(parser, "has more than one '*' specified for the output %s",
                      parser->after_dot ? "precision" : "width");
    conversion->flags |= flag;
    return true;
}

/* Of 0 and -, the later one wins. */
static bool parse_flag(struct parser *parser, struct dif_conversion *conversion)
{
    switch (*parser->next++) {
    case '#': conversion->flags |= DIF_FORMAT_ALTERNATE; return true;
    case '+': conversion->flags |= DIF_FORMAT_PLUS; return true;
    case ' ': conversion->flags |= DIF_FORMAT_SPACE; return true;
    case '\'': conversion->flags |= DIF_FORMAT_GROUP; return true;
    case '@': conversion->flags |= DIF_FORMAT_VALUE; return true;
    case '0': conversion->flags = (conversion->flags & ~DIF_FORMAT_LEFT) | DIF_FORMAT_ZERO; return true;
    case '-': conversion->flags = (conversion->flags & ~DIF_FORMAT_ZERO) | DIF_FORMAT_LEFT; return true;
    case '?': conversion->width = POINTER_DIGITS; return true;
    case '*': return parse_star(parser, conversion);
    case '$': return refuse(parser, "uses unsupported positional format (%%n$)");
    case '%': return refuse(parser, "cannot be combined with other format flags: %%%%");
    default:
        if (parser->after_dot)
            return refuse(parser, "has more than one '.' specified");
        parser->after_dot = true;
        return true;
    }
}

/* Flags, numbers and size prefixes come in any order. */
static bool parse_conversion(struct parser *parser, struct dif_conversion *conversion)
{
    char name[8] = "";
    size_t length = 0;
    parser->after_dot = false;
    while (!conversion->letter) {
        const char next = *parser->next;
        if (!next)
            return refuse(parser, "name expected before end of format string");
        if (isdigit((uint8_t)next) && (next != '0' || parser->after_dot)) {
            if (!parse_number(parser, conversion))
                return false;
        } else if (strchr("#+ '@0-?*$%.", next)) {
            if (!parse_flag(parser, conversion))
                return false;
        } else {
            if (!strchr("hlLw", next))
                conversion->letter = next;
            if (length < sizeof name - 1)
                name[length++] = next;
            parser->next++;
        }
    }
    conversion->takes = class_of(name);
    if (conversion->takes == DIF_FORMAT_END)
        return refuse(parser, "is undefined: %%%s", name);
    memcpy(conversion->name, name, sizeof conversion->name);
    return true;
}

/* Stops after the % of the next conversion, and returns whether there is one. */
static bool parse_text(struct parser *parser, struct text *text)
{
    while (*parser->next) {
        const char next = *parser->next++;
        if (next == '%') {
            parser->number++;
            if (*parser->next != '%')
                return true;
            parser->next++;
        }
        text_putc(text, next);
    }
    return false;
}

bool dif_format_parse(struct arena *arena, const char *string, struct dif_format *format, struct error *err)
{
    struct parser parser = {.next = string, .err = err};
    VEC(struct dif_conversion) conversions = {0};
    bool valid = true;
    for (bool more = true; more && valid;) {
        AUTO_TEXT struct text prefix = {0};
        more = parse_text(&parser, &prefix);
        VEC_PUSH(&conversions,
                 (struct dif_conversion){.prefix = arena_strdup(arena, text_string(&prefix)), .precision = -1});
        valid = !more || parse_conversion(&parser, &VEC_LAST(&conversions));
    }
    if (valid) {
        format->conversions = arena_memdup(arena, conversions.items, conversions.count * sizeof *conversions.items);
        format->count = conversions.count - 1;
    }
    VEC_FREE(&conversions);
    return valid;
}
