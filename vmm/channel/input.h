/*
 * The commands' stdin, cut into pieces by its contents alone, so that the host's timing does not reach the guest. The
 * first lines go one at a time, for a dialogue, and the rest in full blocks, for speed.
 */
#pragma once

#include "vmm/channel/protocol.h"
#include "vmm/vm.h"

struct channel_input {
    size_t pieces, length;
    bool ended;
    char buffer[CHANNEL_DATA_SIZE];
};

/*
 * Fills `piece`, which holds CHANNEL_DATA_SIZE bytes, and returns what hooks.input would. Without `exact` it passes on
 * whatever has arrived, so the cuts may depend on the host's timing.
 */
ptrdiff_t channel_input_next(struct channel_input *input, struct vm *vm, bool exact, char *piece);
