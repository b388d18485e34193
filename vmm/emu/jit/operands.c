/* The guest's registers and memory, as translated code reaches them. */
#include "vmm/emu/jit/translator.h"

#define TLB_ENTRY_SHIFT 5
#define PAGE_SHIFT 12

_Static_assert(sizeof(struct tlb_entry) == 1 << TLB_ENTRY_SHIFT, "the look-up scales by this");

/* ---- Registers ---- */

struct asm_operand jit_place_of(const struct jit_translator *t, uint32_t operand)
{
    if (operand == OPERAND_MEMORY)
        return t->memory;
    if (is_resident(operand))
        return host_register(home_of(operand));
    return element_of(IN_CPU(regs.gpr), NO_REGISTER, 0, operand * sizeof(uint64_t));
}

struct asm_operand jit_load_operand(struct jit_translator *t, uint32_t operand)
{
    if (operand == OPERAND_BH) {
        asm_move(&t->as, 8, host_register(RAX), jit_place_of(t, VM_RBX));
        return host_register(AH);
    }
    if (!is_spilled(operand))
        return jit_place_of(t, operand);
    asm_move(&t->as, 8, host_register(RAX), jit_place_of(t, operand));
    return host_register(RAX);
}

struct asm_operand jit_prepare_operand(struct jit_translator *t, uint32_t operand, uint32_t size)
{
    return is_spilled(operand) && size >= 4 ? host_register(RAX) : jit_load_operand(t, operand);
}

void jit_store_operand(struct jit_translator *t, uint32_t operand)
{
    if (is_spilled(operand) || operand == OPERAND_BH)
        asm_move(&t->as, 8, jit_place_of(t, operand == OPERAND_BH ? VM_RBX : operand), host_register(RAX));
}

/* ---- Addresses ---- */

static bool has_registers(const struct memory_reference *reference)
{
    return reference->base != OPERAND_NONE || reference->index != OPERAND_NONE;
}

void jit_compute_offset(struct jit_translator *t, uint32_t to, uint32_t size, const struct memory_reference *reference)
{
    if (!has_registers(reference)) {
        asm_constant(&t->as, to, reference->disp & size_mask(size));
        return;
    }
    uint32_t base = home_of(reference->base), index = home_of(reference->index);
    if (is_spilled(reference->base))
        base = jit_load_operand(t, reference->base).base;
    if (is_spilled(reference->index)) {
        index = base == RAX ? RSI : RAX;
        asm_move(&t->as, 8, host_register(index), jit_place_of(t, reference->index));
    }
    asm_modrm(&t->as, HOST_LEA, size, to, host_indexed(base, index, reference->scale, (int32_t)reference->disp));
}

/* Adds to rsi the parts of an address that are in memory, other than registers. */
static void add_hidden_parts(struct jit_translator *t, const struct memory_reference *reference)
{
    if (reference->segment != SEG_FLAT)
        asm_alu(
            &t->as, ALU_ADD, 8, host_register(RSI),
            element_of(IN_CPU(regs.segment[0].base), NO_REGISTER, 0, reference->segment * sizeof(struct cpu_segment)));
    if (reference->bit_string)
        asm_alu(&t->as, ALU_ADD, 8, host_register(RSI), IN_FRAME(temporary));
}

static void compute_last_byte(struct jit_translator *t, const struct memory_reference *range)
{
    struct memory_reference last = *range;
    last.disp = (int64_t)((uint64_t)range->disp + range->size - 1);
    const bool folded = !has_registers(range) || fits_int32(last.disp);

    jit_compute_offset(t, RSI, 8, folded ? &last : range);
    if (!folded)
        asm_alu_immediate(&t->as, ALU_ADD, 8, host_register(RSI), range->size - 1);
    add_hidden_parts(t, range);
}

struct asm_operand jit_tlb_entry_for(const struct jit_translator *t, uint64_t address)
{
    return displaced(t->user ? IN_CPU(tlb[1]) : IN_CPU(tlb[0]), tlb_index(address) * sizeof(struct tlb_entry));
}

