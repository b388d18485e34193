/* The machine's end of protocol.h. Any guest process with root can speak it, so nothing in a message is trusted. */
#pragma once

#include "vmm/state/snapshot.h"
#include "vmm/vm.h"

/* The machine owns it. */
struct channel *channel_create(struct vm *vm);

/* Until init is ready, or has handed over to a root disk. */
bool channel_booting(const struct channel *channel);

/* For the boot cache: which module files the boot has loaded. A restore fails if one of them has changed. */
void channel_transfer_modules(struct channel *channel, struct snapshot *snapshot);
