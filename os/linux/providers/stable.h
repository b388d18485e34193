/*
 * The providers of the Dynamic Tracing Guide, as tables: each probe is a few hooks on Linux's functions or
 * tracepoints. A hook's trap has the probe as its context. Translators in the D library give args[] the Guide's types.
 */
#pragma once

#include "os/linux/providers/counters.h"

#define STABLE_MAX_ARGS 6
#define STABLE_MAX_HOOKS 8
#define STABLE_MAX_NEEDS 8
#define STABLE_MAX_COUNTERS 2

/* A probe fires if the kernel has the place of any of its hooks or counters, and all that it needs. */
struct stable_probe {
    const char *name; /* NULL ends a table */
    struct stable_arg {
        const char *native, *translated;
    } args[STABLE_MAX_ARGS];
    struct stable_hook {
        enum linux_fact place; /* functions, which are trapped at their entry, or a tracepoint */
        trap_fn *run;
        uint64_t datum;
        enum linux_fact only_with; /* or LINUX_NO_FACT */
    } hooks[STABLE_MAX_HOOKS];
    enum linux_fact needs[STABLE_MAX_NEEDS + 1];
    enum linux_feature feature;
    struct counter counters[STABLE_MAX_COUNTERS];
    size_t note_size; /* if it is more than that of a struct stable_note */
};

/* clang-format off */
#define AT(place, ...) {LINUX_##place, .run = __VA_ARGS__}
#define ARG(type) {type, NULL}
#define AMOUNT {ARG("uint64_t")}
#define SWITCH_NEEDS .needs = {LINUX_TASK_STATE, LINUX_TASK_QUEUED, LINUX_TASK_PID, LINUX_TASK_MM, LINUX_MM_PGD}
#define ARG_THREAD {"struct task_struct *", "lwpsinfo_t *"}
#define ARG_PROCESS {"struct task_struct *", "psinfo_t *"}
/* clang-format on */

extern const struct stable_probe proc_probes[], sched_probes[], io_probes[], vminfo_probes[], lockstat_probes[],
    sysinfo_probes[], ip_probes[], udp_probes[], tcp_probes[], mib_probes[];

/* Fires the probe with no arguments. */
void stable_fire_plain(struct firing *firing, void *context, uint64_t datum);
/* Fires it with the amount 1. */
void stable_fire_once(struct firing *firing, void *context, uint64_t datum);

/* At a switch: whether the current task leaves its CPU to sleep, and not because it is preempted. */
bool sched_falls_asleep(struct guest_view *view);
/* The same: the page tables are the next task's already, and clauses are to see those of the current one. */
void sched_keep_memory(struct guest_view *view);

/* What a probe remembers from one hook to another, under a key of its choice. */
struct stable_note {
    uint64_t words[4];
};

/* A new note is zeroed. NULL if there is none and `create` is false, or if the probe has too many. */
struct stable_note *stable_note(struct probe *probe, uint64_t key, bool create);
void stable_forget(struct probe *probe, uint64_t key);
const struct map *stable_notes(const struct probe *probe);
