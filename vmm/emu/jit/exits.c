/* The ways out of a trace: to another one, and to C. Those that the guest has been seen to take lie near the trace. */
#include "vmm/emu/jit/translator.h"

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER};

/* ---- Exits to C ---- */

/* `executed` is how many steps have run. */
static struct trace_exit *add_exit(struct jit_translator *t, enum exit_kind kind, uint64_t rip, uint32_t executed)
{
    struct trace_exit *const exit = &t->jit->exits[t->jit->next_exit++];
    *exit = (struct trace_exit){
        .rip = rip - t->plan.anchor_place, .anchor = t->plan.anchor, .kind = kind, .unrun = t->plan.count - executed};
    return exit;
}

/* For something that is due before the current step. */
static struct trace_exit *add_step_exit(struct jit_translator *t, enum exit_kind kind)
{
    struct trace_exit *const exit = add_exit(t, kind, current_step(t)->rip, t->position);
    exit->block = current_step(t)->block;
    return exit;
}

static uint32_t number_of(const struct jit_translator *t, const struct trace_exit *exit)
{
    return exit - t->jit->exits;
}

static void emit_leave(struct jit_translator *t, uint32_t exit)
{
    flags_to_frame(t);
    asm_constant(&t->as, RAX, exit);
    asm_jump(&t->as, ALWAYS, t->jit->gates.leave);
}

static void emit_call(struct jit_translator *t, const uint8_t *gate, uint32_t exit)
{
    flags_to_frame(t);
    asm_constant(&t->as, RAX, exit);
    asm_call(&t->as, gate);
}

static uint32_t add_fallback(struct jit_translator *t, bool resumes)
{
    struct trace_exit *const exit = add_step_exit(t, EXIT_INTERPRET);
    exit->index = current_step(t)->index;
    exit->resumes = resumes;
    return number_of(t, exit);
}

static uint32_t fallback_exit(struct jit_translator *t)
{
    const struct trace_step *const step = current_step(t);
    if (!t->fallback)
        t->fallback = add_fallback(t, !insn_ends_block(step->insn) || (step->emit && step->insn->op == OP_CALL));
    return t->fallback;
}

struct trace_stub *jit_add_stub(struct jit_translator *t, enum host_condition condition, enum stub_kind kind)
{
    struct trace_stub *const stub = &t->stubs[t->stub_count++];
    stub->kind = kind;
    stub->jump = asm_jump(&t->as, condition, NULL);
    stub->flags = t->flags;
    stub->position = t->position;
    stub->is_likely = false;
    stub->miss.gate = NULL;
    stub->exit = kind == STUB_INTERPRET ? fallback_exit(t) : 0;
    /* A trace that started here would fire the breakpoint again. */
    if (kind == STUB_CAREFUL && t->has_fired) {
        stub->kind = STUB_INTERPRET;
        stub->exit = add_fallback(t, false);
    }
    return stub;
}

void jit_fall_back_if(struct jit_translator *t, enum host_condition condition)
{
    if (condition != ALWAYS) {
        jit_add_stub(t, condition, STUB_INTERPRET);
        return;
    }
    emit_call(t, t->jit->gates.serve[t->user], fallback_exit(t));
    t->flags = (struct flags_state){.in_host = true, .in_frame = true};
}

void jit_leave_if(struct jit_translator *t, enum host_condition condition)
{
    jit_add_stub(t, condition, STUB_LEAVE);
}

void jit_call_breakpoint(struct jit_translator *t)
{
    struct trace_exit *const exit = add_step_exit(t, EXIT_BREAKPOINT);
    exit->breakpoint = exit->block->breakpoint;
    emit_call(t, t->jit->gates.serve_hit[t->user], number_of(t, exit));
    t->flags = (struct flags_state){.in_frame = true};
    t->has_fired = true;
}

/* ---- Pages ---- */

/* Sets ZF if the page is at the address. Returns where the operand lies that names the page. */
static uint8_t *compare_place(struct jit_translator *t, uint16_t page, uint64_t address)
{
    if (!t->plan.anchor && fits_int32(code_place(address))) {
        asm_alu_immediate(&t->as, ALU_CMP, 8, jit_place_of_page(page), (int32_t)code_place(address));
        return t->as.next - 2 * sizeof(int32_t);
    }
    jit_load_address(t, RAX, 8, code_place(address));
    asm_alu(&t->as, ALU_CMP, 8, rax, jit_place_of_page(page));
    return t->as.next - sizeof(int32_t);
}

void jit_check_page(struct jit_translator *t)
{
    const struct trace_step *const step = current_step(t);
    struct trace_exit *const exit = add_step_exit(t, EXIT_UNMAPPED);
    exit->before = step[-1].block;
    flags_release(t);
    compare_place(t, step->block->page->number, step->rip);
    struct trace_stub *const stub = jit_add_stub(t, IF_NOT_EQUAL, STUB_CONFIRM);
    stub->exit = number_of(t, exit);
    stub->resume = t->as.next;
}

/* The number of the page at the address, if the trace has been there by now, or 0. */
static uint16_t known_page(const struct jit_translator *t, uint64_t address)
{
    for (const struct trace_step *step = current_step(t); step >= t->plan.steps; step -= step->index + 1)
        if (tlb_tag(step->rip) == tlb_tag(address))
            return step->block->page->number;
    return 0;
}

