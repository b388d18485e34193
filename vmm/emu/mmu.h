/*
 * The emulator's MMU: it translates addresses, and keeps the TLB consistent with the page tables.
 *
 * Each page table that a walk has used is watched: it loses its writable TLB entries, so that a write to it comes to
 * mmu_before_write, which drops the translations that it changes. A table remembers the addresses that it maps. A
 * change to a leaf table costs one TLB entry, and any other the whole half of the address space. Flushing a half starts
 * a new epoch for it, and so forgets all of its tables at once. Each vCPU has its own TLB, halves and epochs.
 *
 * The upper half outlives a switch of address space if the two root tables agree on it.
 */
#pragma once

#include "base/vec.h"
#include "vmm/emu/cpu.h"
#include "vmm/memory/ram.h"

enum half {
    HALF_LOWER,
    HALF_UPPER,
};

/* What the MMU knows of one page of RAM. It starts as all zeros. */
struct mmu_page {
    struct code_page *code;
    struct watch_node *watchers;
    uint64_t table_users; /* a bit for each vCPU for which it may be a page table */
    uint64_t table_epoch; /* it is one for those that have not flushed its half since */
    uint64_t table_start; /* the first address that it maps */
    uint64_t readers;     /* with several vCPUs, a bit for each whose TLB may let it be read */
    uint16_t reading[3];  /* the only TLB indices at which they may, unless `read_anywhere` */
    uint16_t writers[2];  /* the only TLB indices that may let it be written, newest first */
    bool read_anywhere;
    bool watches_reads;
    uint8_t table_level; /* 1 for a leaf; TABLE_SHARED if it is used in more than one place */
    uint8_t roots;       /* how many vCPUs in long mode have it as their root table */
};

#define TABLE_SHARED UINT8_MAX

/* The TLB indices that were filled since a half was last flushed. */
struct fill_log {
    uint32_t count;
    uint16_t indices[TLB_ENTRIES];
    bool has[TLB_ENTRIES];
};

/* What the MMU knows of one vCPU's TLB. */
struct tlb_state {
    uint64_t flushed[2]; /* the epoch at which each half was last flushed */
    struct fill_log fills[2];

    /* What its contents depend on. */
    uint64_t root, mode;
    bool watchpoints;
    bool checks_alignment; /* it holds no data of ring 3, so that each access there can be checked */
};

struct mmu {
    struct mmu_page *pages; /* by physical page number */
    size_t page_count;
    uint64_t epoch;
};

/* Whose rights an access has. Under SMAP, the kernel's instructions may reach ring 3's pages while RFLAGS.AC is set. */
enum privilege {
    AS_KERNEL,
    AS_USER,
    AS_SYSTEM, /* the processor's own accesses, to descriptor tables and interrupt stacks */
};

static inline enum privilege privilege_of(const struct cpu *cpu)
{
    return cpu->regs.cpl == 3 ? AS_USER : AS_KERNEL;
}

struct emu;

bool mmu_init(struct emu *emu, struct error *err);
void mmu_deinit(struct emu *emu);

/* Must be called after a change to CR0, CR3, CR4, EFER or a debug register. */
void mmu_sync(struct cpu *cpu);
void mmu_flush(struct cpu *cpu);
/* Must be called before instructions run in a state for which cpu_checks_alignment has changed. */
void mmu_check_alignment(struct cpu *cpu, bool checks);

/* Returns the physical address for an access, and enters the page in the TLB if it can. It may fault or wait. */
uint64_t mmu_translate(struct cpu *cpu, uint64_t address, enum access access, enum privilege privilege);
/*
 * Enters the page in the TLB for an access, and returns the host's address. It returns NULL if the access needs the
 * slow path, or would do anything that the guest could notice. It never faults, waits or yields.
 */
uint8_t *mmu_peek(struct cpu *cpu, uint64_t address, enum access access, enum privilege privilege);

/* Makes all other vCPUs' reads of a page take the slow path. */
void mmu_withhold(struct cpu *cpu, uint64_t physical);
/* The same for every vCPU's reads of each page that is watched for them. */
void mmu_withhold_watched(struct emu *emu);
/* Makes all writes to a page take the slow path, for as long as it holds code or a table, is watched or is closed. */
void mmu_protect(struct emu *emu, uint64_t physical);
/* Must come before each write that has missed in the TLB. The bytes lie within one page of RAM. */
void mmu_before_write(struct emu *emu, uint64_t physical, size_t size);

void mem_read_as(struct cpu *cpu, enum privilege privilege, uint64_t address, void *out, size_t size);
void mem_write_as(struct cpu *cpu, enum privilege privilege, uint64_t address, const void *data, size_t size);
/* Reads code from one page, in RAM or not. */
void mem_fetch(struct cpu *cpu, uint64_t address, void *out, size_t size);

static inline size_t page_offset(uint64_t address)
{
    return address % VM_PAGE_SIZE;
}

static inline size_t bytes_left_in_page(uint64_t address)
{
    return VM_PAGE_SIZE - page_offset(address);
}
