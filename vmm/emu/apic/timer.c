/*
 * The local APIC's timer. It keeps the time at which the count reaches zero, and works the count out from that.
 * A masked timer has no deadline for the engine, and catches up when the guest next touches it.
 */
#include "vmm/emu/apic/internal.h"

static enum timer_mode mode_of(const struct lapic *apic)
{
    return apic->lvt[LVT_TIMER] & TIMER_MODE;
}

static uint64_t ns_per_tick(const struct lapic *apic)
{
    const uint32_t code = (apic->timer_divide & 3) | (apic->timer_divide & 8) >> 1;
    return UINT64_C(1) << ((code + 1) & 7);
}

static void set_expiry(struct lapic *apic, uint64_t expiry)
{
    apic->timer_expiry = expiry;
    apic->timer_deadline = apic->lvt[LVT_TIMER] & APIC_MASKED ? VM_NEVER : expiry;
}

static void catch_up(struct lapic *apic, uint64_t now)
{
    if (now < apic->timer_expiry)
        return;
    if (!(apic->lvt[LVT_TIMER] & APIC_MASKED))
        lapic_accept(apic, apic->lvt[LVT_TIMER] & APIC_VECTOR);

    apic->tsc_deadline = 0;
    const uint64_t period = apic->timer_initial * ns_per_tick(apic);
    if (mode_of(apic) == TIMER_PERIODIC && period)
        set_expiry(apic, now + period - (now - apic->timer_expiry) % period);
    else
        set_expiry(apic, VM_NEVER);
}

void lapic_advance(struct lapic *apic, uint64_t now)
{
    if (now >= apic->timer_deadline)
        catch_up(apic, now);
}

uint32_t lapic_timer_count(struct lapic *apic, uint64_t now)
{
    catch_up(apic, now);
    if (mode_of(apic) == TIMER_TSC_DEADLINE || apic->timer_expiry == VM_NEVER)
        return 0;
    return (apic->timer_expiry - now + ns_per_tick(apic) - 1) / ns_per_tick(apic);
}

uint64_t lapic_timer_tsc_deadline(struct lapic *apic, uint64_t now)
{
    catch_up(apic, now);
    return apic->tsc_deadline;
}

void lapic_timer_set_lvt(struct lapic *apic, uint32_t entry, uint64_t now)
{
    catch_up(apic, now);
    const bool disarms = (apic->lvt[LVT_TIMER] ^ entry) & TIMER_TSC_DEADLINE;
    apic->lvt[LVT_TIMER] = entry;
    if (disarms)
        apic->tsc_deadline = apic->timer_initial = 0;
    set_expiry(apic, disarms ? VM_NEVER : apic->timer_expiry);
}

void lapic_timer_set_initial(struct lapic *apic, uint32_t count, uint64_t now)
{
    if (mode_of(apic) == TIMER_TSC_DEADLINE)
        return;
    catch_up(apic, now);
    apic->timer_initial = count;
    set_expiry(apic, count ? now + count * ns_per_tick(apic) : VM_NEVER);
}

void lapic_timer_set_divide(struct lapic *apic, uint32_t divide, uint64_t now)
{
    const uint32_t count = lapic_timer_count(apic, now);
    apic->timer_divide = divide & 0xb;
    if (count)
        set_expiry(apic, now + count * ns_per_tick(apic));
}

void lapic_timer_set_tsc_deadline(struct lapic *apic, uint64_t tsc, uint64_t now)
{
    if (mode_of(apic) != TIMER_TSC_DEADLINE)
        return;
    catch_up(apic, now);
    const uint64_t tsc_now = now + apic->tsc_offset;
    const uint64_t wait = tsc > tsc_now ? tsc - tsc_now : 0;
    apic->tsc_deadline = tsc;
    set_expiry(apic, tsc && wait < VM_NEVER - now ? now + wait : VM_NEVER);
    catch_up(apic, now);
}
