/* watch:::read and watch:::write fire after an access to a range that the script has named with watch(). */
#include "probes/providers/watch.h"

#include <xxhash.h>

#include "probes/code/function_code.h"
#include "probes/traps/traps.h"
#include "vmm/debugging.h"
#include "vmm/x86.h"

#define MAX_RANGE_SIZE (8 * GIB)

enum {
    WATCH_READ_ID = FIRST_WATCH_ID,
    WATCH_WRITE_ID,
};

struct watched_range {
    struct probes *probes;
    struct vm_watch_request request;
    struct vm_watchpoint *watchpoint;
};

struct watched_ranges {
    struct map by_key;
    bool follows_processes;
};

static void provide(struct probes *probes, const struct probe_pattern *pattern)
{
    probe_offer(probes, pattern,
                &(struct probe){{WATCH_READ_ID, "watch", "", "", "read"}, .provider = &watch_provider});
    probe_offer(probes, pattern,
                &(struct probe){{WATCH_WRITE_ID, "watch", "", "", "write"}, .provider = &watch_provider});
}

/* A script that says only `read` or `:::write` means another provider's. */
static bool matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    return *pattern->provider && pattern_matches(pattern, &probe->info);
}

static struct probe *enabled_probe(struct probes *probes, uint32_t id)
{
    struct probe *const probe = map_get(&probes->by_id, id);
    return probe && probe->clauses ? probe : NULL;
}

/* ---- Hits ---- */

/* A processor traps after the access, and says only where it goes on. Returns 0 if the way there is not plain. */
static uint64_t instruction_before(struct firing *firing)
{
    const struct guest_regs regs = guest_regs_of(firing->view.cpu);
    const struct probes_symbol function =
        guest_is_user_address(firing->view.guest, regs.ip)
            ? probes_user_symbol(firing->probes, firing->view.guest->os->programs->space(firing), regs.ip)
            : probes_kernel_symbol(firing->probes, regs.ip);
    if (regs.flags & RFLAGS_RF) /* a string instruction has more rounds to go */
        return regs.ip;
    if (!function.name || regs.ip - function.start > MAX_FUNCTION_SIZE)
        return 0;
    AUTO_FREE uint8_t *code = must_malloc(regs.ip - function.start + 1);
    const size_t size = firing_read(firing, function.start, code, regs.ip - function.start);
    struct instruction insn = {.flow = FLOW_TRAP};
    for (size_t at = 0; at < size; at += insn.size)
        if (!decode_instruction((struct span){code + at, size - at}, function.start + at, &insn))
            return 0;
    return insn.flow == FLOW_NEXT && insn.address + insn.size == regs.ip ? insn.address : 0;
}

static void on_access(void *context, const struct vm_access *access)
{
    const struct watched_range *const range = context;
    struct probe *const probe = enabled_probe(range->probes, access->write ? WATCH_WRITE_ID : WATCH_READ_ID);
    struct firing firing;
    if (!probe || !probe->planted)
        return;
    firing_init(&firing, range->probes, access->cpu);
    firing.place = access->by_device ? FIRING_OF_DEVICE : FIRING_PAST_ACCESS;
    firing.pc = access->pc || access->by_device ? access->pc : instruction_before(&firing);
    PROBE_FIRE(probe, &firing, access->address, access->size, access->before, access->after, range->request.address);
}

/* ---- Ranges ---- */

static uint64_t key_of(struct firing *firing, uint64_t address)
{
    const uint64_t parts[] = {address,
                              guest_is_user_address(firing->view.guest, address) ? view_page_table(&firing->view) : 0};
    return XXH3_64bits(parts, sizeof parts);
}

static void drop_range(struct watched_range *range)
{
    if (range && range->watchpoint)
        vm_watchpoint_clear(range->probes->vm, range->watchpoint);
    free(range);
}

