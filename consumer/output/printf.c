/* The conversions of printf() and its kin. A value is taken by its own type, so none can be misread. */
#include <arpa/inet.h>
#include <netdb.h>
#include <time.h>

#include "consumer/output/internal.h"
#include "dif/escape.h"

#define MOST_COLUMNS (16 << 20)

/* A conversion with its stars filled in. */
struct output_field {
    struct output *output;
    struct text *out;
    struct dif_conversion spec;
    bool guarded;
};

/* ---- Text ---- */

static void put_text(const struct output_field *field, const char *text, size_t length)
{
    const struct dif_conversion *spec = &field->spec;
    if (spec->precision > 0) /* DTrace takes 0 for none */
        length = MIN(length, (size_t)spec->precision);
    const size_t padding = (size_t)spec->width > length ? (size_t)spec->width - length : 0;
    if (padding && !(spec->flags & DIF_FORMAT_LEFT))
        text_repeat(field->out, ' ', padding);
    if (field->guarded)
        clean_text(field->out, text, length, KEEP_LAYOUT);
    else
        text_append(field->out, text, length);
    if (padding && (spec->flags & DIF_FORMAT_LEFT))
        text_repeat(field->out, ' ', padding);
}

static void spell_wide(struct text *out, uint32_t character)
{
    if (character < 0x80) {
        text_putc(out, (char)character);
        return;
    }
    int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text_putc(out, (char)(0xff80 >> following | (character >> 6 * following & 0x3f >> following)));
    while (following--)
        text_putc(out, (char)(0x80 | (character >> 6 * following & 0x3f)));
}

static void spell_time(struct text *out, const char *format, uint64_t nanoseconds)
{
    const time_t seconds = (int64_t)nanoseconds / (int64_t)NS_PER_SECOND;
    struct tm parts;
    char line[80];
    if (localtime_r(&seconds, &parts))
        text_append(out, line, strftime(line, sizeof line, format, &parts));
}

static void spell_port(struct text *out, uint16_t port)
{
    struct servent service, *found;
    char strings[1024];
    if (getservbyport_r(htons(port), NULL, &service, strings, sizeof strings, &found) == 0 && found)
        text_puts(out, found->s_name);
    else
        text_printf(out, "%u", port);
}

/* For the conversions that make text of an integer. Returns false for any other. */
static bool spell_integer(const struct output_field *field, const struct dif_value *value, struct text *out)
{
    const char character = (char)value->integer;
    switch (field->spec.letter) {
    case 'a': name_integer(field->output, DIF_VALUE_SYM, value, out); return true;
    case 'A': name_integer(field->output, DIF_VALUE_UADDR, value, out); return true;
    case 'C': dif_escape(out, &character, 1); return true;
    case 'Y': spell_time(out, "%Y %b %e %T", value->integer); return true;
    case 'T': spell_time(out, "%a, %d %b %Y %T %Z", value->integer); return true;
    case 'P': spell_port(out, (uint16_t)value->integer); return true;
    case 'c':
        if (field->spec.name[0] == 'c')
            text_putc(out, character);
        else
            spell_wide(out, (uint32_t)value->integer);
        return true;
    default: return false;
    }
}

static void put_string(const struct output_field *field, const struct dif_value *value)
{
    const char *bytes = value->data;
    AUTO_TEXT struct text spelled = {0};
    if (field->spec.takes == DIF_FORMAT_WIDE_STRING) {
        for (size_t i = 0; i + sizeof(uint32_t) <= value->length && load_u32(bytes + i); i += sizeof(uint32_t))
            spell_wide(&spelled, load_u32(bytes + i));
    } else if (field->spec.letter == 'S') {
        dif_escape(&spelled, bytes, strnlen(bytes, value->length));
    } else {
        put_text(field, bytes, strnlen(bytes, value->length));
        return;
    }
    put_text(field, text_string(&spelled), spelled.length);
}

/* ---- Numbers ---- */

/* A C format that takes the width, the precision and the number. */
struct c_format {
    char text[16];
};

static struct c_format c_format_of(const struct dif_conversion *spec, const char *size, char letter)
{
    static const char letters[] = "#0-+ '"; /* in the order of the flags */
    struct c_format format = {"%"};
    char *end = format.text + 1;
    for (size_t i = 0; letters[i]; i++)
        if (spec->flags & 1u << i)
            *end++ = letters[i];
    *stpcpy(stpcpy(end, "*.*"), size) = letter;
    return format;
}

/* Most integers are printed so, and this takes a fraction of the time of a call of printf. */
static void put_decimal(const struct output_field *field, uint64_t number, bool is_signed)
{
    const bool is_negative = is_signed && (int64_t)number < 0;
    char digits[sizeof "-9223372036854775808"], *const end = digits + sizeof digits, *start = end;
    number = is_negative ? -number : number;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    if (is_negative)
        *--start = '-';
    put_text(field, start, end - start);
}

