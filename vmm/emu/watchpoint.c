#include "vmm/device.h"
#include "vmm/emu/emu.h"

#define ROOT_LEVEL 4
#define TABLE_ENTRIES 512
#define MAX_NODES (UINT64_C(1) << 23)
#define TOO_MUCH "the watched ranges have more than four million pages in all"

/* A piece of a range in one page, or an entry of a page table with the part of the range that it maps. */
struct watch_node {
    struct emu_watchpoint *watchpoint;
    uint64_t address, size;
    uint64_t physical; /* of the piece or the entry */
    uint32_t level;    /* of the entry's table; 0 for a piece */
    bool writable;     /* by the entries above it */
    struct watch_node *children, *sibling;
    struct watch_node *next_in_page, **link_in_page;
};

struct emu_watchpoint {
    struct vm_watchpoint base;
    struct watch_node *roots;
    struct emu_watchpoint *next, **link;
};

/* ---- The tree of a range ---- */

static uint64_t span_of_entry(uint32_t level)
{
    return VM_PAGE_SIZE << 9 * (level - 1);
}

static void drop_nodes(struct emu *emu, struct watch_node **list)
{
    struct watch_node *next = *list;
    *list = NULL;
    for (struct watch_node *node; (node = next); free(node)) {
        next = node->sibling;
        drop_nodes(emu, &node->children);
        if ((*node->link_in_page = node->next_in_page))
            node->next_in_page->link_in_page = node->link_in_page;
        struct mmu_page *const page = mmu_page_at(emu, node->physical);
        page->watches_reads &= page->watchers != NULL;
        emu->watchpoints.node_count--;
    }
}

static struct watch_node *add_node(struct emu *emu, struct watch_node **list, struct watch_node model)
{
    struct watch_node *const node = must_malloc(sizeof *node);
    struct mmu_page *const page = mmu_page_at(emu, model.physical);
    *node = model;
    node->sibling = *list;
    node->link_in_page = &page->watchers;
    if ((node->next_in_page = page->watchers))
        page->watchers->link_in_page = &node->next_in_page;
    else
        mmu_protect(emu, node->physical);
    *list = page->watchers = node;
    if (!node->level && node->watchpoint->base.request.reads && !page->watches_reads)
        page->watches_reads = emu->watchpoints.withholds = true;
    emu->watchpoints.node_count++;
    return node;
}

static bool follow_entry(struct emu *emu, struct watch_node *entry);

/* Adds a node for each entry of a table, or at level 0 each page from `physical` on, that `part` lies in. */
static bool add_nodes(struct emu *emu, struct watch_node **list, struct watch_node part)
{
    const uint64_t span = span_of_entry(MAX(part.level, 1));
    for (uint64_t done = 0; done < part.size;) {
        struct watch_node model = part;
        model.address += done;
        model.size = MIN(part.size - done, span - model.address % span);
        model.physical += part.level ? model.address / span % TABLE_ENTRIES * sizeof(uint64_t) : done;
        done += model.size;
        if (!ram_at(emu->ram, model.physical, 1))
            break;
        if (emu->watchpoints.node_count == MAX_NODES)
            return false;
        struct watch_node *const node = add_node(emu, list, model);
        if (node->level && !follow_entry(emu, node))
            return false;
    }
    return true;
}

static bool follow_entry(struct emu *emu, struct watch_node *entry)
{
    const uint64_t value = load_u64(emu->ram->base + entry->physical), span = span_of_entry(entry->level);
    const bool is_leaf = entry->level == 1 || (entry->level < ROOT_LEVEL && value & PTE_LARGE);
    drop_nodes(emu, &entry->children);
    return !(value & PTE_PRESENT) ||
           add_nodes(emu, &entry->children,
                     (struct watch_node){
                         entry->watchpoint,
                         entry->address,
                         entry->size,
                         is_leaf ? align_down(value & PTE_ADDRESS, span) + entry->address % span : value & PTE_ADDRESS,
                         is_leaf ? 0 : entry->level - 1,
                         .writable = entry->writable && value & PTE_WRITABLE,
                     });
}

