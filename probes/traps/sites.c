/* Sites: their breakpoints, their lists of traps, and a hit at one. */
#include "probes/traps/sites.h"

#include <inttypes.h>

#include "probes/firing/changes.h"

#define MAX_LIFTS 65536
/* Up to this size a range is walked byte by byte, rather than every site tested. */
#define SHORT_RANGE 4096

static void on_hit(void *context, struct vcpu *cpu);

struct sites *sites_create(struct probes *probes)
{
    struct sites *const sites = must_calloc(1, sizeof *sites);
    sites->probes = probes;
    sites->keeper = probes->config.host ? probes->config.host->sites : sites;
    VEC_PUSH(&sites->keeper->followers, sites);
    return sites;
}

static void free_traps(struct site *site, bool watches_too)
{
    for (struct site_trap **link = &site->traps, *trap; (trap = *link);) {
        if (trap->trap.watch && !watches_too) {
            link = &trap->next;
        } else {
            *link = trap->next;
            trap->next = site->sites->spare_traps;
            site->sites->spare_traps = trap;
        }
    }
}

void sites_destroy(struct sites *sites)
{
    VEC_FOREACH (site, &sites->all)
        if ((*site)->breakpoint)
            vm_breakpoint_clear(sites->probes->vm, (*site)->breakpoint);
    VEC_FREE(&sites->all);
    struct sites *const keeper = sites->keeper;
    for (size_t i = keeper->followers.count; i-- > 0;)
        if (keeper->followers.items[i] == sites)
            keeper->followers.items[i] = keeper->followers.items[--keeper->followers.count];
    VEC_FREE(&sites->followers);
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
    VEC_FOREACH (lift, &sites->keeper->lifts)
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
    if (!site->breakpoint && sites->failures++ == 0)
        sites->first_failure = err;
}

/* Sets or clears the breakpoint, as the site now needs. */
void site_update(struct site *site)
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
    }
}

struct site *site_at(struct sites *sites, uint64_t address)
{
    struct site *site = map_get(&sites->by_address, address);
    if (!site) {
        site = ARENA_NEW(&sites->arena, struct site);
        *site = (struct site){.sites = sites, .address = address};
        map_put(&sites->by_address, address, site);
        VEC_PUSH(&sites->all, site);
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
    VEC_FOREACH (site, &sites->all)
        if ((*site)->address >= start && (*site)->address < end)
            visit(*site);
}

static void follow_lift(struct sites *sites, struct lift lift)
{
    VEC_FOREACH (follower, &sites->followers) {
        (*follower)->probes->cpu = sites->probes->cpu;
        for_sites_in(*follower, lift.start, lift.end, site_update);
    }
}

void sites_lift(struct sites *sites, struct lift lift)
{
    if (sites->lifts.count == MAX_LIFTS)
        return;
    VEC_PUSH(&sites->lifts, lift);
    follow_lift(sites, lift);
}

void sites_lower(struct sites *sites, struct lift lift)
{
    for (size_t i = sites->lifts.count; i-- > 0;) {
        if (memcmp(&sites->lifts.items[i], &lift, sizeof lift) == 0) {
            sites->lifts.items[i] = sites->lifts.items[--sites->lifts.count];
            follow_lift(sites, lift);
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

    struct site_trap *const added = probes->sites->spare_traps ?: ARENA_NEW(&probes->sites->arena, struct site_trap);
    probes->sites->spare_traps = added->next;
    *added = (struct site_trap){*link, trap, order, probes->sites->hit_serial};
    *link = added;
    site_update(site);
}

bool trap_is_planted(struct probes *probes, uint64_t address, struct trap trap)
{
    const struct site *const site = map_get(&probes->sites->by_address, address);
    for (const struct site_trap *each = site ? site->traps : NULL; each; each = each->next)
        if (each->trap.run == trap.run && each->trap.context == trap.context && each->trap.datum == trap.datum)
            return true;
    return false;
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
    if (site->breakpoint && sites->loops.count < MAX_UNDER_WAY)
        map_put(&sites->loops, firing->view.cpu->gpr[VM_RSP], site);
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
        returns_arrive(site, &firing);
    const bool looped = site->loop_head && map_remove(&sites->loops, cpu->gpr[VM_RSP]) == site;

    for (const struct site_trap *trap = site->traps; trap; trap = trap->next) {
        if (unlikely(trap->born == serial || (firing.diversion.is_due && trap->order > TRAP_ENTRY)))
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
    if (unlikely(firing.diversion.is_due))
        firing_divert(&firing);
}

/* ---- Removal ---- */

static void remove_probes(struct site *site)
{
    free_traps(site, false);
    site->return_point = false;
    site_update(site);
}

void sites_remove_probes(struct sites *sites)
{
    for_sites_in(sites, 0, UINT64_MAX, remove_probes);
}

void sites_forget_calls(struct sites *sites)
{
    returns_forget_into(sites, 0, UINT64_MAX);
    map_free(&sites->loops);
}

static void drop(struct site *site)
{
    free_traps(site, true);
    site->return_point = site->loop_head = false;
    site_update(site);
}

void sites_drop(struct sites *sites, uint64_t start, uint64_t end)
{
    returns_forget_into(sites, start, end);
    for_sites_in(sites, start, end, drop);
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
