/* Addresses as module`function+offset. The names are the guest's, so they are cleaned. */
#include <inttypes.h>

#include "consumer/output/internal.h"

static struct output_symbol look_up(struct output *output, enum dif_value_kind kind, uint64_t space, uint64_t address)
{
    struct output_symbol symbol = {0};
    if (output->stand_ins)
        symbol = stand_in_symbol(output->stand_ins, space, address);
    else if (dif_is_user(kind))
        output->host.user_symbol(output->host.context, space, address, &symbol);
    else
        output->host.kernel_symbol(output->host.context, address, &symbol);
    return symbol;
}

struct output_symbol name_look_up(struct output *output, enum dif_value_kind kind, const struct dif_value *value,
                                  uint64_t *inside)
{
    *inside = value->integer - (value->from_caller && map_get(output->callers, value->integer));
    return look_up(output, kind, value->space, *inside);
}

static void name_function(struct output_symbol symbol, uint64_t address, bool with_offset, struct text *out)
{
    if (symbol.module) {
        put_name(out, symbol.module);
        text_putc(out, '`');
    }
    if (!symbol.name) {
        text_printf(out, "0x%" PRIx64, (with_offset || !symbol.start ? address : symbol.start) - symbol.bias);
        return;
    }
    put_name(out, symbol.name);
    if (with_offset && address > symbol.start)
        text_printf(out, "+0x%" PRIx64, address - symbol.start);
}

static void put_line(const struct source_frame *frame, struct text *out)
{
    text_puts(out, " at ");
    put_name(out, frame->path);
    text_printf(out, ":%" PRIu32, frame->line);
}

void name_place(const struct output_symbol *symbol, struct text *out)
{
    for (size_t i = symbol->place.depth; i-- > 0;) {
        if (i + 1 < symbol->place.depth) {
            text_puts(out, ", in ");
            put_name(out, symbol->place.frames[i].function ?: "?");
        }
        put_line(&symbol->place.frames[i], out);
    }
}

static void name_address(struct output_symbol symbol, uint64_t address, bool with_offset, struct text *out)
{
    name_function(symbol, address, with_offset, out);
    name_place(&symbol, out);
}

void output_put_frame_line(const struct output_frame *frame, size_t line, bool with_offset, struct text *text)
{
    const struct source_place *const place = &frame->symbol.place;
    if (line + 1 < place->depth) {
        name_function((struct output_symbol){frame->symbol.module, .name = place->frames[line].function ?: "?"}, 0,
                      false, text);
        text_puts(text, " (inlined)");
    } else {
        name_function(frame->symbol, frame->address, with_offset, text);
    }
    if (place->depth)
        put_line(&place->frames[line], text);
}

void output_kernel_address(struct output *output, uint64_t address, struct text *text)
{
    name_address(look_up(output, DIF_VALUE_SYM, 0, address), address, true, text);
}

void output_user_address(struct output *output, uint64_t space, uint64_t address, struct text *text)
{
    name_address(look_up(output, DIF_VALUE_UADDR, space, address), address, true, text);
}

void name_integer(struct output *output, enum dif_value_kind kind, const struct dif_value *value, struct text *out)
{
    uint64_t inside;
    name_address(name_look_up(output, kind, value, &inside), value->integer, true, out);
}

void name_symbol(struct output *output, const struct dif_value *value, struct text *out)
{
    const enum dif_value_kind kind = value->type.kind;
    uint64_t inside;
    const struct output_symbol symbol = name_look_up(output, kind, value, &inside);
    if (symbol.module && (kind == DIF_VALUE_MOD || kind == DIF_VALUE_UMOD))
        put_name(out, symbol.module);
    else
        name_address(symbol, value->integer, kind == DIF_VALUE_UADDR, out);
}

struct output_frame name_frame(struct output *output, const struct dif_value *stack, size_t frame)
{
    const uint64_t word = ((const uint64_t *)stack->data)[frame], address = dif_frame_address(word);
    return (struct output_frame){look_up(output, stack->type.kind, stack->space, address - dif_frame_returns(word)),
                                 address};
}
