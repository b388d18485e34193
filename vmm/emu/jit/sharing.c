/*
 * Finds the accesses of a trace that can share a look-up in the TLB. It follows each register as some unknown value
 * plus a known offset, so two addresses of the same unknown values are a known distance apart.
 */
#include "vmm/emu/jit/translator.h"

/* A wider range lies across two pages more often. An access may widen one by so much, up to so much. */
#define MAX_WIDENING 96
#define MAX_SPAN 384
#define MAX_STACK_WIDENING 256
#define MAX_STACK_SPAN 768

/* The unknown values. The first two are not quite unknown. */
enum {
    VALUE_ZERO,
    VALUE_SLIDE, /* how far the trace's code has moved */
    VALUE_AT_ENTRY,
};

struct value {
    uint32_t unknown;
    uint64_t offset;
};

struct address {
    uint32_t base, index; /* unknown values */
    uint8_t scale, segment;
    uint64_t offset;
};

/* A look-up that later accesses may still join. */
struct open_look_up {
    struct look_up *look_up; /* NULL if there is none */
    struct address low;
    uint32_t last_use;
};

struct sharer {
    struct trace_plan *plan;
    struct value registers[VM_GPR_COUNT + 1];
    uint32_t unknowns;
    struct open_look_up open[JIT_SLOTS], stack;
    bool has_used_stack;
    uint64_t lows[TRACE_MAX_STEPS];    /* the offset at which each look-up starts */
    uint64_t offsets[TRACE_MAX_STEPS]; /* and that of each step's reference */
    /* After each step: the stack's look-up, if RSP is at a known offset from it. */
    struct stack_position {
        const struct look_up *look_up;
        uint64_t offset;
    } positions[TRACE_MAX_STEPS];
};

/* ---- Values ---- */

static struct value moved_by(struct value value, uint64_t distance)
{
    return (struct value){value.unknown, value.offset + distance};
}

static struct value base_of(const struct sharer *sharer, uint32_t base, bool is_relative)
{
    return is_relative && sharer->plan->anchor ? (struct value){VALUE_SLIDE, 0} : sharer->registers[base];
}

/* What the step puts in `dst`, if that is known. */
static bool find_result(const struct sharer *sharer, const struct insn *insn, struct value *result)
{
    if (insn->op == OP_MOV && insn->size >= 4 && insn->src == OPERAND_IMMEDIATE)
        *result = (struct value){VALUE_ZERO, insn->imm & size_mask(insn->size)};
    else if (insn->size != 8)
        return false;
    else if (insn->op == OP_MOV && insn->src < VM_GPR_COUNT)
        *result = sharer->registers[insn->src];
    else if (insn->op == OP_LEA && insn->address_size == 8 && insn->index == OPERAND_NONE)
        *result = moved_by(base_of(sharer, insn->base, insn->rip_relative), insn->disp);
    else if ((insn->op == OP_ADD || insn->op == OP_SUB) && insn->src == OPERAND_IMMEDIATE)
        *result = moved_by(sharer->registers[insn->dst], insn->op == OP_ADD ? insn->imm : -insn->imm);
    else
        return false;
    return true;
}

static bool find_stack_pointer(const struct sharer *sharer, const struct insn *insn, struct value *result)
{
    switch (insn->op) {
    case OP_PUSH:
    case OP_PUSHF:
    case OP_CALL:
    case OP_CALL_INDIRECT: *result = moved_by(sharer->registers[VM_RSP], -8); return true;
    case OP_POP: *result = moved_by(sharer->registers[VM_RSP], 8); return insn->dst != VM_RSP;
    case OP_RET: *result = moved_by(sharer->registers[VM_RSP], 8 + insn->imm); return true;
    case OP_LEAVE: *result = moved_by(sharer->registers[VM_RBP], 8); return true;
    default: return false;
    }
}

