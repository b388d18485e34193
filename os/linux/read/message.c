/* Enough of printk's formats for the message of a panic, and the heading of a report. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "os/linux/linux.h"

#define MAX_PART 256
#define MAX_WIDTH 32

void linux_put_printable(struct text *out, const char *string, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text_putc(out, isprint((unsigned char)string[i]) ? string[i] : ' ');
}

/* Returns the value if it is shown as a symbol, and else 0. */
static uint64_t put_pointer(struct guest_view *view, const char *extension, uint64_t value, struct text *out)
{
    const struct probes_symbol symbol = probes_kernel_symbol(linux_of(view->guest)->probes, value);
    if (!*extension || !strchr("SsB", *extension) || !symbol.name) {
        text_printf(out, "%016" PRIx64, value);
        return 0;
    }
    linux_put_printable(out, symbol.name, strlen(symbol.name));
    text_printf(out, "+%#" PRIx64, value - symbol.start);
    return value;
}

/* `at` is just past the '%'. Returns where the conversion ends. */
static const char *convert(struct guest_view *view, const char *at, uint64_t *next_argument, uint64_t *named,
                           struct text *out)
{
    at += strspn(at, "-+ #");
    const unsigned long zeroes = *at == '0' ? strtoul(at, NULL, 10) : 0;
    const int width = MIN(zeroes, MAX_WIDTH);
    bool wide = false;
    for (; *at && strchr("0123456789.*hlLzt", *at); at++) {
        *next_argument += *at == '*';
        wide |= strchr("lLzt", *at) != NULL;
    }

    uint64_t value;
    char string[MAX_PART];
    if (!*at || !view_call_argument(view, (*next_argument)++, &value))
        return at;
    switch (*at++) {
    case 's':
        view_read_string(view, value, string, sizeof string);
        linux_put_printable(out, string, strlen(string));
        break;
    case 'p':
        value = put_pointer(view, at, value, out);
        *named = *named ?: value;
        while (isalnum((unsigned char)*at))
            at++;
        break;
    case 'c': linux_put_printable(out, &(char){(char)value}, 1); break;
    case 'd':
    case 'i': text_printf(out, "%0*" PRId64, width, wide ? (int64_t)value : (int32_t)value); break;
    case 'u': text_printf(out, "%0*" PRIu64, width, wide ? value : (uint32_t)value); break;
    default: text_printf(out, "%0*" PRIx64, width, wide ? value : (uint32_t)value); break;
    }
    return at;
}

uint64_t linux_format_message(struct guest_view *view, struct text *out)
{
    char format[MAX_PART];
    view_read_string(view, view->cpu->gpr[VM_RDI], format, sizeof format);

    uint64_t next_argument = 1, named = 0;
    /* A level is a byte of 1 and a letter. */
    for (const char *at = format + (format[0] == 1 && format[1] ? 2 : 0); *at;) {
        if (at[0] == '%' && at[1] != '%') {
            at = convert(view, at + 1, &next_argument, &named, out);
        } else {
            linux_put_printable(out, at, 1);
            at += *at == '%' ? 2 : 1;
        }
    }
    while (out->length && out->data[out->length - 1] == ' ')
        text_truncate(out, out->length - 1);
    return named;
}
