#include "vmm/emu/mmu.h"

#include <sys/mman.h>

#include "vmm/emu/emu.h"
#include "vmm/emu/jit/jit.h"
#include "vmm/emu/mmu_walk.h"

#define ENTRY_SIZE 8
#define ROOT_HALF_SIZE (VM_PAGE_SIZE / 2)

static enum half half_of(uint64_t address)
{
    return address >> 63;
}

static struct tlb_state *state_of(struct cpu *cpu)
{
    return &vcpu_of_cpu(cpu)->tlb;
}

/* Takes the lowest vCPU out of a set. */
static struct cpu *next_of(struct emu *emu, uint64_t *set)
{
    const uint32_t index = __builtin_ctzll(*set);
    *set &= *set - 1;
    return &emu->vcpus[index].cpu;
}

/* The vCPUs for which the page is a table. The upper half is never flushed without the lower. */
static uint64_t table_users(struct emu *emu, struct mmu_page *page)
{
    const enum half half = page->table_level == TABLE_SHARED ? HALF_UPPER : half_of(page->table_start);
    for (uint64_t left = page->table_users; left;) {
        struct cpu *const cpu = next_of(emu, &left);
        if (state_of(cpu)->flushed[half] > page->table_epoch)
            page->table_users &= ~X86_BIT(cpu->regs.index);
    }
    return page->table_users;
}

/* ---- Dropping translations ---- */

static uint64_t tag_of(const struct tlb_entry *entry)
{
    return entry->tag[ACCESS_READ] | entry->tag[ACCESS_FETCH];
}

static bool leads_to(const struct emu *emu, const struct tlb_entry *entry, enum access access, uint64_t physical)
{
    return entry->tag[access] + entry->addend == (uintptr_t)emu->ram->base + tlb_tag(physical);
}

static void clear_if_in_half(struct cpu *cpu, size_t index, enum half half)
{
    for (size_t user = 0; user < 2; user++) {
        struct tlb_entry *entry = &cpu->tlb[user][index];
        if (tag_of(entry) && half_of(tag_of(entry)) == half)
            *entry = (struct tlb_entry){0};
    }
}

static void clear_half(struct cpu *cpu, enum half half)
{
    struct fill_log *log = &state_of(cpu)->fills[half];
    const bool complete = log->count < ARRAY_LEN(log->indices);

    for (size_t i = 0; i < (complete ? log->count : TLB_ENTRIES); i++)
        clear_if_in_half(cpu, complete ? log->indices[i] : i, half);
    log->count = 0;
    state_of(cpu)->flushed[half] = ++cpu->emu->mmu.epoch;
    cpu_yield(cpu);
}

void mmu_flush(struct cpu *cpu)
{
    clear_half(cpu, HALF_LOWER);
    clear_half(cpu, HALF_UPPER);
    if (cpu->jit)
        jit_unmap_all(cpu);
}

static void flush_half(struct cpu *cpu, enum half half)
{
    if (half == HALF_UPPER) {
        mmu_flush(cpu);
        return;
    }
    clear_half(cpu, HALF_LOWER);
    if (cpu->jit)
        jit_unmap_lower_half(cpu);
}

static void flush_page(struct cpu *cpu, uint64_t address, bool executable)
{
    for (size_t user = 0; user < 2; user++) {
        struct tlb_entry *entry = &cpu->tlb[user][tlb_index(address)];
        if (tag_of(entry) == tlb_tag(address))
            *entry = (struct tlb_entry){0};
    }
    if (!executable)
        return;
    cpu_yield(cpu);
    if (cpu->jit)
        jit_unmap_page(cpu, address);
}

/* No look-up matches it. It spares the walk for a page that may be written, but only by the slow path. */
static uint64_t slow_tag(uint64_t address)
{
    return tlb_tag(address) - 1;
}

static void revoke(struct cpu *cpu, size_t index, enum access access, uint64_t physical)
{
    for (size_t user = 0; user < 2; user++) {
        uint64_t *const tag = cpu->tlb[user][index].tag;
        if (!leads_to(cpu->emu, &cpu->tlb[user][index], access, physical))
            continue;
        if (access == ACCESS_WRITE)
            tag[ACCESS_WRITE] = slow_tag(tag[ACCESS_WRITE]);
        else
            tag[ACCESS_READ] = tag[ACCESS_WRITE] = 0;
    }
}

