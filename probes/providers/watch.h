/* The ranges that a script watches. */
#pragma once

#include "probes/provider.h"

/* These are dif_guest.watch and dif_guest.unwatch. The context is a struct firing. */
bool watch_start(void *context, uint64_t address, uint64_t size, struct dif_fault *fault);
void watch_stop(void *context, uint64_t address);

void watch_free_ranges(struct watched_ranges *ranges);
