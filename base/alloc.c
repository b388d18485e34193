#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

static void *must(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *must_malloc(size_t size)
{
    return must(malloc(MAX(size, 1)));
}

void *must_calloc(size_t count, size_t size)
{
    return must(calloc(MAX(count, 1), MAX(size, 1)));
}

char *must_strdup(const char *string)
{
    return must(strdup(string));
}

char *must_strndup(const char *string, size_t length)
{
    return must(strndup(string, length));
}

char *must_asprintf(const char *format, ...)
{
    char *string;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&string, format, args);
    va_end(args);
    return must(length < 0 ? NULL : string);
}

void *must_reallocarray(void *old, size_t count, size_t size)
{
    return must(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void free_indirect(const void *pointer_to_pointer)
{
    free(*(void *const *)pointer_to_pointer);
}
