/*
 * String instructions and ports.
 *
 * A repeated one goes in steps, and is charged for each by costs.h. A step ends where either operand would enter a new
 * page. It is a single element if that is for a device or straddles two pages, or with the trap flag, the check of
 * alignment or a debug register set. Nothing of this depends on what the TLB holds.
 */
#include "vmm/emu/costs.h"
#include "vmm/emu/emu.h"
#include "vmm/emu/interp/ops.h"
#include "vmm/emu/interp/system.h"

/* ---- Ports ---- */

#define TSS_IO_BITMAP_OFFSET 0x66

static void check_port(struct cpu *cpu, uint16_t port, uint32_t size)
{
    const struct cpu_segment *tss = &cpu->regs.tss;
    schedule_order(cpu);
    if (has_io_privilege(&cpu->regs))
        return;
    if (tss->limit <= TSS_IO_BITMAP_OFFSET)
        cpu_fault(cpu, X86_GP, 0);
    const uint64_t offset = segment_read_table(cpu, tss->base + TSS_IO_BITMAP_OFFSET, 2) + port / 8;
    if (offset >= tss->limit || segment_read_table(cpu, tss->base + offset, 2) >> port % 8 & (X86_BIT(size) - 1))
        cpu_fault(cpu, X86_GP, 0);
}

static uint32_t port_read(struct cpu *cpu, uint16_t port, uint32_t size)
{
    return vmm_port_read(&current_vcpu(cpu->emu)->vcpu, port, size);
}

static void port_write(struct cpu *cpu, uint16_t port, uint32_t size, uint32_t value)
{
    vmm_port_write(&current_vcpu(cpu->emu)->vcpu, port, size, value);
}

OPERATION(IN)
{
    const uint16_t port = operand_read(cpu, insn, insn->src, 2);
    check_port(cpu, port, insn->size);
    reg_write(cpu, VM_RAX, insn->size, port_read(cpu, port, insn->size));
}

OPERATION(OUT)
{
    const uint16_t port = operand_read(cpu, insn, insn->src, 2);
    check_port(cpu, port, insn->size);
    port_write(cpu, port, insn->size, reg_read(cpu, VM_RAX, insn->size));
}

/* ---- Elements ---- */

static bool uses_source(const struct insn *insn)
{
    return insn->op == OP_MOVS || insn->op == OP_LODS || insn->op == OP_CMPS || insn->op == OP_OUTS;
}

static bool uses_destination(const struct insn *insn)
{
    return insn->op != OP_LODS && insn->op != OP_OUTS;
}

static bool compares(const struct insn *insn)
{
    return insn->op == OP_CMPS || insn->op == OP_SCAS;
}

static bool goes_down(const struct cpu *cpu)
{
    return cpu->regs.flags & RFLAGS_DF;
}

static uint64_t source_address(const struct cpu *cpu, const struct insn *insn)
{
    return linear_address(cpu, insn->segment, reg_read(cpu, VM_RSI, insn->address_size));
}

static uint64_t destination_address(const struct cpu *cpu, const struct insn *insn)
{
    return linear_address(cpu, cpu->regs.code_size == 8 ? SEG_FLAT : SEG_ES, reg_read(cpu, VM_RDI, insn->address_size));
}

ALWAYS_INLINE void add_to_register(struct cpu *cpu, const struct insn *insn, enum vm_gpr reg, uint64_t amount)
{
    reg_write(cpu, reg, insn->address_size, cpu->regs.gpr[reg] + amount);
}

ALWAYS_INLINE void advance(struct cpu *cpu, const struct insn *insn, uint64_t elements)
{
    const uint64_t bytes = goes_down(cpu) ? -elements * insn->size : elements * insn->size;
    if (uses_source(insn))
        add_to_register(cpu, insn, VM_RSI, bytes);
    if (uses_destination(insn))
        add_to_register(cpu, insn, VM_RDI, bytes);
}

static void run_element(struct cpu *cpu, const struct insn *insn)
{
    const uint32_t size = insn->size;
    const uint16_t port = cpu->regs.gpr[VM_RDX];
    const uint64_t destination = destination_address(cpu, insn);

    if (insn->op == OP_INS || insn->op == OP_OUTS)
        check_port(cpu, port, size);
    const uint64_t value =
        uses_source(insn) ? mem_load(cpu, source_address(cpu, insn), size) : reg_read(cpu, VM_RAX, size);

    switch (insn->op) {
    case OP_LODS: reg_write(cpu, VM_RAX, size, value); break;
    case OP_OUTS: port_write(cpu, port, size, value); break;
    case OP_INS:
        mem_probe(cpu, destination, size, ACCESS_WRITE);
        mem_store(cpu, destination, size, port_read(cpu, port, size));
        break;
    case OP_CMPS:
    case OP_SCAS: cpu->regs.status = alu(OP_CMP, size, value, mem_load(cpu, destination, size), 0).status; break;
    default: mem_store(cpu, destination, size, value); break;
    }
    advance(cpu, insn, 1);
}

/* ---- Steps ---- */

static bool comparison_ends(const struct cpu *cpu, const struct insn *insn)
{
    return compares(insn) && !(cpu->regs.status & RFLAGS_ZF) == (insn->prefix == PREFIX_F3);
}

