/* The frames that an unwinder collects. They are those of dif/guest.h. */
#pragma once

#include "dif/guest.h"

/* Where the vCPU stands when its stack is unwound. */
enum unwind_start {
    UNWIND_FROM_RIP,
    UNWIND_FROM_RETURN, /* RIP is where a call has just returned to */
    UNWIND_FROM_CALLER, /* RSP points at a return address, which is the first frame */
};

struct frames {
    uint64_t *items;
    size_t most, count;
    size_t to_skip;
    /* Every time the count doubles, a frame is kept, to tell a stack that leads round in a circle. */
    uint64_t kept_ip, kept_sp;
};

static inline struct frames frames_in(uint64_t *items, size_t most, size_t to_skip)
{
    return (struct frames){.items = items, .most = most, .to_skip = to_skip};
}

/* Adds the frame if it can be one. Returns whether the walk should go on. */
static inline bool frames_add(struct frames *frames, uint64_t ip, uint64_t sp, bool returns)
{
    const bool canonical = sign_extend(ip, 57) == (int64_t)ip;
    if (frames->count == frames->most || !canonical ||
        (frames->count && ip == frames->kept_ip && sp == frames->kept_sp))
        return false;
    if (frames->to_skip) {
        frames->to_skip--;
        return true;
    }
    if ((frames->count & (frames->count - 1)) == 0) {
        frames->kept_ip = ip;
        frames->kept_sp = sp;
    }
    frames->items[frames->count++] = dif_frame(ip, returns);
    return frames->count < frames->most;
}
