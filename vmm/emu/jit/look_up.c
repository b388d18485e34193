/* How translated code finds the guest's memory: in the TLB, in what an earlier look-up has found, or on the stack. */
#include "vmm/emu/jit/translator.h"

#define PAGE_SHIFT 12
#define ENTRY_PAIR_SHIFT 6

_Static_assert(sizeof(struct tlb_entry[2]) == 1 << ENTRY_PAIR_SHIFT, "the look-up scales by this");

static const struct asm_operand rax = {.base = RAX, .index = NO_REGISTER}, rsi = {.base = RSI, .index = NO_REGISTER};

/* ---- The TLB ---- */

struct asm_operand jit_tlb_tag(bool user, enum access access, uint32_t index)
{
    return element_of(IN_CPU(tlb[0][0].tag), index, 0, user * sizeof(struct tlb_entry) + access * sizeof(uint64_t));
}

struct asm_operand jit_tlb_host(bool user, uint32_t index)
{
    return element_of(IN_CPU(tlb[0][0].host), index, 0, user * sizeof(struct tlb_entry));
}

void jit_index_tlb(struct assembler *as, uint32_t address, bool has_rorx)
{
    if (has_rorx) {
        asm_vex(as, HOST_RORX, 4, RAX, 0, host_register(address));
        asm_immediate(as, PAGE_SHIFT - ENTRY_PAIR_SHIFT, 1);
    } else {
        asm_move(as, 4, rax, host_register(address));
        asm_shift(as, SHIFT_RIGHT, 4, rax, PAGE_SHIFT - ENTRY_PAIR_SHIFT);
    }
    asm_alu_immediate(as, ALU_AND, 4, rax, (TLB_ENTRIES - 1) << ENTRY_PAIR_SHIFT);
}

static struct tlb_miss *add_miss(struct jit_translator *t, enum host_condition condition, enum stub_kind kind,
                                 const struct memory_reference *range, enum miss_form form)
{
    struct tlb_miss *const miss = &jit_add_stub(t, condition, kind)->miss;
    const uint8_t *const gate =
        form == MISS_OF_STACK ? t->jit->gates.open_stack[t->user] : t->jit->gates.refill[t->user][range->access];
    *miss = (struct tlb_miss){.gate = gate, .form = form, .range = *range, .found = t->as.next};
    return miss;
}

static bool is_whole_page(const struct memory_reference *range)
{
    return range->size == VM_PAGE_SIZE && range->base == OPERAND_NONE && range->index == OPERAND_NONE &&
           range->segment == SEG_FLAT;
}

static void look_up_page(struct jit_translator *t, const struct memory_reference *range, enum stub_kind on_miss)
{
    const size_t entry = tlb_index(range->disp) << ENTRY_PAIR_SHIFT;
    const struct asm_operand tag = displaced(jit_tlb_tag(t->user, range->access, NO_REGISTER), entry);
    if (fits_int32(range->disp)) {
        asm_alu_immediate(&t->as, ALU_CMP, 8, tag, (int32_t)range->disp);
    } else {
        asm_constant(&t->as, RSI, range->disp);
        asm_alu(&t->as, ALU_CMP, 8, rsi, tag);
    }
    struct tlb_miss *const miss = add_miss(t, IF_NOT_EQUAL, on_miss, range, MISS_OF_PAGE);
    asm_move(&t->as, 8, rsi, displaced(jit_tlb_host(t->user, NO_REGISTER), entry));
    miss->found = t->as.next;
}

void jit_look_up(struct jit_translator *t, const struct memory_reference *range, enum stub_kind on_miss)
{
    struct assembler *const as = &t->as;
    flags_release(t);
    if (is_whole_page(range) && !(range->relative && t->plan.anchor)) {
        look_up_page(t, range, on_miss);
        return;
    }
    jit_compute_offset(t, RSI, 8, range);
    if (range->segment != SEG_FLAT)
        asm_alu(as, ALU_ADD, 8, rsi,
                displaced(IN_CPU(regs.segment[0].base), range->segment * sizeof(struct cpu_segment)));
    if (range->bit_string)
        asm_alu(as, ALU_ADD, 8, rsi, IN_FRAME(temporary));
    jit_index_tlb(as, RSI, t->jit->native_v3);
    asm_alu(as, ALU_SUB, 8, rsi, jit_tlb_tag(t->user, range->access, RAX));
    if (!is_whole_page(range))
        asm_alu_immediate(as, ALU_CMP, 8, rsi, VM_PAGE_SIZE - range->size);
    struct tlb_miss *const miss =
        add_miss(t, is_whole_page(range) ? IF_NOT_EQUAL : IF_ABOVE, on_miss, range, MISS_OF_ANY);
    asm_alu(as, ALU_ADD, 8, rsi, jit_tlb_host(t->user, RAX));
    miss->found = as->next;
}

