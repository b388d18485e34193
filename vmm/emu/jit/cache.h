/*
 * The cache of translated code, and how it is kept consistent with the guest.
 *
 * A block that has been interpreted often enough starts a trace: the path that was usually taken from there, through
 * branches, calls and returns. A trace has one entry, and an exit wherever the guest may go another way or need the
 * interpreter. Every exit gives exactly the state that the interpreter would have there.
 *
 * Time. A trace is entered only with a budget above TRACE_MAX_STEPS, and charges what it ran as it leaves, so no
 * instruction checks the budget. The interpreter spends the remainder.
 *
 * Paging. Code is translated for one virtual page on one physical page: a `struct code_page`. A byte in the frame says
 * whether that mapping is known to hold, and is tested when control enters the page.
 *
 * Nothing is freed singly. When any part of the cache is full, the engine forgets all blocks and all translations.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "vmm/emu/block.h"

#define TRACE_MAX_STEPS 127

struct code_page {
    const uint8_t *host;
    uint32_t mode;
    uint16_t next; /* the next code page at the same virtual address */
};

enum exit_kind {
    EXIT_INDIRECT,   /* a jump, which is the last instruction of `block`, to the address in frame.temporary */
    EXIT_JUMP,       /* a jump to `rip`, which can be linked to the trace there */
    EXIT_UNMAPPED,   /* the page at `rip` is not known to be `page` */
    EXIT_BREAKPOINT, /* the breakpoint of `block` is due */
    EXIT_INTERPRET,  /* `count` instructions are left to the interpreter */
};

/* One place at which translated code returns to C, and what C must do there. */
struct trace_exit {
    uint64_t rip;
    uint32_t code;    /* offset of the end of a linkable jump, or of where to resume; 0 if neither */
    uint8_t kind;     /* enum exit_kind */
    uint8_t executed; /* instructions that have run and are not yet charged */
    union {
        uint16_t page;
        uint16_t straddles; /* how often the shared look-up failed for lying across two pages */
    };
    union {
        struct block *block;
        struct {
            uint32_t next_link; /* another exit that is linked to the same trace */
            bool user;
        };
    };
    uint8_t first, count; /* in block->insns */
    /* A shared look-up covers `span_less_one` + 1 bytes, starting `low` bytes from the register `base`. */
    uint8_t base, span_less_one;
    int32_t low;
};

struct trace {
    struct block *head; /* the block at which it starts; NULL once the trace is dropped */
    const uint8_t *entry;
    const uint8_t *body; /* the entry for callers on the same page */
    uint32_t links;      /* the first exit that is linked to it, or 0 */
};

/* An item in a block's list of the traces that contain it. */
struct trace_use {
    struct trace *trace;
    struct trace_use *next;
};

/*
 * The code by which C enters translated code and is returned to. There is one for the kernel and one for ring 3, which
 * alone keeps its vector registers in the host's.
 */
struct jit_gate {
    uint32_t (*enter)(struct cpu *cpu, const uint8_t *code); /* returns the number of the exit taken */
    const uint8_t *leave;                                    /* takes that number in eax */
    const uint8_t *missed_jump;                              /* takes that too, and the guest's target in rsi */
    const uint8_t *unknown_jump;                             /* the same, for exit 0 */
};

struct code_section {
    uint8_t *start, *next, *end;
};

struct jit {
    struct cpu *cpu; /* the one that has run last */
    VEC(struct cpu *) cpus;
    uint32_t threshold; /* how often a block is interpreted before it is translated */
    bool native_floats; /* the host's SSE arithmetic is exact */
    bool native_v3;     /* it has all that the emulator's x86-64-v3 does, and that is exact too */
    bool has_avx_code;  /* some has been translated */

    uint8_t *memory;
    struct jit_gate gates[2];
    const uint8_t *look_up_as_user[2]; /* for a read and for a write: see build_second_look_up */
    struct code_section hot, cold;
    struct trace_exit *exits; /* the first is an EXIT_INDIRECT with no block */
    uint32_t exit_count;
    struct arena traces;

    struct code_page pages[JIT_MAX_PAGES]; /* from 1 */
    uint32_t page_count;
    struct map pages_by_address;

    struct block *interpreted; /* the block that ran last, if the interpreter ran it */
    uint32_t unlinked;         /* the EXIT_JUMP that was taken last, or 0 */
};

static inline bool is_user(const struct block *block)
{
    return block->mode == MODE_USER64;
}

#define JUMP_MULTIPLIER 0x2c1b3c6du

static inline struct jit_jump *jump_entry(struct cpu *cpu, bool user, uint64_t rip)
{
    return &cpu->jit_frame.jumps[user][(uint32_t)rip * JUMP_MULTIPLIER >> (32 - JIT_JUMP_BITS)];
}

/* ---- cache.c ---- */

/* Notes that the block's page is mapped as it is now. False if the cache is full. */
bool jit_cache_map_page(struct jit *jit, struct block *block);
bool jit_cache_has_room(const struct jit *jit);
struct trace *jit_cache_add_trace(struct jit *jit, struct block *head);
void jit_cache_add_use(struct jit *jit, struct block *block, struct trace *trace);
void jit_cache_link(struct jit *jit, uint32_t exit_number, struct trace *trace);
/* Cuts the direct jumps to the trace, and the indirect ones of that vCPU. */
void jit_cache_unlink(struct cpu *cpu, struct trace *trace);

/* ---- gate.c ---- */

/* Whether the host can run translated code at all; sets `native_floats` and `native_v3`. */
bool jit_host_is_suitable(struct jit *jit);
/* Writes both gates, and returns the end of their code. */
uint8_t *jit_build_gates(struct jit *jit);

/* ---- translate.c ---- */

/* Translates the trace that starts at `head`. The caller has checked jit_cache_has_room. */
void jit_translate(struct jit *jit, struct block *head);
