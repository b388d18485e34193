/* The types of a probe's arguments. */
#pragma once

#include "base/util.h"

struct btf;

#define PROBE_MAX_ARGS 16

/* args[n] is always made from argument n: there is no mapping. */
struct probe_arg {
    const struct btf *btf; /* NULL if `native` alone names the type */
    uint32_t type;
    const char *native;     /* as C spells it: "struct file *" */
    bool user;              /* pointers lead into the process */
    const char *translated; /* the type that args[n] has through a translator, "psinfo_t *"; or NULL */
};

struct probe_args {
    uint32_t count;
    struct probe_arg args[PROBE_MAX_ARGS];
    const char *why_untyped; /* with no arguments: what is missing for them to have types, or NULL if there are none */
};
