#include "probes/starvation.h"

#include <inttypes.h>

/* A vCPU is starved if, sample after sample, it is in an interrupt and probes keep firing. */
#define SAMPLE_PERIOD (250 * NS_PER_MS)
#define FIRINGS_WHEN_BUSY 100
#define STARVED_SCORE 120
#define PROGRESS_BONUS 8

struct starvation {
    struct sampler {
        struct probes *probes;
        struct vm_timer *timer;
        uint64_t firings;
        uint32_t score;
    } samplers[VM_MAX_CPUS];
};

static void sample(void *context, struct vcpu *cpu)
{
    struct sampler *const sampler = context;
    struct probes *const probes = sampler->probes;
    struct guest_view view = view_of(&probes->guest, cpu);
    const bool busy =
        probes->firings - sampler->firings >= FIRINGS_WHEN_BUSY && probes->guest.os->threads->in_interrupt(&view);
    sampler->firings = probes->firings;
    sampler->score = busy ? sampler->score + 1 : sampler->score - MIN(sampler->score, PROGRESS_BONUS);
    if (sampler->score < STARVED_SCORE)
        return;

    sampler->score = 0;
    AUTO_FREE char *message =
        must_asprintf("probes starve the guest: CPU %" PRIu32 " does nothing but take interrupts; "
                      "enable fewer probes in them, or use --engine emu",
                      cpu->index);
    probes_tell(probes, PROBES_STARVED, message);
}

/* Where breakpoints are invisible, hits take none of the guest's time. */
void starvation_update(struct probes *probes)
{
    if (!probes->guest.os->threads || !vm_breakpoints_visible(probes->vm))
        return;
    if (!probes->starvation)
        probes->starvation = ARENA_NEW(&probes->arena, struct starvation);
    for (uint32_t cpu = 0; cpu < probes->guest.cpu_count; cpu++) {
        struct sampler *const sampler = &probes->starvation->samplers[cpu];
        if (sampler->timer)
            vm_timer_cancel(probes->vm, sampler->timer);
        *sampler = (struct sampler){.probes = probes};
        if (probes->armed)
            sampler->timer =
                vm_timer_start(probes->vm, cpu, vm_time(probes->vm) + SAMPLE_PERIOD, SAMPLE_PERIOD, sample, sampler);
    }
}
