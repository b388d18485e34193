#include "dif/budget.h"

#include "base/alloc.h"

/* Small, because malloc spends a whole page on each entry once it cannot have another heap. */
#define VOUCHING_STEP (256 * KIB)
/* For the machine, for symbols and for text. */
#define HOST_MARGIN (16 * MIB)
#define LOWEST_LIMIT (4 * MIB)

/* A hash table doubles at once, and rows are made only for printing, so the margin grows with the account. */
static bool vouch(struct dif_budget *budget, enum dif_share share, uint64_t bytes)
{
    const bool ending = share == DIF_SHARE_ENDING;
    const uint64_t margin = ending ? HOST_MARGIN / 4 : HOST_MARGIN + budget->used / 4 * 3;
    if (alloc_is_possible(bytes + VOUCHING_STEP + margin)) {
        budget->vouched = budget->used + bytes + VOUCHING_STEP;
        return true;
    }
    if (!ending) {
        budget->limit = MIN(budget->limit, MAX(budget->vouched / DIF_SHARE_LASTING * DIF_SHARE_RECORDS, LOWEST_LIMIT));
        budget->vouched = budget->limit;
        budget->lowered = true;
    }
    return !ending;
}

static bool within_share(const struct dif_budget *budget, enum dif_share share, uint64_t bytes)
{
    return share == DIF_SHARE_ENDING || budget->used + bytes <= budget->limit / DIF_SHARE_RECORDS * share;
}

bool dif_budget_take(struct dif_budget *budget, enum dif_share share, uint64_t bytes)
{
    bool fits = within_share(budget, share, bytes);
    if (fits && unlikely(budget->used + bytes > budget->vouched))
        fits = vouch(budget, share, bytes) && within_share(budget, share, bytes);
    budget->used += fits ? bytes : 0;
    budget->exhausted |= !fits;
    return fits;
}

void *dif_budget_enlarge(struct dif_budget *budget, enum dif_share share, void *items, size_t item_size,
                         size_t *capacity, size_t wanted)
{
    size_t larger = MAX(wanted, *capacity * 2);
    while (larger > wanted && !within_share(budget, share, (larger - *capacity) * item_size))
        larger -= (larger - wanted + 1) / 2;
    const uint64_t added = (larger - *capacity) * item_size;
    /* The end of a run tries the host itself, whatever margin is left. */
    if (share == DIF_SHARE_ENDING)
        budget->used += added;
    else if (!dif_budget_take(budget, share, added))
        return NULL;
    void *moved = reallocarray(items, larger, item_size);
    if (moved)
        *capacity = larger;
    else
        dif_budget_return(budget, added);
    return moved;
}
