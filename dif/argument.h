/*
 * The index with which DIF reads args[]. A value of up to DIF_ARGUMENT_MAX_COPIED bytes is read a word at a time,
 * since it may be spread over registers. Word 0 of a larger one is its address.
 *
 * A clause may meet a probe that did not exist when it was compiled, as when a module is loaded. So the index also
 * holds the shape of the type that the clause expects, and a probe whose argument has another refuses it.
 *
 * locals.NAME is read in the same way, with the name's handle for a number. A shape of 0 takes any integer or pointer.
 */
#pragma once

#include "base/util.h"

#define DIF_ARGUMENT_MAX_COPIED 32
/* The word of a local variable that is its address. */
#define DIF_LOCAL_ADDRESS UINT16_MAX

struct dif_argument {
    uint16_t number, word;
    uint32_t shape;
};

static inline uint64_t dif_argument_index(struct dif_argument argument)
{
    return argument.number | (uint64_t)argument.word << 16 | (uint64_t)argument.shape << 32;
}

static inline struct dif_argument dif_argument_at(uint64_t index)
{
    return (struct dif_argument){(uint16_t)index, (uint16_t)(index >> 16), (uint32_t)(index >> 32)};
}
