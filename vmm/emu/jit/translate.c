/* Lays out a trace: its steps in line, then the guest's other branches, and far away all that leads to C. */
#include "vmm/emu/jit/translator.h"

#define TRACE_ALIGNMENT 16

static const struct trace_step *current_step(const struct jit_translator *t)
{
    return &t->plan.steps[t->position];
}

static uint32_t code_offset(const struct jit_translator *t)
{
    return t->as.next - t->jit->memory;
}

/* ---- Exits to C ---- */

static uint32_t add_exit(struct jit_translator *t, struct trace_exit exit)
{
    t->jit->exits[t->jit->exit_count] = exit;
    return t->jit->exit_count++;
}

/* For something that is due before the current step. */
static uint32_t add_step_exit(struct jit_translator *t, enum exit_kind kind)
{
    const struct trace_step *step = current_step(t);
    return add_exit(t,
                    (struct trace_exit){.kind = kind, .rip = step->rip, .executed = t->position, .block = step->block});
}

static void emit_exit(struct jit_translator *t, uint32_t exit)
{
    flags_to_frame(t);
    asm_constant(&t->as, RAX, exit);
    asm_jump(&t->as, ALWAYS, t->jit->gates[t->user].leave);
}

static struct trace_stub *add_stub(struct jit_translator *t, enum host_condition condition)
{
    struct trace_stub *stub = &t->stubs[t->stub_count++];
    *stub = (struct trace_stub){.jump = asm_jump(&t->as, condition, NULL), .flags = t->flags};
    return stub;
}

static void exit_if(struct jit_translator *t, enum host_condition condition, uint32_t exit)
{
    if (condition != ALWAYS) {
        add_stub(t, condition)->exit = exit;
        return;
    }
    emit_exit(t, exit);
    t->flags = (struct flags_state){.in_host = true, .in_frame = true};
}

/* The gate gives the flags back in both places, so the code from here on may expect them in either. */
static void resume_here(struct jit_translator *t, uint32_t exit)
{
    t->jit->exits[exit].code = code_offset(t);
}

void jit_fall_back_if(struct jit_translator *t, enum host_condition condition)
{
    const struct trace_step *step = current_step(t);
    if (!t->fallback) {
        t->fallback = add_step_exit(t, EXIT_INTERPRET);
        struct trace_exit *exit = &t->jit->exits[t->fallback];
        exit->first = step->insn - step->block->insns;
        exit->count = step->covers;
        exit->base = step->range.base;
        exit->low = (int32_t)step->range.disp;
        exit->span_less_one = step->range.size - 1;
    }
    exit_if(t, condition, t->fallback);
}

/* ---- The guest's branches ---- */

static void charge(struct jit_translator *t, uint32_t executed)
{
    flags_to_frame(t);
    asm_alu_immediate(&t->as, ALU_SUB, 8, IN_FRAME(budget), (int32_t)executed);
}

static void emit_jump(struct jit_translator *t, const struct trace_step *branch, uint64_t target)
{
    charge(t, branch - t->plan.steps + 1);
    asm_jump(&t->as, IF_GREATER, NULL);

    /* Any page that the trace has been in is known to be mapped. */
    struct trace_exit exit = {.kind = EXIT_JUMP, .rip = target, .code = code_offset(t), .user = t->user};
    for (const struct trace_step *step = t->plan.steps; step <= branch; step++)
        if (step->rip / VM_PAGE_SIZE == target / VM_PAGE_SIZE)
            exit.page = step->block->jit.page;
    emit_exit(t, add_exit(t, exit));
}

static void emit_indirect_jump(struct jit_translator *t, const struct trace_step *branch)
{
    struct assembler *as = &t->as;
    const struct asm_operand table = t->user ? IN_FRAME(jumps[1]) : IN_FRAME(jumps[0]), rax = host_register(RAX);

    charge(t, branch - t->plan.steps + 1);
    uint8_t *const spent = asm_jump(as, IF_NOT_GREATER, NULL);
    asm_modrm(as, HOST_IMUL_IMMEDIATE, 4, RAX, host_register(RSI));
    asm_immediate(as, JUMP_MULTIPLIER, 4);
    asm_shift(as, SHIFT_RIGHT, 4, rax, 32 - JIT_JUMP_BITS);
    asm_alu(as, ALU_ADD, 4, rax, rax);
    asm_alu(as, ALU_CMP, 8, host_register(RSI), element_of(table, RAX, 3, offsetof(struct jit_jump, rip)));
    uint8_t *const missed = asm_jump(as, IF_NOT_EQUAL, NULL);
    asm_modrm(as, HOST_INDIRECT, 4, EXTENSION(4), element_of(table, RAX, 3, offsetof(struct jit_jump, code)));

    /* The jumps' stub is written at once, as the cold section is not in use yet. */
    struct assembler cold = {t->jit->cold.next};
    asm_aim(spent, cold.next);
    asm_aim(missed, cold.next);
    asm_constant(&cold, RAX,
                 add_exit(t, (struct trace_exit){.kind = EXIT_INDIRECT, .rip = branch->rip, .block = branch->block}));
    asm_jump(&cold, ALWAYS, t->jit->gates[t->user].missed_jump);
    t->jit->cold.next = cold.next;
}

void jit_branch_if(struct jit_translator *t, enum host_condition condition, uint64_t target)
{
    struct trace_stub *stub = add_stub(t, condition);
    stub->branch = current_step(t);
    stub->target = target;
}

void jit_branch_indirect_if(struct jit_translator *t, enum host_condition condition)
{
    if (condition == ALWAYS) {
        emit_indirect_jump(t, current_step(t));
        return;
    }
    struct trace_stub *stub = add_stub(t, condition);
    stub->branch = current_step(t);
    stub->indirect = true;
}

