/* The JIT's state that lives inside the emulator's own structs. */
#pragma once

#include "base/util.h"

#define JIT_JUMPS (1 << 16)
#define JIT_SLOTS 9

/* The page that the stack was last found in. A trace checks that its part of the stack lies there, and no more. */
struct stack_window {
    uint64_t page;
    uint64_t closed;  /* all ones, or 0 while the TLB lets the page be written */
    uintptr_t addend; /* from the guest's address to the host's */
};

/*
 * The part of `struct cpu` that translated code works in. That code has no register to spare for a pointer to the CPU,
 * and little use for a stack, so the host's stack pointer points at `budget`, and everything is addressed from there.
 * What is used most lies within a byte's reach of it, and so does the start of the TLB, which follows.
 *
 * Arrays of two are for the kernel and for ring 3.
 */
struct jit_frame {
    /* Where an indirect jump, call or return goes, by the low bits of its target. The code there checks the rest. */
    const uint8_t *jumps[2][JIT_JUMPS];
    bool has_jumps; /* they are filled in when the vCPU first runs translated code */

    uint16_t defined_flags[2][64];           /* packed; after a shift [0] or a rotation [1], by its count */
    uint32_t exponent_masks[2][8], zeros[8]; /* for singles and for doubles */
    uint8_t saved_vectors[2][32];            /* for one instruction */

    void *host_stack;
    uint32_t mxcsr;           /* the host's */
    bool vectors_in_host;     /* they stay there through a system call, until C runs */
    bool loaded_upper_halves; /* with them */
    bool lost_slot;           /* the TLB has lost an entry that the running trace may rely on */
    bool may_use_vectors;     /* no instruction on them can raise an exception of its own */
    bool may_switch_rings;    /* syscall and sysret need nothing but what `kept_flags` and `segments` say */
    uint32_t kept_flags;      /* packed: those that syscall does not clear */
    uint64_t star;            /* the value for which `segments` are right */
    uint64_t segments[2][4];  /* CS and SS on arrival */

    /* A signal that arrives in translated code puts its frame here. It spares the 128 bytes below the pointer. */
    uint8_t signal_stack[64 * KIB] __attribute__((aligned(64)));
    const uint8_t *slots[JIT_SLOTS]; /* what the running trace's shared look-ups have found */
    uint64_t temporary;              /* for one instruction, or the target of an indirect jump that missed */
    uint64_t pushed[6];              /* by the gates */

    int64_t budget; /* as it will be if the running trace runs to its end */
    uint32_t flags; /* the status flags, packed into the low half as by `lahf; seto al` */
    uint32_t site;  /* the exit of the last indirect jump */
    struct stack_window stack[2];
};

/* Must come before a TLB entry for the host's page goes, or loses a right. */
static inline void jit_frame_lose_page(struct jit_frame *frame, const uint8_t *host, size_t size)
{
    for (size_t i = 0; i < JIT_SLOTS; i++)
        frame->lost_slot |= (uintptr_t)frame->slots[i] - (uintptr_t)host < size;
    for (size_t user = 0; user < 2; user++) {
        struct stack_window *const window = &frame->stack[user];
        if (!window->closed && window->page + window->addend - (uintptr_t)host < size) {
            window->closed = UINT64_MAX;
            frame->lost_slot = true;
        }
    }
}

/* Accesses near each other share a look-up in the TLB. Where that fails, a careful trace looks each up by itself. */
enum trace_kind {
    TRACE_BOLD,
    TRACE_CAREFUL,
    TRACE_KIND_COUNT,
};

/* What the JIT keeps in each `struct block`. It is zero in a new block. */
struct jit_block {
    struct trace *traces[TRACE_KIND_COUNT]; /* those that start at this block */
    struct trace_use *uses;                 /* every trace that contains it */
    int32_t successor;                      /* how far away it went when it was last interpreted */
    uint8_t runs[TRACE_KIND_COUNT];         /* how often each was wanted */
    uint8_t edges[2];                       /* how often its conditional branch has fallen through, and been taken */
    bool is_landing;                        /* an indirect jump has led to it */
    bool ends_traces;                       /* the page after it is not always the same */
};
