/*
 * Page faults are how we follow a process, and how we get pages of its own to write to.
 *
 * Nothing in a new mapping can run or be read before the process has faulted there. So a trap on handle_mm_fault is
 * always in time to find a new program or library. If the mapping has a page that we must write to, that fault is
 * turned into a write fault on that page: the kernel copies it as it does for a debugger's breakpoint, leaving its
 * protection alone. The access that faulted is none the wiser, and faults again, until all our pages are private.
 * No helper in the guest is needed, and the page cache never sees our bytes.
 *
 * A process that has long been running has had its faults. For a script that attaches to it, the pages are listed, and
 * a helper has them copied before tracing begins.
 */
#include "os/linux/user/traps.h"
#include "probes/traps/traps.h"

#define FAULT_FLAG_WRITE 0x1
#define FAULT_FLAG_UNSHARE 0x400
/* One page may take a few, as a fault that waits for I/O is tried again. */
#define MAX_FORCED_FAULTS 16
#define MAX_COPIED_TEXT (16 * MIB)

struct user_page *user_page_at(struct image *image, uint64_t address, const struct probe *probe)
{
    address = align_down(address, VM_PAGE_SIZE);
    struct user_page *page = map_get(&image->pages, address);
    if (!page) {
        page = must_malloc(sizeof *page);
        *page = (struct user_page){.address = address, .probe = probe};
        map_put(&image->pages, address, page);
    }
    page->settled = false;
    return page;
}

struct user_page *user_page_for_trap(struct image *image, struct user_trap *trap, const struct probe *probe)
{
    struct user_page *page = user_page_at(image, trap->address, probe);
    if (!trap->in_page)
        VEC_PUSH(&page->traps, trap);
    trap->in_page = true;
    return page;
}

/* A fork inherits a raised count, in a page that it cannot write to yet. */
static bool raise_semaphore(struct guest_view *view, uint64_t address)
{
    uint16_t count;
    if (view_read(view, address, &count, sizeof count) != sizeof count)
        return false;
    count++;
    return vcpu_write(view->cpu, view_page_table(view), address, &count, sizeof count) == sizeof count || count > 1;
}

static void write_page(struct user *user, struct user_page *page, struct guest_view *view)
{
    page->settled = true;
    VEC_FOREACH (trap, &page->traps)
        user_trap_set(user, *trap, view);
    VEC_FOREACH (semaphore, &page->semaphores) {
        semaphore->raised = semaphore->raised || raise_semaphore(view, semaphore->address);
        page->settled &= semaphore->raised;
    }
    if (page->settled)
        page->forced_faults = 0;
}

/* The process has dropped its copy, by madvise or by mapping the file anew. */
static void forget_writes(struct user *user, struct user_page *page)
{
    page->settled = page->written_shared = false;
    VEC_FOREACH (trap, &page->traps)
        user_trap_clear(user, *trap);
    VEC_FOREACH (semaphore, &page->semaphores)
        semaphore->raised = false;
}

static enum page_state settle(struct user *user, const struct mm_view *space, struct user_page *page)
{
    const enum page_state state = mm_page_state(space, page->address);
    if (state == PAGE_UNTOUCHED || (state == PAGE_SHARED && !page->written_shared))
        forget_writes(user, page);
    else if (state != PAGE_AWAY && !page->settled)
        write_page(user, page, space->view);
    return state;
}

static void refuse(struct user *user, const struct user_page *page)
{
    probes_warn(user->probes,
                PROBE_FORMAT " and other probes in its page may not fire: no private copy of it can be had%s",
                PROBE_FIELDS(page->probe),
                page->semaphores.count || user->probes->config.destructive ? "" : "; -w lets them into the page cache");
}

static bool view_of_image(struct user *user, const struct image *image, struct guest_view *view, struct mm_view *space)
{
    return user_view_of(user, image->process->pid, view) && mm_view_init(space, view) &&
           space->mm == image->process->mm;
}

void user_page_settle_now(struct user *user, struct image *image, struct user_page *page)
{
    struct guest_view view;
    struct mm_view space;
    if (!view_of_image(user, image, &view, &space))
        return;
    const enum page_state state = settle(user, &space, page);
    if (page->settled || state == PAGE_UNTOUCHED)
        return;
    if (state == PAGE_SHARED && user->probes->config.destructive && !page->semaphores.count) {
        page->written_shared = true;
        write_page(user, page, &view);
    } else {
        refuse(user, page);
    }
}

bool user_page_plant_if_private(struct user *user, struct image *image, struct user_trap *trap,
                                const struct probe *probe, struct guest_view *view)
{
    struct mm_view space;
    if (trap->breakpoint)
        return true;
    if (!mm_view_init(&space, view) || mm_page_state(&space, trap->address) != PAGE_PRIVATE)
        return false;
    write_page(user, user_page_for_trap(image, trap, probe), view);
    return trap->breakpoint;
}

