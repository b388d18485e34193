/* The stack machine of DWARF's expressions, on 64-bit integers. */
#pragma once

#include "symbols/dwarf/eh_frame.h"

#define EVALUATOR_DEPTH 32

struct evaluator {
    const uint64_t *registers; /* by enum cfi_register */
    cfi_load_fn *load;
    void *context;
    uint64_t stack[EVALUATOR_DEPTH];
    uint32_t depth;
};

bool evaluator_push(struct evaluator *evaluator, uint64_t value);
bool evaluator_pop(struct evaluator *evaluator, uint64_t *value);
/* Runs an operation that needs no more than the stack, the registers and memory. False for any other, or if it fails.
 */
bool evaluator_run(struct evaluator *evaluator, uint8_t opcode, uint64_t operand);
