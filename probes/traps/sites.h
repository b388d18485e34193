/* The table of sites, which sites.c and returns.c share. Everything else uses traps.h. */
#pragma once

#include "probes/traps/traps.h"

/* The most returns that are waited for at once, and the most jumps to loop heads that are under way. */
#define MAX_UNDER_WAY (UINT32_C(1) << 20)

struct site_trap {
    struct site_trap *next;
    struct trap trap;
    enum trap_order order;
    uint64_t born; /* the hit during which it was added */
};

/* Sites are freed with their table only, so a hit may change any of them. */
struct site {
    struct sites *sites;
    uint64_t address;
    struct vm_breakpoint *breakpoint;
    struct site_trap *traps;
    uint32_t awaited;  /* returns to this address that are waited for */
    bool return_point; /* it stays planted between those, as planting costs more than a hit */
    bool loop_head;
    bool was_lifted;
};

struct sites {
    struct probes *probes;
    struct arena arena;
    struct map by_address;
    VEC(struct site *) all; /* in the order of their making, which is that of their memory too */
    struct site_trap *spare_traps;
    uint64_t hit_serial;
    VEC(struct lift) lifts;
    struct sites *keeper;          /* of the lifts: this table, or that of the probes' host */
    VEC(struct sites *) followers; /* the tables that go by these lifts, this one too */
    struct map loops;              /* stack pointer -> the loop head that is being jumped to */

    struct map returns; /* stack pointer after the return -> struct awaited_return */
    struct awaited_return *spare_returns;
    uint32_t awaited;
    bool watching_exits;

    uint64_t failures, lifted, lost_returns;
    struct error first_failure;
};

/* Finds the site at that address, or makes one. */
struct site *site_at(struct sites *sites, uint64_t address);
/* Sets or clears the site's breakpoint, as its traps and its awaited returns now need. */
void site_update(struct site *site);

/* The vCPU has come to a site to which returns are awaited: runs the traps of those that this one is. */
void returns_arrive(struct site *site, struct firing *firing);
/* Forgets every awaited return to an address in [start, end). */
void returns_forget_into(struct sites *sites, uint64_t start, uint64_t end);
