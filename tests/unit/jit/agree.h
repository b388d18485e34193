/* Runs a program on the interpreter and on the JIT. */
#pragma once

#include "tests/unit/jit/sandbox.h"

#define PROGRAM_START (SANDBOX_CODE + VM_PAGE_SIZE - 200)

struct program {
    uint64_t random;
    uint64_t alias; /* added to its addresses */
    bool roams;     /* its code runs in one room after another, and `alias` is for data alone */
    uint64_t next;  /* for whoever writes it */
    uint8_t code[SANDBOX_CODE_SIZE];
    VEC(uint64_t) breakpoints;
};

/*
 * Whether both have the same registers at each fault and breakpoint, and the same memory at each stop. If not, it
 * prints the difference. An instruction that faults is skipped.
 */
bool agree_on(const struct program *program, uint8_t cpl, uint64_t instructions);
