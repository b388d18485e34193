/* What has gone wrong in the guest, as OOPS and PANIC show it and as the session reports it. */
#pragma once

#include "probes/provider.h"

/* More than the stacks of a task, an interrupt and an exception hold together. */
#define CRASH_MAX_FRAMES 8192

/* A thread where it went wrong, which is seldom where a vCPU stands once the kernel has told of that. */
struct crash_site {
    uint32_t cpu;
    uint64_t thread; /* or 0 */
    bool is_blocked; /* the thread is on no CPU */
    struct guest_regs regs;
    bool has_all_regs; /* or else only `ip`, `sp` and `bp` are known */
    VEC(uint64_t) frames;
};

/* A zeroed one is empty. The first site is the culprit's. */
struct crash {
    struct text title;
    struct vm_moment began;
    VEC(struct crash_site) sites;
};

/* Leaves it empty. */
void crash_free(struct crash *crash);

/* Each passes on the event of probes.h that has its name. The first two fire their probes before that. */
void crash_tell_oops(struct firing *firing, const struct crash *crash);
/* Does nothing if PANIC has fired. */
void crash_tell_panic(struct firing *firing, const struct crash *crash);
void crash_tell_hang(struct probes *probes, const struct crash *crash);

/* A clause of this firing has called panic(). */
void crash_on_request(const struct firing *firing);
