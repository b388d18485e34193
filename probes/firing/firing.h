/* One firing of a probe: where the vCPU stands, the arguments, and the memory that the clauses see. */
#pragma once

#include "dif/guest.h"
#include "probes/firing/arguments.h"
#include "probes/guest/guest.h"

struct crash_site;
struct probe;

/* Where the vCPU stands, which decides where stack() begins and who `caller` is. */
enum firing_place {
    FIRING_IN_BODY,     /* anywhere: the stack begins at RIP */
    FIRING_AT_EDGE,     /* at a function's entry or its ret: the stack begins with the return address */
    FIRING_JUST_AFTER,  /* at the return address of the function that has returned */
    FIRING_PAST_ACCESS, /* the instruction at `pc`, which is 0 if unknown, has just run */
    FIRING_OF_DEVICE,   /* a device has acted, and the vCPU has nothing to do with that */
};

struct firing;

/* A clause has sent the vCPU elsewhere, so the instruction of this hit will not run. See changes.h. */
struct diversion {
    bool is_due;             /* the rest is not set without it */
    uint64_t return_address; /* of a call that is to be skipped, or 0 */
    uint64_t value;
    void (*returning)(struct firing *firing, void *context);
    void *context;
};

/* The context of dif_fire. */
struct firing {
    struct probes *probes;
    struct guest_view view;
    struct probe *probe;
    enum firing_place place;
    enum {
        ARGS_LISTED,  /* in `args`; those past the count are 0 */
        ARGS_OF_CALL, /* where the calling convention has them at a function's entry */
    } arg_source;
    uint32_t arg_count;
    uint32_t untyped; /* bit n: argN can be read, but args[n] would have the wrong type */
    uint32_t unknown; /* bit n: the listed argument n has no known value, and reading it is a fault */
    const char *why_unknown;
    struct probe_copy *copy;       /* the function whose types args[] has, or NULL for the probe's */
    int32_t error_number;          /* D's errno */
    uint64_t pc;                   /* what regs[] shows as RIP, if not 0 */
    uint32_t function_line;        /* in inlined code: whose `locals` are meant, as in struct variable_query */
    const struct scratch *scratch; /* pages that the clauses see in place of the guest's, or NULL */
    const struct crash_site *site; /* what regs[] and stack() show in place of the vCPU's, or NULL */
    bool result_is_in_rax;         /* a system call's, which the kernel has yet to save for the program */
    uint64_t args[PROBE_MAX_ARGS];
    struct diversion diversion; /* lasts for the whole hit */
};

/* Puts it in the body, with no arguments. */
static inline void firing_reset(struct firing *firing)
{
    firing->probe = NULL;
    firing->place = FIRING_IN_BODY;
    firing->arg_source = ARGS_LISTED;
    firing->arg_count = 0;
    firing->untyped = firing->unknown = 0;
    firing->copy = NULL;
    firing->error_number = 0;
    firing->pc = 0;
    firing->function_line = 0;
    firing->scratch = NULL;
    firing->site = NULL;
    firing->result_is_in_rax = false;
}

/* For clauses: argN, and a word of args[] by an index of dif/argument.h. */
bool firing_argument(struct firing *firing, uint64_t number, uint64_t *value);
bool firing_typed_argument(struct firing *firing, uint64_t index, uint64_t *value, struct dif_fault *fault);
/* A word of a parameter at its function's entry, whatever its type. */
bool firing_passed_word(struct firing *firing, uint32_t number, uint32_t word, uint64_t *value,
                        struct dif_fault *fault);

/* From here on its clauses see what is written to the returned scratch, in place of the guest's memory. */
struct scratch *firing_overlay(struct firing *firing);

/* These are dif_guest.read and dif_guest.write. The context is a struct firing. */
size_t firing_read(void *context, uint64_t address, void *buffer, size_t size);
size_t firing_write(void *context, uint64_t address, const void *data, size_t size);

/* The probe has clauses, and need not be planted. */
void probe_run_clauses(struct probe *probe, struct firing *firing);
/* Runs its clauses, if it is planted. A firing may be used for several probes. */
void probe_fire(struct probe *probe, struct firing *firing);
void probe_fire_with(struct probe *probe, struct firing *firing, const uint64_t *args, uint32_t count);

/* PROBE_FIRE(probe, firing, arg0, arg1...) */
#define PROBE_FIRE(probe, firing, ...)                                                                                 \
    probe_fire_with(probe, firing, (const uint64_t[]){__VA_ARGS__}, ARRAY_LEN(((const uint64_t[]){__VA_ARGS__})))

/* D's `timestamp`. BEGIN and END come after all that any vCPU has done. */
uint64_t firing_time(const struct firing *firing);
/* What vcpu_instructions gives. If the engine does not count, this warns of that. */
bool firing_instructions(struct firing *firing, uint64_t *count);
