/* Decides what runs as translated code, and does for that code what it leaves to C. */
#include "vmm/emu/jit/jit.h"

#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"

/* A shared look-up that fails this often for lying across two pages is given up. */
#define MAX_STRADDLES 1000

/* In ring 3 that includes that no SSE instruction can raise an exception of its own. */
static bool state_is_translatable(const struct cpu *cpu)
{
    const struct cpu_regs *const regs = &cpu->regs;
    if (regs->cpl == 0)
        return true;
    return regs->cpl == 3 && !(regs->cr0 & (CR0_EM | CR0_TS)) && regs->cr4 & CR4_OSFXSR &&
           (regs->fp.mxcsr & MXCSR_MASKS) == MXCSR_MASKS && (cpu_has_avx_on(regs) || !cpu->jit->has_avx_code);
}

/* ---- Exits: each returns whether the trace goes on ---- */

static bool confirm_page(struct jit *jit, const struct trace_exit *exit)
{
    struct block *found = block_peek(jit->cpu, exit->rip);
    if (found == exit->block)
        return jit_cache_map_page(jit, found);
    if (found && exit->block->jit.trace)
        jit_cache_unlink(jit->cpu, exit->block->jit.trace);
    return false;
}

static void note_straddle(struct jit *jit, struct trace_exit *exit)
{
    const uint64_t first = jit->cpu->regs.gpr[exit->base] + (uint64_t)exit->low;
    if (first % VM_PAGE_SIZE + exit->span_less_one < VM_PAGE_SIZE || ++exit->straddles < MAX_STRADDLES)
        return;
    exit->block->jit.unshared = true;
    jit_drop_block(jit, exit->block);
}

static bool interpret(struct jit *jit, struct trace_exit *exit)
{
    struct cpu *cpu = jit->cpu;
    const struct insn *insn = &exit->block->insns[exit->first], *end = insn + exit->count;

    if (exit->count > 1)
        note_straddle(jit, exit);
    for (; insn < end && cpu->budget > 0; insn++)
        cpu_execute(cpu, insn);
    return exit->code && cpu->budget > 0 && state_is_translatable(cpu);
}

/* A branch to an address that is not canonical is taken back, and faults. */
static bool jump(struct cpu *cpu, const struct trace_exit *exit)
{
    if (likely(is_canonical(cpu->jit_frame.temporary))) {
        cpu->regs.rip = cpu->jit_frame.temporary;
        return false;
    }
    const struct insn *const insn = &exit->block->insns[exit->block->count - 1];
    cpu->regs.gpr[VM_RSP] += insn->op == OP_RET ? -(8 + insn->imm) : insn->op == OP_CALL_INDIRECT ? 8 : 0;
    cpu->insn_rip = exit->rip;
    cpu_fault(cpu, X86_GP, 0);
}

static bool serve(struct jit *jit, struct trace_exit *exit)
{
    struct cpu *cpu = jit->cpu;
    cpu->regs.rip = exit->rip;

    switch (exit->kind) {
    case EXIT_INTERPRET: return interpret(jit, exit);
    case EXIT_BREAKPOINT: breakpoint_fire(cpu, exit->block->breakpoint); return cpu->budget > 0;
    case EXIT_UNMAPPED: return confirm_page(jit, exit);
    case EXIT_JUMP: jit->unlinked = exit - jit->exits; return false;
    default: return jump(cpu, exit);
    }
}

/* The translation of what follows a system call or the like, if it is at hand. */
static const uint8_t *find_successor(struct jit *jit)
{
    const struct cpu_regs *regs = &jit->cpu->regs;
    const struct jit_jump *jump = jump_entry(jit->cpu, regs->cpl == 3, regs->rip);
    return regs->code_size == 8 && regs->rip && jump->rip == regs->rip && state_is_translatable(jit->cpu) ? jump->code
                                                                                                          : NULL;
}

static void run_translated(struct jit *jit, const uint8_t *code)
{
    struct cpu *cpu = jit->cpu;
    struct jit_frame *frame = &cpu->jit_frame;

    for (int64_t uncharged = 0; code && cpu->budget > 0 && cpu->budget + uncharged > TRACE_MAX_STEPS;) {
        frame->budget = cpu->budget + uncharged - TRACE_MAX_STEPS;
        frame->flags = flags_pack(cpu->regs.status);
        struct trace_exit *exit = &jit->exits[jit->gates[cpu->regs.cpl == 3].enter(cpu, code)];
        cpu->regs.status = flags_unpack(frame->flags);
        cpu->budget = frame->budget + TRACE_MAX_STEPS - exit->executed;

        if (serve(jit, exit)) {
            code = jit->memory + exit->code;
            uncharged = exit->executed + exit->count;
        } else {
            code = exit->kind == EXIT_INTERPRET ? find_successor(jit) : NULL;
            uncharged = 0;
        }
    }
}

/* ---- Entries ---- */

static void note_edge(struct block *from, const struct block *to)
{
    const struct insn *last = &from->insns[from->count - 1];
    from->jit.successor = to->rip;
    if (last->op == OP_JCC && abs(from->jit.bias) < INT16_MAX)
        from->jit.bias += to->rip == last->imm ? 1 : -1;
}

bool jit_run(struct cpu *cpu, struct block *block)
{
    struct jit *const jit = cpu->jit;
    const uint32_t unlinked = jit->unlinked;

    if (jit->interpreted && jit->cpu == cpu)
        note_edge(jit->interpreted, block);
    jit->cpu = cpu;
    jit->interpreted = NULL;
    jit->unlinked = 0;
    if (cpu->budget <= TRACE_MAX_STEPS || block->mode < MODE_KERNEL64 || !state_is_translatable(cpu))
        return false;
    if (!block->jit.trace && block->jit.runs < jit->threshold) {
        block->jit.runs++;
        jit->interpreted = block;
        return false;
    }
    if (!jit_cache_map_page(jit, block) || (!block->jit.trace && !jit_cache_has_room(jit))) {
        block_request_flush(cpu);
        return true;
    }
    if (!block->jit.trace)
        jit_translate(jit, block);

    struct trace *trace = block->jit.trace;
    const struct trace_exit *from = &jit->exits[unlinked];
    if (unlinked && from->rip == block->rip && from->user == is_user(block))
        jit_cache_link(jit, unlinked, trace);
    *jump_entry(cpu, is_user(block), block->rip) = (struct jit_jump){block->rip, trace->entry};
    run_translated(jit, trace->body);
    return true;
}
