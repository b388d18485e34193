/* The kernel's and the user's stack at a firing, as D shows them. */
#pragma once

#include "dif/guest.h"
#include "probes/provider.h"

/* The kernel's stack, innermost frame first. Returns the number of frames, which is 0 in user mode. */
size_t view_stack(struct guest_view *view, enum unwind_start start, uint64_t *frames, size_t most);

/* These are dif_guest.stack and dif_guest.user_stack. The context is a struct firing. */
size_t firing_kernel_stack(void *context, uint64_t *frames, size_t most);
size_t firing_user_stack(void *context, uint64_t *frames, size_t most);

/* The frame that is caller or ucaller, or 0. */
uint64_t firing_caller(struct firing *firing, enum dif_builtin which);
