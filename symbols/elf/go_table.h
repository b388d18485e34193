/* The table of functions that every Go program has for its own runtime, stripped or not. Addresses are as linked. */
#pragma once

#include "symbols/elf/elf.h"

/* It borrows the file's bytes. */
struct go_table {
    struct span names, steps, functions;
    uint64_t text;
    uint32_t count;
    uint32_t flags_place; /* in a function's record */
    bool is_old;          /* from before Go 1.18, so it is not read */
};

struct go_function {
    uint64_t start, size;
    const char *name;
    uint32_t frame_sizes; /* their place in `steps` */
    bool is_outermost, switches_stacks, is_assembly;
};

/* The table is empty if the file has none. */
struct go_table go_table_of(const struct elf_file *elf);

bool go_function_get(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);
/* How far above RSP the return address is, before the instruction at `address`. */
bool go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address, uint64_t *size);
