#include "vmm/chaos/delays.h"

#include "vmm/vm/internal.h"

/* The site at which a delay may still hold a thread, or 0. */
static uint32_t live_site(const struct delays *delays, size_t index)
{
    const struct chaos_delay *const delay = &delays->schedule.delays[index];
    const bool is_live = !delays->state.of[index].began || delays->state.of[index].gate_end;
    return delay->kind <= DELAY_GATE && is_live ? delay->where : 0;
}

static void mark_offset(struct delays *delays, uint32_t site)
{
    const size_t offset = site % VM_PAGE_SIZE;
    delays->state.offsets[offset / 64] |= (uint64_t)(site != 0) << offset % 64;
}

static void mark_offsets(struct delays *delays)
{
    memset(delays->state.offsets, 0, sizeof delays->state.offsets);
    for (size_t i = 0; i < delays->schedule.count; i++)
        mark_offset(delays, live_site(delays, i));
    for (size_t i = 0; i < delays->state.hold_count; i++)
        mark_offset(delays, delays->state.holds[i].site);
}

void delays_begin(struct delays *delays)
{
    delays->state.phase = DELAYS_ON;
    mark_offsets(delays);
}

bool delays_watch_site(const struct delays *delays, uint32_t site)
{
    for (size_t i = 0; i < delays->schedule.count; i++)
        if (live_site(delays, i) == site)
            return true;
    for (size_t i = 0; i < delays->state.hold_count; i++)
        if (delays->state.holds[i].site == site)
            return true;
    return false;
}

static uint64_t steps_to(const struct delays *delays, size_t index, uint32_t cpu, uint64_t serial)
{
    const struct chaos_delay *const delay = &delays->schedule.delays[index];
    if (delay->kind != DELAY_STEP || delay->where != cpu || delays->state.of[index].began)
        return UINT64_MAX;
    return delay->nth - MIN(delay->nth, serial - delays->state.first_serials[cpu]);
}

uint64_t delays_steps_left(const struct delays *delays, uint32_t cpu, uint64_t serial)
{
    uint64_t left = UINT64_MAX;
    for (size_t i = 0; delays->state.phase == DELAYS_ON && i < delays->schedule.count; i++)
        left = MIN(left, steps_to(delays, i, cpu, serial));
    return left;
}

/* ---- Holding threads ---- */

static struct held_thread *find_hold(struct delays *delays, uint32_t site, uint64_t identity)
{
    for (size_t i = 0; i < delays->state.hold_count; i++)
        if (delays->state.holds[i].site == site && delays->state.holds[i].thread == identity)
            return &delays->state.holds[i];
    return NULL;
}

static void release(struct delays *delays, struct held_thread *hold)
{
    if (hold->delay < CHAOS_MAX_DELAYS && delays->observer && delays->observer->released)
        delays->observer->released(delays->observer, hold->delay);
    *hold = delays->state.holds[--delays->state.hold_count];
    mark_offsets(delays);
}

/* Counts the arrival for one delay, and lengthens the hold by what that asks for. */
static void apply(struct delays *delays, size_t index, const struct chaos_access *at, struct held_thread *hold)
{
    const struct chaos_delay *const delay = &delays->schedule.delays[index];
    __typeof__(*delays->state.of) *const state = &delays->state.of[index];
    const bool is_here = live_site(delays, index) == at->site;
    if (is_here && state->began) {
        hold->until = MAX(hold->until, state->gate_end);
        if (state->gate_end <= at->time) {
            state->gate_end = 0;
            mark_offsets(delays);
        }
    } else if (is_here ? ++state->count == delay->nth : steps_to(delays, index, at->cpu->index, at->serial) == 0) {
        const uint64_t most = at->site & SITE_IN_PROGRAM ? CHAOS_MOST_FOR_PROGRAM : CHAOS_MOST_FOR_KERNEL;
        const uint64_t end = at->time + MIN(delay->duration, most);
        state->began = at->time;
        state->gate_end = delay->kind == DELAY_GATE ? end : 0;
        hold->until = MAX(hold->until, end);
        hold->delay = (uint32_t)index;
    }
}

uint64_t delays_arrive(struct delays *delays, const struct chaos_access *at, uint64_t identity, bool takes_interrupts)
{
    struct held_thread *const known = find_hold(delays, at->site, identity);
    if (known && known->until > at->time)
        return known->until;
    if (known) {
        release(delays, known);
        return 0;
    }
    struct held_thread hold = {identity, .site = at->site, .delay = CHAOS_MAX_DELAYS};
    for (size_t i = 0; i < delays->schedule.count; i++)
        apply(delays, i, at, &hold);
    if (hold.until <= at->time || delays->state.hold_count == MAX_HOLDS)
        return 0;
    if (!takes_interrupts)
        hold.until = MIN(hold.until, at->time + CHAOS_MOST_UNINTERRUPTED);
    delays->state.holds[delays->state.hold_count++] = hold;
    mark_offsets(delays);
    if (hold.delay < CHAOS_MAX_DELAYS && delays->observer && delays->observer->held)
        delays->observer->held(delays->observer, hold.delay, at);
    return hold.until;
}

/* ---- Late interrupts ---- */

uint64_t delays_lateness(struct delays *delays, enum chaos_delay_kind kind, uint32_t where, uint64_t now)
{
    uint64_t lateness = 0;
    for (size_t i = 0; delays && delays->state.phase == DELAYS_ON && i < delays->schedule.count; i++) {
        const struct chaos_delay *const delay = &delays->schedule.delays[i];
        if (delay->kind != kind || delay->where != where || ++delays->state.of[i].count != delay->nth)
            continue;
        delays->state.of[i].began = now;
        lateness = MAX(lateness, delay->duration);
    }
    return MIN(lateness, kind == DELAY_WAKE ? CHAOS_MOST_UNINTERRUPTED : CHAOS_MOST_FOR_KERNEL);
}

uint64_t vmm_disk_lateness(struct vm *vm, uint32_t disk)
{
    return delays_lateness(vm->engine->delays, DELAY_DISK, disk, vm_time(vm));
}

uint64_t vm_past_delays(const struct vm *vm, struct chaos_schedule *out)
{
    const struct delays *const delays = vm->engine->delays;
    uint64_t first = VM_NEVER;
    out->count = 0;
    for (size_t i = 0; delays && i < delays->schedule.count; i++) {
        if (delays->state.of[i].began) {
            out->delays[out->count++] = delays->schedule.delays[i];
            first = MIN(first, delays->state.of[i].began);
        }
    }
    return first;
}