/* ---- Steps ---- */

static void check_page(struct jit_translator *t, const struct block *block)
{
    const uint32_t exit = add_step_exit(t, EXIT_UNMAPPED);
    flags_release(t);
    asm_alu_immediate(&t->as, ALU_CMP, 1, displaced(IN_FRAME(mapped), block->jit.page), 0);
    exit_if(t, IF_EQUAL, exit);
    resume_here(t, exit);
}

static void check_overhang(struct jit_translator *t, const struct block *block)
{
    struct assembler *as = &t->as;
    const struct asm_operand rax = host_register(RAX), rsi = host_register(RSI);
    const uint32_t exit = add_step_exit(t, EXIT_UNMAPPED), unused_bits = 64 - 8 * block->overhang;
    const uint64_t address = block->rip + block->length;
    const struct asm_operand entry = jit_tlb_entry_for(t, address);

    flags_release(t);
    asm_constant(as, RAX, tlb_tag(address));
    asm_alu(as, ALU_CMP, 8, rax, displaced(entry, offsetof(struct tlb_entry, tag[ACCESS_FETCH])));
    exit_if(t, IF_NOT_EQUAL, exit);
    asm_alu(as, ALU_ADD, 8, rax, displaced(entry, offsetof(struct tlb_entry, addend)));
    asm_move(as, 8, rsi, host_memory(RAX, 1 - (int32_t)VM_PAGE_SIZE));
    asm_shift(as, SHIFT_LEFT, 8, rsi, unused_bits);
    asm_constant(as, RAX, block->beyond << unused_bits);
    asm_alu(as, ALU_CMP, 8, rsi, rax);
    exit_if(t, IF_NOT_EQUAL, exit);
    resume_here(t, exit);
}

static void start_block(struct jit_translator *t, const struct trace_step *step)
{
    jit_cache_add_use(t->jit, step->block, t->trace);
    if (step->enters_page)
        check_page(t, step->block);
    if (!t->position)
        t->trace->body = t->as.next;
    if (step->block->overhang)
        check_overhang(t, step->block);
    if (step->block->breakpoint) {
        const uint32_t exit = add_step_exit(t, EXIT_BREAKPOINT);
        exit_if(t, ALWAYS, exit);
        resume_here(t, exit);
    }
}

/* The byte offset of the word that holds the bit. */
static void locate_bit(struct jit_translator *t, const struct insn *insn)
{
    const struct asm_operand rax = host_register(RAX);
    flags_release(t);
    asm_modrm(&t->as, insn->size == 8 ? HOST_LOAD : HOST_MOVSXD, 8, RAX, jit_place_of(t, insn->src));
    asm_shift(&t->as, SHIFT_SIGNED, 8, rax, 3);
    asm_alu_immediate(&t->as, ALU_AND, 8, rax, -insn->size);
    asm_move(&t->as, 8, IN_FRAME(temporary), rax);
}

static void emit_step(struct jit_translator *t, const struct trace_step *step)
{
    if (!step->emit) {
        jit_fall_back_if(t, ALWAYS);
        t->uses_upper_halves = false;
        return;
    }
    flags_before_look_up(t, step);
    if (step->reference.bit_string)
        locate_bit(t, step->insn);
    if (step->range.size)
        jit_look_up(t, &step->range);
    if (step->reference.size)
        t->memory = jit_locate(t, &step->reference);
    flags_before_step(t, step);
    step->emit(t, step);
    flags_after_step(t, step);
}

static bool has_known_destination(const struct trace_step *step)
{
    return !insn_ends_block(step->insn) || (step->emit && step->insn->op <= OP_CALL);
}

static void emit_steps(struct jit_translator *t)
{
    const struct trace_step *step = t->plan.steps;
    while (t->position < t->plan.count) {
        const uint32_t end = t->position + current_step(t)->covers;
        if (step_starts_block(current_step(t)))
            start_block(t, current_step(t));
        for (t->fallback = 0; t->position < end; t->position++) {
            step = current_step(t);
            emit_step(t, step);
        }
        if (t->fallback && (!insn_ends_block(step->insn) || step->insn->op == OP_CALL))
            resume_here(t, t->fallback);
    }
    if (has_known_destination(step))
        emit_jump(t, step, step->destination);
}

static void emit_stubs(struct jit_translator *t, struct code_section *section, bool to_c)
{
    t->as.next = section->next;
    for (const struct trace_stub *stub = t->stubs; stub < t->stubs + t->stub_count; stub++) {
        if (to_c != (stub->exit != 0))
            continue;
        asm_aim(stub->jump, t->as.next);
        t->flags = stub->flags;
        if (stub->second_look_up) {
            asm_call(&t->as, stub->second_look_up);
            asm_jump(&t->as, IF_EQUAL, stub->after_look_up);
        }
        if (stub->exit)
            emit_exit(t, stub->exit);
        else if (stub->indirect)
            emit_indirect_jump(t, stub->branch);
        else
            emit_jump(t, stub->branch, stub->target);
    }
    section->next = t->as.next;
}

void jit_translate(struct jit *jit, struct block *head)
{
    struct jit_translator t;
    t.jit = jit;
    t.user = is_user(head);
    t.position = t.stub_count = 0;
    t.uses_upper_halves = false;
    t.flags = (struct flags_state){.in_frame = true};
    plan_trace(jit, head, &t.plan);

    t.as.next = jit->memory + align_up(jit->hot.next - jit->memory, TRACE_ALIGNMENT);
    t.trace = jit_cache_add_trace(jit, head);
    t.trace->entry = t.as.next;
    emit_steps(&t);
    jit->hot.next = t.as.next;
    emit_stubs(&t, &jit->hot, false);
    emit_stubs(&t, &jit->cold, true);
}