static void check_stack(struct jit_translator *t, const struct memory_reference *range)
{
    flags_release(t);
    jit_compute_offset(t, RAX, 8, range);
    asm_alu(&t->as, ALU_SUB, 8, rax, IN_STACK_WINDOW(t->user, page));
    asm_alu(&t->as, ALU_OR, 8, rax, IN_STACK_WINDOW(t->user, closed));
    asm_alu_immediate(&t->as, ALU_CMP, 8, rax, VM_PAGE_SIZE - range->size);
    add_miss(t, IF_ABOVE, STUB_CAREFUL, range, MISS_OF_STACK);
}

void jit_try_again(struct jit_translator *t, const struct tlb_miss *miss)
{
    if (miss->form == MISS_OF_ANY)
        asm_alu(&t->as, ALU_ADD, 8, rsi, jit_tlb_tag(t->user, miss->range.access, RAX));
    else
        jit_compute_offset(t, RSI, 8, &miss->range);
    asm_constant(&t->as, RAX, VM_PAGE_SIZE - miss->range.size);
    asm_call(&t->as, miss->gate);
    asm_jump(&t->as, IF_NOT_EQUAL, miss->found);
}

/* ---- Steps ---- */

static struct asm_operand slot_of(const struct jit_translator *t, const struct look_up *look_up)
{
    return look_up->of_stack ? IN_STACK_WINDOW(t->user, addend)
                             : displaced(IN_FRAME(slots), look_up->slot * sizeof(uint64_t));
}

void jit_make_look_up(struct jit_translator *t, const struct look_up *look_up)
{
    if (look_up->of_stack) {
        check_stack(t, &look_up->range);
        return;
    }
    jit_look_up(t, &look_up->range, look_up_is_shared(look_up) ? STUB_CAREFUL : STUB_INTERPRET);
    if (look_up->needs_slot)
        asm_move(&t->as, 8, slot_of(t, look_up), rsi);
}

/* The byte offset of the word that holds the bit. */
static void locate_bit(struct jit_translator *t, const struct insn *insn)
{
    flags_release(t);
    asm_modrm(&t->as, insn->size == 8 ? HOST_LOAD : HOST_MOVSXD, 8, RAX, jit_place_of(t, insn->src));
    asm_shift(&t->as, SHIFT_SIGNED, 8, rax, 3);
    asm_alu_immediate(&t->as, ALU_AND, 8, rax, -insn->size);
    asm_move(&t->as, 8, IN_FRAME(temporary), rax);
}

static void read_operand(struct jit_translator *t, const struct insn *insn)
{
    const struct memory_reference operand = plan_operand_reference(insn, 8, false);
    jit_look_up(t, &operand, STUB_INTERPRET);
    asm_move(&t->as, 8, rax, host_memory(RSI, 0));
    asm_move(&t->as, 8, IN_FRAME(temporary), rax);
}

static void check_alignment(struct jit_translator *t, uint32_t size)
{
    flags_release(t);
    asm_modrm(&t->as, HOST_LEA, 4, RAX, t->memory);
    asm_test_immediate(&t->as, 1, rax, (int32_t)size - 1);
    jit_fall_back_if(t, IF_NOT_EQUAL);
}

/* A shared look-up comes before anything that may have the interpreter run the step, since later steps need it. */
void jit_reach_memory(struct jit_translator *t, const struct trace_step *step)
{
    const struct memory_reference *const reference = &step->reference;
    const bool leads = step_leads(&t->plan, step), is_shared = look_up_is_shared(step->look_up);
    if (reference->bit_string)
        locate_bit(t, step->insn);
    if (leads && is_shared)
        jit_make_look_up(t, step->look_up);
    if (step->reads_operand)
        read_operand(t, step->insn);
    if (!is_shared)
        jit_make_look_up(t, step->look_up);
    if (step->reloads)
        asm_move(&t->as, 8, rsi, slot_of(t, step->look_up));
    t->memory = step->look_up->of_stack ? host_indexed(RSI, home_of(reference->base), 0, (int32_t)reference->disp)
                                        : host_memory(RSI, step->offset);
    if (reference->aligned)
        check_alignment(t, reference->size);
}
