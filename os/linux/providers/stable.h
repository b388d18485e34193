/*
 * The providers of the Dynamic Tracing Guide, as tables: each probe is a few hooks on Linux's functions or
 * tracepoints. A hook's trap has the probe as its context. Translators in the D library give args[] the Guide's types.
 */
#pragma once

#include "probes/traps/traps.h"

#define STABLE_MAX_ARGS 4
#define STABLE_MAX_HOOKS 8

struct stable_hook {
    const char *places; /* functions, with spaces between: those that this kernel has are trapped at their entry */
    trap_fn *run;
    uint64_t datum;
    bool tracepoint; /* `places` is the name of one */
    /* In a first hook: a kernel that has the one function but not the other has inlined some of the events. */
    const char *pair[2];
};

struct stable_probe {
    const char *name; /* NULL ends a table */
    struct stable_arg {
        const char *native, *translated;
    } args[STABLE_MAX_ARGS];
    struct stable_hook hooks[STABLE_MAX_HOOKS];
};

#define AT(functions, ...)                                                                                             \
    {                                                                                                                  \
        functions, .run = __VA_ARGS__                                                                                  \
    }
#define AT_TRACEPOINT(name, ...)                                                                                       \
    {                                                                                                                  \
        name, .tracepoint = true, .run = __VA_ARGS__                                                                   \
    }

#define ARG(type)                                                                                                      \
    {                                                                                                                  \
        type, NULL                                                                                                     \
    }
#define ARG_THREAD                                                                                                     \
    {                                                                                                                  \
        "struct task_struct *", "lwpsinfo_t *"                                                                         \
    }
#define ARG_PROCESS                                                                                                    \
    {                                                                                                                  \
        "struct task_struct *", "psinfo_t *"                                                                           \
    }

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