static void forget_registers(struct sharer *sharer, uint32_t which)
{
    for (; which; which &= which - 1)
        sharer->registers[__builtin_ctz(which)] = (struct value){sharer->unknowns++, 0};
}

/* A segment's base or the rights of the kernel may change. */
static bool changes_translation(const struct trace_step *step)
{
    return !step->emit || step->insn->op == OP_SWAPGS || step->insn->op == OP_CLAC;
}

static void follow(struct sharer *sharer, const struct trace_step *step)
{
    struct value result;
    const uint32_t dst = step->insn->dst;
    const bool moves_stack = step->emit && find_stack_pointer(sharer, step->insn, &result);
    const bool is_known = step->emit && !moves_stack && dst < VM_GPR_COUNT && find_result(sharer, step->insn, &result);
    forget_registers(sharer, step->registers_written);
    if (moves_stack || is_known)
        sharer->registers[moves_stack ? VM_RSP : dst] = result;
    if (changes_translation(step))
        memset(sharer->open, 0, sizeof sharer->open);
}

/* The second round of a loop is also the third and all others. It knows only what a round leaves as it is. */
static void enter_loop(struct sharer *sharer)
{
    uint32_t changed = 0;
    for (uint32_t i = 0; i < VM_GPR_COUNT; i++)
        if (sharer->registers[i].unknown != VALUE_AT_ENTRY + i || sharer->registers[i].offset)
            changed |= 1u << i;
    forget_registers(sharer, changed);

    /* Nothing may replace a result that the next round needs. */
    bool keeps_slots = true, keeps_window = true;
    for (const struct trace_step *step = sharer->plan->steps; step < sharer->plan->steps + sharer->plan->loop; step++) {
        keeps_slots &= !changes_translation(step);
        keeps_window &= !step->look_up || !step->look_up->of_stack || step->look_up->at_entry;
    }
    if (!keeps_slots)
        memset(sharer->open, 0, sizeof sharer->open);
    if (!keeps_window || changed & register_bit(VM_RSP))
        sharer->stack.look_up = NULL;
}

/* ---- Look-ups ---- */

static struct address address_of(const struct sharer *sharer, const struct memory_reference *reference)
{
    const struct value base = base_of(sharer, reference->base, reference->relative);
    const struct value index = sharer->registers[reference->index];
    return (struct address){base.unknown, index.unknown, index.unknown ? reference->scale : 0, reference->segment,
                            base.offset + (index.offset << reference->scale) + (uint64_t)reference->disp};
}

static bool is_fixed(const struct address *address)
{
    return address->base <= VALUE_SLIDE && address->index == VALUE_ZERO;
}

static bool stays_in_page(const struct address *address, uint32_t size)
{
    return address->offset % VM_PAGE_SIZE + size <= VM_PAGE_SIZE;
}

/* It has the whole page then, wherever the code lies. */
static bool is_of_page(const struct trace_plan *plan, const struct address *address, uint32_t size)
{
    return is_fixed(address) && address->segment == SEG_FLAT && stays_in_page(address, size) &&
           (address->base == VALUE_ZERO || is_in_reach(plan, address->offset));
}

static bool may_widen(const struct open_look_up *open, const struct address *address, uint64_t span)
{
    const uint32_t old = open->look_up->range.size;
    if (open->look_up->of_stack)
        return span <= MIN(old + MAX_STACK_WIDENING, MAX_STACK_SPAN);
    /* The kernel's data for each CPU starts a page. */
    if (is_fixed(address) && address->segment != SEG_FS)
        return tlb_tag(address->offset) == tlb_tag(open->low.offset) && span <= VM_PAGE_SIZE;
    return span <= MIN(old + MAX_WIDENING, MAX_SPAN);
}

