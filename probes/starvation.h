/* On KVM a hit takes the guest's time, and enough probes in its interrupt handlers leave it none. */
#pragma once

#include "probes/provider.h"

/* Watches for that while the probes are armed, and ends the run with PROBES_STARVED. Call it when `armed` changes. */
void starvation_update(struct probes *probes);
