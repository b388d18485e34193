/* What a wildcard needs to know of each symbol of the core kernel. It is worked out once for a kernel, and cached. */
#pragma once

#include "probes/provider.h"

enum symbol_sort {
    SORT_UNKNOWN,  /* functions.h must be asked */
    SORT_NONE,     /* no function goes by its name */
    SORT_SOLITARY, /* a function with no namesake, no clone and no cold part */
};

/* Returns an enum symbol_sort for each symbol, by its index. */
const uint8_t *function_index(struct probes *probes);