/* How many whole elements lie in this page from `address` on, and before the index register wraps. */
ALWAYS_INLINE uint64_t room(const struct cpu *cpu, const struct insn *insn, uint64_t address, enum vm_gpr index)
{
    const uint64_t offset = cpu->regs.gpr[index];
    const uint32_t shift = __builtin_ctz(insn->size);
    if (bytes_left_in_page(address) < insn->size)
        return 0;
    if (goes_down(cpu))
        return (MIN(page_offset(address), page_offset(offset)) >> shift) + 1;
    return MIN(bytes_left_in_page(address), bytes_left_in_page(offset)) >> shift;
}

/* The host's address of an element in RAM, or NULL. */
ALWAYS_INLINE uint8_t *probe_ram(struct cpu *cpu, uint64_t address, enum access access)
{
    return tlb_lookup(cpu, address, 1, access)
               ?: ram_at(cpu->emu->ram, mmu_translate(cpu, address, access, privilege_of(cpu)), 1);
}

static void fill_elements(uint8_t *to, uint64_t value, uint32_t size, size_t bytes)
{
    if (!((value ^ (uint8_t)value * UINT64_C(0x0101010101010101)) & size_mask(size))) {
        memset(to, (uint8_t)value, bytes);
        return;
    }
    for (size_t done = 0; done < bytes; done += size)
        host_store(to + done, size, value);
}

/* Where the two overlap, a copy element by element may read what it has written. */
static void copy_elements(uint8_t *to, const uint8_t *from, uint32_t size, size_t bytes, bool down)
{
    if ((size_t)(down ? from - to : to - from) >= bytes) {
        memmove(to, from, bytes);
        return;
    }
    for (size_t done = 0; done < bytes; done += size) {
        const size_t offset = down ? bytes - size - done : done;
        host_store(to + offset, size, host_load(from + offset, size));
    }
}

static void write_elements(struct cpu *cpu, const struct insn *insn, uint8_t *to, const uint8_t *from,
                           uint64_t elements)
{
    const size_t bytes = elements * insn->size, back = goes_down(cpu) ? bytes - insn->size : 0;
    const uint64_t source = source_address(cpu, insn), destination = destination_address(cpu, insn);

    if (from && !tlb_lookup(cpu, source, 1, ACCESS_READ))
        emu_before_access(cpu->emu, source - back, from - back - cpu->emu->ram->base, bytes, false);
    if (!tlb_lookup(cpu, destination, 1, ACCESS_WRITE))
        emu_before_access(cpu->emu, destination - back, to - back - cpu->emu->ram->base, bytes, true);
    if (from)
        copy_elements(to - back, from - back, insn->size, bytes, goes_down(cpu));
    else
        fill_elements(to - back, cpu->regs.gpr[VM_RAX], insn->size, bytes);
    advance(cpu, insn, elements);
    add_to_register(cpu, insn, VM_RCX, -elements);
    cpu_spend(cpu, bytes >> COST_COPY_SHIFT);
}

static void run_elements(struct cpu *cpu, const struct insn *insn, uint64_t elements)
{
    do {
        run_element(cpu, insn);
        add_to_register(cpu, insn, VM_RCX, -1);
        cpu_spend(cpu, COST_ELEMENT);
    } while (--elements && !comparison_ends(cpu, insn));
}

static void run_step(struct cpu *cpu, const struct insn *insn, uint64_t elements)
{
    const uint64_t source = source_address(cpu, insn), destination = destination_address(cpu, insn);
    const bool writes = insn->op == OP_MOVS || insn->op == OP_STOS;
    const uint8_t *from = NULL;
    uint8_t *to = NULL;

    if (insn->op == OP_INS || insn->op == OP_OUTS || cpu->regs.flags & RFLAGS_TF || debug_registers_armed(&cpu->regs) ||
        cpu_checks_alignment(&cpu->regs))
        elements = 0;
    if (elements && uses_source(insn)) {
        from = probe_ram(cpu, source, ACCESS_READ);
        elements = from ? MIN(elements, room(cpu, insn, source, VM_RSI)) : 0;
    }
    if (elements && uses_destination(insn)) {
        to = probe_ram(cpu, destination, writes ? ACCESS_WRITE : ACCESS_READ);
        elements = to ? MIN(elements, room(cpu, insn, destination, VM_RDI)) : 0;
    }
    if (elements && writes)
        write_elements(cpu, insn, to, from, elements);
    else
        run_elements(cpu, insn, MAX(elements, 1));
}

static void string(struct cpu *cpu, const struct insn *insn)
{
    if (insn->prefix != PREFIX_F3 && insn->prefix != PREFIX_F2) {
        run_element(cpu, insn);
        return;
    }
    for (uint64_t left = reg_read(cpu, VM_RCX, insn->address_size); left; cpu_spend(cpu, 1)) {
        run_step(cpu, insn, left);
        left = reg_read(cpu, VM_RCX, insn->address_size);
        if (!left || comparison_ends(cpu, insn))
            return;
        cpu->emu->other_steps++;
        if (cpu->budget <= 0) {
            cpu_repeat(cpu);
            return;
        }
    }
}

SAME_AS(MOVS, string);
SAME_AS(STOS, string);
SAME_AS(LODS, string);
SAME_AS(CMPS, string);
SAME_AS(SCAS, string);
SAME_AS(INS, string);
SAME_AS(OUTS, string);
