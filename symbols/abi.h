/* Where the System V ABI for x86-64 puts a function's arguments and its result. */
#pragma once

#include "symbols/types.h"

/* The most that is ever in registers: a complex long double. */
#define ABI_MAX_WORDS 4

/* Eight bytes of a value. */
struct abi_word {
    enum abi_bank {
        ABI_PADDING,
        ABI_GENERAL, /* numbered as in instructions */
        ABI_VECTOR,
        ABI_X87, /* numbered from the top of its stack */
    } bank : 8;
    uint8_t number;
    bool upper; /* the register's second eight bytes */
};

struct abi_place {
    const char *unknown; /* why there is no telling, or NULL */
    uint32_t size;
    bool by_reference; /* the place holds the value's address */
    bool on_stack;
    uint32_t offset; /* on the stack, from just above the return address */
    struct abi_word words[ABI_MAX_WORDS];
};

/* What the arguments so far have taken up. */
struct abi_call {
    const struct types *types;
    uint32_t traits; /* of the function */
    uint32_t general, vectors;
    uint64_t stack;
    const char *lost; /* why no further argument has a known place, or NULL */
};

/* Starts on a FUNC, and gives the place of its result once it has returned. */
struct abi_place abi_begin_call(struct abi_call *call, const struct types *types, uint32_t function);
/* Whether DWARF's word that an argument is in the register of that number speaks against its place. */
bool abi_contradicts(const struct abi_place *place, uint8_t dwarf_register);
/* The place of the next argument at the function's entry. */
struct abi_place abi_next_argument(struct abi_call *call, uint32_t type);