/* ---- The guest's branches ---- */

/* A link sets the charge, the page and the jump's target. Until then, the jump leads to the code after it. */
static struct trace_exit *emit_jump(struct jit_translator *t, uint64_t target, uint32_t executed)
{
    struct trace_exit *const exit = add_exit(t, EXIT_JUMP, target, executed);
    exit->user = t->user;
    exit->page = known_page(t, target);

    flags_to_frame(t);
    asm_alu_immediate(&t->as, ALU_SUB, 8, IN_FRAME(budget), 0);
    const uint8_t *const charge = t->as.next - 1;
    if (exit->page) {
        asm_jump(&t->as, IF_NOT_LESS, NULL);
    } else {
        uint8_t *const spent = asm_short_jump(&t->as, IF_LESS);
        const uint8_t *const page = compare_place(t, 0, target);
        asm_jump(&t->as, IF_EQUAL, NULL);
        asm_land_short(&t->as, spent);
        exit->page_back = t->as.next - page;
    }
    exit->charge_back = t->as.next - charge;
    exit->code = t->as.next - t->jit->memory;
    emit_leave(t, number_of(t, exit));
    return exit;
}

static void emit_branch(struct jit_translator *t, uint64_t target)
{
    emit_jump(t, target, t->position + 1)->checked = current_step(t)->checked;
}

void jit_branch_if(struct jit_translator *t, enum host_condition condition, uint64_t target, bool is_likely)
{
    if (condition == ALWAYS) {
        emit_branch(t, target);
        return;
    }
    struct trace_stub *const stub = jit_add_stub(t, condition, STUB_BRANCH);
    stub->target = target;
    stub->is_likely = is_likely;
}

void jit_jump_to_rsi(struct jit_translator *t, bool user)
{
    struct assembler *const as = &t->as;
    const int32_t unrun = (int32_t)(t->plan.count - t->position - 1);
    struct trace_exit *const exit = add_exit(t, EXIT_INDIRECT, current_step(t)->rip, t->plan.count);
    exit->block = current_step(t)->block;

    flags_to_frame(t);
    if (unrun)
        asm_alu_immediate(as, ALU_ADD, 8, IN_FRAME(budget), unrun);
    asm_store_immediate(as, 4, IN_FRAME(site), (int32_t)number_of(t, exit));
    asm_modrm(as, HOST_MOVZX16, 4, RAX, rsi);
    asm_modrm(as, HOST_INDIRECT, 4, EXTENSION(4),
              element_of(user ? IN_FRAME(jumps[1]) : IN_FRAME(jumps[0]), RAX, 3, 0));
}

void jit_branch_indirect(struct jit_translator *t, struct asm_operand target)
{
    const struct trace_step *const step = current_step(t);
    if (!step->continues) {
        asm_move(&t->as, 8, rsi, target);
        jit_jump_to_rsi(t, t->user);
        return;
    }
    flags_release(t);
    if (!t->plan.anchor && fits_int32(step->destination)) {
        asm_alu_immediate(&t->as, ALU_CMP, 8, target, (int32_t)step->destination);
    } else {
        jit_load_address(t, RAX, 8, step->destination);
        asm_alu(&t->as, ALU_CMP, 8, rax, target);
    }
    struct trace_stub *const stub = jit_add_stub(t, IF_NOT_EQUAL, STUB_INDIRECT);
    stub->operand = target;
    stub->is_likely = step->insn->op == OP_CALL_INDIRECT;
}

void jit_repeat_loop(struct jit_translator *t)
{
    if (t->flags_at_loop.in_frame)
        flags_to_frame(t);
    flags_release(t);
    asm_alu_immediate(&t->as, ALU_SUB, 8, IN_FRAME(budget), (int32_t)t->plan.loop);
    asm_jump(&t->as, IF_NOT_LESS, t->loop);
    t->position = t->plan.loop;
    jit_leave_if(t, ALWAYS);
}

/* ---- Stubs ---- */

static void emit_stub(struct jit_translator *t, const struct trace_stub *stub)
{
    asm_aim(stub->jump, t->as.next);
    t->flags = stub->flags;
    t->position = stub->position;
    if (stub->miss.gate)
        jit_try_again(t, &stub->miss);

    switch (stub->kind) {
    case STUB_BRANCH: emit_branch(t, stub->target); break;
    case STUB_INDIRECT:
        asm_move(&t->as, 8, rsi, stub->operand);
        jit_jump_to_rsi(t, t->user);
        break;
    case STUB_CAREFUL: emit_jump(t, current_step(t)->rip, t->position)->is_careful = true; break;
    case STUB_LEAVE: emit_leave(t, number_of(t, add_step_exit(t, EXIT_LEAVE))); break;
    case STUB_INTERPRET:
    case STUB_CONFIRM:
        emit_call(t, t->jit->gates.serve[t->user], stub->exit);
        asm_jump(&t->as, ALWAYS, stub->resume);
        break;
    }
}

void jit_emit_stubs(struct jit_translator *t)
{
    for (const struct trace_stub *stub = t->stubs; stub < t->stubs + t->stub_count; stub++) {
        struct code_section *const section = stub->is_likely ? &t->jit->hot : &t->jit->cold;
        t->as.next = section->next;
        emit_stub(t, stub);
        section->next = t->as.next;
    }
}
