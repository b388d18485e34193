/* The names of the programs that BPF has compiled. The kernel lists those that are loaded, and we keep the others. */
#include "os/linux/watch/watches.h"

#define MAX_PROGRAMS 65536
#define MAX_NAME_SIZE 512

static struct bpf_program read_program(struct probes *probes, struct guest_view *view, uint64_t record)
{
    char name[MAX_NAME_SIZE] = "";
    view_read_string(view, record + linux_offset(view->guest, LINUX_BPF_NAME), name, sizeof name);
    return (struct bpf_program){linux_get(view, record, LINUX_BPF_START), linux_get(view, record, LINUX_BPF_END),
                                probes_intern(probes, name)};
}

TRAP(on_removal)
{
    struct linux_state *const state = linux_of(firing->view.guest);
    if (state->removed_programs.count < MAX_PROGRAMS && linux_supports(firing->view.guest, LINUX_BPF_NAMES))
        VEC_PUSH(&state->removed_programs, read_program(firing->probes, &firing->view, trap_argument(firing, 0)));
}

void bpf_attach(struct probes *probes)
{
    linux_trap(probes, LINUX_FN_BPF_REMOVAL, (struct trap){on_removal, .watch = true});
}

static uint64_t listed_record(struct guest_view *view, uint64_t address)
{
    const uint64_t head = linux_fact(view->guest, LINUX_BPF_LIST)->value;
    uint64_t link = head, record;
    for (uint32_t i = 0; i < MAX_PROGRAMS && (record = linux_next_entry(view, head, &link, LINUX_BPF_NEXT)); i++)
        if (address >= linux_get(view, record, LINUX_BPF_START) && address < linux_get(view, record, LINUX_BPF_END))
            return record;
    return 0;
}

/* Records do not say when they were made, so an address that several programs have had gets all their names. */
static void add_name(struct probes_symbol *symbol, struct text *names, struct bpf_program program)
{
    if (!strstr(text_string(names), program.name))
        text_printf(names, "%s%s", names->length ? " or " : "", program.name);
    symbol->start = MAX(symbol->start, program.start);
}

struct probes_symbol bpf_symbol(struct probes *probes, uint64_t address)
{
    const struct linux_state *const state = linux_of(&probes->guest);
    struct probes_symbol symbol = {0};
    AUTO_TEXT struct text names = {0};
    if (!probes->vm || !is_kernel_address(address) || !linux_supports(&probes->guest, LINUX_BPF_NAMES))
        return symbol;
    struct guest_view view = view_of(&probes->guest, probes->cpu);
    const uint64_t record = listed_record(&view, address);
    if (record)
        add_name(&symbol, &names, read_program(probes, &view, record));
    if (state->removed_programs.count == MAX_PROGRAMS)
        return (struct probes_symbol){0};
    for (size_t i = state->removed_programs.count; i-- > 0 && names.length < MAX_NAME_SIZE;)
        if (address >= state->removed_programs.items[i].start && address < state->removed_programs.items[i].end)
            add_name(&symbol, &names, state->removed_programs.items[i]);
    return names.length ? (struct probes_symbol){"bpf", probes_intern(probes, names.data), .start = symbol.start}
                        : symbol;
}
