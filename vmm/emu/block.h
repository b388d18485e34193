/*
 * Decoded code. A block is a run of instructions in one page that ends at the first branch, or before a breakpoint.
 * It is keyed by physical address, RIP and mode, and dropped when one of its bytes is written or a breakpoint in it
 * comes or goes. Where blocks begin and end is invisible to the guest.
 *
 * An instruction that runs on into the next page is a block by itself. Its bytes there are not watched: they are part
 * of its key, and are compared each time that it runs.
 */
#pragma once

#include "vmm/emu/cpu.h"

#define BLOCK_MAX_INSNS 64

struct block {
    uint64_t rip;
    const uint8_t *code; /* the bytes, in guest RAM: the host's form of the physical address */
    uint32_t mode;       /* cpu_mode */
    uint16_t count;      /* of instructions */
    uint16_t length;     /* in bytes, within its page */
    uint8_t overhang;    /* how many of its bytes lie in the next page */
    uint64_t beyond;     /* the values of those bytes */
    bool dropped;        /* its memory stays until the next flush */

    struct engine_breakpoint *breakpoint; /* on the first instruction, or NULL */

    struct jit_block jit;

    struct block *next_in_bucket, *next_in_page, *next_in_virtual_page;
    struct insn insns[];
};

/* What a block depends on besides its address. */
static inline uint32_t cpu_mode(const struct cpu_regs *regs)
{
    return regs->code_size | (regs->cpl == 3);
}

#define MODE_KERNEL64 8
#define MODE_USER64 9

/*
 * Returns the block at `rip` in the current mode and address space, for looking ahead. It never faults or flushes, and
 * changes nothing that the guest can see. It returns NULL if a fetch there would, or if the first instruction is not
 * all in RAM, has more than 8 bytes in the next page, or is watched by a hostile schedule. (The engine decodes such an
 * instruction each time that it runs.)
 */
struct block *block_peek(struct cpu *cpu, uint64_t rip);

/*
 * Calls a block's breakpoint, with `regs` and the budget as they are before its first instruction. If the budget is
 * still above 0 afterwards, the block goes on. If not, the engine takes over, and does not fire it again.
 */
void breakpoint_fire(struct cpu *cpu, struct engine_breakpoint *breakpoint);

/* Yields, and has the engine forget every block before it runs another. */
void block_request_flush(struct cpu *cpu);
