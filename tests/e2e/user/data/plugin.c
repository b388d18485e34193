#include <string.h>

#ifndef EXTRA
#define EXTRA 0
#endif

size_t measure(const char *text);

size_t measure(const char *text)
{
    return strlen(text) + EXTRA;
}
