/* Accesses that miss in the TLB. */
#include "vmm/emu/access.h"

#include "vmm/emu/emu.h"

/* ---- Devices ---- */

static bool in_page(uint64_t physical, uint64_t page)
{
    return align_down(physical, VM_PAGE_SIZE) == page;
}

static uint64_t device_read(struct emu *emu, uint64_t physical, uint32_t size)
{
    const uint32_t offset = align_down(page_offset(physical), 4), shift = physical % 4 * 8;
    if (lapic_has_address(current_lapic(emu), physical))
        return lapic_read(&emu->irqchip, emu->cpu->regs.index, offset, cpu_time(emu->cpu)) >> shift;
    if (in_page(physical, IOAPIC_ADDRESS))
        return ioapic_read(&emu->irqchip, offset) >> shift;
    return vmm_mmio_read(&current_vcpu(emu)->vcpu, physical, size);
}

static void device_write(struct emu *emu, uint64_t physical, uint32_t size, uint64_t value)
{
    if (lapic_has_address(current_lapic(emu), physical))
        lapic_write(&emu->irqchip, emu->cpu->regs.index, page_offset(physical), value, cpu_time(emu->cpu));
    else if (in_page(physical, IOAPIC_ADDRESS))
        ioapic_write(&emu->irqchip, page_offset(physical), value);
    else
        vmm_mmio_write(&current_vcpu(emu)->vcpu, physical, size, value);
}

static uint32_t bus_width(size_t size)
{
    return size >= 8 ? 8 : size >= 4 ? 4 : size >= 2 ? 2 : 1;
}

/* ---- Physical memory, within a page ---- */

static void physical_read(struct emu *emu, uint64_t address, uint64_t physical, uint8_t *out, size_t size)
{
    const uint8_t *host = ram_at(emu->ram, physical, size);
    if (host) {
        emu_before_access(emu, address, physical, size, false);
        memcpy(out, host, size);
        return;
    }
    schedule_note_news(emu);
    for (size_t done = 0, width; done < size; done += width) {
        width = bus_width(size - done);
        host_store(out + done, width, device_read(emu, physical + done, width));
    }
}

static void physical_write(struct emu *emu, uint64_t address, uint64_t physical, const uint8_t *data, size_t size)
{
    uint8_t *host = ram_at(emu->ram, physical, size);
    if (host) {
        emu_before_access(emu, address, physical, size, true);
        memmove(host, data, size);
        return;
    }
    schedule_note_news(emu);
    for (size_t done = 0, width; done < size; done += width) {
        width = bus_width(size - done);
        device_write(emu, physical + done, width, host_load(data + done, width));
    }
}

/* ---- Linear memory ---- */

/* An access as it falls in one page or two. */
struct pieces {
    uint64_t first, second;
    size_t first_size;
};

static struct pieces translate(struct cpu *cpu, enum privilege privilege, uint64_t address, size_t size,
                               enum access access)
{
    struct pieces pieces = {
        .first = mmu_translate(cpu, address, access, privilege),
        .first_size = MIN(size, bytes_left_in_page(address)),
    };
    if (pieces.first_size < size)
        pieces.second = mmu_translate(cpu, address + pieces.first_size, access, privilege);
    return pieces;
}

static void check_watchpoints(struct cpu *cpu, uint64_t address, size_t size, bool write)
{
    if (likely(!debug_registers_armed(&cpu->regs)))
        return;
    cpu->emu->debug_traps |= debug_match_data(&cpu->regs, address, size, write);
    if (cpu->emu->debug_traps)
        cpu_yield(cpu);
}

void mem_read_as(struct cpu *cpu, enum privilege privilege, uint64_t address, void *out, size_t size)
{
    const struct pieces pieces = translate(cpu, privilege, address, size, ACCESS_READ);
    check_watchpoints(cpu, address, size, false);
    physical_read(cpu->emu, address, pieces.first, out, pieces.first_size);
    if (pieces.first_size < size)
        physical_read(cpu->emu, address + pieces.first_size, pieces.second, (uint8_t *)out + pieces.first_size,
                      size - pieces.first_size);
}

void mem_write_as(struct cpu *cpu, enum privilege privilege, uint64_t address, const void *data, size_t size)
{
    const struct pieces pieces = translate(cpu, privilege, address, size, ACCESS_WRITE);
    check_watchpoints(cpu, address, size, true);
    physical_write(cpu->emu, address, pieces.first, data, pieces.first_size);
    if (pieces.first_size < size)
        physical_write(cpu->emu, address + pieces.first_size, pieces.second, (const uint8_t *)data + pieces.first_size,
                       size - pieces.first_size);
}

void mem_fetch(struct cpu *cpu, uint64_t address, void *out, size_t size)
{
    const uint8_t *host = ram_at(cpu->emu->ram, mmu_translate(cpu, address, ACCESS_FETCH, privilege_of(cpu)), size);
    if (host)
        memcpy(out, host, size);
    else
        memset(out, 0xff, size);
}

/* As on Intel's processors, a vector is never checked. */
static void check_alignment(struct cpu *cpu, uint64_t address, size_t size)
{
    const size_t far_pointer = 6, extended = 10, environments[] = {14, 28, 94, 108};
    size_t alignment = size <= sizeof(uint64_t) && size != far_pointer ? size
                       : size == extended                              ? 8
                       : size == far_pointer                           ? 4
                                                                       : 1;
    for (size_t i = 0; i < ARRAY_LEN(environments); i++)
        alignment = size == environments[i] ? (size_t)2 << i % 2 : alignment;
    if (address % alignment && is_canonical(address))
        cpu_fault(cpu, X86_AC, 0);
}

void mem_read_slow(struct cpu *cpu, uint64_t address, void *out, size_t size)
{
    if (cpu_checks_alignment(&cpu->regs))
        check_alignment(cpu, address, size);
    if (cpu->emu)
        mem_read_as(cpu, privilege_of(cpu), address, out, size);
    else
        step_read(cpu, address, out, size);
}

void mem_write_slow(struct cpu *cpu, uint64_t address, const void *data, size_t size)
{
    if (cpu_checks_alignment(&cpu->regs))
        check_alignment(cpu, address, size);
    if (cpu->emu)
        mem_write_as(cpu, privilege_of(cpu), address, data, size);
    else
        step_write(cpu, address, data, size);
}

void mem_probe(struct cpu *cpu, uint64_t address, size_t size, enum access access)
{
    if (cpu_checks_alignment(&cpu->regs))
        check_alignment(cpu, address, size);
    if (cpu->emu)
        translate(cpu, privilege_of(cpu), address, size, access);
}

uint64_t mem_load_slow(struct cpu *cpu, uint64_t address, uint32_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    mem_read_slow(cpu, address, bytes, size);
    return host_load(bytes, size);
}

void mem_store_slow(struct cpu *cpu, uint64_t address, uint32_t size, uint64_t value)
{
    mem_write_slow(cpu, address, &value, size);
}
