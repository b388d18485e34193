/* A system call's arguments as text, decoded by the names and types that the kernel has for them. */
#pragma once

#include "os/linux/read/system_calls.h"

struct linux_call {
    const char *name;
    struct linux_call_types types;
    uint64_t args[LINUX_SYSTEM_CALL_ARGS];
    bool has_returned; /* only then are the buffers shown that it fills */
    int64_t result;
};

/* Appends the arguments, with commas between them. */
void linux_put_call(struct firing *firing, const struct linux_call *call, struct text *out);