/* ---- Processes that were there before the probes, and stay ---- */

void image_lower_semaphores(struct user *user, struct image *image)
{
    struct guest_view view;
    struct mm_view space;
    if (!image->pages.count || image->gone || !view_of_image(user, image, &view, &space))
        return;
    MAP_FOREACH (entry, &image->pages) {
        VEC_FOREACH (semaphore, &((struct user_page *)entry->value)->semaphores) {
            uint16_t count;
            if (semaphore->raised && view_read(&view, semaphore->address, &count, sizeof count) == sizeof count &&
                count--)
                vcpu_write(view.cpu, view_page_table(&view), semaphore->address, &count, sizeof count);
        }
    }
}

struct page_survey {
    const struct mm_view *space;
    uint32_t pid;
    struct map seen;
    probes_page_fn *visit;
    void *context;
};

static void survey_page(struct page_survey *survey, uint64_t address, bool is_needed_anyway)
{
    if (map_get(&survey->seen, address / VM_PAGE_SIZE))
        return;
    map_put(&survey->seen, address / VM_PAGE_SIZE, survey);
    if (is_needed_anyway || mm_page_state(survey->space, address) != PAGE_PRIVATE)
        survey->visit(survey->context, survey->pid, address);
}

static void survey_text(void *context, const struct mm_mapping *mapping)
{
    const bool is_text = mapping->flags & MAPPING_EXEC && !(mapping->flags & (MAPPING_WRITE | MAPPING_SHARED)) &&
                         mapping->file && mapping->end - mapping->start <= MAX_COPIED_TEXT;
    for (uint64_t address = mapping->start; is_text && address < mapping->end; address += VM_PAGE_SIZE)
        survey_page(context, address, false);
}

/* Returns whether a probe may have to wait for a return anywhere. A fork leaves a semaphore's page read-only. */
static bool survey_image(struct page_survey *survey, const struct image *image, bool writes_text)
{
    bool has_tail_calls = false;
    MAP_FOREACH (entry, &image->bindings) {
        const struct user_binding *const binding = entry->value;
        if (!binding->probe->clauses || binding->kind == BINDING_CHOICE)
            continue;
        if (writes_text)
            survey_page(survey, binding->address + image->at.bias, false);
        if (binding->semaphore && placement_holds(&image->at, binding->semaphore + image->at.bias))
            survey_page(survey, binding->semaphore + image->at.bias, true);
        has_tail_calls |= writes_text && binding->kind == BINDING_EXIT && binding->exit.flow != FLOW_RETURN;
    }
    return has_tail_calls;
}

void user_visit_shared_pages(struct probes *probes, probes_page_fn *visit, void *context)
{
    struct user *const user = user_of(probes);
    VEC_FOREACH (process, &user->probed) {
        struct guest_view view;
        struct mm_view space;
        struct page_survey survey = {&space, (*process)->pid, .visit = visit, .context = context};
        bool needs_all_text = false;
        if (!(*process)->images.count || !view_of_image(user, (*process)->images.items[0], &view, &space))
            continue;
        VEC_FOREACH (image, &(*process)->images)
            needs_all_text |= !(*image)->gone && survey_image(&survey, *image, vm_breakpoints_visible(probes->vm));
        if (needs_all_text)
            mm_visit_mappings(&space, survey_text, &survey);
        map_free(&survey.seen);
    }
}

/* ---- Faults ---- */

static struct process *followed_process(struct user *user, struct firing *firing, struct mm_view *space)
{
    uint64_t pid;
    if (!linux_current_get(&firing->view, LINUX_TASK_TGID, &pid) ||
        !(user->follows_all || map_get(&user->followed, pid)))
        return NULL;
    return process_current(user, &firing->view, space);
}

static void on_page_copied(struct firing *firing, void *context, uint64_t address)
{
    struct mm_view space;
    const struct process *process = followed_process(context, firing, &space);
    const struct image *image = process ? process_image_at(process, address) : NULL;
    struct user_page *page = image ? map_get(&image->pages, address) : NULL;
    if (page)
        settle(context, &space, page);
}

/* The loader first reserves room for the whole object, with a mapping that fits none of its pages. */
static bool is_final_mapping(const struct mm_mapping *mapping, const struct user_page *page)
{
    return page->address >= mapping->start && page->address < mapping->end &&
           mapping->flags & (page->semaphores.count ? MAPPING_WRITE : MAPPING_EXEC);
}

static bool copies_on_write(const struct mm_mapping *mapping)
{
    const uint64_t needed = MAPPING_READ | MAPPING_MAY_WRITE;
    return (mapping->flags & (needed | MAPPING_SHARED)) == needed;
}