void watch_free_ranges(struct watched_ranges *ranges)
{
    if (!ranges)
        return;
    MAP_FOREACH (entry, &ranges->by_key)
        drop_range(entry->value);
    map_free(&ranges->by_key);
    free(ranges);
}

TRAP(on_space_end)
{
    struct watched_ranges *const ranges = context;
    VEC(uint64_t) keys = {0};
    MAP_FOREACH (entry, &ranges->by_key)
        if (((const struct watched_range *)entry->value)->request.cr3 == firing->args[0])
            VEC_PUSH(&keys, entry->key);
    VEC_FOREACH (key, &keys)
        drop_range(map_remove(&ranges->by_key, *key));
    VEC_FREE(&keys);
}

static bool set_watchpoint(struct watched_range *range)
{
    struct probes *const probes = range->probes;
    struct error err;
    if (range->watchpoint)
        vm_watchpoint_clear(probes->vm, range->watchpoint);
    range->request.reads = enabled_probe(probes, WATCH_READ_ID);
    range->request.writes = enabled_probe(probes, WATCH_WRITE_ID);
    range->watchpoint = vm_watchpoint_set(probes->vm, &range->request, &err);
    if (!range->watchpoint)
        probes_warn(probes, "a range cannot be watched: %s", err.message);
    return range->watchpoint;
}

/* A page that a process has yet to touch counts as mapped. */
static bool is_mapped(struct firing *firing, uint64_t address, uint64_t size, struct dif_fault *fault)
{
    uint8_t byte;
    for (uint64_t done = 0; done < size; done += VM_PAGE_SIZE - (address + done) % VM_PAGE_SIZE) {
        if (!firing_read(firing, address + done, &byte, sizeof byte)) {
            *fault = (struct dif_fault){DIF_FAULT_BADADDR, address + done};
            probes_warn(firing->probes, "a range cannot be watched: it is not mapped");
            return false;
        }
    }
    return true;
}

bool watch_start(void *context, uint64_t address, uint64_t size, struct dif_fault *fault)
{
    struct firing *const firing = context;
    struct probes *const probes = firing->probes;
    const bool is_user = guest_is_user_address(&probes->guest, address);
    const uint64_t cr3 = is_user ? view_page_table(&firing->view) : view_lasting_page_table(&firing->view);
    if (size > MAX_RANGE_SIZE || !cr3) {
        probes_warn(probes, "a range cannot be watched: %s",
                    cr3 ? "it is over the limit of 8G" : "that needs CONFIG_KALLSYMS_ALL");
        return false;
    }
    if (!is_mapped(firing, address, size, fault))
        return false;

    struct watched_ranges *const ranges = probes->ranges = probes->ranges ?: must_calloc(1, sizeof *probes->ranges);
    if (is_user && !ranges->follows_processes)
        probes->guest.os->programs->trap_space_ends(probes, &(struct trap){on_space_end, ranges, .watch = true});
    ranges->follows_processes |= is_user;
    watch_stop(firing, address);
    struct watched_range *const range = must_malloc(sizeof *range);
    *range = (struct watched_range){probes, .request = {cr3, address, size, .hit = on_access, .context = range}};
    if (!set_watchpoint(range)) {
        free(range);
        return false;
    }
    map_put(&ranges->by_key, key_of(firing, address), range);
    return true;
}

void watch_stop(void *context, uint64_t address)
{
    struct firing *const firing = context;
    if (firing->probes->ranges)
        drop_range(map_remove(&firing->probes->ranges->by_key, key_of(firing, address)));
}

/* A consumer may enable the probe after the range was named. */
static void plant(struct probe *probe)
{
    if (!probe->probes->ranges)
        return;
    MAP_FOREACH (entry, &probe->probes->ranges->by_key) {
        struct watched_range *const range = entry->value;
        if (!(probe->info.id == WATCH_READ_ID ? range->request.reads : range->request.writes))
            set_watchpoint(range);
    }
}

const struct provider watch_provider = {
    .provide = provide,
    .matches = matches,
    .plant = plant,
};
