/*
 * Decoded code. A block is a run of instructions in one page that ends at the first branch, or before a breakpoint.
 * It is dropped when one of its bytes is written or a breakpoint in it comes or goes. Where blocks begin and end is
 * invisible to the guest.
 *
 * An instruction that runs on into the next page is a block by itself. Its bytes there are not watched: they are part
 * of its key, and are compared each time that it runs.
 */
#pragma once

#include "vmm/emu/code_page.h"

#define BLOCK_MAX_INSNS 32

struct block {
    struct code_page *page;
    uint32_t next;                        /* in its bucket */
    uint16_t offset;                      /* in its page */
    uint16_t length;                      /* in bytes, within its page */
    uint64_t beyond;                      /* the values of its bytes in the next page */
    struct engine_breakpoint *breakpoint; /* on the first instruction, or NULL */
    struct jit_block jit;
    uint8_t count;    /* of instructions */
    uint8_t overhang; /* how many of its bytes lie in the next page */
    struct insn insns[];
};

static inline const uint8_t *block_bytes(const struct block *block)
{
    return block->page->bytes + block->offset;
}

/* How far from where it was decoded the block is, if `rip` lies in it. */
static inline uint64_t block_slide(const struct block *block, uint64_t rip)
{
    return block->page->roams ? align_down(rip, VM_PAGE_SIZE) - block->page->address : 0;
}

/*
 * Returns the block at `rip` in the current mode and address space, for looking ahead. It never faults, and changes
 * nothing that the guest can see. It returns NULL if a fetch there would, or if the first instruction is not all in
 * RAM, has more than 8 bytes in the next page, or is watched by a hostile schedule. (The engine decodes such an
 * instruction each time that it runs.) With the cache full it yields, too.
 */
struct block *block_peek(struct cpu *cpu, uint64_t rip);

/* Interprets the block's instructions from `first`, which is at `regs.rip`, to before `end`, while the budget lasts. */
void block_interpret(struct cpu *cpu, const struct block *block, uint32_t first, uint32_t end);

/*
 * Calls a block's breakpoint, with `regs` and the budget as they are before its first instruction. If the budget is
 * still above 0 afterwards, the block goes on. If not, the engine takes over, and does not fire it again.
 */
void breakpoint_fire(struct cpu *cpu, struct engine_breakpoint *breakpoint);