static void put_integer(const struct output_field *field, const struct dif_value *value)
{
    const struct dif_conversion *spec = &field->spec;
    char letter = spec->letter == 'p' ? 'x' : spec->letter != 'd' && strchr("iouxX", spec->letter) ? spec->letter : 'd';
    if (letter == 'd' && !value->type.is_signed && !(spec->name[0] == 'h' || spec->name[0] == 'l'))
        letter = 'u';
    const struct dif_value_type type = {DIF_VALUE_INTEGER, value->type.size, letter == 'd' || letter == 'i'};
    if ((type.is_signed || letter == 'u') && spec->precision <= 0 &&
        !(spec->flags & ~(DIF_FORMAT_LEFT | DIF_FORMAT_VALUE)))
        put_decimal(field, dif_narrow(value->integer, type), type.is_signed);
    else
        text_printf(field->out, c_format_of(spec, "ll", letter).text, spec->width, spec->precision ?: -1,
                    (long long)dif_narrow(value->integer, type));
}

static void put_float(const struct output_field *field, long double number)
{
    const struct dif_conversion *spec = &field->spec;
    text_printf(field->out, c_format_of(spec, "L", spec->letter).text, spec->width, spec->precision, number);
}

/* ---- Conversions ---- */

static void put_value(const struct output_field *field, const struct dif_value *value)
{
    const struct dif_conversion *spec = &field->spec;
    const enum dif_value_kind kind = value->type.kind;
    AUTO_TEXT struct text spelled = {0};
    if (dif_is_stack(kind)) {
        const bool indents = spec->flags & DIF_FORMAT_LEFT;
        output_print_stack(field->output, value, indents ? spec->width : 0, indents ? 0 : spec->width, field->out);
    } else if (dif_is_symbol(kind)) {
        name_symbol(field->output, value, &spelled);
        put_text(field, spelled.data, spelled.length);
    } else if (spec->takes == DIF_FORMAT_FLOAT) {
        put_float(field, typed_float(typed_bytes(value), 0, value->type.size));
    } else if (kind != DIF_VALUE_INTEGER) {
        put_string(field, value);
    } else if (spell_integer(field, value, &spelled)) {
        put_text(field, text_string(&spelled), spelled.length);
    } else {
        put_integer(field, value);
    }
}

static void put_cell(const struct output_field *field, const struct cell *cell)
{
    const struct dif_aggregation *source = cell->total->source;
    const struct dif_value_type type = {DIF_VALUE_INTEGER, sizeof(int64_t), source->function != DIF_AGG_COUNT};
    if (dif_is_histogram(source))
        histogram_print(field->output, cell, field->out);
    else if (field->spec.takes == DIF_FORMAT_FLOAT)
        put_float(field, cell_result(cell));
    else
        put_value(field, &(struct dif_value){type, .integer = (uint64_t)cell_result(cell)});
}

static int32_t take_star(struct output_values values, size_t *next)
{
    const int64_t number = *next < values.count ? (int64_t)values.items[(*next)++].integer : 0;
    return (int32_t)MAX(MIN(number, MOST_COLUMNS), -MOST_COLUMNS);
}

static void fill_stars(struct dif_conversion *spec, struct output_values values, size_t *next)
{
    if (spec->flags & DIF_FORMAT_STAR_WIDTH)
        spec->width = take_star(values, next);
    if (spec->flags & DIF_FORMAT_STAR_PRECISION)
        spec->precision = take_star(values, next);
    if (spec->width < 0) {
        spec->width = -spec->width;
        spec->flags |= DIF_FORMAT_LEFT;
    }
}

/* Whether the value can only have come from the script's own text. */
static bool is_literal(const struct dif_action *action, size_t argument)
{
    if (argument >= action->argument_count)
        return false;
    const struct dif_object *object = &action->arguments[argument].object;
    for (size_t i = 0; i < object->length; i++) {
        const enum dif_operands operands = dif_opcodes[object->code[i].op].operands;
        if (operands == DIF_LOAD || operands == DIF_GET || operands == DIF_GET_ARRAY || operands == DIF_CALL)
            return false;
    }
    return true;
}

void output_print_formatted(struct output *output, const struct printing *printing)
{
    const struct dif_format *format = &printing->action->format;
    size_t next = 0, column = 0;
    for (size_t i = 0; i < format->count; i++) {
        struct output_field field = {output, printing->out, format->conversions[i], false};
        text_puts(field.out, field.spec.prefix);
        const size_t start = field.out->length;
        fill_stars(&field.spec, printing->values, &next);
        field.guarded = printing->guards_terminal && !is_literal(printing->action->action, next);
        if ((field.spec.flags & DIF_FORMAT_VALUE) && printing->row) {
            put_cell(&field, &printing->row[column]);
            column += column + 1 < printing->columns;
        } else if (next < printing->values.count) {
            put_value(&field, &printing->values.items[next++]);
        }
        if (printing->filter)
            printing->filter(printing->context, field.out, start);
    }
    text_puts(printing->out, format->conversions[format->count].prefix);
}
