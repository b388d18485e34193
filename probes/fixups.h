/* The entries of the core kernel's exception table that lead out of their functions, as those of get_user() do. */
#pragma once

#include "probes/provider.h"

/* If `instruction` faults, the kernel goes on at `target`. */
struct fixup {
    uint64_t instruction, target;
};

struct far_fixups {
    const struct fixup *items;
    size_t count;
};

const struct far_fixups *far_fixups(struct probes *probes);
