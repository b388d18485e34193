/* Where the System V ABI for x86-64 puts a function's arguments and its result. */
#pragma once

#include "symbols/types/types.h"

/* The most words that one value ever has in registers, which is that of a complex long double. */
#define ABI_MAX_WORDS 4

/* The register that holds eight bytes of a value. */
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

/* Where one argument or result is. */
struct abi_place {
    const char *unknown; /* why the place cannot be known, or NULL */
    uint32_t size;
    bool by_reference; /* the place holds the value's address */
    bool on_stack;
    uint32_t offset; /* on the stack, from just above the return address */
    struct abi_word words[ABI_MAX_WORDS];
};

/* A call whose arguments are being placed, with the registers and stack that those so far have taken. */
struct abi_call {
    const struct types *types;
    uint32_t traits; /* of the function */
    uint32_t general, vectors;
    uint64_t stack;
    const char *lost; /* why no further argument has a known place, or NULL */
};

/* Starts placing the arguments of `function`, a BTF FUNC. Returns where its result is once it has returned. */
struct abi_place abi_begin_call(struct abi_call *call, const struct types *types, uint32_t function);
/* Whether `place` is contradicted by DWARF's saying that the argument is in `dwarf_register` at the entry. */
bool abi_contradicts(const struct abi_place *place, uint8_t dwarf_register);
/* Returns where the next argument, of this type, is at the function's entry. */
struct abi_place abi_next_argument(struct abi_call *call, uint32_t type);

/* ---- Go (go_abi.c). ---- */

#define ABI_GO_REGISTER_COUNT 9

/* Those for numbers and pointers, in turn. */
extern const uint8_t abi_go_registers[ABI_GO_REGISTER_COUNT];

struct abi_place abi_next_go_argument(struct abi_call *call, uint32_t type);
bool abi_contradicts_go(const struct abi_place *place, uint8_t dwarf_register);