static bool follow_root(struct emu *emu, struct emu_watchpoint *watchpoint)
{
    const struct vm_watch_request *const request = &watchpoint->base.request;
    drop_nodes(emu, &watchpoint->roots);
    return add_nodes(emu, &watchpoint->roots,
                     (struct watch_node){watchpoint, request->address, request->size, request->cr3 & PTE_ADDRESS,
                                         ROOT_LEVEL, .writable = true});
}

static void withhold_pages(struct emu *emu)
{
    if (emu->watchpoints.withholds)
        mmu_withhold_watched(emu);
    emu->watchpoints.withholds = false;
}

static bool follow_move(struct emu *emu, const struct moved_range *moved)
{
    struct watch_node *node = moved->watchpoint ? moved->watchpoint->roots : NULL;
    while (node && (node->level != moved->level || node->address != moved->address))
        node = moved->address - node->address < node->size ? node->children : node->sibling;
    return !node || follow_entry(emu, node);
}

void watchpoints_remap(struct emu *emu)
{
    emu->watchpoints.accesses.count = emu->watchpoints.moved.count = 0;
    for (struct emu_watchpoint *watchpoint = emu->watchpoints.first; watchpoint; watchpoint = watchpoint->next)
        if (!follow_root(emu, watchpoint))
            vmm_fail(emu->vm, TOO_MUCH);
    withhold_pages(emu);
}

/* ---- Setting and clearing ---- */

struct vm_watchpoint *emu_watchpoint_set(struct engine *engine, const struct vm_watch_request *request,
                                         struct error *err)
{
    struct emu *const emu = emu_of(engine);
    struct watchpoints *const all = &emu->watchpoints;
    if (!(emu->vcpus[0].cpu.regs.efer & EFER_LMA)) {
        error_format(err, "the guest is not in 64-bit mode");
        return NULL;
    }
    struct emu_watchpoint *const watchpoint = must_malloc(sizeof *watchpoint);
    *watchpoint = (struct emu_watchpoint){{*request}, .next = all->first, .link = &all->first};
    if (all->first)
        all->first->link = &watchpoint->next;
    all->first = watchpoint;
    if (!is_canonical(request->address) || !is_canonical(request->address + request->size - 1) ||
        !follow_root(emu, watchpoint)) {
        error_format(err, watchpoint->roots ? TOO_MUCH : "it is not canonical");
        emu_watchpoint_clear(engine, &watchpoint->base);
        return NULL;
    }
    withhold_pages(emu);
    /* Translated code may have looked a page up already. */
    cpu_yield(emu->cpu);
    return &watchpoint->base;
}

void emu_watchpoint_clear(struct engine *engine, struct vm_watchpoint *base)
{
    struct emu *const emu = emu_of(engine);
    struct emu_watchpoint *const watchpoint = CONTAINER_OF(base, struct emu_watchpoint, base);
    VEC_FOREACH (noted, &emu->watchpoints.accesses)
        noted->watchpoint = noted->watchpoint == watchpoint ? NULL : noted->watchpoint;
    VEC_FOREACH (moved, &emu->watchpoints.moved)
        moved->watchpoint = moved->watchpoint == watchpoint ? NULL : moved->watchpoint;
    drop_nodes(emu, &watchpoint->roots);
    if ((*watchpoint->link = watchpoint->next))
        watchpoint->next->link = watchpoint->link;
    free(watchpoint);
}

void watchpoints_free(struct emu *emu)
{
    for (struct emu_watchpoint *next = emu->watchpoints.first, *watchpoint; (watchpoint = next);) {
        next = watchpoint->next;
        emu_watchpoint_clear(&emu->engine, &watchpoint->base);
    }
    VEC_FREE(&emu->watchpoints.accesses);
    VEC_FREE(&emu->watchpoints.moved);
}

/* ---- Accesses ---- */

