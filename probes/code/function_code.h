/* A kernel function's code, decoded from live memory. */
#pragma once

#include "probes/code/decode.h"
#include "probes/provider.h"

#define MAX_FUNCTION_SIZE MIB
#define MAX_PARTS 8

/* A function's own code: its symbol, and the .cold parts that the compiler has moved away. */
struct code_extent {
    struct part {
        uint64_t start, end;
    } parts[MAX_PARTS];
    size_t count;
};

struct function_code {
    struct probes *probes;
    const struct guest_module *module;
    uint64_t body;
    struct code_extent extent;
    VEC(struct instruction) jumps; /* of every kind, and returns */
    struct instruction last;       /* if the code runs on from it into whatever follows; else its size is 0 */
};

bool code_extent_holds(const struct code_extent *extent, uint64_t address);
/* Reads the kernel's code as it is now. Returns how many bytes it read. */
size_t code_read(struct probes *probes, uint64_t address, void *out, size_t size);
/* Where the function at `address` can first be trapped: past its endbr64, and past whatever the kernel rewrites there.
 */
uint64_t code_body(struct probes *probes, uint64_t address);
/* The places where a fault leads out of a function of the core kernel. */
struct fixups code_fixups(struct probes *probes);
/* Decodes one instruction of the kernel's code as it is now. */
bool code_decode(struct probes *probes, uint64_t address, struct instruction *out);
/* The caller frees `jumps`. Returns where decoding failed, or 0. */
uint64_t code_decode_function(struct probes *probes, uint64_t address, struct function_code *code);

/* `condition` is that of a struct instruction. */
static inline bool jump_is_taken(struct vcpu *cpu, int8_t condition)
{
    return condition < 0 || decode_condition_holds(condition, vcpu_register(cpu, VM_RFLAGS));
}
