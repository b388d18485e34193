/* Which of the guest's frames may go on to the NAT. docs/security.md has the rules in words. */
#pragma once

#include <linux/if_ether.h>

#include "base/util.h"

/* Each allows all that the one before does. */
enum net_reach {
    REACH_NOTHING,  /* only what gets its answer at once, and always the same: ARP and DHCP */
    REACH_FORWARDS, /* connections that the host has opened */
    REACH_OUTSIDE,
};

enum frame_verdict {
    FRAME_PASSES,
    FRAME_MAY_OPEN_SOCKET, /* it passes too */
    FRAME_IS_REFUSED,
    FRAME_IS_DROPPED, /* it is malformed, a fragment, or of a kind that gets no answer */
};

enum frame_verdict filter_judge(struct span frame, enum net_reach reach);
/* Makes the ICMP message that tells the guest of a refusal, and returns its size. */
size_t filter_refusal(struct span frame, uint8_t answer[ETH_FRAME_LEN]);
