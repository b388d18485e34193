/* Preloaded: refuses memory once, to the first array of about three million bytes. */
#include <stdlib.h>

void *reallocarray(void *old, size_t count, size_t size)
{
    static int refusals;
    if (count * size / 1000 == 3000 && refusals++ == 0)
        return NULL;
    return realloc(old, count * size);
}
