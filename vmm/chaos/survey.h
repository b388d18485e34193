/* What a survey has found, for those who plan from it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "vmm/chaos.h"

#define SAMPLES_OF_SITE 6

/* One execution of a site that has conflicted with another thread's access. */
struct site_sample {
    uint32_t nth;
    uint32_t gap; /* in nanoseconds, between the two accesses; 0 if there is no second */
    bool on_one_cpu;
};

struct surveyed_site {
    uint32_t site;
    uint32_t region; /* a rough part of the address space, so that a kernel does not outweigh a small module */
    uint32_t page;   /* a hash of the code around it, for the same purpose */
    uint32_t executions, most_executions; /* in this run, and in any */
    uint32_t conflicts;
    uint64_t last_serial;
    struct site_sample samples[SAMPLES_OF_SITE]; /* as many as there were conflicts, or a fair choice of them */
};

/* Neighbours in `candidates`. */
struct site_group {
    size_t start, end;
};

struct chaos_survey {
    struct chaos_observer observer;

    /* These are brought up to date after each run. */
    VEC(const struct surveyed_site *) candidates; /* that have conflicts, by region and page */
    VEC(uint64_t) weights;                        /* the sum up to and with each candidate */
    VEC(struct site_group) regions, pages;
    uint64_t instructions[VM_MAX_CPUS]; /* the most that each vCPU has run */
    uint32_t cpus, disks;
    size_t most_threads; /* of programs */

    /* The rest is for the runs. */
    struct arena arena;
    struct map sites, threads;
    VEC(struct surveyed_site *) numbered; /* from 1 */
    struct shadow *shadow;
    uint32_t runs;
    uint64_t accesses, random;
};
