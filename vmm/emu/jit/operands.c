/* The guest's registers and addresses, as translated code has them. */
#include "vmm/emu/jit/translator.h"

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

void jit_load_address(struct jit_translator *t, uint32_t to, uint32_t size, uint64_t address)
{
    if (!t->plan.anchor) {
        asm_constant(&t->as, to, address & size_mask(size));
        return;
    }
    asm_move(&t->as, 8, host_register(to), jit_place_of_page(t->plan.anchor));
    asm_modrm(&t->as, HOST_LEA, size, to, host_memory(to, (int32_t)(address - t->plan.anchor_place)));
}

void jit_compute_offset(struct jit_translator *t, uint32_t to, uint32_t size, const struct memory_reference *reference)
{
    if (reference->relative) {
        jit_load_address(t, to, size, reference->disp);
        return;
    }
    if (!has_registers(reference)) {
        asm_constant(&t->as, to, reference->disp & size_mask(size));
        return;
    }
    if (reference->index == OPERAND_NONE && !reference->disp) {
        asm_move(&t->as, size, host_register(to), jit_place_of(t, reference->base));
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
