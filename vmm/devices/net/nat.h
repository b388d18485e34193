/*
 * The other end of the card's cable: libslirp, which turns frames into the host's sockets. A thread of its own waits
 * for those. Any thread may call these functions.
 */
#pragma once

#include "vmm/devices/net/filter.h"
#include "vmm/vm.h"

/* Listens on the forwarded ports. `arrived` is called on that thread when there are frames for the guest. */
struct nat *nat_create(const struct vm_network *config, void (*arrived)(void *context), void *context,
                       struct error *err);
void nat_destroy(struct nat *nat);

/* Until then its reach is REACH_NOTHING, and connections to the forwarded ports wait. */
void nat_open(struct nat *nat);
void nat_send(struct nat *nat, struct span frame);
/* Call this after a run of nat_send. */
void nat_flush(struct nat *nat);
/* Takes the next frame for the guest, and returns its size, or -1 if there is none. */
ptrdiff_t nat_receive(struct nat *nat, uint8_t frame[ETH_FRAME_LEN]);
