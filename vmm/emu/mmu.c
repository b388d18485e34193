#include "vmm/emu/mmu.h"

#include <sys/mman.h>

#include "vmm/emu/emu.h"
#include "vmm/emu/jit/jit.h"
#include "vmm/emu/mmu_walk.h"

#define ENTRY_SIZE 8
#define ROOT_HALF_SIZE (VM_PAGE_SIZE / 2)

static struct mmu_page *page_at(struct emu *emu, uint64_t physical)
{
    return &emu->mmu.pages[physical / VM_PAGE_SIZE];
}

static enum half half_of(uint64_t address)
{
    return address >> 63;
}

static bool is_table(const struct mmu *mmu, const struct mmu_page *page)
{
    return page->table_epoch == mmu->epoch[HALF_LOWER] || page->table_epoch == mmu->epoch[HALF_UPPER];
}

/* The root of long mode is watched as such, and not as a table of either half. */
static bool is_root(const struct mmu *mmu, uint64_t physical)
{
    return align_down(physical, VM_PAGE_SIZE) == mmu->root;
}

/* ---- Dropping translations ---- */

static void clear_if_in_half(struct cpu *cpu, size_t index, enum half half)
{
    for (size_t user = 0; user < 2; user++) {
        struct tlb_entry *entry = &cpu->tlb[user][index];
        if (entry->tag[ACCESS_READ] && half_of(entry->tag[ACCESS_READ]) == half)
            *entry = (struct tlb_entry){0};
    }
}

static void clear_half(struct emu *emu, enum half half)
{
    struct fill_log *log = &emu->mmu.fills[half];
    const bool complete = log->count < ARRAY_LEN(log->indices);

    for (size_t i = 0; i < (complete ? log->count : TLB_ENTRIES); i++)
        clear_if_in_half(&emu->cpu, complete ? log->indices[i] : i, half);
    log->count = 0;
    emu->mmu.epoch[half] = ++emu->mmu.last_epoch;
    cpu_yield(&emu->cpu);
}

static void flush_lower_half(struct emu *emu)
{
    clear_half(emu, HALF_LOWER);
    if (emu->cpu.jit)
        jit_unmap_lower_half(emu->cpu.jit);
}

void mmu_flush(struct emu *emu)
{
    clear_half(emu, HALF_LOWER);
    clear_half(emu, HALF_UPPER);
    if (emu->cpu.jit)
        jit_unmap_all(emu->cpu.jit);
}

static void flush_half(struct emu *emu, enum half half)
{
    if (half == HALF_LOWER)
        flush_lower_half(emu);
    else
        mmu_flush(emu);
}

static void flush_page(struct emu *emu, uint64_t address, bool executable)
{
    for (size_t user = 0; user < 2; user++) {
        struct tlb_entry *entry = &emu->cpu.tlb[user][tlb_index(address)];
        if (entry->tag[ACCESS_READ] == tlb_tag(address))
            *entry = (struct tlb_entry){0};
    }
    if (!executable)
        return;
    cpu_yield(&emu->cpu);
    if (emu->cpu.jit)
        jit_unmap_page(emu->cpu.jit, address);
}

static void revoke_write(struct emu *emu, size_t index, uint64_t physical)
{
    const uintptr_t last_byte = (uintptr_t)emu->ram->base + tlb_tag(physical);
    for (size_t user = 0; user < 2; user++) {
        struct tlb_entry *entry = &emu->cpu.tlb[user][index];
        if (entry->tag[ACCESS_WRITE] + entry->addend == last_byte)
            entry->tag[ACCESS_WRITE] = 0;
    }
}

void mmu_protect(struct emu *emu, uint64_t physical)
{
    const struct mmu_page *page = page_at(emu, physical);
    for (size_t i = 0; i < ARRAY_LEN(page->writers); i++)
        revoke_write(emu, page->writers[i], physical);
}

/* ---- Writes to watched pages ---- */

static void table_entry_changes(struct emu *emu, const struct mmu_page *page, uint64_t entry_address)
{
    const uint64_t entry = load_u64(emu->ram->base + entry_address);
    const size_t offset = page_offset(entry_address);

    if (is_table(&emu->mmu, page) && page->table_level == TABLE_SHARED) {
        mmu_flush(emu);
        return;
    }
    if (!(entry & PTE_PRESENT) || !(entry & PTE_ACCESSED))
        return;
    if (is_root(&emu->mmu, entry_address))
        flush_half(emu, offset / ROOT_HALF_SIZE);
    if (!is_table(&emu->mmu, page))
        return;
    if (page->table_level == 1)
        flush_page(emu, page->table_start + offset / ENTRY_SIZE * VM_PAGE_SIZE, !(entry & PTE_NX));
    else
        flush_half(emu, half_of(page->table_start));
}

