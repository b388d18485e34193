/* From a C prototype to the arguments of a probe. */
#pragma once

#include "probes/provider.h"

/* A register holds a narrow integer with anything above it. */
struct width {
    uint8_t bits; /* 0 leaves a value as it is */
    bool is_signed;
};

struct width prototype_width(const struct types *types, uint32_t type);

static inline uint64_t width_extend(struct width width, uint64_t value)
{
    if (width.bits == 0)
        return value;
    return width.is_signed ? (uint64_t)sign_extend(value, width.bits) : value & (UINT64_MAX >> (64 - width.bits));
}

/* The FUNC_PROTO of the function of that name in `types` itself. 0 if there is none, or several that differ. */
uint32_t prototype_of_function(const struct types *types, const char *name);

/* What the compiler may have done to a function, by the suffix of its symbol. */
enum alteration {
    ALTERED_NOTHING,
    ALTERED_ARGUMENTS, /* f.constprop.0 */
    ALTERED_ALL,       /* f.isra.0 and f.part.0 may have lost their results too */
};

enum alteration prototype_alteration(const char *symbol);

/* A function's code, to be found among the types. */
struct function_identity {
    const char *symbol;
    uint64_t address;   /* as linked; 0 if that is not known */
    bool has_namesakes; /* then only its address can tell which it is */
    bool is_go;         /* a dot is part of its name, and marks no clone */
};

struct described_function prototype_find_function(const struct types *types, struct function_identity identity);
/* What a probe at the entry or the return of that function has, or else `why_untyped`. */
void probe_args_of_function(struct probes *probes, struct probe_args *args, const struct types *types,
                            struct function_identity identity, bool at_return);

/* For a firing that lists its arguments: adds the parameters from `first` on, as far as each is one integer word. */
void probe_args_add_parameters(struct probes *probes, struct probe_args *args, const struct types *types,
                               uint32_t prototype, uint32_t first);
