/* What a destructive clause may change at a firing: registers, memory, and whether a call is made at all. */
#pragma once

#include "probes/firing/firing.h"

/* This is dif_guest.change. The context is a struct firing. */
bool firing_change(void *context, const struct dif_change *change, struct dif_fault *fault);

/*
 * For a provider's `override`, where the return address is on top of the stack: the call is to return `value` once
 * this hit is over. `returning` may be NULL, and otherwise fires the call's return probe. Returns why that cannot
 * be, or NULL.
 */
const char *firing_skip_call(struct firing *firing, uint64_t value,
                             void (*returning)(struct firing *firing, void *context), void *context);
/* Each hit at an entry ends with this if its diversion is due. */
void firing_divert(struct firing *firing);
