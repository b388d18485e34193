#include "vmm/memory/virtual.h"

#include "vmm/machine/machine.h"
#include "vmm/x86.h"

/* One paging mode's tables. With no levels, addresses are physical. */
struct paging {
    const struct ram *ram;
    uint64_t root;
    uint32_t levels;
    uint32_t entry_size;
    bool long_mode, large_pages;
};

struct mapping {
    uint64_t physical;
    bool writable;
};

static struct paging paging_of(struct vcpu *cpu, uint64_t cr3)
{
    const struct ram *const ram = &cpu->vm->ram;
    if (!(vcpu_register(cpu, VM_CR0) & CR0_PG))
        return (struct paging){.ram = ram};
    const uint64_t cr4 = vcpu_register(cpu, VM_CR4);
    if (vcpu_register(cpu, VM_EFER) & EFER_LMA)
        return (struct paging){ram, cr3 & PTE_ADDRESS, cr4 & CR4_LA57 ? 5 : 4, 8, true, true};
    if (cr4 & CR4_PAE)
        return (struct paging){ram, align_down((uint32_t)cr3, 32), 3, 8, false, true};
    return (struct paging){ram, (uint32_t)cr3 & PTE_ADDRESS, 2, 4, false, cr4 & CR4_PSE};
}

static bool is_canonical(const struct paging *paging, uint64_t address)
{
    if (!paging->long_mode)
        return address <= UINT32_MAX;
    return (uint64_t)sign_extend(address, PAGE_SHIFT + paging->levels * PAGE_TABLE_INDEX_BITS) == address;
}

static bool walk(const struct paging *paging, uint64_t address, struct mapping *mapping)
{
    *mapping = (struct mapping){.physical = address, .writable = true};
    if (!is_canonical(paging, address))
        return false;
    const uint32_t index_bits = PAGE_TABLE_INDEX_BITS + (paging->entry_size == 4);
    uint64_t table = paging->root;
    for (uint32_t level = paging->levels; level > 0; level--) {
        const uint32_t shift = PAGE_SHIFT + (level - 1) * index_bits;
        const uint64_t index = address >> shift & (X86_BIT(index_bits) - 1);
        const uint8_t *const slot = ram_at(paging->ram, table + index * paging->entry_size, paging->entry_size);
        const uint64_t entry = !slot ? 0 : paging->entry_size == 4 ? load_u32(slot) : load_u64(slot);
        if (!(entry & PTE_PRESENT))
            return false;
        table = entry & PTE_ADDRESS;
        if (level == 3 && !paging->long_mode)
            continue; /* PAE's top level has no permissions or pages */
        mapping->writable &= !!(entry & PTE_WRITABLE);
        if (level == 1 || (paging->large_pages && entry & PTE_LARGE)) {
            mapping->physical = align_down(table, X86_BIT(shift)) | (address & (X86_BIT(shift) - 1));
            return level <= 3;
        }
    }
    return true;
}

/* How many of the `size` bytes at `address` are RAM on its page, and where. */
static size_t next_piece(const struct paging *paging, uint64_t address, size_t size, bool write, uint64_t *physical)
{
    struct mapping mapping;
    size = MIN(size, VM_PAGE_SIZE - address % VM_PAGE_SIZE);
    if (!size || !walk(paging, address, &mapping) || (write && !mapping.writable) ||
        !ram_at(paging->ram, mapping.physical, size))
        return 0;
    *physical = mapping.physical;
    return size;
}

const uint8_t *vm_physical(struct vm *vm, uint64_t address, uint64_t size)
{
    return ram_at(&vm->ram, address, size);
}

bool vcpu_translate(struct vcpu *cpu, uint64_t cr3, uint64_t address, uint64_t *physical)
{
    const struct paging paging = paging_of(cpu, cr3);
    struct mapping mapping;
    if (!walk(&paging, address, &mapping))
        return false;
    *physical = mapping.physical;
    return true;
}

void machine_read_page(struct vm *vm, uint64_t physical, void *out, size_t size)
{
    memcpy(out, vm->ram.base + physical, size);
    if (vm->engine->ops->hide_breakpoints)
        vm->engine->ops->hide_breakpoints(vm->engine, physical, out, size);
}

size_t vcpu_read(struct vcpu *cpu, uint64_t cr3, uint64_t address, void *out, size_t size)
{
    const struct paging paging = paging_of(cpu, cr3);
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, false, &physical));
         done += piece)
        machine_read_page(cpu->vm, physical, (uint8_t *)out + done, piece);
    return done;
}

bool vcpu_can_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, size_t size)
{
    const struct paging paging = paging_of(cpu, cr3);
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, true, &physical));)
        done += piece;
    return done == size;
}

size_t machine_write_virtual(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size)
{
    const struct paging paging = paging_of(cpu, cr3);
    size_t done = 0;
    for (uint64_t physical, piece; (piece = next_piece(&paging, address + done, size - done, true, &physical));
         done += piece) {
        memcpy(cpu->vm->ram.base + physical, (const uint8_t *)data + done, piece);
        machine_ram_written(cpu->vm, physical, piece);
    }
    return done;
}

size_t vcpu_write(struct vcpu *cpu, uint64_t cr3, uint64_t address, const void *data, size_t size)
{
    cpu->vm->cacheable = false;
    return machine_write_virtual(cpu, cr3, address, data, size);
}