void mmu_protect(struct emu *emu, uint64_t physical)
{
    const struct mmu_page *page = mmu_page_at(emu, physical);
    struct cpu *const keeper = sharing_keeper(emu, physical);
    for (size_t i = 0; keeper && i < ARRAY_LEN(page->writers); i++)
        revoke(keeper, page->writers[i], ACCESS_WRITE, physical);
}

void mmu_withhold(struct cpu *cpu, uint64_t physical)
{
    struct mmu_page *const page = mmu_page_at(cpu->emu, physical);
    const uint64_t own = X86_BIT(cpu->regs.index);
    for (uint64_t left = page->readers & ~own; left;) {
        struct cpu *const other = next_of(cpu->emu, &left);
        for (size_t i = 0; i < (page->read_anywhere ? TLB_ENTRIES : ARRAY_LEN(page->reading)); i++)
            revoke(other, page->read_anywhere ? i : page->reading[i], ACCESS_READ, physical);
    }
    page->readers &= own;
    page->read_anywhere &= page->readers != 0;
}

void mmu_withhold_watched(struct emu *emu)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++) {
        for (size_t i = 0; i < 2 * TLB_ENTRIES; i++) {
            struct tlb_entry *const entry = &emu->vcpus[index].cpu.tlb[i / TLB_ENTRIES][i % TLB_ENTRIES];
            const uint64_t physical = entry->tag[ACCESS_READ] + entry->addend - (uintptr_t)emu->ram->base;
            if (entry->tag[ACCESS_READ] && mmu_page_at(emu, physical)->watches_reads)
                entry->tag[ACCESS_READ] = entry->tag[ACCESS_WRITE] = 0;
        }
    }
}

/* ---- Writes to watched pages ---- */

static void root_entry_changes(struct emu *emu, uint64_t entry_address)
{
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        if (emu->vcpus[index].tlb.root == align_down(entry_address, VM_PAGE_SIZE))
            flush_half(&emu->vcpus[index].cpu, page_offset(entry_address) / ROOT_HALF_SIZE);
}

static void table_entry_changes(struct emu *emu, struct mmu_page *page, uint64_t entry_address)
{
    const uint64_t entry = load_u64(emu->ram->base + entry_address);
    const uint64_t address = page->table_start + page_offset(entry_address) / ENTRY_SIZE * VM_PAGE_SIZE;
    const bool was_used = entry & PTE_PRESENT && entry & PTE_ACCESSED;

    if (page->roots && was_used)
        root_entry_changes(emu, entry_address);
    for (uint64_t left = was_used || page->table_level == TABLE_SHARED ? table_users(emu, page) : 0; left;) {
        struct cpu *const cpu = next_of(emu, &left);
        if (page->table_level == TABLE_SHARED)
            mmu_flush(cpu);
        else if (page->table_level == 1)
            flush_page(cpu, address, !(entry & PTE_NX));
        else
            flush_half(cpu, half_of(page->table_start));
    }
}

void mmu_before_write(struct emu *emu, uint64_t physical, size_t size)
{
    struct mmu_page *page = mmu_page_at(emu, physical);
    versions_open(&emu->ram_versions, physical / VM_PAGE_SIZE);
    if (page->blocks)
        block_drop_written(emu, physical, size);
    if (!page->roots && !table_users(emu, page))
        return;
    for (uint64_t address = align_down(physical, ENTRY_SIZE); address < physical + size; address += ENTRY_SIZE)
        table_entry_changes(emu, page, address);
}

/* ---- Filling ---- */

static void watch_table(struct cpu *cpu, const struct mmu_walk_step *step, uint64_t address)
{
    struct emu *emu = cpu->emu;
    struct mmu_page *page = mmu_page_at(emu, step->entry_address);
    const uint64_t start = align_down(address, VM_PAGE_SIZE << 9 * step->level);
    const uint8_t level = cpu->regs.efer & EFER_LMA ? step->level : TABLE_SHARED;

    /* No half has been flushed since, so no user can have gone. */
    if (!(page->table_epoch == emu->mmu.epoch ? page->table_users : table_users(emu, page))) {
        page->table_start = start;
        page->table_level = level;
        mmu_protect(emu, step->entry_address);
    } else if (page->table_start != start || page->table_level != level) {
        page->table_level = TABLE_SHARED;
    }
    page->table_users |= X86_BIT(cpu->regs.index);
    page->table_epoch = emu->mmu.epoch;
}

