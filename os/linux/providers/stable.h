/*
 * The providers of the Dynamic Tracing Guide, as tables: each probe is a few hooks on Linux's functions or
 * tracepoints. A hook's trap has the probe as its context. Translators in the D library give args[] the Guide's types.
 */
#pragma once

#include "os/linux/linux.h"

#define STABLE_MAX_ARGS 4
#define STABLE_MAX_HOOKS 8
#define STABLE_MAX_NEEDS 8

/* A probe fires if the kernel has the place of any of its hooks, and all that it needs. */
struct stable_probe {
    const char *name; /* NULL ends a table */
    struct stable_arg {
        const char *native, *translated;
    } args[STABLE_MAX_ARGS];
    struct stable_hook {
        enum linux_fact place; /* functions, which are trapped at their entry, or a tracepoint */
        trap_fn *run;
        uint64_t datum;
    } hooks[STABLE_MAX_HOOKS];
    enum linux_fact needs[STABLE_MAX_NEEDS + 1];
};

/* clang-format off */
#define AT(place, ...) {LINUX_##place, .run = __VA_ARGS__}
#define ARG(type) {type, NULL}
#define ARG_THREAD {"struct task_struct *", "lwpsinfo_t *"}
#define ARG_PROCESS {"struct task_struct *", "psinfo_t *"}
/* clang-format on */

extern const struct stable_probe proc_probes[], sched_probes[], io_probes[], vminfo_probes[], lockstat_probes[];

/* Fires the probe with no arguments. */
void stable_fire_plain(struct firing *firing, void *context, uint64_t datum);

/* What a probe remembers from one hook to another, under a key of its choice. */
struct stable_note {
    uint64_t words[4];
};

/* A new note is zeroed. NULL if there is none and `create` is false, or if the probe has too many. */
struct stable_note *stable_note(struct probe *probe, uint64_t key, bool create);
void stable_forget(struct probe *probe, uint64_t key);
