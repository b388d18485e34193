/* An allocator for many small objects that are all freed together. A zeroed arena is empty and ready. */
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_chunk *chunks;
    size_t used; /* bytes taken from the newest chunk */
};

/* Returns zeroed memory that is aligned for any type. */
ALLOCATES void *arena_alloc(struct arena *arena, size_t size);
ALLOCATES void *arena_memdup(struct arena *arena, const void *data, size_t size);
ALLOCATES char *arena_strdup(struct arena *arena, const char *string);
ALLOCATES char *arena_strndup(struct arena *arena, const char *string, size_t length);
ALLOCATES PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))