static bool join(struct open_look_up *open, const struct address *address, const struct memory_reference *reference)
{
    const struct address *const low = &open->low;
    if (!open->look_up || low->base != address->base || low->index != address->index || low->scale != address->scale ||
        low->segment != address->segment)
        return false;
    struct memory_reference *const range = &open->look_up->range;
    const int64_t distance = (int64_t)(address->offset - low->offset);
    if (distance < -(int64_t)VM_PAGE_SIZE || distance > (int64_t)VM_PAGE_SIZE)
        return false;
    const int64_t start = MIN(distance, 0), span = MAX(distance + reference->size, range->size) - start;
    if (!may_widen(open, address, span) || (start && !fits_int32(range->disp + start)))
        return false;
    open->low.offset += start;
    range->disp += start;
    range->size = span;
    range->access = MAX(range->access, reference->access);
    return true;
}

static struct open_look_up *find_room(struct sharer *sharer)
{
    struct open_look_up *oldest = NULL;
    for (struct open_look_up *open = sharer->open; open < sharer->open + JIT_SLOTS; open++) {
        if (!open->look_up)
            return open;
        const bool spans_rounds = open->look_up->leader < sharer->plan->loop && open->last_use >= sharer->plan->loop;
        if (!spans_rounds && (!oldest || open->last_use < oldest->last_use))
            oldest = open;
    }
    return oldest;
}

static struct look_up *add_look_up(struct sharer *sharer, uint32_t position, const struct address *address)
{
    struct trace_plan *const plan = sharer->plan;
    struct look_up *const look_up = &plan->look_ups[plan->look_up_count];
    struct memory_reference *const range = &look_up->range;
    *look_up = (struct look_up){.range = plan->steps[position].reference, .leader = position};
    range->aligned = false;
    sharer->lows[plan->look_up_count] = address->offset;
    if (!range->bit_string && is_of_page(plan, address, range->size)) {
        *range = (struct memory_reference){.disp = (int64_t)tlb_tag(address->offset),
                                           .size = VM_PAGE_SIZE,
                                           .base = OPERAND_NONE,
                                           .index = OPERAND_NONE,
                                           .segment = SEG_FLAT,
                                           .access = range->access,
                                           .relative = address->base == VALUE_SLIDE};
        sharer->lows[plan->look_up_count] = tlb_tag(address->offset);
    }
    plan->look_up_count++;
    return look_up;
}

static bool is_of_stack(const struct sharer *sharer, const struct memory_reference *reference,
                        const struct address *address)
{
    return address->base >= VALUE_AT_ENTRY && reference->index == OPERAND_NONE && reference->segment == SEG_FLAT &&
           is_resident(reference->base) &&
           (address->base == sharer->registers[VM_RSP].unknown ||
            (sharer->stack.look_up && address->base == sharer->stack.low.base));
}

/* There is one window. Its look-up gives way to another only once RSP has gone elsewhere. */
static bool may_open_stack(const struct sharer *sharer, const struct address *address)
{
    const struct look_up *const open = sharer->stack.look_up;
    return !open || (sharer->stack.low.base != address->base && !(sharer->plan->loop && open->at_entry));
}

static void open_stack(struct sharer *sharer, struct look_up *look_up, const struct address *address)
{
    look_up->of_stack = true;
    look_up->range.access = ACCESS_WRITE;
    look_up->at_entry = !sharer->has_used_stack && address->base == VALUE_AT_ENTRY + VM_RSP &&
                        address->offset + VM_PAGE_SIZE < 2 * VM_PAGE_SIZE;
    if (look_up->at_entry) {
        look_up->range.base = VM_RSP;
        look_up->range.disp = (int64_t)address->offset;
    }
    sharer->has_used_stack = true;
}

static struct open_look_up *share(struct sharer *sharer, uint32_t position, const struct address *address)
{
    const struct memory_reference *const reference = &sharer->plan->steps[position].reference;
    const bool on_stack = is_of_stack(sharer, reference, address);
    if (on_stack && join(&sharer->stack, address, reference))
        return &sharer->stack;
    for (struct open_look_up *open = sharer->open; open < sharer->open + JIT_SLOTS; open++)
        if (join(open, address, reference))
            return open;