static bool allow_writes(struct cpu *cpu, size_t index, uint64_t physical)
{
    struct mmu_page *page = mmu_page_at(cpu->emu, physical);
    if (page->blocks || page->roots || page->watchers || table_users(cpu->emu, page) ||
        !sharing_lets_write(cpu, physical) || !versions_may_change(&cpu->emu->ram_versions, physical / VM_PAGE_SIZE))
        return false;
    if (page->writers[0] != index) {
        if (page->writers[1] != index)
            revoke(cpu, page->writers[1], ACCESS_WRITE, physical);
        page->writers[1] = page->writers[0];
        page->writers[0] = index;
    }
    return true;
}

static bool is_read_at(struct emu *emu, const struct mmu_page *page, size_t index, uint64_t physical)
{
    for (uint64_t left = page->readers; left;) {
        const struct cpu *const cpu = next_of(emu, &left);
        if (leads_to(emu, &cpu->tlb[0][index], ACCESS_READ, physical) ||
            leads_to(emu, &cpu->tlb[1][index], ACCESS_READ, physical))
            return true;
    }
    return false;
}

static void note_reading(struct emu *emu, struct mmu_page *page, size_t index, uint64_t physical)
{
    for (size_t i = 0; i < ARRAY_LEN(page->reading); i++)
        if (page->reading[i] == index)
            return;
    for (size_t i = 0; i < ARRAY_LEN(page->reading); i++) {
        if (!is_read_at(emu, page, page->reading[i], physical)) {
            page->reading[i] = index;
            return;
        }
    }
    page->read_anywhere = true;
}

static bool allow_reads(struct cpu *cpu, size_t index, uint64_t physical)
{
    struct emu *const emu = cpu->emu;
    struct mmu_page *const page = mmu_page_at(emu, physical);
    if (unlikely(emu->observes) || (unlikely(emu->watchpoints.first) && page->watches_reads))
        return false;
    if (!emu->sharing)
        return true;
    if (!sharing_lets_read(cpu, physical))
        return false;
    if (!page->read_anywhere)
        note_reading(emu, page, index, physical);
    page->readers |= X86_BIT(cpu->regs.index);
    return true;
}

static bool leaf_is_dirty(const struct emu *emu, const struct mmu_walk *walk)
{
    return !walk->depth || emu->ram->base[walk->steps[walk->depth - 1].entry_address] & PTE_DIRTY;
}

static bool smap_guards(const struct cpu *cpu, const struct mmu_walk *walk)
{
    return walk->user_page && cpu->regs.cr4 & CR4_SMAP;
}

static void fill(struct cpu *cpu, uint64_t address, bool user, const struct mmu_walk *walk)
{
    struct tlb_state *const state = state_of(cpu);
    for (uint32_t i = 0; i < walk->depth; i++)
        if (walk->steps[i].level < 4)
            watch_table(cpu, &walk->steps[i], address);

    const uint8_t *host = ram_at(cpu->emu->ram, walk->physical, 1);
    if (!host || (unlikely(state->watchpoints) &&
                  debug_match_data(&cpu->regs, align_down(address, VM_PAGE_SIZE), VM_PAGE_SIZE, true)))
        return;

    const size_t index = tlb_index(address);
    const uint64_t tag = tlb_tag(address);
    struct tlb_entry *entry = &cpu->tlb[user][index];
    struct fill_log *log = &state->fills[half_of(address)];
    if ((!tag_of(entry) || half_of(tag_of(entry)) != half_of(address)) && log->count < ARRAY_LEN(log->indices))
        log->indices[log->count++] = index;

    const struct mmu_rights *const rights = &walk->rights[user];
    const bool readable =
        !(user ? state->checks_alignment : smap_guards(cpu, walk)) && allow_reads(cpu, index, walk->physical);
    const bool writable = readable && rights->writable && leaf_is_dirty(cpu->emu, walk);
    const uint64_t write_tag = !writable ? 0 : allow_writes(cpu, index, walk->physical) ? tag : slow_tag(address);
    *entry = (struct tlb_entry){
        .tag = {[ACCESS_READ] = readable ? tag : 0,
                [ACCESS_WRITE] = write_tag,
                [ACCESS_FETCH] = rights->executable ? tag : 0},
        .addend = (uintptr_t)host - address,
    };
}

