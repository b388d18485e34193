/* An instruction's access to registers and memory. Addresses are linear. Whatever touches memory may fault. */
#pragma once

#include "vmm/emu/cpu.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* ---- Memory ---- */

/* The host's address for an access that hits in the TLB, or NULL. */
ALWAYS_INLINE uint8_t *tlb_lookup(struct cpu *cpu, uint64_t address, size_t size, enum access access)
{
    const struct tlb_entry *entry = &cpu->tlb[tlb_index(address)][cpu->regs.cpl == 3];
    const uint64_t offset = address - entry->tag[access];
    if (unlikely(offset > VM_PAGE_SIZE - size))
        return NULL;
    uint8_t *host = entry->host + offset;
    if (!host)
        __builtin_unreachable();
    return host;
}

/*
 * The slow path, for any access of up to a page: one across pages, to a device, or to code or page tables. These
 * functions refill the TLB, and may yield or wait. A write that faults has written nothing.
 */
void mem_read_slow(struct cpu *cpu, uint64_t address, void *out, size_t size);
void mem_write_slow(struct cpu *cpu, uint64_t address, const void *data, size_t size);
/* Faults as the access would, and otherwise only refills the TLB, which may still miss afterwards. */
void mem_probe(struct cpu *cpu, uint64_t address, size_t size, enum access access);
uint64_t mem_load_slow(struct cpu *cpu, uint64_t address, uint32_t size);
void mem_store_slow(struct cpu *cpu, uint64_t address, uint32_t size, uint64_t value);

ALWAYS_INLINE void mem_read(struct cpu *cpu, uint64_t address, void *out, size_t size)
{
    const uint8_t *host = tlb_lookup(cpu, address, size, ACCESS_READ);
    if (host)
        memcpy(out, host, size);
    else
        mem_read_slow(cpu, address, out, size);
}

ALWAYS_INLINE void mem_write(struct cpu *cpu, uint64_t address, const void *data, size_t size)
{
    uint8_t *host = tlb_lookup(cpu, address, size, ACCESS_WRITE);
    if (host)
        memcpy(host, data, size);
    else
        mem_write_slow(cpu, address, data, size);
}

/* `size` is 1, 2, 4 or 8 from here on. */
ALWAYS_INLINE uint64_t host_load(const uint8_t *host, uint32_t size)
{
    return size == 8 ? load_u64(host) : size == 4 ? load_u32(host) : size == 1 ? *host : load_u16(host);
}

ALWAYS_INLINE void host_store(uint8_t *host, uint32_t size, uint64_t value)
{
    if (size == 8)
        memcpy(host, &value, 8);
    else if (size == 4)
        memcpy(host, &value, 4);
    else if (size == 1)
        *host = value;
    else
        memcpy(host, &value, 2);
}

ALWAYS_INLINE uint64_t mem_load(struct cpu *cpu, uint64_t address, uint32_t size)
{
    const uint8_t *host = tlb_lookup(cpu, address, size, ACCESS_READ);
    return host ? host_load(host, size) : mem_load_slow(cpu, address, size);
}

ALWAYS_INLINE void mem_store(struct cpu *cpu, uint64_t address, uint32_t size, uint64_t value)
{
    uint8_t *host = tlb_lookup(cpu, address, size, ACCESS_WRITE);
    if (host)
        host_store(host, size, value);
    else
        mem_store_slow(cpu, address, size, value);
}

/* The first half of a read-modify-write, which faults as a write. */
ALWAYS_INLINE uint64_t mem_load_to_modify(struct cpu *cpu, uint64_t address, uint32_t size)
{
    const uint8_t *host = tlb_lookup(cpu, address, size, ACCESS_WRITE);
    if (host)
        return host_load(host, size);
    mem_probe(cpu, address, size, ACCESS_WRITE);
    return mem_load_slow(cpu, address, size);
}

/* ---- Operands ---- */

ALWAYS_INLINE uint64_t linear_address(const struct cpu *cpu, enum segment_register segment, uint64_t offset)
{
    const uint64_t address = cpu->regs.segment[segment].base + offset;
    return likely(cpu->regs.code_size == 8) ? address : (uint32_t)address;
}

/* The memory operand's offset in its segment, as lea gives it. */
ALWAYS_INLINE uint64_t insn_offset(const struct cpu *cpu, const struct insn *insn)
{
    const uint64_t *gpr = cpu->regs.gpr;
    const uint64_t offset = gpr[insn->base] + (gpr[insn->index] << insn->scale) + (uint64_t)insn->disp;
    return likely(insn->address_size == 8) ? offset : offset & size_mask(insn->address_size);
}

ALWAYS_INLINE uint64_t insn_address(const struct cpu *cpu, const struct insn *insn)
{
    return linear_address(cpu, insn->segment, insn_offset(cpu, insn));
}

/* `operand` is a general register or a high byte. Values are zero-extended. */
ALWAYS_INLINE uint64_t reg_read(const struct cpu *cpu, uint32_t operand, uint32_t size)
{
    if (size == 1 && unlikely(operand >= OPERAND_AH))
        return (uint8_t)(cpu->regs.gpr[operand - OPERAND_AH] >> 8);
    return cpu->regs.gpr[operand] & size_mask(size);
}

ALWAYS_INLINE void reg_write(struct cpu *cpu, uint32_t operand, uint32_t size, uint64_t value)
{
    uint64_t *gpr = cpu->regs.gpr;
    if (size >= 4)
        gpr[operand] = value & size_mask(size);
    else if (unlikely(operand >= OPERAND_AH))
        gpr[operand - OPERAND_AH] = (gpr[operand - OPERAND_AH] & ~UINT64_C(0xff00)) | (value & 0xff) << 8;
    else
        gpr[operand] = (gpr[operand] & ~size_mask(size)) | (value & size_mask(size));
}

ALWAYS_INLINE uint64_t read_edx_eax(const struct cpu *cpu)
{
    return cpu->regs.gpr[VM_RDX] << 32 | (uint32_t)cpu->regs.gpr[VM_RAX];
}

ALWAYS_INLINE uint64_t operand_read(struct cpu *cpu, const struct insn *insn, uint32_t operand, uint32_t size)
{
    if (operand < OPERAND_MEMORY)
        return reg_read(cpu, operand, size);
    return operand == OPERAND_MEMORY ? mem_load(cpu, insn_address(cpu, insn), size) : insn->imm & size_mask(size);
}

ALWAYS_INLINE void operand_write(struct cpu *cpu, const struct insn *insn, uint32_t operand, uint32_t size,
                                 uint64_t value)
{
    if (operand == OPERAND_MEMORY)
        mem_store(cpu, insn_address(cpu, insn), size, value);
    else
        reg_write(cpu, operand, size, value);
}
