/*
 * The guest's page tables as the host reads them, in any of the four paging modes. A walk has no side effect, and the
 * tables may hold anything or change under it. Only the emulator's MMU, which must also raise the faults of reserved
 * bits, has a walker of its own.
 */
#pragma once

#include "vmm/memory/ram.h"

#define PAGING_MAX_LEVELS 5

/* One address space. */
struct paging {
    const struct ram *ram;
    uint64_t root;       /* the physical address of the top table */
    uint32_t levels;     /* 0 if paging is off, and addresses are physical */
    uint32_t entry_size; /* 4 or 8 bytes */
    bool long_mode, large_pages;
};

/* The address space that these control registers select. */
struct paging paging_of(const struct ram *ram, uint64_t cr0, uint64_t cr3, uint64_t cr4, uint64_t efer);

enum paging_result {
    PAGING_MAPPED,
    PAGING_EMPTY,       /* the walk ended at an entry that is all zeros */
    PAGING_NOT_PRESENT, /* it ended at another entry without the present bit, such as that of a page in swap */
    PAGING_INVALID,     /* the address is not canonical, a table is outside RAM, or a page is larger than 1G */
};

/* What a walk found, if the address is mapped. */
struct paging_walk {
    uint64_t physical; /* which need not be in RAM */
    uint64_t rights;   /* PTE_WRITABLE and PTE_USER, each if every level grants it */

    /* The entries that were used, from the root down: where each lies in the host's memory, and what it held. */
    uint32_t depth;
    struct paging_step {
        void *slot;
        uint64_t entry;
    } steps[PAGING_MAX_LEVELS];
};

enum paging_result paging_walk(const struct paging *paging, uint64_t address, struct paging_walk *walk);

/* Takes one page of `size` bytes, and returns whether to go on. */
typedef bool paging_visit_fn(void *context, uint64_t address, uint64_t physical, uint64_t size);

/*
 * Visits the mapped pages: first the upper half of the top table, where kernels live, and then the lower. A table that
 * several entries lead to is visited only once, so tables that loop cannot make this slow.
 */
void paging_visit(const struct paging *paging, paging_visit_fn *visit, void *context);
