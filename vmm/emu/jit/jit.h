/* What the engine asks of the JIT, and what it tells it. All but jit_create are called only if there is one. */
#pragma once

#include "vmm/emu/block.h"

/*
 * The cache's full size is divided by `divisor`, which is at most 4. Returns NULL if this host cannot run translated
 * code. The interpreter then runs everything.
 */
struct jit *jit_create(uint32_t divisor);
/* All vCPUs share the translations. This sets `cpu->jit`. */
void jit_attach(struct jit *jit, struct cpu *cpu);
void jit_destroy(struct jit *jit);

/*
 * Runs `block`, which is at `regs.rip`, and whatever follows it, breakpoints included, for no more than the budget,
 * which is above 0. RFLAGS.TF and RF are clear. Returns false, with nothing run or fired, to have the block
 * interpreted.
 */
bool jit_run(struct cpu *cpu, struct block *block);

/*
 * Drops every trace that contains the block, so that it is never entered again. This may be called from inside an
 * instruction or a breakpoint, which then yields.
 */
void jit_drop_block(struct jit *jit, struct block *block);
