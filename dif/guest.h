/* How DIF reaches the guest. probes/ fills the table; `context` is what it passed to dif_fire(). */
#pragma once

#include "dif/program.h"

/* Every OS keeps the ids of its processes and threads below this. */
#define DIF_TID_LIMIT (1 << 22)

/* The numbers are DTrace's DTRACEFLT_ ones. */
enum dif_fault_kind {
    DIF_FAULT_NONE,
    DIF_FAULT_BADADDR,
    DIF_FAULT_BADALIGN,
    DIF_FAULT_ILLOP,
    DIF_FAULT_DIVZERO,
    DIF_FAULT_NOSCRATCH,
    DIF_FAULT_KPRIV,
    DIF_FAULT_UPRIV,
    DIF_FAULT_TUPOFLOW,
    DIF_FAULT_BADSTACK,
};

/* Why a clause has ended early. A callback that returns false may fill it in; otherwise it is an illegal operation. */
struct dif_fault {
    enum dif_fault_kind kind;
    uint64_t address;
};

/*
 * A frame of a stack is a canonical address, with one bit flipped if it is a return address. A return address is
 * named by the call before it, which may be the last instruction of its function.
 */
#define DIF_FRAME_FLIP (UINT64_C(1) << 62)

static inline uint64_t dif_frame(uint64_t address, bool returns)
{
    return returns ? address ^ DIF_FRAME_FLIP : address;
}

static inline bool dif_frame_returns(uint64_t frame)
{
    return (frame ^ frame >> 1) & DIF_FRAME_FLIP;
}

static inline uint64_t dif_frame_address(uint64_t frame)
{
    return dif_frame(frame, dif_frame_returns(frame));
}

/* What override(), poke() or a store to regs[] or uregs[] asks for. */
struct dif_change {
    enum dif_change_kind {
        DIF_CHANGE_CALL,
        DIF_CHANGE_MEMORY,
        DIF_CHANGE_REGISTER,
        DIF_CHANGE_USER_REGISTER,
    } kind;
    uint64_t value;
    uint64_t place; /* an address, or a register's index */
    uint64_t size;  /* in memory; at most that of the value */
};

struct dif_guest {
    /* Kernel or user addresses. Each returns how many bytes it moved before the first bad one. */
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
    /* For copyout(). It writes only to user memory. */
    size_t (*write)(void *context, uint64_t address, const void *data, size_t size);

    /*
     * Gives an integer built-in that only the machine knows: arg0 to arg9, timestamp, walltimestamp, errno, ipl, caller
     * and ucaller, or the element `index` of args[], locals, regs[] or uregs[]. See dif/argument.h for the first two.
     * timestamp is asked for once in a firing, and must not fail. caller and ucaller are given as frames.
     */
    bool (*variable)(void *context, enum dif_builtin variable, uint64_t index, uint64_t *value,
                     struct dif_fault *fault);

    /* Identifies the current thread, for its self-> variables. No two threads of a run share a key. */
    uint64_t (*thread_key)(void *context);

    /* Fill at most `most` frames, innermost first, and return how many. */
    size_t (*stack)(void *context, uint64_t *frames, size_t most);
    size_t (*user_stack)(void *context, uint64_t *frames, size_t most);
    /*
     * Names the current address space, so that its addresses can be turned into symbols after it has gone. The low 32
     * bits are the pid. It is part of an aggregation's key, so it should change only at an exec.
     */
    uint64_t (*user_space)(void *context);

    /* These carry out watch() and unwatch(). */
    bool (*watch)(void *context, uint64_t address, uint64_t size, struct dif_fault *fault);
    void (*unwatch)(void *context, uint64_t address);

    bool (*change)(void *context, const struct dif_change *change, struct dif_fault *fault);
    /* Carries out stop(), raise(), chill(), panic() or breakpoint(). */
    bool (*act)(void *context, enum dif_action_kind action, uint64_t argument, struct dif_fault *fault);
};
