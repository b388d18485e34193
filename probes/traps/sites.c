#include "probes/traps/traps.h"

#include <inttypes.h>

#define MAX_AWAITED_RETURNS (UINT32_C(1) << 20)
#define MAX_LIFTS 65536
/* Up to this size a range is walked byte by byte, rather than every site tested. */
#define SHORT_RANGE 4096
#define LONGEST_CALL 7

struct site_trap {
    struct site_trap *next;
    struct trap trap;
    enum trap_order order;
    uint64_t born; /* the hit during which it was added */
};

/* Sites are freed with their table only, so a hit may change any of them. */
struct site {
    struct sites *sites;
    uint64_t address;
    struct vm_breakpoint *breakpoint;
    struct site_trap *traps;
    uint32_t awaited;  /* returns to this address that are waited for */
    bool return_point; /* it stays planted between those, as planting costs more than a hit */
    bool loop_head;
    bool was_lifted;
};

/* Those with one stack pointer form a list, the innermost first: a chain of tail calls ends in one return. */
struct awaited_return {
    struct awaited_return *next;
    struct site *site;
    uint64_t task;
    struct trap trap;
    bool of_exit;
    uint64_t offset;
};

struct sites {
    struct probes *probes;
    struct arena arena;
    struct map by_address;
    size_t planted;
    uint64_t hit_serial;
    VEC(struct lift) lifts;
    struct map loops; /* stack pointer -> the loop head that is being jumped to */

    struct map returns; /* stack pointer after the return -> struct awaited_return */
    struct awaited_return *spare_returns;
    uint32_t awaited;
    bool watching_exits;

    uint64_t failures, lifted, lost_returns;
    struct error first_failure;
};

static void on_hit(void *context, struct vcpu *cpu);

struct sites *sites_create(struct probes *probes)
{
    struct sites *const sites = must_calloc(1, sizeof *sites);
    sites->probes = probes;
    return sites;
}

static void free_traps(struct site *site, bool watches_too)
{
    for (struct site_trap **link = &site->traps, *trap; (trap = *link);) {
        if (trap->trap.watch && !watches_too) {
            link = &trap->next;
        } else {
            *link = trap->next;
            free(trap);
        }
    }
}

void sites_destroy(struct sites *sites)
{
    MAP_FOREACH (entry, &sites->by_address) {
        struct site *const site = entry->value;
        free_traps(site, true);
        if (site->breakpoint)
            vm_breakpoint_clear(sites->probes->vm, site->breakpoint);
    }
    map_free(&sites->by_address);
    map_free(&sites->loops);
    map_free(&sites->returns);
    VEC_FREE(&sites->lifts);
    arena_free(&sites->arena);
    free(sites);
}

/* ---- Breakpoints ---- */

static bool is_lifted(const struct sites *sites, uint64_t address)
{
    VEC_FOREACH (lift, &sites->lifts)
        if (address >= lift->start && address < lift->end && address != lift->spared)
            return true;
    return false;
}

static bool has_probe(const struct site *site)
{
    for (const struct site_trap *trap = site->traps; trap; trap = trap->next)
        if (!trap->trap.watch)
            return true;
    return false;
}

static void set_breakpoint(struct site *site)
{
    struct sites *const sites = site->sites;
    struct probes *const probes = sites->probes;
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    struct error err;
    site->breakpoint = vm_breakpoint_set(probes->vm, view_page_table(&view), site->address, on_hit, site, &err);
    if (site->breakpoint)
        sites->planted++;
    else if (sites->failures++ == 0)
        sites->first_failure = err;
}

/* Sets or clears the breakpoint, as the site now needs. */
static void update(struct site *site)
{
    struct sites *const sites = site->sites;
    bool wanted = site->traps || site->return_point || site->awaited;
    if (wanted && is_lifted(sites, site->address)) {
        wanted = false;
        if (!site->was_lifted && has_probe(site)) {
            site->was_lifted = true;
            sites->lifted++;
        }
    }
    if (wanted && !site->breakpoint) {
        set_breakpoint(site);
    } else if (!wanted && site->breakpoint) {
        vm_breakpoint_clear(sites->probes->vm, site->breakpoint);
        site->breakpoint = NULL;
        sites->planted--;
    }
}

static struct site *site_at(struct sites *sites, uint64_t address)
{
    struct site *site = map_get(&sites->by_address, address);
    if (!site) {
        site = ARENA_NEW(&sites->arena, struct site);
        *site = (struct site){.sites = sites, .address = address};
        map_put(&sites->by_address, address, site);
    }
    return site;
}

static void for_sites_in(struct sites *sites, uint64_t start, uint64_t end, void (*visit)(struct site *))
{
    if (end - start <= SHORT_RANGE) {
        for (uint64_t address = start; address < end; address++) {
            struct site *const site = map_get(&sites->by_address, address);
            if (site)
                visit(site);
        }
        return;
    }
    MAP_FOREACH (entry, &sites->by_address)
        if (entry->key >= start && entry->key < end)
            visit(entry->value);
}

void sites_lift(struct sites *sites, struct lift lift)
{
    if (sites->lifts.count == MAX_LIFTS)
        return;
    VEC_PUSH(&sites->lifts, lift);
    for_sites_in(sites, lift.start, lift.end, update);
}

void sites_lower(struct sites *sites, struct lift lift)
{
    for (size_t i = sites->lifts.count; i-- > 0;) {
        if (memcmp(&sites->lifts.items[i], &lift, sizeof lift) == 0) {
            sites->lifts.items[i] = sites->lifts.items[--sites->lifts.count];
            for_sites_in(sites, lift.start, lift.end, update);
            return;
        }
    }
}

/* ---- Traps ---- */

