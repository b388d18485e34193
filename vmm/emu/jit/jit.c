/* Decides what runs as translated code, and does for that code what it leaves to C. */
#include "vmm/emu/jit/jit.h"

#include "vmm/emu/fp/simd.h"
#include "vmm/emu/jit/translator.h"
#include "vmm/emu/mmu.h"

/* No SSE instruction can raise an exception of its own. */
static bool programs_are_translatable(const struct cpu *cpu)
{
    const struct cpu_regs *const regs = &cpu->regs;
    return !(regs->cr0 & (CR0_EM | CR0_TS)) && regs->cr4 & CR4_OSFXSR &&
           (regs->fp.mxcsr & MXCSR_MASKS) == MXCSR_MASKS && (cpu_has_avx_on(regs) || !cpu->jit->has_avx_code);
}

/* Whether translated code may run now. If so, tells it what else it may do. */
static bool admit(struct cpu *cpu)
{
    struct jit_frame *const frame = &cpu->jit_frame;
    const bool runs_programs = programs_are_translatable(cpu);
    frame->may_use_vectors = runs_programs;
    frame->may_switch_rings = runs_programs && cpu->regs.efer & EFER_SCE && !cpu->watches_system_calls;
    frame->kept_flags = flags_pack(RFLAGS_STATUS & ~cpu->regs.syscall_mask);
    if (unlikely(frame->star != cpu->regs.star))
        system_call_prepare_frame(cpu);
    return cpu->regs.cpl == 0 || (cpu->regs.cpl == 3 && runs_programs);
}

/* ---- Between `regs` and the frame ---- */

static void take_state(struct cpu *cpu, const struct trace_exit *exit)
{
    cpu->regs.rip = exit->rip + cpu->code.places[exit->anchor];
    cpu->regs.status = flags_unpack(cpu->jit_frame.flags);
    cpu->budget = cpu->jit_frame.budget + exit->unrun;
}

/* False if the budget does not cover so many instructions. */
static bool give_state(struct cpu *cpu, uint32_t unrun)
{
    cpu->jit_frame.flags = flags_pack(cpu->regs.status);
    cpu->jit_frame.budget = cpu->budget - unrun;
    return cpu->budget > 0 && cpu->jit_frame.budget >= 0;
}

/* ---- Exits after which the trace may go on ---- */

static void finish_block(struct cpu *cpu, const struct trace_exit *exit, uint32_t first)
{
    block_interpret(cpu, exit->block, first, exit->block->count);
    cpu->jit->arrival.is_indirect = !insn_is_direct_branch(&exit->block->insns[exit->block->count - 1]);
}

/* Looking the page up may have put the anchor out of the vCPU's map. */
static bool confirm_page(struct cpu *cpu, const struct trace_exit *exit)
{
    const struct block *const found = block_peek(cpu, cpu->regs.rip);
    if (found && found->page != exit->block->page) {
        exit->before->jit.ends_traces = true;
        jit_drop_block(cpu->jit, exit->before);
    }
    return found && found->page == exit->block->page && (!exit->anchor || cpu->code.places[exit->anchor]) &&
           !cpu->jit_frame.lost_slot && give_state(cpu, exit->unrun);
}

bool jit_serve(struct cpu *cpu, uint32_t exit_number)
{
    const struct trace_exit *const exit = &cpu->jit->exits[exit_number];
    take_state(cpu, exit);
    if (exit->kind == EXIT_UNMAPPED)
        return confirm_page(cpu, exit);
    block_interpret(cpu, exit->block, exit->index, exit->index + 1);
    if (exit->resumes && !cpu->jit_frame.lost_slot && admit(cpu) && give_state(cpu, exit->unrun - 1))
        return true;
    finish_block(cpu, exit, exit->index + 1);
    return false;
}

/* A breakpoint that changes the guest yields. */
bool jit_serve_hit(struct cpu *cpu, uint32_t exit_number)
{
    const struct trace_exit *const exit = &cpu->jit->exits[exit_number];
    take_state(cpu, exit);
    const int64_t budget = cpu->budget;
    breakpoint_fire(cpu, exit->breakpoint);
    if (likely(cpu->budget == budget && !cpu->jit_frame.lost_slot))
        return true;
    finish_block(cpu, exit, 0);
    return false;
}

uint8_t *jit_refill(struct cpu *cpu, uint64_t address, enum access access, bool is_stack)
{
    /* The stack's window would outlast RFLAGS.AC. */
    uint8_t *const host = mmu_peek(cpu, address, access, is_stack && !cpu->regs.cpl ? AS_SYSTEM : privilege_of(cpu));
    return cpu->jit_frame.lost_slot ? NULL : host;
}

/* ---- Exits that leave it ---- */

