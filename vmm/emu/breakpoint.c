/* The tracer's breakpoints. Each starts a block, so guest memory and guest time know nothing of them. */
#include <inttypes.h>

#include "vmm/emu/emu.h"

struct vm_breakpoint *breakpoint_set(struct emu *emu, uint64_t address, vm_hit_fn *hit, void *context,
                                     struct error *err)
{
    if (breakpoint_at(emu, address)) {
        error_format(err, "there is already a breakpoint at %#" PRIx64, address);
        return NULL;
    }
    struct vm_breakpoint *breakpoint = must_malloc(sizeof *breakpoint);
    *breakpoint = (struct vm_breakpoint){.address = address, .hit = hit, .context = context};
    map_put(&emu->breakpoints, address, breakpoint);
    blocks_drop_at(emu, address);
    return breakpoint;
}

void breakpoint_clear(struct emu *emu, struct vm_breakpoint *breakpoint)
{
    map_remove(&emu->breakpoints, breakpoint->address);
    blocks_drop_at(emu, breakpoint->address);
    free(breakpoint);
}

void breakpoints_free(struct emu *emu)
{
    MAP_FOREACH (entry, &emu->breakpoints)
        free(entry->value);
    map_free(&emu->breakpoints);
}

void breakpoint_fire(struct cpu *cpu, struct vm_breakpoint *breakpoint)
{
    struct emu *emu = cpu->emu;
    emu->breakpoint_hits++;
    breakpoint->hit(breakpoint->context, &current_vcpu(emu)->vcpu);
    emu->breakpoint_fired = cpu->budget <= 0;
}
