#include "base/text.h"

#include <stdio.h>

#include "base/alloc.h"

/* Room for `size` more bytes and the terminator. */
static char *reserve(struct text *text, size_t size)
{
    if (!text->data || size >= text->capacity - text->length) {
        text->capacity = MAX(text->length + size + 1, text->capacity * 2 + 64);
        text->data = must_reallocarray(text->data, text->capacity, 1);
    }
    return text->data + text->length;
}

static char *extend(struct text *text, size_t size)
{
    char *added = reserve(text, size);
    added[size] = '\0';
    text->length += size;
    return added;
}

void text_append(struct text *text, const void *data, size_t size)
{
    if (size)
        memcpy(extend(text, size), data, size);
}

void text_puts(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_putc(struct text *text, char character)
{
    *extend(text, 1) = character;
}

void text_repeat(struct text *text, char character, size_t count)
{
    memset(extend(text, count), character, count);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

void text_vprintf(struct text *text, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *end = reserve(text, 0);
    const size_t room = text->capacity - text->length;
    const int result = vsnprintf(end, room, format, args);
    const size_t length = (size_t)MAX(result, 0);
    if (length >= room)
        vsnprintf(reserve(text, length), length + 1, format, again);
    va_end(again);
    extend(text, length);
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *string = text->data ? text->data : must_strdup("");
    *text = (struct text){0};
    return string;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}