/* A branch to an address that is not canonical is taken back, and faults. */
static void jump_indirectly(struct cpu *cpu, const struct trace_exit *exit)
{
    cpu->jit->arrival.is_indirect = true;
    if (likely(is_canonical(cpu->jit_frame.temporary))) {
        cpu->regs.rip = cpu->jit_frame.temporary;
        return;
    }
    const struct insn *const insn = &exit->block->insns[exit->block->count - 1];
    cpu->regs.gpr[VM_RSP] += insn->op == OP_RET ? -(8 + insn->imm) : insn->op == OP_CALL_INDIRECT ? 8 : 0;
    cpu->insn_rip = cpu->regs.rip;
    cpu_fault(cpu, X86_GP, 0);
}

/* False if it has left before its first instruction, as it always will if its pages evict each other. */
static bool run_trace(struct jit *jit, struct cpu *cpu, const struct trace *trace)
{
    const int64_t budget = cpu->budget;
    cpu->jit_frame.lost_slot = false;
    const uint32_t number = jit->gates.enter[cpu->regs.cpl == 3](cpu, trace->body);
    if (!number)
        return true;
    const struct trace_exit *const exit = &jit->exits[number];
    take_state(cpu, exit);
    if (exit->kind == EXIT_INDIRECT) {
        jump_indirectly(cpu, exit);
    } else if (exit->kind == EXIT_JUMP) {
        cpu->budget += *jit_charge_of(jit, exit);
        jit->arrival.jump = number;
        jit->arrival.target = cpu->regs.rip;
    }
    return exit->kind != EXIT_LEAVE || cpu->budget != budget;
}

/* ---- Entries ---- */

static void note_edge(const struct jit_arrival *arrival, struct block *to, uint64_t rip)
{
    struct jit_block *const from = &arrival->interpreted->jit;
    const struct insn *const last = &arrival->interpreted->insns[arrival->interpreted->count - 1];
    const int64_t distance = (int64_t)(rip - arrival->from);
    if (last->op == OP_JCC) {
        uint8_t *const count = &from->edges[distance != arrival->interpreted->length];
        *count += from->edges[0] < UINT8_MAX && from->edges[1] < UINT8_MAX;
    } else if (last->op >= OP_JMP_INDIRECT) {
        from->successor = fits_int32(distance) ? (int32_t)distance : 0;
        to->jit.is_landing = true;
    }
}

/* Returns the exit that has just led here and can be linked, or 0. */
static uint32_t jump_to(const struct jit *jit, const struct block *block, uint64_t rip)
{
    const uint32_t jump = jit->arrival.jump;
    const struct trace_exit *const exit = &jit->exits[jump];
    const bool leads_here = jump && jit->arrival.target == rip && exit->user == is_user(block) &&
                            (!exit->page || exit->page == block->page->number);
    return leads_here ? jump : 0;
}

/* Near the end of the budget, blocks in the middle of traces run too. That is no reason to translate them. */
static bool is_hot(const struct jit *jit, struct block *block, enum trace_kind kind)
{
    return jit->cpu->budget > TRACE_MAX_STEPS && block->jit.runs[kind]++ >= jit->threshold;
}

bool jit_run(struct cpu *cpu, struct block *block)
{
    struct jit *const jit = cpu->jit;
    const uint64_t rip = cpu->regs.rip;
    if (unlikely(jit->cpu != cpu)) {
        jit->cpu = cpu;
        jit->arrival = (struct jit_arrival){0};
    }
    if (jit->arrival.interpreted)
        note_edge(&jit->arrival, block, rip);
    block->jit.is_landing |= jit->arrival.is_indirect;

    const enum trace_kind kind = jit->exits[jump_to(jit, block, rip)].is_careful ? TRACE_CAREFUL : TRACE_BOLD;
    if (block->page->mode < MODE_KERNEL64 || (!block->jit.traces[kind] && !is_hot(jit, block, kind))) {
        jit->arrival = (struct jit_arrival){.interpreted = block, .from = rip};
        return false;
    }
    if (!admit(cpu)) {
        block->jit.runs[kind] = 0;
        jit->arrival = (struct jit_arrival){0};
        return false;
    }
    if (!block->jit.traces[kind])
        jit_translate(jit, block, kind);

    struct trace *const trace = block->jit.traces[kind];
    const uint32_t jump = jump_to(jit, block, rip);
    if (jump)
        jit_cache_link(jit, jump, trace);
    if (unlikely(!cpu->jit_frame.has_jumps))
        jit_cache_forget_jumps(cpu);
    if (kind == TRACE_BOLD && block->jit.is_landing)
        cpu->jit_frame.jumps[is_user(block)][rip % JIT_JUMPS] = trace->landing;
    jit->arrival = (struct jit_arrival){0};

    /* Translating may have yielded, or have put the page out of the vCPU's map. */
    if (cpu->code.places[block->page->number] != code_place(rip) || !give_state(cpu, trace->length))
        return cpu->budget <= 0;
    return run_trace(jit, cpu, trace);
}