static void set_entry_bit(struct emu *emu, const struct mmu_walk_step *step, uint8_t bit)
{
    uint8_t *low_byte = emu->ram->base + step->entry_address;
    if (*low_byte & bit)
        return;
    versions_open(&emu->ram_versions, step->entry_address / VM_PAGE_SIZE);
    if (unlikely(mmu_page_at(emu, step->entry_address)->blocks))
        block_drop_written(emu, step->entry_address, 1);
    *low_byte |= bit;
}

static bool permits(const struct mmu_rights *rights, enum access access)
{
    return access == ACCESS_READ ? rights->readable : access == ACCESS_WRITE ? rights->writable : rights->executable;
}

static bool is_of_stack(const struct cpu *cpu, enum access access, enum privilege privilege)
{
    const struct insn *const insn = cpu->insn;
    if (!insn || privilege == AS_SYSTEM)
        return access == ACCESS_WRITE;
    const bool uses_stack = (insn->op >= OP_PUSH && insn->op <= OP_ENTER) || insn->op == OP_CALL ||
                            insn->op == OP_CALL_INDIRECT || insn->op == OP_RET ||
                            (insn->op >= OP_CALL_FAR && insn->op <= OP_IRET) || insn->op == OP_PUSH_SEGMENT ||
                            insn->op == OP_POP_SEGMENT;
    /* One that has an operand in memory too pushes what it reads, or stores what it pops. */
    if (uses_stack && (insn->rm != OPERAND_MEMORY || (access == ACCESS_WRITE) != (insn->op == OP_POP)))
        return true;
    return insn->segment == SEG_FLAT && (insn->base == VM_RSP || insn->base == VM_RBP);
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

static uint64_t translate_slow_write(struct cpu *cpu, struct tlb_entry *entry, uint64_t address)
{
    const uint64_t physical = entry->addend + address - (uintptr_t)cpu->emu->ram->base;
    sharing_claim(cpu, physical, true);
    versions_open(&cpu->emu->ram_versions, physical / VM_PAGE_SIZE);
    if (allow_writes(cpu, tlb_index(address), physical))
        entry->tag[ACCESS_WRITE] = tlb_tag(address);
    return physical;
}

uint64_t mmu_translate(struct cpu *cpu, uint64_t address, enum access access, enum privilege privilege)
{
    struct emu *emu = cpu->emu;
    const bool user = privilege == AS_USER, lifts_smap = privilege == AS_KERNEL && cpu->regs.flags & RFLAGS_AC;
    struct tlb_entry *entry = &cpu->tlb[user][tlb_index(address)];
    if (entry->tag[access] != tlb_tag(address) && lifts_smap && access != ACCESS_FETCH)
        entry = &cpu->tlb[true][tlb_index(address)];
    if (entry->tag[access] == tlb_tag(address))
        return entry->addend + address - (uintptr_t)emu->ram->base;

    if (entry->tag[access] == slow_tag(address))
        return translate_slow_write(cpu, entry, address);

    struct mmu_walk walk;
    if (!is_canonical(address))
        cpu_fault(cpu, access != ACCESS_FETCH && is_of_stack(cpu, access, privilege) ? X86_SS : X86_GP, 0);
    if (!mmu_walk_tables(&cpu->regs, emu->ram, address, &walk))
        page_fault(cpu, address, access, user, walk.error_code);
    const bool guarded = !user && access != ACCESS_FETCH && smap_guards(cpu, &walk);
    if (!permits(&walk.rights[user], access) || (guarded && !lifts_smap))
        page_fault(cpu, address, access, user, PF_ERROR_PRESENT);

    for (uint32_t i = 0; i < walk.depth; i++)
        if (walk.steps[i].has_accessed_bit)
            set_entry_bit(emu, &walk.steps[i], PTE_ACCESSED);
    if (access == ACCESS_WRITE && walk.depth)
        set_entry_bit(emu, &walk.steps[walk.depth - 1], PTE_DIRTY);
    if (emu->sharing && access != ACCESS_FETCH) {
        if (ram_at(emu->ram, walk.physical, 1))
            sharing_claim(cpu, walk.physical, access == ACCESS_WRITE);
        else
            schedule_order(cpu);
    }
    if (access == ACCESS_WRITE && ram_at(emu->ram, walk.physical, 1))
        versions_open(&emu->ram_versions, walk.physical / VM_PAGE_SIZE);
    fill(cpu, address, user || guarded, &walk);
    return walk.physical;
}

bool mmu_peek_fetch(struct cpu *cpu, uint64_t address, uint64_t *physical)
{
    struct emu *emu = cpu->emu;
    const bool user = cpu->regs.cpl == 3;

    if (cpu->tlb[user][tlb_index(address)].tag[ACCESS_FETCH] != tlb_tag(address)) {
        struct mmu_walk walk;
        if (!is_canonical(address) || !mmu_walk_tables(&cpu->regs, emu->ram, address, &walk) ||
            !walk.rights[user].executable)
            return false;
        for (uint32_t i = 0; i < walk.depth; i++)
            if (walk.steps[i].has_accessed_bit && !(emu->ram->base[walk.steps[i].entry_address] & PTE_ACCESSED))
                return false;
    }
    *physical = mmu_translate(cpu, address, ACCESS_FETCH, privilege_of(cpu));
    return ram_at(emu->ram, *physical, 1);
}

/* ---- Modes ---- */

#define NO_ROOT UINT64_MAX

static bool share_upper_half(const struct emu *emu, uint64_t root, uint64_t other)
{
    const uint8_t *first = ram_at(emu->ram, root, VM_PAGE_SIZE), *second = ram_at(emu->ram, other, VM_PAGE_SIZE);
    return first && second && memcmp(first + ROOT_HALF_SIZE, second + ROOT_HALF_SIZE, ROOT_HALF_SIZE) == 0;
}

static void move_root(struct emu *emu, uint64_t from, uint64_t to)
{
    if (ram_at(emu->ram, from, VM_PAGE_SIZE))
        mmu_page_at(emu, from)->roots--;
    if (ram_at(emu->ram, to, VM_PAGE_SIZE)) {
        mmu_page_at(emu, to)->roots++;
        mmu_protect(emu, to);
    }
}

void mmu_sync(struct cpu *cpu)
{
    struct tlb_state *const state = state_of(cpu);
    const struct cpu_regs *regs = &cpu->regs;
    const uint64_t mode = (regs->cr0 & (CR0_PG | CR0_WP)) | (regs->cr4 & (CR4_PSE | CR4_PAE | CR4_SMEP | CR4_SMAP)) |
                          (regs->efer & (EFER_LMA | EFER_NXE));
    const uint64_t root = regs->efer & EFER_LMA ? regs->cr3 & PTE_ADDRESS : NO_ROOT;
    const bool watchpoints = debug_registers_armed(regs);

    if (mode != state->mode || root == NO_ROOT || watchpoints)
        mmu_flush(cpu);
    else if (root != state->root)
        flush_half(cpu, share_upper_half(cpu->emu, root, state->root) ? HALF_LOWER : HALF_UPPER);

    move_root(cpu->emu, state->root, root);
    state->mode = mode;
    state->root = root;
    state->watchpoints = watchpoints;
}

void mmu_check_alignment(struct cpu *cpu, bool checks)
{
    if (checks && !state_of(cpu)->checks_alignment)
        mmu_flush(cpu);
    state_of(cpu)->checks_alignment = checks;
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
    for (uint32_t index = 0; index < emu->vcpu_count; index++)
        emu->vcpus[index].tlb.root = NO_ROOT;
    return true;
}

void mmu_deinit(struct emu *emu)
{
    if (emu->mmu.pages)
        munmap(emu->mmu.pages, emu->mmu.page_count * sizeof *emu->mmu.pages);
}