static bool can_be_copied(const struct mm_mapping *mapping, const struct user_page *page)
{
    return copies_on_write(mapping) && page->forced_faults < MAX_FORCED_FAULTS;
}

static struct user_page *page_to_copy(struct user *user, const struct mm_view *space, const struct image *image,
                                      const struct mm_mapping *mapping)
{
    struct user_page *wanted = NULL;
    MAP_FOREACH (entry, &image->pages) {
        struct user_page *page = entry->value;
        if (!is_final_mapping(mapping, page))
            continue;
        settle(user, space, page);
        if (!page->settled && !can_be_copied(mapping, page))
            refuse(user, page);
        else if (!page->settled && (!wanted || page->address < wanted->address))
            wanted = page;
    }
    return wanted;
}

/* The next page of text that is not private, or 0. */
static uint64_t text_to_copy(const struct mm_view *space, struct image *image, const struct mm_mapping *mapping)
{
    if (!image->process->needs_all_text || !(mapping->flags & MAPPING_EXEC) || !mapping->file ||
        !copies_on_write(mapping) || mapping->end - mapping->start > MAX_COPIED_TEXT)
        return 0;
    for (uint64_t address = MAX(image->copying.address, mapping->start);
         address < mapping->end && object_has_code_at(image->at.object, address - image->at.bias);
         address += VM_PAGE_SIZE) {
        if (address != image->copying.address)
            image->copying = (struct text_copy){.address = address};
        if (mm_page_state(space, address) != PAGE_PRIVATE && image->copying.forced_faults++ < MAX_FORCED_FAULTS)
            return address;
    }
    return 0;
}

/* handle_mm_fault(vma, address, flags, regs) */
static void on_fault(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    struct user *user = context;
    const uint64_t *gpr = firing->view.cpu->gpr;
    struct mm_view space;
    struct mm_mapping mapping;
    struct process *process = followed_process(user, firing, &space);
    if (!process || !mm_read_mapping(&space, gpr[VM_RDI], &mapping))
        return;
    process_check_mapping(user, process, &space, &mapping);
    process_provide(user, process);
    if (user->wants_anonymous)
        probes_provide_enabled(user->probes, &anonymous_provider);

    struct image *image = process_image_at(process, mapping.start);
    /* A write to text is a debugger's, or what other probes have just made of this fault. */
    if (!image || gpr[VM_RDX] & FAULT_FLAG_UNSHARE ||
        (gpr[VM_RDX] & FAULT_FLAG_WRITE && !(mapping.flags & MAPPING_WRITE)))
        return;
    struct user_page *page = page_to_copy(user, &space, image, &mapping);
    const uint64_t address = page ? page->address : text_to_copy(&space, image, &mapping);
    if (!address)
        return;
    vcpu_set_gpr(firing->view.cpu, VM_RSI, address);
    vcpu_set_gpr(firing->view.cpu, VM_RDX, gpr[VM_RDX] | FAULT_FLAG_WRITE);
    if (page) {
        page->forced_faults++;
        trap_return(firing, (struct trap){on_page_copied, user, address, .watch = true});
    }
}

/* exit_mmap(mm), while the pages are still there. */
static void on_address_space_end(struct firing *firing, void *context, __attribute__((unused)) uint64_t datum)
{
    struct user *user = context;
    for (size_t i = user->probed.count; i-- > 0;) {
        struct process *process = user->probed.items[i];
        if (process->mm != firing->view.cpu->gpr[VM_RDI])
            continue;
        process_exited(process);
        process_sweep(user, process);
        process->is_probed = false;
        user->probed.items[i] = user->probed.items[--user->probed.count];
    }
}

TRAP(on_space_end_told)
{
    const struct trap *const told = context;
    struct guest_view *const view = &firing->view;
    const uint64_t tables = linux_get(view, trap_argument(firing, 0), LINUX_MM_PGD);
    if (vcpu_translate(view->cpu, view_page_table(view), tables, &firing->args[0]))
        told->run(firing, told->context, told->datum);
}

void user_trap_space_ends(struct probes *probes, const struct trap *trap)
{
    void *const kept = arena_memdup(&probes->arena, trap, sizeof *trap);
    linux_trap(probes, LINUX_FN_ADDRESS_SPACE_END, (struct trap){on_space_end_told, kept, .watch = trap->watch});
}

void user_pages_watch(struct user *user)
{
    struct probes *probes = user->probes;
    if (user->watching)
        return;
    user->watching = true;
    if (!linux_require(&probes->guest, LINUX_USER_PROBES))
        return;
    linux_trap(probes, LINUX_FN_PAGE_FAULT, (struct trap){on_fault, user, .watch = true});
    linux_trap(probes, LINUX_FN_ADDRESS_SPACE_END, (struct trap){on_address_space_end, user, .watch = true});
}
