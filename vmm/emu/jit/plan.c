#include "vmm/emu/jit/plan.h"

#include "vmm/emu/jit/translator.h"

#define MAX_CALL_DEPTH 8
#define MAX_SHARED_SPAN 256

/* ---- Instructions ---- */

struct memory_reference plan_operand_reference(const struct insn *insn, uint32_t size, bool write)
{
    return (struct memory_reference){.disp = insn->disp,
                                     .size = size,
                                     .base = insn->base,
                                     .index = insn->index,
                                     .scale = insn->scale,
                                     .segment = insn->segment,
                                     .write = write};
}

struct memory_reference plan_stack_reference(int32_t offset, bool write)
{
    return (struct memory_reference){
        .disp = offset, .size = 8, .base = VM_RSP, .index = OPERAND_NONE, .segment = SEG_FLAT, .write = write};
}

static void describe(struct jit *jit, struct trace_step *step)
{
    const struct trace_step blank = *step;
    const struct insn *insn = step->insn;

    if (insn->op == OP_FP)
        jit_describe_vector(jit, step);
    else if (insn->op >= OP_TZCNT && insn->op <= OP_MULX)
        jit_describe_bit_fields(jit, step);
    else
        jit_describe_integer(step);
    if (!step->emit) {
        *step = blank;
        jit_describe_control(step);
    }
    const bool has_operand = insn->dst == OPERAND_MEMORY || insn->src == OPERAND_MEMORY || insn->rm == OPERAND_MEMORY;
    if (!step->emit) {
        *step = blank;
        jit_describe_system(step);
    }
    if (!step->emit || (has_operand && step->reference.size && insn->address_size != 8)) {
        *step = blank;
        step->may_exit = true;
        step->registers_written = UINT16_MAX;
    }
}

/* ---- The path ---- */

struct trace_path {
    struct trace_plan *plan;
    uint64_t returns[MAX_CALL_DEPTH];
    uint32_t depth;
};

static void append_block(struct jit *jit, struct trace_plan *plan, struct block *block)
{
    bool enters_page = true;
    for (uint32_t i = 0; i < plan->count; i++)
        enters_page &= plan->steps[i].block->jit.page != block->jit.page;

    uint64_t rip = block->rip;
    for (uint32_t i = 0; i < block->count; i++) {
        struct trace_step *step = &plan->steps[plan->count++];
        *step =
            (struct trace_step){.block = block, .insn = &block->insns[i], .rip = rip, .enters_page = enters_page && !i};
        describe(jit, step);
        rip = step->destination = step_end(step);
        step->continues = i + 1 < block->count;
    }
}

/* Sets the likely destination of a block's last step. False if the trace must end there. */
static bool predict(struct trace_path *path, struct trace_step *step)
{
    const struct insn *insn = step->insn;
    if (!insn_ends_block(insn))
        return true;
    if (!step->emit)
        return false;

    switch (insn->op) {
    case OP_JCC: step->destination = step->block->jit.bias > 0 ? insn->imm : step_end(step); return true;
    case OP_JMP: step->destination = insn->imm; return true;
    case OP_JMP_INDIRECT: return false;
    case OP_RET:
        if (!path->depth)
            return false;
        step->destination = path->returns[--path->depth];
        return true;
    default:
        step->destination = insn->op == OP_CALL ? insn->imm : step->block->jit.successor;
        if (path->depth == MAX_CALL_DEPTH)
            return false;
        path->returns[path->depth++] = step_end(step);
        return true;
    }
}

static bool is_worth_adding(const struct trace_path *path, const struct block *block)
{
    const struct trace_plan *plan = path->plan;
    if (plan->count + block->count > TRACE_MAX_STEPS || !(block->jit.runs || block->jit.uses))
        return false;
    if (block->jit.trace && !path->depth)
        return false;
    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->steps[i].block == block)
            return false;
    return true;
}

static void choose_path(struct jit *jit, struct block *block, struct trace_plan *plan)
{
    struct trace_path path = {.plan = plan};
    plan->count = 0;
    for (;;) {
        append_block(jit, plan, block);
        struct trace_step *last = &plan->steps[plan->count - 1];
        if (!predict(&path, last))
            return;
        block = block_peek(jit->cpu, last->destination);
        if (!block || !is_worth_adding(&path, block) || !jit_cache_map_page(jit, block))
            return;
        last->continues = true;
    }
}

/* ---- Shared look-ups ---- */

static bool can_share(const struct trace_step *step)
{
    const struct memory_reference *reference = &step->reference;
    return reference->size && is_resident(reference->base) && reference->index == OPERAND_NONE &&
           reference->segment == SEG_FLAT && !reference->aligned && !reference->bit_string && !step->may_exit;
}

/* Adds what the step does to a register. False if that is not a known amount. */
static bool track_register(const struct trace_step *step, uint32_t number, int64_t *moved)
{
    const struct insn *insn = step->insn;
    if (!(step->registers_written & register_bit(number)))
        return true;
    if ((insn->op == OP_PUSH || insn->op == OP_POP) && insn->dst != number)
        *moved += insn->op == OP_PUSH ? -8 : 8;
    else if ((insn->op == OP_ADD || insn->op == OP_SUB) && insn->size == 8 && insn->src == OPERAND_IMMEDIATE)
        *moved += insn->op == OP_ADD ? (int64_t)insn->imm : -(int64_t)insn->imm;
    else
        return false;
    return true;
}

static void share_look_up(struct trace_step *first, const struct trace_step *end)
{
    struct memory_reference *range = &first->range;
    int64_t moved = 0;

    for (struct trace_step *step = first + 1; step < end && step->block == first->block; step++) {
        if (!step[-1].keeps_rsi || step->may_exit || !track_register(step - 1, range->base, &moved))
            return;
        const struct memory_reference *next = &step->reference;
        if (!next->size)
            continue;
        const int64_t low = MIN(range->disp, moved + next->disp);
        const int64_t high = MAX(range->disp + range->size, moved + next->disp + next->size);
        if (!can_share(step) || next->base != range->base || high - low > MAX_SHARED_SPAN || !fits_int32(low))
            return;
        range->disp = low;
        range->size = high - low;
        range->write |= next->write;
        first->covers = step - first + 1;
    }
}

static void plan_look_ups(struct trace_plan *plan)
{
    const struct trace_step *end = plan->steps + plan->count;
    for (struct trace_step *step = plan->steps; step < end; step += step->covers) {
        step->range = step->reference;
        step->covers = 1;
        if (can_share(step) && !step->block->jit.unshared)
            share_look_up(step, end);
    }
}

/* ---- Flags ---- */

static void plan_flags(struct trace_plan *plan)
{
    uint16_t needed = RFLAGS_STATUS;
    for (struct trace_step *step = plan->steps + plan->count; step-- > plan->steps;) {
        step->flags_needed = needed;
        needed = (needed & ~step->flags_written) | step->flags_read;
        if (step->may_exit || step->range.size || step->enters_page || step->block->overhang ||
            (step_starts_block(step) && step->block->breakpoint) || step->insn->op == OP_JCC ||
            step->insn->op >= OP_JMP_INDIRECT)
            needed = RFLAGS_STATUS;
        if (step->insn->op >= OP_JCC && step->insn->op != OP_JMP && step->insn->op != OP_CALL)
            step->flags_needed = RFLAGS_STATUS;
    }
}

void plan_trace(struct jit *jit, struct block *head, struct trace_plan *plan)
{
    choose_path(jit, head, plan);
    plan_look_ups(plan);
    plan_flags(plan);
}
