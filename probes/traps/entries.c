/* Where a function is entered, and its instructions. */
#include "probes/code/function_code.h"
#include "probes/traps/traps.h"
#include "vmm/x86.h"

/* ---- Entries ---- */

static void on_jump_to_body(struct firing *firing, void *context, uint64_t body)
{
    const struct instruction *const jump = context;
    if (jump_is_taken(firing->view.cpu, jump->condition))
        sites_note_loop(firing, body);
}

static bool may_head_loop(struct probes *probes, uint64_t body)
{
    struct instruction first;
    return code_decode(probes, body, &first) && !first.moves_stack;
}

/* If a function starts with a loop, only its first round is an entry. */
static void watch_loops(struct probes *probes, uint64_t address)
{
    struct function_code code;
    code_decode_function(probes, address, &code);
    bool claimed = false;
    VEC_FOREACH (jump, &code.jumps) {
        if (jump->target != code.body || !(claimed = claimed || sites_claim_loop_head(probes->sites, code.body)))
            continue;
        void *const kept = arena_memdup(&probes->arena, jump, sizeof *jump);
        trap_instruction(probes, jump->address, TRAP_LEAVING, (struct trap){on_jump_to_body, kept, code.body, true});
    }
    VEC_FREE(&code.jumps);
}

/* False if no bytes up to `end` would be the distance of a jump to `body`. That takes no decoding. */
static bool may_jump_to(struct probes *probes, uint64_t body, uint64_t end)
{
    uint8_t bytes[VM_PAGE_SIZE];
    const size_t size = end - body;
    if (end <= body || size > sizeof bytes || code_read(probes, body, bytes, size) < size)
        return true;
    for (size_t after = 2; after <= MIN(size, (size_t)-INT8_MIN); after++)
        if (bytes[after - 1] == (uint8_t)-after)
            return true;
    for (const uint8_t *last = bytes; (last = memchr(last, UINT8_MAX, bytes + size - last)); last++)
        if (last >= bytes + sizeof(uint32_t) && load_u32(last - 3) == (uint32_t)(bytes - last - 1))
            return true;
    return false;
}

void trap_entry_sized(struct probes *probes, uint64_t address, uint64_t size, struct trap trap)
{
    if (!guest_module_with_code(&probes->guest, address))
        return;
    const uint64_t body = code_body(probes, address);
    trap_instruction(probes, body, TRAP_ENTRY, trap);
    if (may_head_loop(probes, body) && may_jump_to(probes, body, address + size))
        watch_loops(probes, address);
}

void trap_entry(struct probes *probes, uint64_t address, struct trap trap)
{
    trap_entry_sized(probes, address, 0, trap);
}

bool trap_entry_named(struct probes *probes, const char *name, struct trap trap)
{
    struct symbol symbol;
    bool found = false;
    for (bool more = symtab_find(probes->guest.symbols, name, &symbol); more;
         more = symtab_find_next(probes->guest.symbols, &symbol)) {
        if (symbol_is_text(&symbol)) {
            trap_entry(probes, symbol.address, trap);
            found = true;
        }
    }
    return found;
}

/* ---- Instructions ---- */

static bool starts_instruction(struct probes *probes, uint64_t start, uint64_t address)
{
    const size_t wanted = address - start + X86_MAX_INSTRUCTION_LENGTH;
    AUTO_FREE uint8_t *bytes = must_malloc(wanted);
    const size_t size = code_read(probes, start, bytes, wanted);
    size_t at = 0;
    for (struct instruction insn; start + at < address; at += insn.size)
        if (at >= size || !decode_instruction((struct span){bytes + at, size - at}, start + at, &insn))
            return false;
    return start + at == address && at < size && bytes[at] != X86_INT3;
}

/* Linux's return thunks start in the middle of an instruction of the function before them. */
static bool starts_inside_instruction(struct probes *probes, const struct symtab *symbols, uint64_t start)
{
    struct symbol before;
    if (!symtab_at(symbols, start - 1, &before) || start - before.address > MAX_FUNCTION_SIZE)
        return false;
    uint64_t at = before.address;
    struct instruction insn = {0};
    while (at < start && code_decode(probes, at, &insn))
        at += insn.size;
    uint8_t first = 0;
    /* Zeroes between functions are no instruction. */
    return at > start && code_read(probes, insn.address, &first, sizeof first) && first != 0;
}

/* What lies before the body changes no register, so its traps can wait until there. */
void trap_checked_instruction(struct probes *probes, uint64_t address, struct trap trap)
{
    const struct guest_module *const module = guest_module_with_code(&probes->guest, address);
    struct symbol symbol;
    if (!module || !symtab_at(module->symbols, address, &symbol) || address - symbol.address > MAX_FUNCTION_SIZE)
        return;
    const uint64_t body = code_body(probes, symbol.address);
    if (address - symbol.address < X86_MAX_INSTRUCTION_LENGTH && vm_breakpoints_visible(probes->vm) &&
        starts_inside_instruction(probes, module->symbols, symbol.address))
        probes_warn(probes, "the start of %s is not traced: it is part of another instruction too", symbol.name);
    else if (address <= body)
        trap_instruction(probes, body, TRAP_INSTRUCTION, trap);
    else if (!vm_breakpoints_visible(probes->vm) || starts_instruction(probes, body, address))
        trap_instruction(probes, address, TRAP_INSTRUCTION, trap);
}

bool trap_inlined_copies(struct probes *probes, const char *name, bool within_itself, struct trap trap)
{
    const struct symtab *const copies = kernel_inlined_copies(probes->guest.kernel);
    struct symbol copy;
    const bool found = copies && symtab_find(copies, name, &copy);
    for (bool more = found; more; more = symtab_find_next(copies, &copy))
        if (within_itself || !streq(probes_kernel_symbol(probes, copy.address).name ?: "", name))
            trap_checked_instruction(probes, copy.address, trap);
    return found;
}
