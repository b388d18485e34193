/* The types of a probe's arguments. */
#pragma once

#include "symbols/types/abi.h"

/* That a firing can list, and that can have types. */
#define PROBE_MAX_ARGS 16
#define PROBE_MAX_TYPED_ARGS 64

struct probe;
struct probes;

/* args[n] is the firing's argument n, unless it has a place. */
struct probe_arg {
    const struct types *types; /* NULL if `native` alone names the type */
    uint32_t type;
    const char *native;     /* as C spells it: "struct file *" */
    const char *translated; /* the type that args[n] has through a translator, "psinfo_t *"; or NULL */
    const char *refusal;    /* why it cannot be read, or NULL */
    bool has_place;
    struct abi_place place;
};

struct probe_args {
    uint32_t count;
    struct probe_arg args[PROBE_MAX_TYPED_ARGS];
    const char *why_untyped; /* with no arguments: what is missing for them to have types, or NULL if there are none */
    bool has_typed_copy;     /* for probe_args_add_copy */
};

/* One of the functions that a probe covers. Each is read with its own types. */
struct probe_copy {
    const char *symbol;
    uint64_t address;
    const struct argument_reader *reader; /* made when args[] is first read */
};

/* Equal for arguments that a clause reads in the same way. */
uint32_t probe_arg_shape(const struct probe_arg *arg);
/*
 * Leaves in `common` the arguments that `other` has too, and refuses those whose types differ. The names are for that
 * message. False once none is left to read.
 */
bool probe_args_intersect(struct probes *probes, struct probe_args *common, const char *common_name,
                          const struct probe_args *other, const char *other_name);
/*
 * Takes one more function into what a probe has. One without types, such as a clone, does not take args[] from the
 * others: it is refused when it fires.
 */
void probe_args_add_copy(struct probe *probe, struct probe_args *args, const struct probe_copy *copy);
