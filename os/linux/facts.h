/*
 * A fact is one thing that vdtrace assumes of Linux: a member of a struct, a function that it hooks, a symbol. All are
 * in fact_table.h, and are looked up in the kernel's own types and symbols, so no code here knows a version.
 *
 * A feature is something that a user asks for, and features.c lists the facts that each needs. Code calls linux_require
 * before it serves a feature, and linux_has before it uses a fact that some kernels rightly lack. Should it use a
 * missing fact all the same, the user is told which.
 */
#pragma once

#include "probes/traps/traps.h"

enum linux_fact_kind {
    FACT_MEMBER,     /* "struct.member.member": its offset and size. "[]" ends an array that may have no length. */
    FACT_SIZE,       /* of the struct of that name */
    FACT_CONSTANT,   /* an enumerator, or "enum.enumerator" */
    FACT_SYMBOL,     /* its address and size */
    FACT_PER_CPU,    /* "variable" or "variable.member": its offset in a per-CPU area */
    FACT_SECTION,    /* of the image: its address and size */
    FACT_FUNCTION,   /* functions to hook; the value is the address of the first */
    FACT_COPIES,     /* the same with the compiler's clones of them, which keep the arguments that the hooks read */
    FACT_ANYWHERE,   /* the same with their inlined copies, which DWARF lists, for hooks that read no argument */
    FACT_TRACEPOINT, /* one of the core kernel */
    FACT_NAMES,      /* a family of symbols, as patterns with a * at the start or the end */
};

enum linux_fact {
    LINUX_NO_FACT, /* ends a list */
#define FACT(ID, ...) LINUX_##ID,
#include "os/linux/fact_table.h"
#undef FACT
    LINUX_FACT_COUNT,
};

/* What one kernel has for a fact. */
struct linux_finding {
    bool looked_up, found;
    uint8_t alternative; /* which of them it has, from 0 */
    uint32_t size;
    uint64_t value; /* an offset, an address or a number */
};

/* Looks the fact up, once. */
const struct linux_finding *linux_find(struct guest *guest, enum linux_fact fact);
/* The same for a fact that the caller counts on: if the kernel lacks it, the user is told. */
const struct linux_finding *linux_rely_on(struct guest *guest, enum linux_fact fact);
/* Appends why the kernel cannot serve that fact, which it lacks. */
void linux_explain_lack(struct guest *guest, enum linux_fact fact, struct text *out);

/* Runs `trap` at the entry of those functions, or at that tracepoint. False if the kernel has none. */
bool linux_trap(struct probes *probes, enum linux_fact fact, struct trap trap);
/* The same for the functions that a module has in place of the core kernel. */
void linux_trap_in_module(struct probes *probes, const struct guest_module *module, enum linux_fact fact,
                          struct trap trap);
/* Runs `trap` when one of those functions returns: see trap_exits. */
void linux_trap_exits(struct probes *probes, enum linux_fact fact, struct trap trap);

/* If the symbol belongs to that family or is one of those functions: its name without the pattern's prefix. Else NULL.
 */
const char *linux_name_in(enum linux_fact family, const char *symbol);
/* The name that a family with one prefix has for `stem`. The caller frees it. */
char *linux_name_for(enum linux_fact family, const char *stem);

/* ---- Features (features.c) ---- */

enum linux_feature {
    LINUX_NO_FEATURE,
    LINUX_IDENTITY, /* pid, execname and the like */
    LINUX_ARGUMENTS,
    LINUX_PATHS,
    LINUX_DESCRIPTORS,
    LINUX_PER_CPU_VARIABLES,
    LINUX_MUTEXES,
    LINUX_SEMAPHORES,
    LINUX_THREAD_VARIABLES,
    LINUX_ANCESTRY,
    LINUX_RUN_TIMES,
    LINUX_USER_REGISTERS,
    LINUX_SIGNALS,
    LINUX_PROCESS_ENDS,
    LINUX_SYSTEM_CALL_PROBES,
    LINUX_TRACEPOINT_PROBES,
    LINUX_MODULES,
    LINUX_ADDRESS_SPACES,
    LINUX_USER_PROBES,
    LINUX_BLOCKED_STACKS,
    LINUX_HANGS,
    LINUX_MESSAGES,
    LINUX_PACKETS,
    LINUX_NETWORK_COUNTERS,
    LINUX_SOCKETS,
    LINUX_IO_WAITS,
    LINUX_LOOK_UPS,
    LINUX_BPF_NAMES,
    LINUX_FEATURE_COUNT,
};

/* The first fact of the list that the kernel lacks, or LINUX_NO_FACT. */
enum linux_fact linux_first_lack(struct guest *guest, const enum linux_fact *facts);
enum linux_fact linux_lack_of(struct guest *guest, enum linux_feature feature);
/* Whether the kernel has all that the feature needs. */
bool linux_supports(struct guest *guest, enum linux_feature feature);
/* The same, but if it has not, the user is told once that the feature is refused, and for want of what. */
bool linux_insist_on(struct guest *guest, enum linux_feature feature);
