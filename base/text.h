/* A growable string, which may hold any bytes. A zeroed text is empty and ready. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct text {
    char *data; /* NULL until the first append, then always terminated */
    size_t length, capacity;
};

void text_append(struct text *text, const void *data, size_t size);
void text_puts(struct text *text, const char *string);
void text_putc(struct text *text, char character);
void text_repeat(struct text *text, char character, size_t count);
PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(struct text *text, const char *format, va_list args);
void text_truncate(struct text *text, size_t length);

/* Returns the contents as a C string, which is "" for an empty text. */
const char *text_string(const struct text *text);
/* Hands the string to the caller, to free, and leaves the text empty. */
char *text_take(struct text *text);
void text_free(struct text *text);

/* `AUTO_TEXT struct text line = {0};` is freed at the end of its scope. */
#define AUTO_TEXT __attribute__((cleanup(text_free)))
