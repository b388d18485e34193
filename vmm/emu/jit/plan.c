#include "vmm/emu/jit/plan.h"

#include "vmm/emu/jit/translator.h"

#define MAX_CALL_DEPTH 8
#define MAX_LOOP_STEPS 40
/* Copies of a block save jumps, but in a program with this much hot code they cost more in the host's caches. */
#define LARGE_PROGRAM_STEPS 100000
#define INSTRUCTIONS_TO_FORGET_A_STEP 4096

/* ---- Instructions ---- */

struct memory_reference plan_operand_reference(const struct insn *insn, uint32_t size, bool write)
{
    return (struct memory_reference){.disp = insn->disp,
                                     .size = size,
                                     .base = insn->base,
                                     .index = insn->index,
                                     .scale = insn->scale,
                                     .segment = insn->segment,
                                     .access = write ? ACCESS_WRITE : ACCESS_READ,
                                     .relative = insn->rip_relative};
}

struct memory_reference plan_stack_reference(int32_t offset, bool write)
{
    return (struct memory_reference){.disp = offset,
                                     .size = 8,
                                     .base = VM_RSP,
                                     .index = OPERAND_NONE,
                                     .segment = SEG_FLAT,
                                     .access = write ? ACCESS_WRITE : ACCESS_READ};
}

static bool has_usable_addresses(const struct trace_plan *plan, const struct trace_step *step)
{
    const struct insn *const insn = step->insn;
    const bool has_operand = insn->dst == OPERAND_MEMORY || insn->src == OPERAND_MEMORY || insn->rm == OPERAND_MEMORY;
    if (has_operand && step->reference.size && insn->address_size != 8)
        return false;
    if (insn->rip_relative && (!is_in_reach(plan, insn->disp) || (plan->anchor && insn->segment != SEG_FLAT)))
        return false;
    return !insn_is_direct_branch(insn) || is_in_reach(plan, insn->imm);
}

static void describe(struct jit *jit, const struct trace_plan *plan, struct trace_step *step)
{
    const struct insn *const insn = step->insn;
    switch (insn->op) {
    case OP_FP: jit_describe_vector(jit, step); break;
    case OP_TZCNT ... OP_MOVBE:
    case OP_ANDN ... OP_MULX: jit_describe_bit_fields(jit, step); break;
    case OP_PUSH ... OP_LEAVE:
    case OP_JCC ... OP_RET: jit_describe_control(step); break;
    case OP_SYSCALL:
    case OP_SYSRET: jit_describe_system_call(step); break;
    case OP_CLD ... OP_STI:
    case OP_MOVS ... OP_OUT:
    case OP_CLAC ... OP_STAC:
    case OP_RDTSC ... OP_RDTSCP:
    case OP_MOV_FROM_SEGMENT ... OP_SWAPGS: jit_describe_system(step); break;
    default: jit_describe_integer(step); break;
    }
    if (!step->emit || !has_usable_addresses(plan, step))
        *step = (struct trace_step){.block = step->block,
                                    .insn = insn,
                                    .index = step->index,
                                    .rip = step->rip,
                                    .may_exit = true,
                                    .registers_written = UINT16_MAX};
}

/* ---- The path ---- */

struct trace_path {
    struct trace_plan *plan;
    struct visit {
        const struct block *block;
        uint64_t rip;
    } visits[TRACE_MAX_STEPS];
    uint32_t visit_count;
    struct pending_call {
        uint64_t back;
        uint32_t steps; /* up to the call, and with it */
    } calls[MAX_CALL_DEPTH];
    uint32_t depth;
    bool copies_nothing;
};

static void append_block(struct jit *jit, struct trace_path *path, struct block *block, uint64_t rip)
{
    struct trace_plan *const plan = path->plan;
    struct trace_step *const first = &plan->steps[plan->count];
    const uint64_t slide = block_slide(block, rip);
    bool enters_page = plan->count;
    for (uint32_t i = 0; i < path->visit_count; i++)
        enters_page &= path->visits[i].block->page != block->page;
    path->visits[path->visit_count++] = (struct visit){block, rip};

    for (uint32_t i = 0; i < block->count; i++, plan->count++) {
        struct trace_step *const step = &plan->steps[plan->count];
        *step = (struct trace_step){.block = block, .insn = &block->insns[i], .index = i, .rip = rip};
        if (slide && insn_is_relative(step->insn)) {
            plan->moved[plan->count] = insn_moved_by(step->insn, slide);
            step->insn = &plan->moved[plan->count];
        }
        describe(jit, plan, step);
        rip = step->destination = step_end(step);
        step->continues = i + 1 < block->count;
    }
    first->enters_page = enters_page;
}

