#include <string.h>

size_t measure(const char *text);

size_t measure(const char *text)
{
    return strlen(text) + EXTRA;
}
