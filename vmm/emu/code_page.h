/*
 * A page of RAM as code: the owner of its blocks, and the unit in which they are evicted.
 *
 * A program's libraries lie at other addresses in each process. So a page that a program runs at a high address
 * *roams*: its blocks and translations serve wherever it is mapped. Any other is decoded for one address, and so is one
 * that has a breakpoint, or that is mapped twice at once.
 *
 * Each vCPU has a map of the pages that it has fetched from. A page keeps its address and its rights there, even once
 * it has left the TLB, until one of the unmap functions covers it.
 */
#pragma once

#include "base/map.h"
#include "vmm/emu/cpu.h"

#define CODE_PAGE_BUCKETS 256
#define CODE_CHUNK_SIZE 2048

/* What code depends on besides its address. */
static inline uint32_t cpu_mode(const struct cpu_regs *regs)
{
    return regs->code_size | (regs->cpl == 3);
}

#define MODE_KERNEL64 8
#define MODE_USER64 9

struct code_page {
    const uint8_t *bytes; /* in guest RAM; NULL while the struct is free */
    uint64_t address;     /* the RIP of its first byte, when its blocks were decoded */
    uint16_t number;
    uint8_t mode;
    bool roams;
    uint32_t epoch; /* in which it was last mapped */

    uint64_t lines; /* a bit for each 64 bytes that a block has held */
    uint32_t block_count, longest_block;
    uint32_t garbage;           /* bytes of dropped blocks */
    uint32_t chunk, chunk_used; /* the newest of its chunks, which are in a list */
    struct code_page *next_of_ram, *next_at_address;
    uint32_t buckets[CODE_PAGE_BUCKETS]; /* its blocks by their start, as offsets in the cache's memory */
};

#define CODE_ADDRESS_BUCKETS (1 << 13)

struct code_cache {
    uint8_t *memory; /* the chunks. The first is not used, so that no offset is 0. */
    size_t memory_size;
    uint32_t *next_chunks;
    uint32_t chunk_limit, chunks_made, chunks_used, free_chunks;

    struct code_page *pages; /* from 1 */
    uint32_t page_limit, pages_made, pages_used;
    struct code_page *free_pages, *released_pages;      /* by `next_of_ram`. Running code may still use the latter. */
    struct code_page *by_address[CODE_ADDRESS_BUCKETS]; /* those that do not roam */

    uint32_t epoch, chunks_in_epoch;
    struct map breakpoint_counts; /* by virtual page */
    uint32_t cleared_breakpoints;
    bool needs_tidying, flush_wanted;
};

struct emu;

/* Its full size is divided by `divisor`. */
bool code_cache_init(struct code_cache *cache, uint32_t divisor, struct error *err);
void code_cache_deinit(struct code_cache *cache);
/* Frees what has been released, and evicts what has not run for longest if room is short. No instruction may run. */
void code_cache_tidy(struct emu *emu);

/* The page at `rip`, if the vCPU has it mapped for the current mode. */
static inline struct code_page *code_page_mapped(const struct cpu *cpu, struct code_page *pages, uint64_t rip)
{
    const uint16_t number = cpu->code.numbers[rip >> 63][code_slot(rip)];
    return cpu->code.places[number] == code_place(rip) && pages[number].mode == cpu_mode(&cpu->regs) ? &pages[number]
                                                                                                     : NULL;
}

/* Finds or makes the page for the `code` that has just been fetched at `rip`, and maps it. NULL if there is no room. */
struct code_page *code_page_find(struct cpu *cpu, const uint8_t *code, uint64_t rip);
/* Returns the offset of so many bytes in the cache's memory, which last as long as the page. 0 if there is no room. */
uint32_t code_page_allocate(struct emu *emu, struct code_page *page, size_t size);
/* The page must have no blocks left. */
void code_page_release(struct emu *emu, struct code_page *page);

static inline struct code_page **code_pages_at(struct code_cache *cache, uint64_t address)
{
    return &cache->by_address[address / VM_PAGE_SIZE % CODE_ADDRESS_BUCKETS];
}

static inline bool code_has_breakpoints(const struct code_cache *cache, uint64_t address)
{
    return cache->breakpoint_counts.count && map_get(&cache->breakpoint_counts, address / VM_PAGE_SIZE);
}

/* `change` is 1 or -1. */
void code_count_breakpoint(struct emu *emu, uint64_t address, int32_t change);

void code_unmap_page(struct cpu *cpu, uint64_t address);
/* `half` is 0 for the lower one. */
void code_unmap_half(struct cpu *cpu, uint32_t half);
