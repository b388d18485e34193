#include "vmm/emu/mmu.h"

#include <sys/mman.h>

#include "vmm/emu/emu.h"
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

static bool allows(const struct tlb_entry *entry, size_t index, enum access access)
{
    return entry->tag[access] % (TLB_ENTRIES * VM_PAGE_SIZE) == index * VM_PAGE_SIZE;
}

/* The entry must have a host's page. */
static uint64_t page_of_entry(const struct tlb_entry *entry, size_t index)
{
    return entry->tag[allows(entry, index, ACCESS_READ) ? ACCESS_READ : ACCESS_FETCH];
}

static uint64_t physical_of(const struct emu *emu, const struct tlb_entry *entry)
{
    return entry->host - emu->ram->base;
}

static bool leads_to(const struct cpu *cpu, size_t index, bool user, enum access access, uint64_t physical)
{
    const struct tlb_entry *const entry = &cpu->tlb[index][user];
    return entry->host == cpu->emu->ram->base + tlb_tag(physical) && allows(entry, index, access);
}

static void clear_entry(struct cpu *cpu, size_t index, bool user)
{
    jit_frame_lose_page(&cpu->jit_frame, cpu->tlb[index][user].host, VM_PAGE_SIZE);
    cpu->tlb[index][user] = tlb_empty_entry(index);
}

static void clear_half(struct cpu *cpu, enum half half)
{
    struct fill_log *log = &state_of(cpu)->fills[half];
    for (size_t i = 0; i < log->count; i++) {
        const size_t index = log->indices[i];
        log->has[index] = false;
        for (struct tlb_entry *entry = cpu->tlb[index]; entry < cpu->tlb[index] + 2; entry++)
            if (entry->host && half_of(page_of_entry(entry, index)) == half)
                *entry = tlb_empty_entry(index);
    }
    log->count = 0;
    state_of(cpu)->flushed[half] = ++cpu->emu->mmu.epoch;
    jit_frame_lose_page(&cpu->jit_frame, NULL, SIZE_MAX);
    code_unmap_half(cpu, half);
    cpu_yield(cpu);
}

void mmu_flush(struct cpu *cpu)
{
    clear_half(cpu, HALF_LOWER);
    clear_half(cpu, HALF_UPPER);
}

static void flush_half(struct cpu *cpu, enum half half)
{
    if (half == HALF_UPPER)
        mmu_flush(cpu);
    else
        clear_half(cpu, HALF_LOWER);
}

static void flush_page(struct cpu *cpu, uint64_t address, bool executable)
{
    const size_t index = tlb_index(address);
    for (size_t user = 0; user < 2; user++)
        if (cpu->tlb[index][user].host && page_of_entry(&cpu->tlb[index][user], index) == tlb_tag(address))
            clear_entry(cpu, index, user);
    if (!executable)
        return;
    cpu_yield(cpu);
    code_unmap_page(cpu, address);
}

/* No look-up matches it. It spares the walk for a page that may be written, but only by the slow path. */
static uint64_t slow_tag(uint64_t address)
{
    return tlb_tag(address) + VM_PAGE_SIZE + 1;
}

static void revoke(struct cpu *cpu, size_t index, enum access access, uint64_t physical)
{
    for (size_t user = 0; user < 2; user++) {
        struct tlb_entry *const entry = &cpu->tlb[index][user];
        if (!leads_to(cpu, index, user, access, physical))
            continue;
        if (access == ACCESS_WRITE) {
            jit_frame_lose_page(&cpu->jit_frame, entry->host, VM_PAGE_SIZE);
            entry->tag[ACCESS_WRITE] = slow_tag(entry->tag[ACCESS_WRITE]);
        } else {
            clear_entry(cpu, index, user);
        }
    }
}

void mmu_protect(struct emu *emu, uint64_t physical)
{
    const struct mmu_page *page = mmu_page_at(emu, physical);
    struct cpu *const keeper = sharing_keeper(emu, physical);
    for (size_t i = 0; keeper && i < ARRAY_LEN(page->writers); i++)
        revoke(keeper, page->writers[i], ACCESS_WRITE, physical);
}

static void revoke_reads_anywhere(struct cpu *cpu, uint64_t physical)
{
    for (const struct fill_log *log = state_of(cpu)->fills; log < state_of(cpu)->fills + 2; log++)
        for (size_t i = 0; i < log->count; i++)
            revoke(cpu, log->indices[i], ACCESS_READ, physical);
}

void mmu_withhold(struct cpu *cpu, uint64_t physical)
{
    struct mmu_page *const page = mmu_page_at(cpu->emu, physical);
    const uint64_t own = X86_BIT(cpu->regs.index);
    for (uint64_t left = page->readers & ~own; left;) {
        struct cpu *const other = next_of(cpu->emu, &left);
        if (page->read_anywhere)
            revoke_reads_anywhere(other, physical);
        for (size_t i = 0; !page->read_anywhere && i < ARRAY_LEN(page->reading); i++)
            revoke(other, page->reading[i], ACCESS_READ, physical);
    }
    page->readers &= own;
    page->read_anywhere &= page->readers != 0;
}

