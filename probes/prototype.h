/* From a C prototype to the arguments of a probe. */
#pragma once

#include "probes/provider.h"

/* A register holds a narrow integer with anything above it. */
struct width {
    uint8_t bits; /* 0 leaves a value as it is */
    bool is_signed;
};

struct width width_of_type(const struct types *types, uint32_t type);

static inline uint64_t width_extend(struct width width, uint64_t value)
{
    if (width.bits == 0)
        return value;
    return width.is_signed ? (uint64_t)sign_extend(value, width.bits) : value & (UINT64_MAX >> (64 - width.bits));
}

/* The FUNC_PROTO of the function of that name in `types` itself, not in its base; or 0. */
uint32_t prototype_of_function(const struct types *types, const char *name);

/* Adds an argument. False, and it adds none, if a value of that type does not travel in one general register. */
bool probe_args_add(struct probes *probes, struct probe_args *args, const struct types *types, uint32_t type);
/* Adds the parameters from `first` on, as far as each has its own register or stack slot. */
void probe_args_add_parameters(struct probes *probes, struct probe_args *args, const struct types *types,
                               uint32_t prototype, uint32_t first);
