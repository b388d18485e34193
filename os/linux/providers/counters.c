#include "os/linux/providers/counters.h"

#include "probes/code/function_code.h"
#include "vmm/emu/decode.h"

#define MAX_NAMESPACES 65536
#define MAX_TEXT_SIZE (256 * MIB)
/* An immediate may follow a displacement, which counts from the instruction's end. */
#define MAX_IMMEDIATE_SIZE 4

struct increment {
    struct increment *next;
    uint64_t address;
    struct insn insn;
};

/* Those of the core kernel that may be for one array. */
struct increment_list {
    struct increment_list *next;
    enum linux_fact array;
    struct increment *first;
};

static bool is_of_namespace(enum linux_fact array)
{
    return array != LINUX_VM_EVENTS;
}

/* ---- Finding the instructions ---- */

struct increment_search {
    struct probes *probes;
    const struct guest_module *module;
    enum linux_fact array;
    struct increment *found;
};

/* The counters of ICMP's types alone are shared among the CPUs. */
static bool may_count(const struct insn *insn, enum linux_fact array)
{
    return (insn->op == OP_INC || insn->op == OP_ADD) && insn->dst == OPERAND_MEMORY &&
           insn->size == sizeof(uint64_t) && (insn->segment == SEG_GS) == (array != LINUX_MIB_ICMP_TYPES);
}

static void search_function(struct increment_search *search, const struct symbol *function)
{
    const size_t room = MIN(function->size, MAX_FUNCTION_SIZE);
    AUTO_FREE uint8_t *code = must_malloc(room + 1);
    const size_t size = code_read(search->probes, function->address, code, room);
    struct insn insn;
    for (size_t at = 0; at < size && insn_decode(code + at, size - at, function->address + at, sizeof at, &insn);
         at += insn.length)
        if (may_count(&insn, search->array))
            search->found =
                arena_memdup(&search->probes->arena, &(struct increment){search->found, function->address + at, insn},
                             sizeof *search->found);
}

/* Whether these four bytes may be the operand by which code gets at the array. */
static bool may_refer(const struct linux_finding *array, bool is_member, uint64_t address, int32_t operand)
{
    if (is_member)
        return (uint64_t)operand == array->value;
    const uint64_t relative = address + sizeof operand + operand + MAX_IMMEDIATE_SIZE;
    return operand - array->value < array->size || relative - array->value < array->size + MAX_IMMEDIATE_SIZE;
}

static void search_region(struct increment_search *search, const struct guest_region *region, struct map *searched)
{
    struct linux_finding array = *linux_fact(&search->probes->guest, search->array);
    const bool is_member = is_of_namespace(search->array);
    if (!is_member)
        array.size = linux_fact(&search->probes->guest, LINUX_VM_EVENTS_SIZE)->value;
    const size_t room = MIN(region->end - region->start, MAX_TEXT_SIZE);
    AUTO_FREE uint8_t *text = must_malloc(room + 1);
    const size_t size = code_read(search->probes, region->start, text, room);
    for (size_t at = 0; at + sizeof(int32_t) <= size; at++) {
        struct symbol parts[2];
        if (!may_refer(&array, is_member, region->start + at, (int32_t)load_u32(text + at)) ||
            !symtab_at(search->module->symbols, region->start + at, parts) || !symbol_is_text(parts))
            continue;
        AUTO_FREE char *cold = must_asprintf("%s.cold", parts->name);
        for (size_t i = 0, count = 1 + symtab_find(search->module->symbols, cold, &parts[1]); i < count; i++) {
            if (!map_get(searched, parts[i].address))
                search_function(search, &parts[i]);
            map_put(searched, parts[i].address, search);
        }
    }
}

static const struct increment *increments_of(struct probes *probes, const struct guest_module *module,
                                             enum linux_fact array)
{
    struct increment_list **const lists = &linux_of(&probes->guest)->increments;
    const bool is_core = module == probes->guest.core;
    for (const struct increment_list *list = *lists; list && is_core; list = list->next)
        if (list->array == array)
            return list->first;

    struct increment_search search = {probes, module, array, NULL};
    struct map searched = {0};
    for (size_t i = 0; i < module->region_count; i++)
        if (!module->regions[i].init)
            search_region(&search, &module->regions[i], &searched);
    map_free(&searched);
    if (is_core)
        *lists = arena_memdup(&probes->arena, &(struct increment_list){*lists, array, search.found}, sizeof **lists);
    return search.found;
}

/* ---- Hits ---- */

struct counter_site {
    struct probe *probe;
    const struct insn *insn;
    enum linux_fact array;
};

static bool is_array_of_a_namespace(struct guest_view *view, enum linux_fact member, uint64_t address)
{
    const uint64_t head = linux_fact(view->guest, LINUX_NET_LIST)->value;
    uint64_t link = head, net;
    for (uint32_t i = 0; i < MAX_NAMESPACES && (net = linux_next_entry(view, head, &link, LINUX_NET_NEXT)); i++)
        if (linux_get(view, net, member) == address)
            return true;
    return false;
}

static uint64_t register_value(const struct firing *firing, uint8_t operand)
{
    return operand == OPERAND_NONE ? 0 : firing->view.cpu->gpr[operand];
}

/* `datum` is the counter's offset in its array. */
TRAP(on_increment)
{
    const struct counter_site *const site = context;
    const struct insn *const insn = site->insn;
    const uint64_t array =
        register_value(firing, insn->base) + (register_value(firing, insn->index) << insn->scale) + insn->disp - datum;
    const uint64_t amount = insn->op == OP_INC               ? 1
                            : insn->src == OPERAND_IMMEDIATE ? insn->imm
                                                             : register_value(firing, insn->src);
    if (amount && (is_of_namespace(site->array) ? is_array_of_a_namespace(&firing->view, site->array, array)
                                                : array == linux_offset(firing->view.guest, site->array)))
        PROBE_FIRE(site->probe, firing, amount);
}

bool counter_trap(struct probe *probe, const struct counter *counter, const struct guest_module *module)
{
    struct probes *const probes = probe->probes;
    struct guest *const guest = &probes->guest;
    if (!linux_has(guest, counter->array) || (counter->index && !linux_has(guest, counter->index)))
        return false;
    const uint64_t index = (counter->index ? linux_fact(guest, counter->index)->value : 0) + counter->number;
    const uint64_t offset = index * sizeof(uint64_t);
    for (const struct increment *each = increments_of(probes, module, counter->array); each; each = each->next) {
        const struct counter_site site = {probe, &each->insn, counter->array};
        const bool is_fixed = each->insn.base == OPERAND_NONE && each->insn.index == OPERAND_NONE;
        if (!is_fixed || (!is_of_namespace(site.array) && each->insn.disp - offset == linux_offset(guest, site.array)))
            trap_checked_instruction(
                probes, each->address,
                (struct trap){on_increment, arena_memdup(&probes->arena, &site, sizeof site), .datum = offset});
    }
    return true;
}
