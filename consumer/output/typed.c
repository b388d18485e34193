/* print(): bytes, by their C type. The type may be the guest's, so every access is checked against the bytes. */
#include <inttypes.h>

#include "consumer/output/internal.h"

#define INDENT 4

struct dif_type typed_type(const struct dif_action *print, const struct dif_value *value)
{
    struct dif_type type = *print->type;
    if (value->type.kind == DIF_VALUE_STRING && type.kind == DIF_TYPE_ARRAY)
        type.count = value->length + 1;
    return type;
}

struct span typed_bytes(const struct dif_value *value)
{
    if (value->type.kind == DIF_VALUE_INTEGER)
        return (struct span){(const uint8_t *)&value->integer, sizeof value->integer};
    if (value->type.kind == DIF_VALUE_STRING)
        return (struct span){value->data, value->length + 1};
    return (struct span){value->data, value->length};
}

uint64_t typed_scalar(const struct dif_type *type, struct span bytes, uint64_t bit_offset, uint32_t bit_size)
{
    const uint32_t bits = MIN(bit_size ?: MIN(type->size, sizeof(uint64_t)) * 8, 64), shift = bit_offset % 8;
    const size_t size = (shift + bits + 7) / 8;
    unsigned __int128 window = 0;
    if (!bits || !range_within(bit_offset / 8, size, bytes.size))
        return 0;
    memcpy(&window, bytes.data + bit_offset / 8, size);
    const uint64_t value = (uint64_t)(window >> shift) << (64 - bits) >> (64 - bits);
    return type->is_signed ? (uint64_t)sign_extend(value, bits) : value;
}

long double typed_float(struct span bytes, uint64_t offset, uint32_t size)
{
    union {
        float single;
        double twice;
        long double extended;
    } number;
    memset(&number, 0, sizeof number);
    if (size <= sizeof number && range_within(offset, size, bytes.size))
        memcpy(&number, bytes.data + offset, size);
    return size == sizeof(float) ? number.single : size == sizeof(double) ? number.twice : number.extended;
}

const char *typed_enumerator(const struct dif_type *type, uint64_t value)
{
    const uint64_t mask = type->size < sizeof value ? (UINT64_C(1) << 8 * type->size) - 1 : UINT64_MAX;
    for (size_t i = 0; i < type->count; i++)
        if ((((uint64_t)type->enumerators[i].value ^ value) & mask) == 0)
            return type->enumerators[i].name;
    return NULL;
}

const char *typed_string(const struct dif_type *type, struct span bytes, uint64_t offset)
{
    if (!type->element->is_char || offset >= bytes.size)
        return NULL;
    const char *text = (const char *)bytes.data + offset;
    const size_t most = MIN(type->count, bytes.size - offset);
    size_t length = 0;
    while (length < most && text[length] >= ' ' && text[length] <= '~')
        length++;
    return length < most && !text[length] ? text : NULL;
}

size_t typed_elements(const struct dif_type *type, struct span bytes, uint64_t offset)
{
    return type->element->size && offset < bytes.size ? MIN(type->count, (bytes.size - offset) / type->element->size)
                                                      : 0;
}

/* ---- Text ---- */

struct output_place {
    struct span bytes;
    uint64_t bit_offset;
    uint32_t bit_size;
    int depth;
};

static void print_value(const struct dif_type *type, struct output_place place, struct text *out);

static void print_declared(const struct dif_type *type, const char *name, struct output_place place, struct text *out)
{
    text_repeat(out, ' ', (size_t)place.depth * INDENT);
    put_name(out, type->name);
    if (*name) {
        if (!ends_with(type->name, "*") && !ends_with(type->name, " "))
            text_putc(out, ' ');
        put_name(out, name);
        if (place.bit_size)
            text_printf(out, " :%u", place.bit_size);
        text_puts(out, " =");
    }
    text_putc(out, ' ');
    print_value(type, place, out);
}

static void print_members(const struct dif_type *type, struct output_place place, struct text *out)
{
    text_puts(out, "{\n");
    for (const struct dif_member *member = type->members; member < type->members + type->count; member++) {
        const struct output_place inner = {place.bytes, place.bit_offset + member->bit_offset, member->bit_size,
                                           place.depth + 1};
        print_declared(member->type, member->name, inner, out);
        text_putc(out, '\n');
    }
    text_printf(out, "%*s}", place.depth * INDENT, "");
}

static void print_array(const struct dif_type *type, struct output_place place, struct text *out)
{
    const char *string = typed_string(type, place.bytes, place.bit_offset / 8);
    if (string) {
        text_printf(out, place.depth ? "[ \"%s\" ]" : "\"%s\"", string);
        return;
    }
    const struct dif_type *element = type->element;
    const size_t count = typed_elements(type, place.bytes, place.bit_offset / 8);
    text_puts(out, "[ ");
    for (size_t i = 0; i < count; i++) {
        const struct output_place inner = {place.bytes, place.bit_offset + i * element->size * 8, 0, place.depth + 1};
        text_puts(out, i ? ", " : "");
        if (typed_has_members(element)) {
            text_putc(out, '\n');
            print_declared(element, "", inner, out);
        } else {
            print_value(element, inner, out);
        }
    }
    if (typed_has_members(element))
        text_printf(out, "\n%*s]", place.depth * INDENT, "");
    else
        text_puts(out, " ]");
}

static void print_scalar(const struct dif_type *type, struct output_place place, struct text *out)
{
    const struct dif_type unsigned_type = {.size = type->size};
    const uint64_t value = typed_scalar(&unsigned_type, place.bytes, place.bit_offset, place.bit_size);
    if (type->kind == DIF_TYPE_ENUM && typed_enumerator(type, value))
        put_name(out, typed_enumerator(type, value));
    else if (type->kind == DIF_TYPE_ENUM)
        text_printf(out, "%" PRId64, (int64_t)typed_scalar(type, place.bytes, place.bit_offset, place.bit_size));
    else if (!type->is_char || place.bit_size)
        text_printf(out, "%#" PRIx64, value);
    else if (value >= ' ' && value <= '~')
        text_printf(out, "'%c'", (char)value);
    else
        text_printf(out, value ? "'\\%03o'" : "'\\%o'", (uint8_t)value);
}

static void print_value(const struct dif_type *type, struct output_place place, struct text *out)
{
    if (typed_has_members(type))
        print_members(type, place, out);
    else if (type->kind == DIF_TYPE_ARRAY)
        print_array(type, place, out);
    else if (type->kind == DIF_TYPE_FLOAT)
        text_printf(out, type->size > sizeof(double) ? "%+.16LE" : "%+.7Le",
                    typed_float(place.bytes, place.bit_offset / 8, type->size));
    else
        print_scalar(type, place, out);
}

void typed_print(const struct dif_type *type, struct span bytes, struct text *out)
{
    print_declared(type, "", (struct output_place){.bytes = bytes}, out);
    if (!typed_has_members(type))
        text_putc(out, '\n');
}
