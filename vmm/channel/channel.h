/* The machine's end of protocol.h. Any guest process with root can speak it, so nothing in a message is trusted. */
#pragma once

#include "vmm/state/snapshot.h"
#include "vmm/vm.h"

/* Adds the channel to the machine, which destroys it. */
struct channel *channel_create(struct vm *vm);

/* Whether init has yet to report that it is ready, or to hand over to a root disk. */
bool channel_booting(const struct channel *channel);

/* Saves, for the boot cache, which module files the boot has loaded. Restoring fails if one of them has changed. */
void channel_transfer_modules(struct channel *channel, struct snapshot *snapshot);
