/* A file's DWARF, with the place that its code has in the guest. */
#pragma once

#include "symbols/dwarf/source.h"

struct guest_module;
struct module_file;
struct probes;

struct placed_section {
    uint64_t linked, size;
    uint64_t address; /* 0 if it is not loaded, or its place is not known */
    bool is_init;     /* it is freed once the module has started */
};

/* A loaded module's file, with a row for each section that takes memory. */
struct module_image {
    struct module_file *file;
    VEC(struct placed_section) sections;
};

struct placed_source {
    struct source_file *file;
    uint64_t bias;                    /* added to the addresses as linked, unless there is an image */
    const struct module_image *image; /* of a module, whose sections move apart */
};

bool placed_to_linked(const struct placed_source *placed, uint64_t address, uint64_t *linked);
bool placed_to_address(const struct placed_source *placed, uint64_t linked, uint64_t *address);

/* Each is false if there is no DWARF. `for_search` is as for kernel_source. */
bool placed_source_of(struct probes *probes, const struct guest_module *module, bool for_search,
                      struct placed_source *out);
/* The code at an address of the kernel, or of the address space that `space` names as in probes_user_symbol. */
bool placed_source_at(struct probes *probes, uint64_t space, uint64_t address, struct placed_source *out);

/* The kernel or a module by its file alone, which need not be loaded. A symbol's address less `bias` is as linked. */
struct named_source {
    struct source_file *file; /* NULL without DWARF */
    const struct symtab *symbols;
    uint64_t bias;
};

bool placed_source_named(struct probes *probes, const char *module, bool for_search, struct named_source *out);
