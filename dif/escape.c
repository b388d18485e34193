#include "dif/escape.h"

void dif_escape(struct text *out, const char *bytes, size_t size)
{
    static const char special[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\0";
    for (size_t i = 0; i < size; i++) {
        const char *found = memchr(special, bytes[i], sizeof special);
        if (found)
            text_printf(out, "\\%c", letters[found - special]);
        else if (bytes[i] < ' ' || bytes[i] > '~')
            text_printf(out, "\\%03o", (uint8_t)bytes[i]);
        else
            text_putc(out, bytes[i]);
    }
}
