/* A schedule as a run goes through it. The emulator and the disks ask it how long to wait. */
#pragma once

#include "vmm/chaos.h"

/* A gate lets any more threads pass. */
#define MAX_HOLDS 256

enum delays_phase {
    DELAYS_AWAIT_SET_UP,
    DELAYS_AWAIT_SYSTEM_CALL,
    DELAYS_ON,
};

struct held_thread {
    uint64_t thread, until;
    uint32_t site;
    uint32_t delay; /* its index, or CHAOS_MAX_DELAYS unless this is that delay's first thread */
};

struct delays {
    struct chaos_schedule schedule;
    struct chaos_observer *observer; /* or NULL */

    /* This is part of a checkpoint. */
    struct {
        enum delays_phase phase;
        uint64_t first_serials[VM_MAX_CPUS]; /* each vCPU's instructions before they were on */
        struct {
            uint64_t count;
            uint64_t began;    /* or 0 */
            uint64_t gate_end; /* 0 once a thread has come too late for it */
        } of[CHAOS_MAX_DELAYS];
        size_t hold_count;
        struct held_thread holds[MAX_HOLDS];
        uint64_t offsets[VM_PAGE_SIZE / 64]; /* a bit for the offset of each site that is watched */
    } state;
};

/* `first_serials` must be set. */
void delays_begin(struct delays *delays);

static inline bool delays_watch_offset(const struct delays *delays, size_t offset)
{
    return delays->state.offsets[offset / 64] >> offset % 64 & 1;
}

/* Whether a thread that comes to this site must be told of. Only a delay of a step adds to these sites. */
bool delays_watch_site(const struct delays *delays, uint32_t site);
/* How many more instructions the vCPU may run before its thread must be told of, wherever that is. */
uint64_t delays_steps_left(const struct delays *delays, uint32_t cpu, uint64_t serial);
/*
 * A thread is about to run an instruction. `identity` tells it from any other at that site. Returns the time until
 * which it is held, or 0. It comes here again after each interrupt, and once that time has come.
 */
uint64_t delays_arrive(struct delays *delays, const struct chaos_access *at, uint64_t identity, bool takes_interrupts);
/* Counts a wake or a disk's request, and returns how much later it is to come. `delays` may be NULL. */
uint64_t delays_lateness(struct delays *delays, enum chaos_delay_kind kind, uint32_t where, uint64_t now);
