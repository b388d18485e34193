/*
 * The flush: after tracing, the guest writes out what it still holds for writable disks and shares. The bundled init
 * or its helper does so on request, and any other system is asked to sync through its console. The caller runs the
 * guest meanwhile.
 */
#pragma once

#include "vmm/vm.h"

/* How long a run that is overdue (it was interrupted, or has timed out) still waits for what makes no progress. */
#define OVERDUE_PATIENCE (3 * NS_PER_SECOND)

struct machine;

struct machine_flush {
    uint64_t stored, most_stored;   /* bytes so far, and the most that count as progress */
    uint64_t guest_time, host_time; /* of the last progress */
    uint64_t asked_at;              /* the guest time of the last request to sync */
    bool is_by_init;
    uint32_t syncs; /* that the guest has finished */
};

enum flush_status {
    FLUSH_GOING,
    FLUSH_DONE,
    FLUSH_FAILED,
};

/* Asks the guest to flush, which its processes may not survive. Returns false if there can be nothing to write. */
bool flush_begin(struct machine *machine);
/* Judges the flush after a short run of the guest, given how that run stopped and the `err` that it left. */
enum flush_status flush_follow(struct machine *machine, enum vm_stop stop, bool overdue, struct error *err);
