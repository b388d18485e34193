#include "vmm/emu/mmu_walk.h"

#include "vmm/emu/mmu.h"

struct paging_format {
    uint32_t levels, index_bits, entry_size;
    uint64_t root_mask;
};

static const struct paging_format long_paging = {4, 9, 8, PTE_ADDRESS};
static const struct paging_format pae_paging = {3, 9, 8, 0xffffffe0};
static const struct paging_format legacy_paging = {2, 10, 4, 0xfffff000};

#define PTE_ABOVE_PHYSICAL (PTE_ADDRESS & ~(X86_BIT(PHYSICAL_ADDRESS_BITS) - 1))
#define PTE_LARGE_PAT X86_BIT(12)

static inline __attribute__((always_inline)) bool walk_format(const struct paging_format *format,
                                                              const struct cpu_regs *regs, const struct ram *ram,
                                                              uint64_t address, struct mmu_walk *walk)
{
    const uint64_t reserved = PTE_ABOVE_PHYSICAL | (regs->efer & EFER_NXE ? 0 : PTE_NX);
    const bool has_large_pages = format != &legacy_paging || regs->cr4 & CR4_PSE;
    uint64_t table = regs->cr3 & format->root_mask, in_all = UINT64_MAX, in_any = 0;

    for (uint32_t level = format->levels;; level--) {
        const uint32_t shift = 12 + (level - 1) * format->index_bits;
        const uint64_t entry_address = table + (address >> shift) % X86_BIT(format->index_bits) * format->entry_size;
        const uint8_t *host = ram_at(ram, entry_address, format->entry_size);
        const uint64_t entry = !host ? 0 : format->entry_size == 8 ? load_u64(host) : load_u32(host);
        if (!(entry & PTE_PRESENT))
            return false;

        const bool bare_pointer = format == &pae_paging && level == 3;
        const bool large = level > 1 && has_large_pages && entry & PTE_LARGE;
        const uint64_t offset_mask = X86_BIT(shift) - 1;
        if (entry & reserved ||
            (large && (level == 4 || bare_pointer || entry & PTE_ADDRESS & offset_mask & ~PTE_LARGE_PAT))) {
            walk->error_code = PF_ERROR_PRESENT | PF_ERROR_RESERVED;
            return false;
        }
        walk->steps[walk->depth++] = (struct mmu_walk_step){entry_address, level, !bare_pointer};
        if (!bare_pointer)
            in_all &= entry;
        in_any |= entry;
        table = entry & PTE_ADDRESS;
        if (level == 1 || large) {
            walk->physical = (table & ~offset_mask) | (address & offset_mask);
            break;
        }
    }

    const bool user_page = in_all & PTE_USER, writable = in_all & PTE_WRITABLE, executable = !(in_any & PTE_NX);
    walk->user_page = user_page;
    walk->rights[false] = (struct mmu_rights){true, writable || !(regs->cr0 & CR0_WP),
                                              executable && !(user_page && regs->cr4 & CR4_SMEP)};
    walk->rights[true] = (struct mmu_rights){user_page, user_page && writable, user_page && executable};
    return true;
}

bool mmu_walk_tables(const struct cpu_regs *regs, const struct ram *ram, uint64_t address, struct mmu_walk *walk)
{
    walk->depth = walk->error_code = 0;
    if (likely(regs->efer & EFER_LMA))
        return walk_format(&long_paging, regs, ram, address, walk);

    address = (uint32_t)address;
    if (!(regs->cr0 & CR0_PG)) {
        walk->physical = address;
        walk->user_page = false;
        walk->rights[false] = walk->rights[true] = (struct mmu_rights){true, true, true};
        return true;
    }
    if (regs->cr4 & CR4_PAE)
        return walk_format(&pae_paging, regs, ram, address, walk);
    return walk_format(&legacy_paging, regs, ram, address, walk);
}
