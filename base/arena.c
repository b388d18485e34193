#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

/* Each chunk is twice as large as the last, between these. */
#define LEAST_CHUNK_SIZE (32 * KIB)
#define MOST_CHUNK_SIZE (512 * KIB)

struct arena_chunk {
    struct arena_chunk *next;
    size_t size;
    alignas(max_align_t) uint8_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = align_up(size, alignof(max_align_t));
    if (!arena->chunks || size > arena->chunks->size - arena->used) {
        const size_t chunk_size =
            MAX(size, arena->chunks ? MIN(2 * arena->chunks->size, MOST_CHUNK_SIZE) : LEAST_CHUNK_SIZE);
        struct arena_chunk *chunk = must_calloc_dense(1, sizeof *chunk + chunk_size);
        chunk->next = arena->chunks;
        chunk->size = chunk_size;
        *arena = (struct arena){.chunks = chunk};
    }
    void *memory = arena->chunks->bytes + arena->used;
    arena->used += size;
    return memory;
}

void *arena_memdup(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
    return arena_memdup(arena, string, strlen(string) + 1);
}

char *arena_strndup(struct arena *arena, const char *string, size_t length)
{
    length = strnlen(string, length);
    return memcpy(arena_alloc(arena, length + 1), string, length);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *string = arena_alloc(arena, size);
    va_start(args, format);
    vsnprintf(string, size, format, args);
    va_end(args);
    return string;
}

void arena_free(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *arena = (struct arena){0};
}
