/*
 * Returns that are waited for. The guest's stack is never rewritten: the return address becomes a site, and the stack
 * pointer tells one call from another when the vCPU comes there.
 */
#include "probes/traps/sites.h"

#define LONGEST_CALL 7

/* Those with one stack pointer form a list, the innermost first: a chain of tail calls ends in one return. */
struct awaited_return {
    struct awaited_return *next;
    struct site *site;
    uint64_t thread;
    struct trap trap;
    bool of_exit;
    uint64_t offset;
};

static void retire(struct sites *sites, struct awaited_return *awaited)
{
    awaited->site->awaited--;
    sites->awaited--;
    awaited->next = sites->spare_returns;
    sites->spare_returns = awaited;
}

typedef bool return_test_fn(const struct awaited_return *awaited, uint64_t first, uint64_t second);

static void forget_returns_if(struct sites *sites, return_test_fn *test, uint64_t first, uint64_t second)
{
    struct map kept = {0};
    MAP_FOREACH (entry, &sites->returns) {
        struct awaited_return *list = entry->value;
        for (struct awaited_return **link = &list, *awaited; (awaited = *link);) {
            if (test(awaited, first, second)) {
                *link = awaited->next;
                retire(sites, awaited);
            } else {
                link = &awaited->next;
            }
        }
        if (list)
            map_put(&kept, entry->key, list);
    }
    map_free(&sites->returns);
    sites->returns = kept;
}

static bool is_of_thread(const struct awaited_return *awaited, uint64_t thread, __attribute__((unused)) uint64_t unused)
{
    return awaited->thread == thread;
}

static bool leads_into(const struct awaited_return *awaited, uint64_t start, uint64_t end)
{
    return awaited->site->address >= start && awaited->site->address < end;
}

static bool is_of_probe(const struct awaited_return *awaited, uint64_t start, uint64_t end)
{
    return !awaited->trap.watch && leads_into(awaited, start, end);
}

/* Its calls never return, and the next thread on that stack must not be taken for them. */
TRAP(on_thread_end)
{
    forget_returns_if(context, is_of_thread, view_thread(&firing->view), 0);
}

static bool follows_call(const uint8_t before[LONGEST_CALL])
{
    const uint8_t *const end = before + LONGEST_CALL;
    if (end[-5] == 0xe8)
        return true;
    for (const uint8_t *at = before; at < end - 1; at++)
        if (at[0] == 0xff && (at[1] & 0x38) == 0x10)
            return true;
    return false;
}

/* Assembly code jumps with other things on top of its stack, and a breakpoint must not land inside an instruction. */
static bool is_return_address(struct firing *firing, uint64_t address)
{
    struct guest_view *const view = &firing->view;
    const struct guest_module *const module = guest_module_with_code(view->guest, address);
    if (!module) /* a kernel may also run code that it has generated */
        return view->guest->os->programs && !guest_is_user_address(view->guest, address) &&
               vcpu_may_execute(view->cpu, view_page_table(view), address);
    uint8_t before[LONGEST_CALL];
    struct symbol symbol;
    return (view_read(view, address - sizeof before, before, sizeof before) == sizeof before && follows_call(before)) ||
           (symtab_at(module->symbols, address, &symbol) && symbol.address == address && symbol_is_text(&symbol));
}

/* In generated code only an invisible breakpoint is safe. */
static bool can_be_returned_to(struct firing *firing, uint64_t address)
{
    return is_return_address(firing, address) &&
           (guest_module_with_code(firing->view.guest, address) || !vm_breakpoints_visible(firing->probes->vm));
}

static struct site *return_site(struct firing *firing, uint64_t slot)
{
    struct sites *const sites = firing->probes->sites;
    uint64_t address;
    if (!view_read_u64(&firing->view, slot, &address))
        return NULL;
    struct site *site = map_get(&sites->by_address, address);
    if (unlikely(!site || !site->return_point)) {
        if (!can_be_returned_to(firing, address))
            return NULL;
        site = site_at(sites, address);
        site->return_point = true;
        site_update(site);
    }
    return site->breakpoint ? site : NULL;
}

static bool await_return(struct firing *firing, uint64_t slot, struct awaited_return model)
{
    struct sites *const sites = firing->probes->sites;
    model.site = sites->awaited < MAX_UNDER_WAY ? return_site(firing, slot) : NULL;
    if (!model.site) {
        uint64_t address;
        sites->lost_returns +=
            !model.trap.watch && view_read_u64(&firing->view, slot, &address) && is_return_address(firing, address);
        return false;
    }
    const struct os_threads *const threads = firing->view.guest->os->threads;
    if (unlikely(!sites->watching_exits) && threads) {
        sites->watching_exits = true;
        threads->trap_ends(firing->probes, &(struct trap){on_thread_end, sites, .watch = true});
    }

    struct awaited_return *awaited = sites->spare_returns;
    if (awaited)
        sites->spare_returns = awaited->next;
    else
        awaited = ARENA_NEW(&sites->arena, struct awaited_return);

    const uint64_t stack = slot + sizeof(uint64_t);
    model.thread = view_thread(&firing->view);
    model.next = map_get(&sites->returns, stack);
    *awaited = model;
    map_put(&sites->returns, stack, awaited);
    model.site->awaited++;
    sites->awaited++;
    return true;
}

bool trap_return(struct firing *firing, struct trap trap)
{
    return await_return(firing, firing->view.cpu->gpr[VM_RSP], (struct awaited_return){.trap = trap});
}

bool trap_return_of_exit(struct firing *firing, uint64_t slot, uint64_t offset, struct trap trap)
{
    return await_return(firing, slot, (struct awaited_return){.trap = trap, .of_exit = true, .offset = offset});
}

void returns_arrive(struct site *site, struct firing *firing)
{
    struct sites *const sites = site->sites;
    const uint64_t *const gpr = firing->view.cpu->gpr;
    for (struct awaited_return *next = map_remove(&sites->returns, gpr[VM_RSP]); next;) {
        const struct awaited_return awaited = *next;
        retire(sites, next);
        next = awaited.next;
        if (awaited.site != site)
            continue;
        firing->place = FIRING_JUST_AFTER;
        if (awaited.of_exit)
            firing->args[firing->arg_count++] = awaited.offset;
        firing->args[firing->arg_count++] = gpr[VM_RAX];
        awaited.trap.run(firing, awaited.trap.context, awaited.trap.datum);
        firing_reset(firing);
    }
}

void returns_forget_probes(struct sites *sites)
{
    forget_returns_if(sites, is_of_probe, 0, UINT64_MAX);
}

void returns_forget_into(struct sites *sites, uint64_t start, uint64_t end)
{
    forget_returns_if(sites, leads_into, start, end);
}
