/* Puts the guest's fragmented packets together: the filter must see all of one, and libslirp's own way is unsafe. */
#pragma once

#include <linux/if_ether.h>
#include <netinet/ip.h>

#include "base/util.h"

/* Several vCPUs may each be sending one. */
#define FRAGMENTED_PACKETS 8

/* It starts as zeros. */
struct fragments {
    struct partial_frame {
        size_t size;
        uint8_t bytes[ETH_HLEN + IP_MAXPACKET];
    } by_id[FRAGMENTED_PACKETS];
};

/*
 * Returns the whole frame, which lasts until the next call, if this is the last of its fragments and they have come in
 * order. Any other frame is returned as it is.
 */
struct span fragments_join(struct fragments *fragments, struct span frame);
