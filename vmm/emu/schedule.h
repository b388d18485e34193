/*
 * Which vCPU runs. Each has its own clock, and all cover the same span of time: the one that is furthest behind runs
 * until it is a quantum ahead of the next.
 *
 * Whatever one vCPU does that another could notice is *ordered*: it waits until no vCPU is behind it. That goes for
 * interrupts that it sends, for devices, and for stores to shared pages (sharing.h). So nothing is seen before the time
 * at which it was done, and no clock seems to go back. A vCPU that is ahead may see a store up to a quantum late.
 */
#pragma once

#include "vmm/emu/cpu.h"

struct schedule {
    uint64_t now;      /* the machine's time, which every vCPU has reached */
    uint64_t ordered;  /* the time of the last ordered action */
    uint64_t turn_end; /* on the current vCPU's clock; 0 if it has given its turn up */
    uint64_t quantum;
    uint64_t random;
    uint64_t due[VM_MAX_CPUS]; /* of each other vCPU: its clock, or if it is halted the time of its timer */
    uint64_t others_due;       /* the least of those */
    uint64_t has_news;         /* an interrupt may have been sent since the last look */
};

struct emu;

void schedule_init(struct emu *emu);
void schedule_reseed(struct emu *emu, uint64_t seed);

/* Brings `now` up to date, but no further than `until`. */
void schedule_advance(struct emu *emu, uint64_t until);

enum schedule_choice {
    SCHEDULE_RUN,   /* the current vCPU goes on */
    SCHEDULE_AGAIN, /* it may be another one now */
    SCHEDULE_IDLE,  /* none runs until `others_due` or the current one's timer */
};

/* Acts on timers, interrupts and signals, and passes the turn on if it is over. */
enum schedule_choice schedule_choose(struct emu *emu);
/* While none runs: when the first timer is due. */
uint64_t schedule_next_timer(const struct emu *emu);
/* Whether every vCPU is waiting in a way that no interrupt can end. */
bool schedule_all_dead(const struct emu *emu);

/* Returns only if no vCPU is behind the current instruction, which otherwise waits. An event's delivery never waits. */
void schedule_order(struct cpu *cpu);
/* Has the engine look at every vCPU's interrupts, after the current instruction. */
void schedule_note_news(struct emu *emu);
/* A vCPU that spins lets the others catch up, since it waits for one of them. */
void schedule_note_spin(struct cpu *cpu);
/* A page's handover has cost time, so the vCPUs had better stay close. */
void schedule_note_stall(struct emu *emu);
