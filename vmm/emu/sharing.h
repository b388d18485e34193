/*
 * Keeps a vCPU from reading what another has stored in its future, page by page.
 *
 * A *kept* page is one vCPU's, which stores to it freely. Another that touches it is stalled until the keeper's clock,
 * and the page becomes shared. Anyone reads a *shared* page freely, and each store to it is ordered (schedule.h). A
 * vCPU that stores to it often enough in a row keeps it again, and each stall makes that take longer.
 *
 * All this is part of the machine's state, and decides what the TLB may hold: never the other way round.
 */
#pragma once

#include "vmm/emu/cpu.h"

/* It starts as all zeros. vCPUs count from 1 here. */
struct page_sharing {
    uint64_t settled; /* it may hold stores from up to this time, so it may not be touched sooner */
    uint16_t streak;  /* of stores by `writer` */
    uint8_t keeper;   /* 0 if it is shared */
    uint8_t writer;
    uint8_t stalls; /* how many of its last handovers have stalled a vCPU */
};

struct emu;

bool sharing_init(struct emu *emu, struct error *err);
void sharing_deinit(struct emu *emu);
/* In bytes, and whole pages. */
size_t sharing_table_size(const struct emu *emu);
/* Makes every page shared. No vCPU's clock may be behind another's. */
void sharing_reset(struct emu *emu);

/* Must come before each read or write of data that misses in the TLB. It may take time, or make the instruction wait.
 */
void sharing_claim(struct cpu *cpu, uint64_t physical, bool write);

/* Whether claims of the page would do nothing, until the MMU is told otherwise. */
bool sharing_lets_read(const struct cpu *cpu, uint64_t physical);
bool sharing_lets_write(const struct cpu *cpu, uint64_t physical);
/* The only vCPU whose TLB may let the page be written, or NULL. */
struct cpu *sharing_keeper(struct emu *emu, uint64_t physical);