    struct open_look_up *const room = on_stack && may_open_stack(sharer, address) ? &sharer->stack : find_room(sharer);
    if (!room)
        return NULL;
    *room = (struct open_look_up){add_look_up(sharer, position, address), *address, position};
    room->low.offset = sharer->lows[sharer->plan->look_up_count - 1];
    if (room == &sharer->stack)
        open_stack(sharer, room->look_up, address);
    else
        room->look_up->slot = room - sharer->open;
    return room;
}

static void find_look_up(struct sharer *sharer, uint32_t position, enum trace_kind kind)
{
    struct trace_step *const step = &sharer->plan->steps[position];
    const struct address address = address_of(sharer, &step->reference);
    const bool is_alone = kind == TRACE_CAREFUL || step->reference.bit_string ||
                          (is_fixed(&address) && !stays_in_page(&address, step->reference.size));
    struct open_look_up *const open = is_alone ? NULL : share(sharer, position, &address);
    struct look_up *const look_up = open ? open->look_up : add_look_up(sharer, position, &address);
    if (open) {
        open->last_use = position;
        sharer->lows[look_up - sharer->plan->look_ups] = open->low.offset;
    }
    look_up->members++;
    step->look_up = look_up;
    sharer->offsets[position] = address.offset;
}

/* ---- What each step can count on ---- */

static void note_stack(struct sharer *sharer, uint32_t position)
{
    const struct value pointer = sharer->registers[VM_RSP];
    const bool is_known = sharer->stack.look_up && sharer->stack.low.base == pointer.unknown;
    sharer->positions[position] = (struct stack_position){is_known ? sharer->stack.look_up : NULL, pointer.offset};
}

static struct stack_range checked_at(const struct sharer *sharer, uint32_t position)
{
    const struct stack_position *const at = &sharer->positions[position];
    const int64_t low = at->look_up ? (int64_t)(sharer->lows[at->look_up - sharer->plan->look_ups] - at->offset) : 0;
    if (!at->look_up || low < INT16_MIN || low > INT16_MAX - MAX_STACK_SPAN)
        return (struct stack_range){0};
    return (struct stack_range){(int16_t)low, (int16_t)(low + at->look_up->range.size)};
}

static void settle(struct sharer *sharer)
{
    struct trace_plan *const plan = sharer->plan;
    const struct look_up *in_rsi = NULL;
    for (uint32_t position = 0; position < plan->count; position++) {
        struct trace_step *const step = &plan->steps[position];
        step->checked = checked_at(sharer, position);
        if (position == plan->loop || step->enters_page || step->reads_operand || step->block->overhang ||
            (!step->index && step->block->breakpoint))
            in_rsi = NULL;
        if (step->look_up) {
            const size_t number = step->look_up - plan->look_ups;
            step->offset = (int32_t)(sharer->offsets[position] - sharer->lows[number]);
            step->reloads = in_rsi != step->look_up && look_up_is_shared(step->look_up) &&
                            (step->look_up->of_stack || step->reads_operand || !step_leads(plan, step));
            plan->look_ups[number].needs_slot |= step->reloads;
            in_rsi = step->look_up;
        }
        if (!step->keeps_rsi || step->may_exit || step->reference.aligned)
            in_rsi = NULL;
    }
}

void plan_look_ups(struct trace_plan *plan, enum trace_kind kind)
{
    struct sharer sharer;
    memset(&sharer, 0, offsetof(struct sharer, lows));
    sharer.plan = plan;
    sharer.unknowns = VALUE_AT_ENTRY;
    forget_registers(&sharer, UINT16_MAX);
    plan->look_up_count = 0;
    for (uint32_t position = 0; position < plan->count; position++) {
        if (position && position == plan->loop)
            enter_loop(&sharer);
        if (plan->steps[position].reference.size)
            find_look_up(&sharer, position, kind);
        follow(&sharer, &plan->steps[position]);
        note_stack(&sharer, position);
    }
    settle(&sharer);
}