/* Takes the address of the first byte in eax, and that of the last in rsi, which it makes a tag. */
static struct asm_operand choose_entry(struct jit_translator *t, uint32_t low_bits)
{
    asm_shift(&t->as, SHIFT_RIGHT, 4, host_register(RAX), PAGE_SHIFT - TLB_ENTRY_SHIFT);
    asm_alu_immediate(&t->as, ALU_AND, 4, host_register(RAX), (TLB_ENTRIES - 1) << TLB_ENTRY_SHIFT);
    asm_alu_immediate(&t->as, ALU_OR, 8, host_register(RSI), (int32_t)low_bits);
    return element_of(jit_tlb_entry_for(t, 0), RAX, 0, 0);
}

static void match_entry(struct jit_translator *t, struct asm_operand entry, bool write, bool may_be_of_user)
{
    const size_t tag = offsetof(struct tlb_entry, tag) + (write ? ACCESS_WRITE : ACCESS_READ) * sizeof(uint64_t);
    asm_alu(&t->as, ALU_CMP, 8, host_register(RSI), displaced(entry, tag));
    jit_fall_back_if(t, IF_NOT_EQUAL);
    asm_move(&t->as, 8, host_register(RSI), displaced(entry, offsetof(struct tlb_entry, addend)));
    if (may_be_of_user && !t->user) {
        t->stubs[t->stub_count - 1].second_look_up = t->jit->look_up_as_user[write];
        t->stubs[t->stub_count - 1].after_look_up = t->as.next;
    }
}

/*
 * The entry is chosen by the first byte and compared with the last, so a range that lies across two pages misses. An
 * aligned vector's last byte has its low bits set already, so one that is not aligned misses too.
 */
void jit_look_up(struct jit_translator *t, const struct memory_reference *range)
{
    const uint32_t low_bits = VM_PAGE_SIZE - (range->aligned ? range->size : 1);

    flags_release(t);
    if (!has_registers(range) && range->segment == SEG_FLAT && !range->bit_string) {
        asm_constant(&t->as, RSI, ((uint64_t)range->disp + range->size - 1) | low_bits);
        match_entry(t, jit_tlb_entry_for(t, range->disp), range->write, false);
        return;
    }
    compute_last_byte(t, range);
    asm_modrm(&t->as, HOST_LEA, 4, RAX, host_memory(RSI, 1 - range->size));
    match_entry(t, choose_entry(t, low_bits), range->write, range->segment == SEG_FLAT && range->base != VM_RSP);
}

void jit_look_up_string(struct jit_translator *t, enum vm_gpr pointer, uint32_t element_size, bool write)
{
    asm_modrm(&t->as, HOST_LEA, 8, RSI,
              host_indexed(home_of(pointer), home_of(VM_RCX), __builtin_ctz(element_size), -1));
    asm_move(&t->as, 4, host_register(RAX), jit_place_of(t, pointer));
    match_entry(t, choose_entry(t, VM_PAGE_SIZE - 1), write, true);
}

struct asm_operand jit_locate(struct jit_translator *t, const struct memory_reference *reference)
{
    struct assembler *as = &t->as;
    add_hidden_parts(t, reference);
    if (!fits_int32(reference->disp)) {
        asm_constant(as, RAX, reference->disp);
        asm_alu(as, ALU_ADD, 8, host_register(RSI), host_register(RAX));
        return host_memory(RSI, 0);
    }
    const int32_t disp = (int32_t)reference->disp;
    if (is_resident(reference->base) && reference->index == OPERAND_NONE)
        return host_indexed(RSI, home_of(reference->base), 0, disp);

    if (reference->base != OPERAND_NONE)
        asm_alu(as, ALU_ADD, 8, host_register(RSI), jit_place_of(t, reference->base));
    if (!is_spilled(reference->index))
        return host_indexed(RSI, home_of(reference->index), reference->scale, disp);
    asm_modrm(as, HOST_LEA, 8, RSI, host_indexed(RSI, jit_load_operand(t, reference->index).base, reference->scale, 0));
    return host_memory(RSI, disp);
}