void mmu_before_write(struct emu *emu, uint64_t physical, size_t size)
{
    const struct mmu_page *page = page_at(emu, physical);
    if (page->blocks)
        block_drop_written(emu, physical, size);
    if (!is_table(&emu->mmu, page) && !is_root(&emu->mmu, physical))
        return;
    for (uint64_t address = align_down(physical, ENTRY_SIZE); address < physical + size; address += ENTRY_SIZE)
        table_entry_changes(emu, page, address);
}

void mmu_after_write(struct emu *emu, uint64_t physical, size_t size)
{
    const struct mmu_page *page = page_at(emu, physical);
    if (page->blocks)
        block_drop_written(emu, physical, size);
    if (is_table(&emu->mmu, page) || is_root(&emu->mmu, physical))
        mmu_flush(emu);
}

/* ---- Filling ---- */

static void watch_table(struct emu *emu, const struct mmu_walk_step *step, uint64_t address)
{
    struct mmu *mmu = &emu->mmu;
    struct mmu_page *page = page_at(emu, step->entry_address);
    const uint64_t start = align_down(address, VM_PAGE_SIZE << 9 * step->level);
    const uint8_t level = emu->cpu.regs.efer & EFER_LMA ? step->level : TABLE_SHARED;

    if (!is_table(mmu, page)) {
        page->table_epoch = mmu->epoch[half_of(address)];
        page->table_start = start;
        page->table_level = level;
        mmu_protect(emu, step->entry_address);
    } else if (page->table_start != start || page->table_level != level) {
        /* The upper half is never flushed without the lower. */
        page->table_epoch = mmu->epoch[HALF_UPPER];
        page->table_level = TABLE_SHARED;
    }
}

static bool allow_writes(struct emu *emu, size_t index, uint64_t physical)
{
    struct mmu_page *page = page_at(emu, physical);
    if (page->blocks || is_table(&emu->mmu, page) || is_root(&emu->mmu, physical))
        return false;
    if (page->writers[0] != index) {
        if (page->writers[1] != index)
            revoke_write(emu, page->writers[1], physical);
        page->writers[1] = page->writers[0];
        page->writers[0] = index;
    }
    return true;
}

static bool leaf_is_dirty(const struct emu *emu, const struct mmu_walk *walk)
{
    return !walk->depth || emu->ram->base[walk->steps[walk->depth - 1].entry_address] & PTE_DIRTY;
}

static void fill(struct emu *emu, uint64_t address, bool user, const struct mmu_walk *walk)
{
    struct cpu *cpu = &emu->cpu;
    for (uint32_t i = 0; i < walk->depth; i++)
        if (walk->steps[i].level < 4)
            watch_table(emu, &walk->steps[i], address);

    const uint8_t *host = ram_at(emu->ram, walk->physical, 1);
    if (!host || (unlikely(emu->mmu.watchpoints) &&
                  debug_match_data(&cpu->regs, align_down(address, VM_PAGE_SIZE), VM_PAGE_SIZE, true)))
        return;

    const size_t index = tlb_index(address);
    const uint64_t tag = tlb_tag(address);
    struct tlb_entry *entry = &cpu->tlb[user][index];
    struct fill_log *log = &emu->mmu.fills[half_of(address)];
    const uint64_t old_tag = entry->tag[ACCESS_READ];
    if ((!old_tag || half_of(old_tag) != half_of(address)) && log->count < ARRAY_LEN(log->indices))
        log->indices[log->count++] = index;

    const bool writable = walk->writable && leaf_is_dirty(emu, walk) && allow_writes(emu, index, walk->physical);
    *entry = (struct tlb_entry){
        .tag = {[ACCESS_READ] = tag, [ACCESS_WRITE] = writable ? tag : 0, [ACCESS_FETCH] = walk->executable ? tag : 0},
        .addend = (uintptr_t)host - address,
    };
}

static void set_entry_bit(struct emu *emu, const struct mmu_walk_step *step, uint8_t bit)
{
    uint8_t *low_byte = emu->ram->base + step->entry_address;
    if (*low_byte & bit)
        return;
    if (unlikely(page_at(emu, step->entry_address)->blocks))
        block_drop_written(emu, step->entry_address, 1);
    *low_byte |= bit;
}

static bool permits(const struct mmu_walk *walk, enum access access)
{
    return access == ACCESS_READ ? walk->readable : access == ACCESS_WRITE ? walk->writable : walk->executable;
}