void trap_instruction(struct probes *probes, uint64_t address, enum trap_order order, struct trap trap)
{
    if (!guest_module_with_code(&probes->guest, address))
        return;
    struct site *const site = site_at(probes->sites, address);
    struct site_trap **link = &site->traps;
    while (*link && (*link)->order <= order)
        link = &(*link)->next;

    struct site_trap *const added = must_malloc(sizeof *added);
    *added = (struct site_trap){*link, trap, order, probes->sites->hit_serial};
    *link = added;
    update(site);
}

bool sites_claim_loop_head(struct sites *sites, uint64_t head)
{
    struct site *const site = site_at(sites, head);
    const bool first = !site->loop_head;
    site->loop_head = true;
    return first;
}

void sites_note_loop(struct firing *firing, uint64_t head)
{
    struct sites *const sites = firing->probes->sites;
    struct site *const site = site_at(sites, head);
    if (site->breakpoint && sites->loops.count < MAX_AWAITED_RETURNS)
        map_put(&sites->loops, firing->view.cpu->gpr[VM_RSP], site);
}

/* ---- Returns ---- */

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

static bool is_of_task(const struct awaited_return *awaited, uint64_t task, __attribute__((unused)) uint64_t unused)
{
    return awaited->task == task;
}

static bool leads_into(const struct awaited_return *awaited, uint64_t start, uint64_t end)
{
    return awaited->site->address >= start && awaited->site->address < end;
}

static bool is_of_probe(const struct awaited_return *awaited, uint64_t start, uint64_t end)
{
    return !awaited->trap.watch && leads_into(awaited, start, end);
}

/* Its calls never return, and the next task on that stack must not be taken for them. */
TRAP(on_task_exit)
{
    forget_returns_if(context, is_of_task, linux_current(&firing->view), 0);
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
static bool can_be_returned_to(struct firing *firing, uint64_t address)
{
    struct probes *const probes = firing->probes;
    const struct guest_module *const module = guest_module_with_code(&probes->guest, address);
    if (!module)
        return is_kernel_address(address) && !vm_breakpoints_visible(probes->vm);
    uint8_t before[LONGEST_CALL];
    struct symbol symbol;
    return (view_read(&firing->view, address - sizeof before, before, sizeof before) == sizeof before &&
            follows_call(before)) ||
           (symtab_at(module->symbols, address, &symbol) && symbol.address == address && symbol_is_text(&symbol));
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
        update(site);
    }
    return site->breakpoint ? site : NULL;
}

static bool await_return(struct firing *firing, uint64_t slot, struct awaited_return model)
{
    struct sites *const sites = firing->probes->sites;
    model.site = sites->awaited < MAX_AWAITED_RETURNS ? return_site(firing, slot) : NULL;
    if (!model.site) {
        sites->lost_returns += !model.trap.watch;
        return false;
    }
    if (unlikely(!sites->watching_exits)) {
        sites->watching_exits = true;
        trap_entry_named(firing->probes, "do_task_dead", (struct trap){on_task_exit, sites, .watch = true});
    }

    struct awaited_return *awaited = sites->spare_returns;
    if (awaited)
        sites->spare_returns = awaited->next;
    else
        awaited = ARENA_NEW(&sites->arena, struct awaited_return);

    const uint64_t stack = slot + sizeof(uint64_t);
    model.task = linux_current(&firing->view);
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

static void run_returns(struct site *site, struct firing *firing)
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

/* ---- Hits ---- */

static void on_hit(void *context, struct vcpu *cpu)
{
    struct site *const site = context;
    struct sites *const sites = site->sites;
    const uint64_t serial = ++sites->hit_serial;
    struct firing firing;
    firing_init(&firing, sites->probes, cpu);

    if (site->awaited)
        run_returns(site, &firing);
    const bool looped = site->loop_head && map_remove(&sites->loops, cpu->gpr[VM_RSP]) == site;

    for (const struct site_trap *trap = site->traps; trap; trap = trap->next) {
        if (unlikely(trap->born == serial))
            continue;
        if (trap->order == TRAP_ENTRY) {
            if (looped)
                continue;
            firing.place = FIRING_AT_EDGE;
            firing.arg_source = ARGS_OF_CALL;
        }
        trap->trap.run(&firing, trap->trap.context, trap->trap.datum);
        firing_reset(&firing);
    }
}

/* ---- Removal ---- */

static void remove_probes(struct site *site)
{
    free_traps(site, false);
    site->return_point = false;
    update(site);
}

void sites_remove_probes(struct sites *sites)
{
    for_sites_in(sites, 0, UINT64_MAX, remove_probes);
}

void sites_forget_returns(struct sites *sites)
{
    forget_returns_if(sites, is_of_probe, 0, UINT64_MAX);
}

static void drop(struct site *site)
{
    free_traps(site, true);
    site->return_point = site->loop_head = false;
    update(site);
}

void sites_drop(struct sites *sites, uint64_t start, uint64_t end)
{
    forget_returns_if(sites, leads_into, start, end);
    for_sites_in(sites, start, end, drop);
}

size_t sites_count(const struct sites *sites)
{
    return sites->planted;
}

void sites_report(struct sites *sites)
{
    if (sites->failures)
        probes_warn(sites->probes, "%" PRIu64 " probe sites could not be trapped: %s", sites->failures,
                    sites->first_failure.message);
    if (sites->lifted)
        probes_warn(sites->probes, "%" PRIu64 " probe sites were lifted, and silent, while the kernel patched its text",
                    sites->lifted);
    if (sites->lost_returns)
        probes_warn(sites->probes, "%" PRIu64 " returns were missed: their return address could not be trapped",
                    sites->lost_returns);
}
