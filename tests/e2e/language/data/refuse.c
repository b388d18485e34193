/* Preloaded: refuses memory once, to the first array of about three million bytes. */
#include <stdlib.h>

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    static int refusals;
    if (nmemb * size / 1000 == 3000 && refusals++ == 0)
        return NULL;
    return realloc(ptr, nmemb * size);
}
