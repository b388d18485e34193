/*
 * The observers' watchpoints. A range is watched by physical address, so that devices and other mappings are seen too.
 * The entries of the page tables that lead to it are watched as well, and it moves when one of them is written.
 *
 * A watched page is never in the TLB for the kind of access that is watched, so other pages pay nothing.
 */
#pragma once

#include "vmm/emu/mmu.h"
#include "vmm/engine.h"

struct watched_access {
    struct emu_watchpoint *watchpoint; /* NULL if it has been cleared since */
    struct vm_access access;
};

/* An entry of a page table that has been written. */
struct moved_range {
    struct emu_watchpoint *watchpoint;
    uint64_t address;
    uint32_t level;
};

struct watchpoints {
    struct emu_watchpoint *first;
    size_t node_count;
    bool has_news; /* one of the lists may not be empty */
    bool is_reporting;
    bool withholds; /* a page has come to be watched for reads, and may still be in a TLB */
    VEC(struct watched_access) accesses;
    VEC(struct moved_range) moved;
};

/* Who makes an access. */
enum accessor {
    BY_INSTRUCTION,
    BY_DEVICE,
    BY_OBSERVER,
};

struct vm_watchpoint *emu_watchpoint_set(struct engine *engine, const struct vm_watch_request *request,
                                         struct error *err);
void emu_watchpoint_clear(struct engine *engine, struct vm_watchpoint *base);
void watchpoints_free(struct emu *emu);

/* Must come before each access to a page that has watchers. An instruction gives the linear address too. */
void watchpoints_note(struct emu *emu, uint64_t physical, size_t size, bool write, enum accessor accessor,
                      uint64_t address);
/* The instruction will start again, and read again. */
void watchpoints_forget_reads(struct emu *emu);
/* Between instructions: moves the ranges whose mappings have changed, and calls the hit functions. */
void watchpoints_report(struct emu *emu);
/* Any page table may have changed. */
void watchpoints_remap(struct emu *emu);
