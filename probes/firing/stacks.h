/* The kernel's and the user's stack at a firing, as D shows them. */
#pragma once

#include "dif/guest.h"
#include "probes/provider.h"

/* These are dif_guest.stack and dif_guest.user_stack. The context is a struct firing. */
size_t firing_kernel_stack(void *context, uint64_t *frames, size_t most);
size_t firing_user_stack(void *context, uint64_t *frames, size_t most);

/* The frame that is caller or ucaller, or 0. */
uint64_t firing_caller(struct firing *firing, enum dif_builtin which);
