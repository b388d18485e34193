/*
 * maxmem: the one account of the memory that a script can make the runtime and the output use.
 *
 * It also stays clear of the end of the host's memory. As the account grows, it asks whether the host would still give
 * enough to finish the run and print it. When the answer is no, the limit comes down, and what follows is dropped.
 */
#pragma once

#include "base/util.h"

/*
 * How much of the limit a kind of use may fill, in sixteenths. Memory that the next drain frees may go further than
 * memory that stays, so that records can still be made when the variables have run out.
 */
enum dif_share {
    DIF_SHARE_LASTING = 14,  /* variables, speculations, totals, and ring and fill buffers */
    DIF_SHARE_INTERVAL = 15, /* aggregations since the last snap */
    DIF_SHARE_RECORDS = 16,
    DIF_SHARE_ENDING, /* what the end of a run needs, which only the host can refuse */
};

struct dif_budget {
    uint64_t limit, used;
    uint64_t vouched; /* the host is known to have room for this much */
    bool lowered;     /* the host ran short, so `limit` is less than maxmem */
    bool exhausted;   /* some request has been refused */
};

/* Charges `bytes` to the account. Returns false, and charges nothing, if they do not fit in the share. */
bool dif_budget_take(struct dif_budget *budget, enum dif_share share, uint64_t bytes);

static inline void dif_budget_return(struct dif_budget *budget, uint64_t bytes)
{
    budget->used -= bytes;
}

/* Whether memory is short enough to drain now, if that would free `bytes`. */
static inline bool dif_budget_wants_back(const struct dif_budget *budget, uint64_t bytes)
{
    return bytes >= budget->limit / 64 && budget->used >= budget->limit / 4 * 3;
}

/*
 * Enlarges an array to hold `wanted` items, and charges for its new capacity. Returns its new place, or NULL with
 * nothing changed.
 */
void *dif_budget_enlarge(struct dif_budget *budget, enum dif_share share, void *items, size_t item_size,
                         size_t *capacity, size_t wanted);

/* Like VEC_RESERVE, but charges the account. It yields false if there is no room. */
#define DIF_BUDGET_RESERVE(budget, share, vec, wanted)                                                                 \
    ({                                                                                                                 \
        void *moved_ = NULL;                                                                                           \
        if (unlikely((wanted) > (vec)->capacity))                                                                      \
            moved_ = dif_budget_enlarge(budget, share, (vec)->items, sizeof *(vec)->items, &(vec)->capacity, wanted);  \
        if (moved_)                                                                                                    \
            (vec)->items = moved_;                                                                                     \
        (wanted) <= (vec)->capacity;                                                                                   \
    })
