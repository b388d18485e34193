/*
 * The cache of translated code, and how it is kept consistent with the guest.
 *
 * A block that has been interpreted often enough starts a trace: the path that was usually taken from there, through
 * branches, calls and returns. A trace has one entry, and an exit wherever the guest may go another way or need the
 * interpreter. Every exit gives exactly the state that the interpreter would have there.
 *
 * Time. A trace is entered only if the budget covers all of it, and is charged then. An exit gives back what has not
 * run. The interpreter spends what is too little for any trace.
 *
 * Paging. Before control enters another page, it checks that the vCPU has the expected `struct code_page` at that
 * address. A trace that starts in a roaming page reckons all addresses from where that page, its *anchor*, lies now.
 *
 * Room. The cache is a ring of segments. When the newest is full, the traces of the oldest are dropped.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "vmm/emu/block.h"

#define TRACE_MAX_STEPS 127

enum exit_kind {
    EXIT_INDIRECT,   /* a jump, which is the last instruction of `block`, to the address in frame.temporary */
    EXIT_JUMP,       /* a jump to `rip`, which can be linked to the trace there */
    EXIT_LEAVE,      /* the same, but it cannot */
    EXIT_UNMAPPED,   /* the page at `rip` is not known to be that of `block` */
    EXIT_BREAKPOINT, /* the breakpoint of `block` is due */
    EXIT_INTERPRET,  /* an instruction of `block` is left to the interpreter */
};

/* A part of the stack, as offsets from RSP. It is empty if they are equal. */
struct stack_range {
    int16_t low, high;
};

/* One place at which translated code turns to C, and what C must do there. */
struct trace_exit {
    uint64_t rip;    /* less the place of the anchor */
    uint16_t anchor; /* the page's number, or 0 */
    uint8_t kind;    /* enum exit_kind */
    uint8_t unrun;   /* instructions that have been charged, and have not run */
    union {
        struct {
            uint8_t index; /* in block->insns */
            bool resumes;  /* the trace can go on after that instruction */
        };
        struct {
            uint16_t page; /* the number of that at `rip`, or 0 if the jump checks it */
            /* How far before `code` the operands lie that a link sets. */
            uint8_t charge_back, page_back : 6;
            bool is_careful : 1, user : 1;
        };
    };
    union {
        struct {
            struct block *block;
            union {
                struct block *before;                 /* of EXIT_UNMAPPED: the block that leads there */
                struct engine_breakpoint *breakpoint; /* of EXIT_BREAKPOINT */
            };
        };
        struct {
            uint32_t code;           /* the offset of the jump's end */
            uint32_t next, previous; /* in the ring of the exits that are linked to one trace; 0 if it is not linked */
            struct stack_range checked;
        };
    };
};

struct trace {
    struct block *head; /* the block at which it starts; NULL once the trace is dropped */
    uint8_t *landing;   /* the entry for an indirect jump, with the guest's target in rsi */
    const uint8_t *body;
    const uint8_t *past_stack_check; /* the entry for a jump that has checked all of `stack` */
    struct stack_range stack;
    uint8_t length, kind;
    uint32_t first_exit, end_exit; /* the first is no exit, but heads the ring of those that are linked here */
    struct trace_use *uses;
    struct trace *older; /* in its segment */
};

/* An item in a block's list of the traces that contain it. */
struct trace_use {
    struct trace *trace;
    struct trace_use *next, **link, *next_of_trace;
};

/*
 * The code between C and translated code. Arrays of two are for the kernel and for ring 3, which always has the
 * vector registers loaded. What takes the number of an exit takes it in eax.
 */
struct jit_gates {
    uint32_t (*enter[2])(struct cpu *cpu, const uint8_t *code); /* returns the number of the exit taken, or 0 */
    const uint8_t *leave;                                       /* takes that number */
    const uint8_t *missed_jump;                                 /* takes the guest's target in rsi */
    /* These are called with an exit's number, and call jit_serve or jit_serve_hit. They return if the trace goes on. */
    const uint8_t *serve[2], *serve_hit[2];
    /*
     * These are called after a miss, with an address in rsi and the most that its offset in the page may be in eax. If
     * they can do without the interpreter they clear ZF, and the first kind leaves the host's address in rsi.
     */
    const uint8_t *refill[2][ACCESS_FETCH + 1], *open_stack[2];
    const uint8_t *load_vectors;
};

struct code_section {
    uint8_t *next, *end;
};

#define JIT_SEGMENTS 8

struct jit {
    struct cpu *cpu; /* the one that has run last */
    VEC(struct cpu *) cpus;
    uint32_t threshold;                /* how often a block is interpreted before it is translated */
    bool native_floats;                /* the host's SSE arithmetic is exact */
    bool native_v3;                    /* it has all that the emulator's x86-64-v3 does, and that is exact too */
    bool has_avx_code;                 /* some has been translated */
    uint64_t recent_steps, counted_at; /* how much of programs has been translated of late, and when that was */

    uint8_t *memory;
    struct jit_gates gates;
    struct trace_exit *exits; /* the first stands for none */

    struct jit_segment {
        struct arena memory;
        struct trace *newest;
    } segments[JIT_SEGMENTS];
    uint32_t segment, segment_count, exits_per_segment;
    /* What is free in the newest segment. */
    struct code_section hot, cold;
    uint32_t next_exit;

    /* How control has come to the present block. */
    struct jit_arrival {
        struct block *interpreted; /* the block that ran last, if the interpreter ran it */
        uint64_t from;             /* the address of that */
        uint32_t jump;             /* the EXIT_JUMP that was taken last, or 0 */
        uint64_t target;           /* where that led */
        bool is_indirect;
    } arrival;
};

static inline bool is_user(const struct block *block)
{
    return block->page->mode == MODE_USER64;
}

/* ---- jit.c, for the gates. Each finds the guest's registers in `regs`, but for the status flags and RIP. ---- */

bool jit_serve(struct cpu *cpu, uint32_t exit);
bool jit_serve_hit(struct cpu *cpu, uint32_t exit);
uint8_t *jit_refill(struct cpu *cpu, uint64_t address, enum access access, bool is_stack);

/* ---- cache.c ---- */

/* Makes room for it first, so no translated code may be running. */
struct trace *jit_cache_add_trace(struct jit *jit, struct block *head, enum trace_kind kind);
void jit_cache_add_use(struct jit *jit, struct block *block, struct trace *trace);
void jit_cache_link(struct jit *jit, uint32_t exit_number, struct trace *trace);
/* What the jump has charged for the trace that it is linked to, less its own `unrun`. */
static inline int8_t *jit_charge_of(const struct jit *jit, const struct trace_exit *exit)
{
    return (int8_t *)jit->memory + exit->code - exit->charge_back;
}
void jit_cache_forget_jumps(struct cpu *cpu);

/* ---- gate.c and host.c ---- */

/* Writes them all, and returns the end of their code. */
uint8_t *jit_build_gates(struct jit *jit);
/* Whether the host can run translated code at all; sets `native_floats` and `native_v3`. */
bool jit_host_is_suitable(struct jit *jit);

/* ---- translate.c ---- */

/* Translates the trace that starts at `head`, which is at `regs.rip`. */
void jit_translate(struct jit *jit, struct block *head, enum trace_kind kind);
