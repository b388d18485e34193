/*
 * Where a source line starts to run. A compiler marks each statement, and a line may have many, which may lie anywhere
 * in a function. A line starts at each of its marks that can be reached while another line is under way.
 */
#pragma once

#include "probes/code/decode.h"
#include "probes/source/placed.h"

/* Reads the code at an address in the guest, and returns how many bytes it read. */
typedef size_t line_read_fn(void *context, uint64_t address, void *out, size_t size);
/* `function_line` is as in struct source_occurrence. */
typedef void line_start_fn(void *context, uint64_t address, uint32_t function_line);

struct line_start_request {
    const struct placed_source *placed;
    const char *path;
    uint32_t line;
    line_read_fn *read;
    line_start_fn *visit;
    void *context;
};

void line_starts_visit(const struct line_start_request *request);
