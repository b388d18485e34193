/* The guest's bytes as text that is safe for a terminal, for XML and for JSON. */
#include "consumer/output/internal.h"

#define LAST_CONTROL 0x9f
#define LAST_CHARACTER 0x10ffff

static bool is_allowed(uint32_t character)
{
    const bool surrogate = character >= 0xd800 && character <= 0xdfff;
    const bool refused_by_xml = character == 0xfffe || character == 0xffff;
    return character > LAST_CONTROL && character <= LAST_CHARACTER && !surrogate && !refused_by_xml;
}

/* The length of the printable character that starts here, or 0. */
static size_t printable_length(const uint8_t *bytes, size_t size)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] <= '~';
    const size_t length = bytes[0] >= 0xf8 ? 0 : bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 0;
    if (!length || length > size)
        return 0;
    uint32_t character = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    return character >= least[length] && is_allowed(character) ? length : 0;
}

static bool is_kept(uint8_t byte, enum cleaning cleaning)
{
    if (cleaning == KEEP_LAYOUT)
        return byte == '\t' || byte == '\n';
    return cleaning == KEEP_CONTROLS && byte < ' ';
}

void clean_text(struct text *out, const char *bytes, size_t size, enum cleaning cleaning)
{
    size_t start = 0;
    for (size_t i = 0; i < size;) {
        const size_t length = printable_length((const uint8_t *)bytes + i, size - i) ?: is_kept(bytes[i], cleaning);
        i += length;
        if (length)
            continue;
        text_append(out, bytes + start, i - start);
        text_printf(out, "\\%03o", (uint8_t)bytes[i]);
        start = ++i;
    }
    text_append(out, bytes + start, size - start);
}

static bool is_printable(const char *bytes, size_t size)
{
    for (size_t i = 0, length; i < size; i += length) {
        length = printable_length((const uint8_t *)bytes + i, size - i) ?: bytes[i] >= '\a' && bytes[i] <= '\r';
        if (!length)
            return false;
    }
    return true;
}

bool clean_is_text(const struct dif_value *value)
{
    const char *bytes = value->data;
    const size_t length = strnlen(bytes, value->length);
    for (size_t i = length; i < value->length; i++)
        if (bytes[i])
            return false;
    return (length || value->type.kind == DIF_VALUE_STRING) && is_printable(bytes, length);
}
