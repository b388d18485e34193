#include "os/linux/read/code.h"

#include "os/linux/read/module.h"
#include "probes/code/function_code.h"

#define LANDING_PAD_SIZE 4
#define FTRACE_SITE_SIZE 5
/* An entry of the exception table has two offsets, each from its own address, and a word for the kernel's handler. */
#define ENTRY_SIZE 12

/* Until the boot has patched it, a test of a CPU feature makes a detour to code at the end of the init text. */
static enum symbol_role role_of(const char *symbol)
{
    return linux_name_in(LINUX_PADDING, symbol)   ? SYMBOL_PADDING
           : linux_name_in(LINUX_LABELS, symbol)  ? SYMBOL_LABEL
           : linux_name_in(LINUX_DETOURS, symbol) ? SYMBOL_DETOUR
                                                  : SYMBOL_ORDINARY;
}

static uint64_t skip_patched_start(struct probes *probes, const struct guest_module *module, uint64_t address)
{
    /* The kernel puts one of these no-ops in the place of an endbr64 that it does not need. */
    static const uint8_t sealed_pads[][LANDING_PAD_SIZE] = {{0x66, 0x0f, 0x1f, 0x00}, {0x0f, 0x1f, 0x40, 0xd6}};
    uint8_t first[LANDING_PAD_SIZE] = {0};
    code_read(probes, address, first, sizeof first);
    for (size_t i = 0; i < ARRAY_LEN(sealed_pads); i++)
        if (memcmp(first, sealed_pads[i], sizeof first) == 0)
            address += LANDING_PAD_SIZE;
    return linux_is_ftrace_site(&probes->guest, module, address) ? address + FTRACE_SITE_SIZE : address;
}

/* ---- Fixups ---- */

static struct fixup fixup_at(const struct guest *guest, uint64_t entry)
{
    int32_t offsets[2] = {0};
    guest_image_read(guest, entry, offsets, sizeof offsets);
    return (struct fixup){entry + offsets[0], entry + sizeof *offsets + offsets[1]};
}

static bool leaves_symbol(const struct symtab *symbols, struct fixup fixup)
{
    struct symbol from, to;
    return symtab_at(symbols, fixup.instruction, &from) && symtab_at(symbols, fixup.target, &to) &&
           from.address != to.address && !strstr(from.name, ".cold") && !strstr(to.name, ".cold");
}

/* The entries of the core's exception table that lead out of their functions, as those of get_user() do. */
static struct fixups find_fixups(struct probes *probes)
{
    struct guest *const guest = &probes->guest;
    const struct linux_finding *const table = linux_find(guest, LINUX_EXCEPTION_TABLE);
    VEC(struct fixup) all = {0};
    struct map shared = {0};
    for (uint64_t at = 0; at + ENTRY_SIZE <= table->size; at += ENTRY_SIZE) {
        VEC_PUSH(&all, fixup_at(guest, table->value + at));
        if (leaves_symbol(guest->symbols, VEC_LAST(&all)))
            map_put(&shared, VEC_LAST(&all).target, probes);
    }

    /* The function just ahead of such a target leaves by it too. */
    size_t count = 0;
    VEC_FOREACH (fixup, &all)
        if (map_get(&shared, fixup->target))
            all.items[count++] = *fixup;
    const struct fixups found = {count ? arena_memdup(&probes->arena, all.items, count * sizeof *all.items) : NULL,
                                 count};
    VEC_FREE(&all);
    map_free(&shared);
    return found;
}

static struct fixups fixups(struct probes *probes)
{
    struct linux_state *const state = linux_of(&probes->guest);
    if (!state->fixups) {
        state->fixups = ARENA_NEW(&probes->arena, struct fixups);
        *state->fixups = find_fixups(probes);
    }
    return *state->fixups;
}

/* The function's first argument points at the registers of the fault. */
TRAP(on_fixup)
{
    const struct trap *const trap = context;
    struct guest_regs regs;
    if (view_read(&firing->view, trap_argument(firing, 0), &regs, sizeof regs) != sizeof regs)
        return;
    firing->args[0] = regs.ip;
    firing->args[1] = regs.sp;
    trap->run(firing, trap->context, trap->datum);
}

static void trap_fixups(struct probes *probes, const struct trap *trap)
{
    void *const kept = arena_memdup(&probes->arena, trap, sizeof *trap);
    linux_trap(probes, LINUX_FN_FIXUP, (struct trap){on_fixup, kept, .watch = trap->watch});
}

const struct os_code linux_code = {
    .role_of = role_of,
    .skip_patched_start = skip_patched_start,
    .fixups = fixups,
    .trap_fixups = trap_fixups,
};
