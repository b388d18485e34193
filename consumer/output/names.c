/* Addresses as module`function+offset. The names are the guest's, so they are cleaned. */
#include <inttypes.h>

#include "consumer/output/internal.h"

static struct output_symbol look_up(struct output *output, enum dif_value_kind kind, uint64_t space, uint64_t address)
{
    struct output_symbol symbol = {0};
    if (dif_is_user(kind))
        output->host.user_symbol(output->host.context, space, address, &symbol);
    else
        output->host.kernel_symbol(output->host.context, address, &symbol);
    return symbol;
}

static struct output_symbol look_up_frame(struct output *output, enum dif_value_kind kind, uint64_t space,
                                          uint64_t frame)
{
    return look_up(output, kind, space, dif_frame_address(frame) - dif_frame_returns(frame));
}

struct output_symbol name_look_up(struct output *output, enum dif_value_kind kind, const struct dif_value *value,
                                  uint64_t *inside)
{
    *inside = value->integer - (value->from_caller && map_get(output->callers, value->integer));
    return look_up(output, kind, value->space, *inside);
}

static void name_address(struct output_symbol symbol, uint64_t address, bool with_offset, struct text *out)
{
    if (symbol.module) {
        put_name(out, symbol.module);
        text_putc(out, '`');
    }
    if (!symbol.name) {
        text_printf(out, "0x%" PRIx64, address);
        return;
    }
    put_name(out, symbol.name);
    if (with_offset && address > symbol.start)
        text_printf(out, "+0x%" PRIx64, address - symbol.start);
}

void output_address_in(struct output_symbol symbol, uint64_t address, struct text *text)
{
    name_address(symbol, address, true, text);
}

void output_kernel_frame(struct output *output, uint64_t frame, struct text *text)
{
    name_address(look_up_frame(output, DIF_VALUE_STACK, 0, frame), dif_frame_address(frame), true, text);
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

void name_frame(struct output *output, const struct dif_value *stack, size_t frame, bool with_offset, struct text *out)
{
    const uint64_t word = ((const uint64_t *)stack->data)[frame];
    name_address(look_up_frame(output, stack->type.kind, stack->space, word), dif_frame_address(word), with_offset,
                 out);
}
