/* What the rest of probes/ asks about user programs. Their probes come from `user_provider` (probes/provider.h). */
#pragma once

#include "probes/provider.h"

/* Like view_read, for user addresses, and also from pages that the process has not touched yet. */
size_t user_read(struct firing *firing, uint64_t address, void *out, size_t size);
/* The current thread's user stack, from its user RIP on. Returns the number of frames. */
size_t user_stack(struct firing *firing, uint64_t *frames, size_t most);
/* See dif_guest.user_space. */
uint64_t user_space(struct firing *firing);
struct probes_symbol user_symbol(struct probes *probes, uint64_t key, uint64_t address);
