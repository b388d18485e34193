/* The names that a runtime gives to the code that it generates, as lines of "START SIZE NAME" in hexadecimal. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

/* A zeroed one is empty. */
struct perf_map {
    struct text lines;
    VEC(struct perf_map_entry {
        uint64_t start;
        uint64_t end;
        uint64_t farthest_end; /* of this entry and those before it */
        size_t name;           /* its place in `lines` */
    }) entries;
};

/* Replaces what the map held. Lines of another form are passed over. */
void perf_map_read(struct perf_map *map, struct span file);
void perf_map_free(struct perf_map *map);

/*
 * Appends the name of the code at that address, and gives its start. The file does not say when code was replaced, so
 * an address that has had several names gets them all, newest first.
 */
bool perf_map_find(const struct perf_map *map, uint64_t address, uint64_t *start, struct text *name);
