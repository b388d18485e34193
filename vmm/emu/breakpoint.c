/* The tracer's breakpoints. Each starts a block, so guest memory and guest time know nothing of them. */
#include "vmm/emu/emu.h"

/* A thread that dies of its fault leaves an entry behind. */
#define MAX_UNFINISHED 65536
/* The traces around a breakpoint that has gone stay in pieces. After so many, all are made anew. */
#define MAX_CLEARED 2000

struct engine_breakpoint *emu_breakpoint_set(struct engine *engine, uint64_t cr3, uint64_t address, struct error *err)
{
    (void)cr3, (void)err; /* it fires in every address space, and cannot fail */
    struct emu *emu = emu_of(engine);
    struct engine_breakpoint *breakpoint = breakpoint_at(emu, address);
    if (breakpoint)
        return breakpoint;
    breakpoint = must_malloc(sizeof *breakpoint);
    *breakpoint = (struct engine_breakpoint){.address = address};
    map_put(&emu->breakpoints, address, breakpoint);
    code_count_breakpoint(emu, address, 1);
    block_drop_at(emu, address);
    return breakpoint;
}

void emu_breakpoint_clear(struct engine *engine, struct engine_breakpoint *breakpoint)
{
    struct emu *emu = emu_of(engine);
    map_remove(&emu->breakpoints, breakpoint->address);
    block_drop_at(emu, breakpoint->address);
    block_drop_at(emu, breakpoint->address - 1); /* it was cut short here */
    code_count_breakpoint(emu, breakpoint->address, -1);
    if (++emu->code.cleared_breakpoints % MAX_CLEARED == 0)
        emu->code.needs_tidying = emu->code.flush_wanted = true;
    free(breakpoint);
}

void breakpoint_free_all(struct emu *emu)
{
    MAP_FOREACH (entry, &emu->breakpoints) {
        vmm_free_breakpoints(entry->value);
        free(entry->value);
    }
    map_free(&emu->breakpoints);
    map_free(&emu->unfinished);
}

void breakpoint_fire(struct cpu *cpu, struct engine_breakpoint *breakpoint)
{
    struct emu *emu = cpu->emu;
    const uint64_t rip = cpu->regs.rip;
    emu->breakpoint_hits++;
    emu->breakpoint_fired = true;
    vmm_hit(&current_vcpu(emu)->vcpu, breakpoint);
    emu->breakpoint_fired = cpu->budget <= 0 && cpu->regs.rip == rip;
}

void breakpoint_note_unfinished(struct emu *emu)
{
    if (!emu->engine.expects_breakpoints && !breakpoint_at(emu, emu->cpu->insn_rip))
        return;
    if (emu->unfinished.count == MAX_UNFINISHED)
        map_free(&emu->unfinished);
    map_put(&emu->unfinished, thread_at_instruction(&emu->cpu->regs), (void *)(uintptr_t)emu->cpu->insn_rip);
}

bool breakpoint_take_unfinished(struct emu *emu)
{
    const struct cpu_regs *regs = &emu->cpu->regs;
    return emu->unfinished.count && (uintptr_t)map_remove(&emu->unfinished, thread_at_instruction(regs)) == regs->rip;
}