/* The parts of one access in two pages, or the elements of one step of a string instruction, are one. */
static bool extend_access(struct watchpoints *all, const struct watched_access *more)
{
    for (size_t i = all->accesses.count; i-- > 0;) {
        struct vm_access *const access = &all->accesses.items[i].access;
        if (all->accesses.items[i].watchpoint != more->watchpoint || access->write != more->access.write)
            continue;
        if (access->address + access->size != more->access.address || access->pc != more->access.pc)
            return false;
        access->before |= access->size < sizeof access->before ? more->access.before << 8 * access->size : 0;
        access->size += more->access.size;
        return true;
    }
    return false;
}

static void note_access(struct emu *emu, const struct watch_node *piece, uint64_t physical, uint64_t size, bool write,
                        enum accessor accessor)
{
    if (size > sizeof(uint64_t)) {
        const uint64_t end = MIN(physical + size, piece->physical + piece->size);
        physical = MAX(physical, piece->physical);
        size = end - physical;
    }
    struct watched_access noted = {
        piece->watchpoint,
        {
            .cpu = &current_vcpu(emu)->vcpu,
            .address = piece->address + (physical - piece->physical),
            .size = size,
            .pc = accessor == BY_DEVICE ? 0 : emu->cpu->insn_rip,
            .write = write,
            .by_device = accessor == BY_DEVICE,
        },
    };
    memcpy(&noted.access.before, emu->ram->base + physical, MIN(size, sizeof noted.access.before));
    if (!extend_access(&emu->watchpoints, &noted))
        VEC_PUSH(&emu->watchpoints.accesses, noted);
}

/* A program's page that it cannot write may be one that all share, such as the page of zeros. */
static bool is_read_of_another(const struct watch_node *piece, uint64_t physical, uint64_t address)
{
    return !piece->writable && (int64_t)piece->address >= 0 && address - physical != piece->address - piece->physical;
}

void watchpoints_note(struct emu *emu, uint64_t physical, size_t size, bool write, enum accessor accessor,
                      uint64_t address)
{
    for (const struct watch_node *node = mmu_page_at(emu, physical)->watchers; node; node = node->next_in_page) {
        const struct vm_watch_request *const request = &node->watchpoint->base.request;
        if (physical >= node->physical + (node->level ? sizeof(uint64_t) : node->size) ||
            node->physical >= physical + size)
            continue;
        if (node->level && write)
            VEC_PUSH(&emu->watchpoints.moved, (struct moved_range){node->watchpoint, node->address, node->level});
        else if (!node->level && accessor != BY_OBSERVER &&
                 (write ? request->writes : request->reads && !is_read_of_another(node, physical, address)))
            note_access(emu, node, physical, size, write, accessor);
        else
            continue;
        emu->watchpoints.has_news = true;
        cpu_yield(emu->cpu);
    }
}

void watchpoints_forget_reads(struct emu *emu)
{
    VEC_FOREACH (noted, &emu->watchpoints.accesses)
        if (!noted->access.write)
            noted->watchpoint = NULL;
}

void watchpoints_report(struct emu *emu)
{
    struct watchpoints *const all = &emu->watchpoints;
    if (all->is_reporting)
        return;
    VEC_FOREACH (noted, &all->accesses) {
        struct vm_access *const access = &noted->access;
        if (noted->watchpoint && access->write)
            vcpu_read(vm_cpu(emu->vm, 0), noted->watchpoint->base.request.cr3, access->address, &access->after,
                      MIN(access->size, sizeof access->after));
        else
            access->after = access->before;
    }

    all->is_reporting = true;
    VEC_FOREACH (noted, &all->accesses)
        if (noted->watchpoint)
            vmm_watch_hit(&noted->watchpoint->base, &noted->access);
    VEC_FOREACH (moved, &all->moved)
        if (!follow_move(emu, moved))
            vmm_fail(emu->vm, TOO_MUCH);
    withhold_pages(emu);
    all->accesses.count = all->moved.count = 0;
    all->has_news = all->is_reporting = false;
}
