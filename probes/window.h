/* The inside of probes_wait_until and probes_go_back. */
#pragma once

#include "probes/provider.h"

/* Starts or cancels the wait, as the probes are now armed or not. */
void window_update(struct probes *probes);
bool window_lets_plant(const struct probe *probe);
/* For a firing while `window.since` is not 0. */
bool window_lets_fire(struct probes *probes, const struct firing *firing);
