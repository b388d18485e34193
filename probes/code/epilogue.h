/* Unwinds code that has no table, by following it on to its return and noting what that does to the stack. */
#pragma once

#include "base/util.h"

struct bare_frame {
    uint64_t ip, sp, bp;
};

/* Returns how many bytes it has read. */
typedef size_t epilogue_read_fn(void *context, uint64_t address, void *out, size_t size);

/* Replaces the frame with its caller's. False unless a way leads to a return that can be believed. */
bool epilogue_step(struct bare_frame *frame, epilogue_read_fn *read, void *context);
