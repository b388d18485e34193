/*
 * The MMU's walk of the page tables, in the emulator's three paging modes. Unlike the host's walker in
 * vmm/memory/paging.h, it checks reserved bits and computes the rights of a privilege level. It changes nothing.
 */
#pragma once

#include "vmm/emu/cpu.h"
#include "vmm/memory/ram.h"

struct mmu_walk {
    uint64_t physical;
    uint32_t error_code; /* if it failed: PF_ERROR_PRESENT and PF_ERROR_RESERVED, or 0 */
    bool user_page;
    struct mmu_rights {
        bool readable, writable, executable;
    } rights[2]; /* of the kernel, SMAP aside, and of ring 3 */

    /* The entries that it used, from the root down; none without paging. */
    uint32_t depth;
    struct mmu_walk_step {
        uint64_t entry_address;
        uint8_t level;
        bool has_accessed_bit;
    } steps[4];
};

/* Returns false if the address is not mapped. */
bool mmu_walk_tables(const struct cpu_regs *regs, const struct ram *ram, uint64_t address, struct mmu_walk *walk);
