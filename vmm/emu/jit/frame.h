/* The JIT's state that lives inside the emulator's own structs. */
#pragma once

#include "base/vec.h"

#define JIT_JUMP_BITS 13
#define JIT_MAX_PAGES 32768

/* Where indirect jumps, calls and returns find their translated targets. */
struct jit_jump {
    uint64_t rip;
    const uint8_t *code;
};

/*
 * The part of `struct cpu` that translated code works in. That code has no register to spare for a pointer to the CPU,
 * and no use for a stack, so the host's stack pointer points at `budget`, and everything is addressed from there.
 */
struct jit_frame {
    /* A signal that arrives in translated code puts its frame here, below the stack pointer. */
    uint8_t signal_stack[64 * KIB];

    int64_t budget;     /* at the start of the running trace, less TRACE_MAX_STEPS */
    uint16_t flags;     /* the status flags, packed as by `lahf; seto al` */
    uint32_t mxcsr;     /* the host's */
    uint64_t temporary; /* for one instruction, or the target of an indirect jump that missed */
    void *host_stack;
    bool loaded_upper_halves;
    uint8_t saved_vectors[2][32];            /* for one instruction */
    uint32_t exponent_masks[2][8], zeros[8]; /* for singles and for doubles */

    uint16_t defined_flags[2][64]; /* packed; after a shift [0] or a rotation [1], by its count */
    bool mapped[JIT_MAX_PAGES];    /* by the number of a `struct code_page` */
    bool listed[JIT_MAX_PAGES];    /* it is in `maybe_mapped` */
    VEC(uint16_t) maybe_mapped[2]; /* in each half of the address space */
    struct jit_jump jumps[2][1 << JIT_JUMP_BITS] __attribute__((aligned(16))); /* for the kernel and for ring 3 */
};

/* What the JIT keeps in each `struct block`. It is zero in a new block. */
struct jit_block {
    struct trace *trace;    /* the trace that starts at this block */
    struct trace_use *uses; /* every trace that contains this block */
    uint64_t successor;     /* where it went when it was last interpreted */
    uint16_t page;          /* its `struct code_page`, or 0 before it has run */
    uint16_t runs;
    int16_t bias;  /* how much more often its conditional branch was taken than not */
    bool unshared; /* its accesses straddle pages too often to share look-ups */
};
