/* Lays out a trace: its steps in line, and then the stubs of its exits. */
#include "vmm/emu/jit/translator.h"

#define TRACE_ALIGNMENT 16

/* ---- Entries ---- */

/* An address that is not the head's has other low bits than a page's place would need, even if that is 0. */
static void emit_landing(struct jit_translator *t)
{
    const struct block *const head = t->trace->head;
    t->trace->landing = t->as.next;
    asm_modrm(&t->as, HOST_LEA, 8, RAX, host_memory(RSI, (int32_t)code_place(0) - head->offset));
    asm_alu(&t->as, ALU_CMP, 8, host_register(RAX), jit_place_of_page(head->page->number));
    asm_jump(&t->as, IF_NOT_EQUAL, t->jit->gates.missed_jump);
    asm_alu_immediate(&t->as, ALU_SUB, 8, IN_FRAME(budget), (int32_t)t->plan.count);
    jit_leave_if(t, IF_LESS);
}

/* Few traces that no indirect jump has led to will ever need one. */
static void emit_distant_landing(struct jit_translator *t)
{
    uint8_t *const body = t->as.next;
    t->as.next = t->jit->cold.next;
    emit_landing(t);
    asm_jump(&t->as, ALWAYS, body);
    t->jit->cold.next = t->as.next;
    t->as.next = body;
}

static void emit_entries(struct jit_translator *t)
{
    struct trace *const trace = t->trace;
    if (trace->kind == TRACE_BOLD)
        (trace->head->jit.is_landing ? emit_landing : emit_distant_landing)(t);
    trace->body = t->as.next;
    for (const struct look_up *each = t->plan.look_ups; each < t->plan.look_ups + t->plan.look_up_count; each++) {
        if (each->at_entry) {
            jit_make_look_up(t, each);
            trace->stack = (struct stack_range){each->range.disp, each->range.disp + each->range.size};
        }
    }
    trace->past_stack_check = t->as.next;
}

/* ---- Steps ---- */

static void check_overhang(struct jit_translator *t, const struct trace_step *step)
{
    struct assembler *as = &t->as;
    const struct asm_operand rax = host_register(RAX), rsi = host_register(RSI);
    const uint32_t unused_bits = 64 - 8 * step->block->overhang;
    const struct memory_reference next_page = {.disp = (int64_t)(step->rip + step->block->length),
                                               .size = VM_PAGE_SIZE,
                                               .base = OPERAND_NONE,
                                               .index = OPERAND_NONE,
                                               .segment = SEG_FLAT,
                                               .access = ACCESS_FETCH,
                                               .relative = true};

    jit_look_up(t, &next_page, STUB_LEAVE);
    asm_move(as, 8, rsi, host_memory(RSI, 0));
    asm_shift(as, SHIFT_LEFT, 8, rsi, unused_bits);
    asm_constant(as, RAX, step->block->beyond << unused_bits);
    asm_alu(as, ALU_CMP, 8, rsi, rax);
    jit_leave_if(t, IF_NOT_EQUAL);
}

static void start_block(struct jit_translator *t, const struct trace_step *step)
{
    if (!t->plan.loop || t->position < t->plan.loop)
        jit_cache_add_use(t->jit, step->block, t->trace);
    if (step->enters_page)
        jit_check_page(t);
    if (step->block->overhang)
        check_overhang(t, step);
    if (step->block->breakpoint)
        jit_call_breakpoint(t);
}

static void emit_step(struct jit_translator *t, const struct trace_step *step)
{
    const uint32_t first_stub = t->stub_count;
    t->fallback = 0;
    if (!step->emit) {
        jit_fall_back_if(t, ALWAYS);
        t->uses_upper_halves = false;
        return;
    }
    flags_before_look_up(t, step);
    if (step->look_up)
        jit_reach_memory(t, step);
    if (step->insn->op == OP_FP && !t->user)
        vector_load_registers(t);
    flags_before_step(t, step);
    step->emit(t, step);
    flags_after_step(t, step);
    for (struct trace_stub *stub = t->stubs + first_stub; stub < t->stubs + t->stub_count; stub++)
        stub->resume = t->as.next;
}

/* The jump back spoils the host's flags. If they can be had again, no round needs to save them. */
static void start_second_round(struct jit_translator *t)
{
    flags_release(t);
    t->flags = (struct flags_state){.in_frame = !t->flags.source, .source = t->flags.source};
    t->uses_upper_halves = false;
    t->loop = t->as.next;
    t->flags_at_loop = t->flags;
}

static bool has_known_destination(const struct trace_step *step)
{
    return !insn_ends_block(step->insn) || (step->emit && step->insn->op <= OP_CALL);
}

static void emit_steps(struct jit_translator *t)
{
    const struct trace_step *const last = &t->plan.steps[t->plan.count - 1];
    for (; t->position < t->plan.count; t->position++) {
        const struct trace_step *const step = current_step(t);
        if (t->position && t->position == t->plan.loop)
            start_second_round(t);
        if (!step->index)
            start_block(t, step);
        emit_step(t, step);
        t->has_fired = false;
    }
    t->position--;
    if (t->plan.loop && (!t->flags_at_loop.source || t->flags_at_loop.source == t->flags.source))
        jit_repeat_loop(t);
    else if (has_known_destination(last))
        jit_branch_if(t, ALWAYS, last->destination, false);
}

void jit_translate(struct jit *jit, struct block *head, enum trace_kind kind)
{
    struct jit_translator t;
    t.jit = jit;
    t.user = is_user(head);
    t.position = t.stub_count = 0;
    t.uses_upper_halves = t.has_fired = false;
    t.flags = (struct flags_state){.in_frame = true};
    plan_trace(jit, head, kind, &t.plan);

    t.trace = jit_cache_add_trace(jit, head, kind);
    t.trace->length = t.plan.count;
    t.as.next = jit->memory + align_up(jit->hot.next - jit->memory, TRACE_ALIGNMENT);
    emit_entries(&t);
    emit_steps(&t);
    jit->hot.next = t.as.next;
    jit_emit_stubs(&t);
    t.trace->end_exit = jit->next_exit;
}