static _Noreturn void page_fault(struct cpu *cpu, uint64_t address, enum access access, bool user, uint32_t error_code)
{
    const bool tells_fetches = cpu->regs.efer & EFER_NXE || cpu->regs.cr4 & CR4_SMEP;
    error_code |= user ? PF_ERROR_USER : 0;
    error_code |= access == ACCESS_WRITE ? PF_ERROR_WRITE : 0;
    error_code |= access == ACCESS_FETCH && tells_fetches ? PF_ERROR_FETCH : 0;
    cpu->exception.address = address;
    cpu_fault(cpu, X86_PF, error_code);
}

uint64_t mmu_translate(struct cpu *cpu, uint64_t address, enum access access, bool user)
{
    struct emu *emu = cpu->emu;
    const struct tlb_entry *entry = &cpu->tlb[user][tlb_index(address)];
    if (entry->tag[access] == tlb_tag(address))
        return entry->addend + address - (uintptr_t)emu->ram->base;

    struct mmu_walk walk;
    if (!is_canonical(address))
        cpu_fault(cpu, X86_GP, 0);
    if (!mmu_walk_tables(&cpu->regs, emu->ram, address, user, &walk))
        page_fault(cpu, address, access, user, walk.error_code);
    if (!permits(&walk, access))
        page_fault(cpu, address, access, user, PF_ERROR_PRESENT);

    for (uint32_t i = 0; i < walk.depth; i++)
        if (walk.steps[i].has_accessed_bit)
            set_entry_bit(emu, &walk.steps[i], PTE_ACCESSED);
    if (access == ACCESS_WRITE && walk.depth)
        set_entry_bit(emu, &walk.steps[walk.depth - 1], PTE_DIRTY);
    fill(emu, address, user, &walk);
    return walk.physical;
}

bool mmu_peek_fetch(struct cpu *cpu, uint64_t address, uint64_t *physical)
{
    struct emu *emu = cpu->emu;
    const bool user = cpu->regs.cpl == 3;

    if (cpu->tlb[user][tlb_index(address)].tag[ACCESS_FETCH] != tlb_tag(address)) {
        struct mmu_walk walk;
        if (!is_canonical(address) || !mmu_walk_tables(&cpu->regs, emu->ram, address, user, &walk) || !walk.executable)
            return false;
        for (uint32_t i = 0; i < walk.depth; i++)
            if (walk.steps[i].has_accessed_bit && !(emu->ram->base[walk.steps[i].entry_address] & PTE_ACCESSED))
                return false;
    }
    *physical = mmu_translate(cpu, address, ACCESS_FETCH, user);
    return ram_at(emu->ram, *physical, 1);
}

/* ---- Modes ---- */

#define NO_ROOT UINT64_MAX

static bool share_upper_half(const struct emu *emu, uint64_t root, uint64_t other)
{
    const uint8_t *first = ram_at(emu->ram, root, VM_PAGE_SIZE), *second = ram_at(emu->ram, other, VM_PAGE_SIZE);
    return first && second && memcmp(first + ROOT_HALF_SIZE, second + ROOT_HALF_SIZE, ROOT_HALF_SIZE) == 0;
}

void mmu_sync(struct emu *emu)
{
    struct mmu *mmu = &emu->mmu;
    const struct cpu_regs *regs = &emu->cpu.regs;
    const uint64_t mode = (regs->cr0 & (CR0_PG | CR0_WP)) | (regs->cr4 & (CR4_PSE | CR4_PAE | CR4_SMEP)) |
                          (regs->efer & (EFER_LMA | EFER_NXE));
    const uint64_t root = regs->efer & EFER_LMA ? regs->cr3 & PTE_ADDRESS : NO_ROOT;
    const bool watchpoints = debug_registers_armed(regs);

    if (mode != mmu->mode || root == NO_ROOT || watchpoints)
        mmu_flush(emu);
    else if (root != mmu->root)
        flush_half(emu, share_upper_half(emu, root, mmu->root) ? HALF_LOWER : HALF_UPPER);

    mmu->mode = mode;
    mmu->root = root;
    mmu->watchpoints = watchpoints;
    if (ram_at(emu->ram, root, VM_PAGE_SIZE))
        mmu_protect(emu, root);
}

bool mmu_init(struct emu *emu, struct error *err)
{
    struct mmu *mmu = &emu->mmu;
    mmu->page_count = ram_end(emu->ram) / VM_PAGE_SIZE;
    void *pages = mmap(NULL, mmu->page_count * sizeof *mmu->pages, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return error_errno(err, "cannot allocate the emulator's page list");
    mmu->pages = pages;
    mmu->root = NO_ROOT;
    mmu_flush(emu);
    return true;
}

void mmu_deinit(struct emu *emu)
{
    if (emu->mmu.pages)
        munmap(emu->mmu.pages, emu->mmu.page_count * sizeof *emu->mmu.pages);
}
