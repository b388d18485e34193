/* What the engine asks of the JIT, and what it tells it. All but jit_create are called only if there is one. */
#pragma once

#include "vmm/emu/block.h"

/* Returns NULL if this host cannot run translated code. The interpreter then runs everything. */
struct jit *jit_create(void);
/* All vCPUs share the translations. This sets `cpu->jit`. */
void jit_attach(struct jit *jit, struct cpu *cpu);
void jit_destroy(struct jit *jit);

/*
 * Runs `block`, which is at `regs.rip`, and whatever follows it, breakpoints included, for no more than the budget,
 * which is above 0. RFLAGS.TF and RF are clear. Returns false, with nothing run or fired, to have the block
 * interpreted.
 */
bool jit_run(struct cpu *cpu, struct block *block);

/* The next four may be called from inside an instruction or a breakpoint, which then yields if it is affected. */

/* Drops every trace that contains the block, so that it is never entered again. */
void jit_drop_block(struct jit *jit, struct block *block);

/*
 * A page that has been fetched from keeps its physical address and its rights, even once it has left the TLB, until
 * one of these calls covers it. A switch of address space unmaps only the lower half.
 */
void jit_unmap_page(struct cpu *cpu, uint64_t address);
void jit_unmap_lower_half(struct cpu *cpu);
void jit_unmap_all(struct cpu *cpu);

/* Forgets all translations, because the engine has freed every block. It is never called from inside jit_run. */
void jit_flush(struct jit *jit);