/* Sets the likely destination of a block's last step. False if the trace must end there. */
static bool predict(struct trace_path *path, struct trace_step *step)
{
    const struct insn *insn = step->insn;
    const struct jit_block *const profile = &step->block->jit;
    if (!insn_ends_block(insn))
        return true;
    if (!step->emit)
        return false;

    switch (insn->op) {
    case OP_JCC: step->destination = profile->edges[1] > profile->edges[0] ? insn->imm : step_end(step); return true;
    case OP_JMP: step->destination = insn->imm; return true;
    case OP_RET:
        if (!path->depth)
            return false;
        step->destination = path->calls[--path->depth].back;
        return true;
    case OP_CALL:
    case OP_CALL_INDIRECT:
        step->destination =
            insn->op == OP_CALL ? insn->imm : path->visits[path->visit_count - 1].rip + (uint64_t)profile->successor;
        if (path->depth == MAX_CALL_DEPTH)
            return false;
        path->calls[path->depth++] = (struct pending_call){step_end(step), path->plan->count};
        return true;
    default: return false;
    }
}

static bool is_worth_adding(const struct trace_path *path, const struct block *block, uint64_t rip)
{
    if (path->plan->count + block->count > TRACE_MAX_STEPS || !(block->jit.runs[TRACE_BOLD] || block->jit.uses))
        return false;
    if (path->copies_nothing ? block->jit.uses != NULL : block->jit.traces[TRACE_BOLD] && !path->depth)
        return false;
    for (const struct visit *visit = path->visits; visit < path->visits + path->visit_count; visit++)
        if (visit->block == block || (visit->block->page == block->page && tlb_tag(visit->rip) != tlb_tag(rip)))
            return false;
    return true;
}

/* The second round can count on what the first has looked up, and on its flags. */
static void repeat_loop(struct trace_plan *plan)
{
    plan->loop = plan->count;
    plan->steps[plan->count - 1].continues = true;
    for (uint32_t i = 0; i < plan->loop; i++) {
        plan->steps[plan->count] = plan->steps[i];
        plan->steps[plan->count++].enters_page = false;
    }
    plan->steps[plan->count - 1].continues = false;
}

static bool is_short_loop(const struct trace_plan *plan)
{
    const struct trace_step *const last = &plan->steps[plan->count - 1];
    return plan->count <= MAX_LOOP_STEPS && last->destination == plan->steps->rip && last->emit &&
           (last->insn->op == OP_JCC || last->insn->op == OP_JMP || !insn_ends_block(last->insn));
}

static void choose_path(struct jit *jit, struct block *block, struct trace_plan *plan)
{
    struct trace_path path;
    path.plan = plan;
    path.copies_nothing = is_user(block) && jit->recent_steps > LARGE_PROGRAM_STEPS;
    path.visit_count = path.depth = plan->count = 0;
    for (uint64_t rip = jit->cpu->regs.rip;;) {
        append_block(jit, &path, block, rip);
        struct trace_step *last = &plan->steps[plan->count - 1];
        if (!predict(&path, last) || block->jit.ends_traces || !is_in_reach(plan, last->destination))
            break;
        rip = last->destination;
        block = block_peek(jit->cpu, rip);
        if (!block || !is_worth_adding(&path, block, rip))
            break;
        last->continues = true;
    }
    /* A function that has a trace of its own is copied only if the path comes back from it. */
    for (uint32_t i = 0; i < path.depth && path.calls[i].steps < plan->count; i++) {
        if (plan->steps[path.calls[i].steps].block->jit.traces[TRACE_BOLD]) {
            plan->count = path.calls[i].steps;
            plan->steps[plan->count - 1].continues = false;
        }
    }
}

/* ---- Flags ---- */

static bool may_leave_before(const struct trace_plan *plan, const struct trace_step *step)
{
    return step->may_exit || step_leads(plan, step) || step->reference.aligned || step->enters_page ||
           step->block->overhang || (!step->index && step->block->breakpoint) || step == plan->steps + plan->loop;
}

static void plan_flags(struct trace_plan *plan)
{
    uint16_t needed = RFLAGS_STATUS;
    for (struct trace_step *step = plan->steps + plan->count; step-- > plan->steps;) {
        if (step->insn->op >= OP_JCC && step->insn->op != OP_JMP && step->insn->op != OP_CALL)
            needed = RFLAGS_STATUS;
        step->flags_needed = needed;
        needed = may_leave_before(plan, step) ? RFLAGS_STATUS : (needed & ~step->flags_written) | step->flags_read;
    }
}

static void count_recent_steps(struct jit *jit, uint32_t steps)
{
    const uint64_t now = cpu_instructions(jit->cpu) / INSTRUCTIONS_TO_FORGET_A_STEP;
    jit->recent_steps -= MIN(jit->recent_steps, now - MIN(now, jit->counted_at));
    jit->recent_steps += steps;
    jit->counted_at = now;
}

void plan_trace(struct jit *jit, struct block *head, enum trace_kind kind, struct trace_plan *plan)
{
    plan->anchor = head->page->roams ? head->page->number : 0;
    plan->anchor_place = plan->anchor ? code_place(jit->cpu->regs.rip) : 0;
    plan->loop = 0;
    choose_path(jit, head, plan);
    if (is_user(head))
        count_recent_steps(jit, plan->count);
    if (kind == TRACE_BOLD && is_short_loop(plan))
        repeat_loop(plan);
    plan_look_ups(plan, kind);
    plan_flags(plan);
}
