/* Runs an instruction on the host's own processor, in pages at the sandbox's addresses. */
#pragma once

#include "tests/unit/jit/sandbox.h"

struct host_state {
    uint64_t gpr[VM_GPR_COUNT];
    uint64_t rflags;
    struct fp_state fp;
    uint32_t vector; /* of the exception that it raised, or NO_VECTOR */
};

/* False if this host cannot. */
bool host_init(void);

/* For each test, since cmocka puts in handlers of its own. */
void host_catch_faults(void);
/* The instruction is at SANDBOX_CODE. */
void host_run(const uint8_t *bytes, size_t length, struct host_state *state);