void mmu_withhold_watched(struct emu *emu)
{
    for (struct emu_vcpu *vcpu = emu->vcpus; vcpu < emu->vcpus + emu->vcpu_count; vcpu++) {
        for (size_t i = 0; i < 2 * TLB_ENTRIES; i++) {
            const struct tlb_entry *const entry = &vcpu->cpu.tlb[i / 2][i % 2];
            if (entry->host && mmu_page_at(emu, physical_of(emu, entry))->watches_reads)
                clear_entry(&vcpu->cpu, i / 2, i % 2);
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
    if (page->code)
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
    if (page->code || page->roots || page->watchers || table_users(cpu->emu, page) ||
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
        if (leads_to(cpu, index, false, ACCESS_READ, physical) || leads_to(cpu, index, true, ACCESS_READ, physical))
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

    uint8_t *const host = ram_at(cpu->emu->ram, tlb_tag(walk->physical), 1);
    if (!host || (unlikely(state->watchpoints) &&
                  debug_match_data(&cpu->regs, align_down(address, VM_PAGE_SIZE), VM_PAGE_SIZE, true)))
        return;

    const size_t index = tlb_index(address);
    const struct mmu_rights *const rights = &walk->rights[user];
    const bool readable =
        !(user ? state->checks_alignment : smap_guards(cpu, walk)) && allow_reads(cpu, index, walk->physical);
    if (!readable && !rights->executable)
        return;

    struct tlb_entry *const entry = &cpu->tlb[index][user];
    struct fill_log *const log = &state->fills[half_of(address)];
    if (!log->has[index])
        log->indices[log->count++] = index;
    log->has[index] = true;

    const uint64_t tag = tlb_tag(address), none = tlb_empty_entry(index).tag[ACCESS_READ];
    const bool writable = readable && rights->writable && leaf_is_dirty(cpu->emu, walk);
    const uint64_t write_tag = !writable ? none : allow_writes(cpu, index, walk->physical) ? tag : slow_tag(address);
    if (entry->host)
        clear_entry(cpu, index, user);
    *entry = (struct tlb_entry){
        .tag = {[ACCESS_READ] = readable ? tag : none,
                [ACCESS_WRITE] = write_tag,
                [ACCESS_FETCH] = rights->executable ? tag : none},
        .host = host,
    };
}

static void set_entry_bit(struct emu *emu, const struct mmu_walk_step *step, uint8_t bit)
{
    uint8_t *low_byte = emu->ram->base + step->entry_address;
    if (*low_byte & bit)
        return;
    versions_open(&emu->ram_versions, step->entry_address / VM_PAGE_SIZE);
    if (unlikely(mmu_page_at(emu, step->entry_address)->code))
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
    const uint64_t physical = physical_of(cpu->emu, entry) + page_offset(address);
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
    struct tlb_entry *entry = &cpu->tlb[tlb_index(address)][user];
    if (entry->tag[access] != tlb_tag(address) && lifts_smap && access != ACCESS_FETCH)
        entry = &cpu->tlb[tlb_index(address)][true];
    if (entry->tag[access] == tlb_tag(address))
        return physical_of(emu, entry) + page_offset(address);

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

static bool is_marked(const struct emu *emu, const struct mmu_walk *walk, enum access access)
{
    for (uint32_t i = 0; i < walk->depth; i++)
        if (walk->steps[i].has_accessed_bit && !(emu->ram->base[walk->steps[i].entry_address] & PTE_ACCESSED))
            return false;
    return access != ACCESS_WRITE || leaf_is_dirty(emu, walk);
}

uint8_t *mmu_peek(struct cpu *cpu, uint64_t address, enum access access, enum privilege privilege)
{
    struct emu *const emu = cpu->emu;
    const bool user = privilege == AS_USER;
    const struct tlb_entry *entry = &cpu->tlb[tlb_index(address)][user];
    if (entry->tag[access] != tlb_tag(address)) {
        struct mmu_walk walk;
        if (!is_canonical(address) || !mmu_walk_tables(&cpu->regs, emu->ram, address, &walk) ||
            !permits(&walk.rights[user], access) || !is_marked(emu, &walk, access) ||
            !ram_at(emu->ram, walk.physical, 1))
            return NULL;
        const bool guarded = !user && access != ACCESS_FETCH && smap_guards(cpu, &walk);
        if (guarded && !(privilege == AS_KERNEL && cpu->regs.flags & RFLAGS_AC))
            return NULL;
        if (access == ACCESS_WRITE)
            versions_open(&emu->ram_versions, walk.physical / VM_PAGE_SIZE);
        fill(cpu, address, user || guarded, &walk);
        if (access == ACCESS_FETCH) /* the debug registers may keep a page of code out of the TLB */
            return emu->ram->base + walk.physical;
        entry += guarded;
    }
    return entry->tag[access] == tlb_tag(address) ? entry->host + page_offset(address) : NULL;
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
