#include "vmm/memory/paging.h"

#include "base/map.h"
#include "vmm/vm.h"
#include "vmm/x86.h"

#define PAGE_SHIFT 12
#define PAE_ROOT_ENTRIES 4
#define LARGEST_PAGE_LEVEL 3
#define ALL_RIGHTS (PTE_WRITABLE | PTE_USER)

struct paging paging_of(const struct ram *ram, uint64_t cr0, uint64_t cr3, uint64_t cr4, uint64_t efer)
{
    if (!(cr0 & CR0_PG))
        return (struct paging){.ram = ram};
    if (efer & EFER_LMA)
        return (struct paging){ram, cr3 & PTE_ADDRESS, cr4 & CR4_LA57 ? 5 : 4, 8, true, true};
    if (cr4 & CR4_PAE)
        return (struct paging){ram, align_down((uint32_t)cr3, 32), 3, 8, false, true};
    return (struct paging){ram, (uint32_t)cr3 & PTE_ADDRESS, 2, 4, false, cr4 & CR4_PSE};
}

/* ---- The format. Level 1 is the table that maps small pages. ---- */

static uint32_t index_bits(const struct paging *paging)
{
    return paging->entry_size == 4 ? 10 : 9;
}

/* An entry at this level covers 1 << shift bytes. */
static uint32_t level_shift(const struct paging *paging, uint32_t level)
{
    return PAGE_SHIFT + (level - 1) * index_bits(paging);
}

/* The entries of PAE's top table have no rights and map no pages. */
static bool is_pae_root(const struct paging *paging, uint32_t level)
{
    return level == 3 && !paging->long_mode;
}

static uint64_t canonical(const struct paging *paging, uint64_t address)
{
    return paging->long_mode ? (uint64_t)sign_extend(address, level_shift(paging, paging->levels + 1))
                             : (uint32_t)address;
}

static bool maps_page(const struct paging *paging, uint32_t level, uint64_t entry)
{
    return level == 1 || (entry & PTE_LARGE && paging->large_pages && !is_pae_root(paging, level));
}

/* Returns PAGING_MAPPED if the entry leads to a table or a page. Another vCPU may be writing it. */
static inline enum paging_result read_entry(const struct paging *paging, uint64_t table, uint32_t level, uint64_t index,
                                            struct paging_step *step)
{
    step->slot = ram_at(paging->ram, table + index * paging->entry_size, paging->entry_size);
    if (!step->slot)
        return PAGING_INVALID;
    step->entry = paging->entry_size == 4 ? __atomic_load_n((uint32_t *)step->slot, __ATOMIC_RELAXED)
                                          : __atomic_load_n((uint64_t *)step->slot, __ATOMIC_RELAXED);
    if (!(step->entry & PTE_PRESENT))
        return step->entry ? PAGING_NOT_PRESENT : PAGING_EMPTY;
    return level > LARGEST_PAGE_LEVEL && step->entry & PTE_LARGE ? PAGING_INVALID : PAGING_MAPPED;
}

/* ---- One address ---- */

static inline __attribute__((always_inline)) enum paging_result walk_tables(const struct paging *paging,
                                                                            uint64_t address, struct paging_walk *walk)
{
    walk->physical = address;
    walk->rights = ALL_RIGHTS;
    walk->depth = 0;
    if (canonical(paging, address) != address)
        return PAGING_INVALID;

    uint64_t target = paging->root;
#pragma GCC unroll 4
    for (uint32_t level = paging->levels; level > 0; level--) {
        const uint32_t shift = level_shift(paging, level);
        const uint64_t index = address >> shift & (X86_BIT(index_bits(paging)) - 1);
        struct paging_step *const step = &walk->steps[walk->depth++];
        const enum paging_result result = read_entry(paging, target, level, index, step);
        if (result != PAGING_MAPPED)
            return result;
        target = step->entry & PTE_ADDRESS;
        if (!is_pae_root(paging, level))
            walk->rights &= step->entry;
        if (maps_page(paging, level, step->entry)) {
            walk->physical = align_down(target, X86_BIT(shift)) | (address & (X86_BIT(shift) - 1));
            break;
        }
    }
    return PAGING_MAPPED;
}

/* A hit on KVM takes several walks. With the usual format spelt out, the compiler makes a much shorter one for it. */
enum paging_result paging_walk(const struct paging *paging, uint64_t address, struct paging_walk *walk)
{
    if (likely(paging->levels == 4))
        return walk_tables(&(struct paging){paging->ram, paging->root, 4, sizeof(uint64_t), true, true}, address, walk);
    return walk_tables(paging, address, walk);
}

/* ---- Every page ---- */

struct paging_visitor {
    const struct paging *paging;
    paging_visit_fn *visit;
    void *context;
    struct map tables_seen;
};

static uint32_t entry_count(const struct paging *paging, uint32_t level)
{
    return is_pae_root(paging, level) ? PAE_ROOT_ENTRIES : 1u << index_bits(paging);
}

static bool is_new_table(struct paging_visitor *visitor, uint64_t table)
{
    if (!ram_at(visitor->paging->ram, table, VM_PAGE_SIZE) || map_get(&visitor->tables_seen, table))
        return false;
    map_put(&visitor->tables_seen, table, visitor);
    return true;
}

/* `base` is the first address that the table covers. Returns false once the visitor has had enough. */
static bool visit_table(struct paging_visitor *visitor, uint64_t table, uint32_t level, uint64_t base)
{
    const struct paging *const paging = visitor->paging;
    const uint64_t size = X86_BIT(level_shift(paging, level));
    const uint32_t count = entry_count(paging, level), first = level == paging->levels ? count / 2 : 0;
    bool going_on = true;
    for (uint32_t i = 0; going_on && i < count; i++) {
        const uint32_t index = (first + i) & (count - 1);
        struct paging_step step;
        if (read_entry(paging, table, level, index, &step) != PAGING_MAPPED)
            continue;
        const uint64_t address = canonical(paging, base + index * size), target = step.entry & PTE_ADDRESS;
        if (maps_page(paging, level, step.entry))
            going_on = visitor->visit(visitor->context, address, align_down(target, size), size);
        else if (is_new_table(visitor, target))
            going_on = visit_table(visitor, target, level - 1, address);
    }
    return going_on;
}

void paging_visit(const struct paging *paging, paging_visit_fn *visit, void *context)
{
    struct paging_visitor visitor = {.paging = paging, .visit = visit, .context = context};
    if (paging->levels)
        visit_table(&visitor, paging->root, paging->levels, 0);
    map_free(&visitor.tables_seen);
}
