#include "probes/fixups.h"

/* Two offsets, each from its own address, and a word for the kernel's handler. */
#define ENTRY_SIZE 12

static uint64_t relative_at(const struct elf_section *table, size_t at)
{
    return table->address + at + (int32_t)load_u32(table->contents.data + at);
}

static struct fixup fixup_at(const struct elf_section *table, size_t at)
{
    return (struct fixup){relative_at(table, at), relative_at(table, at + sizeof(int32_t))};
}

static bool leaves_symbol(const struct symtab *symbols, struct fixup fixup)
{
    struct symbol from, to;
    return symtab_at(symbols, fixup.instruction, &from) && symtab_at(symbols, fixup.target, &to) &&
           from.address != to.address && !strstr(from.name, ".cold") && !strstr(to.name, ".cold");
}

const struct far_fixups *far_fixups(struct probes *probes)
{
    if (probes->far_fixups)
        return probes->far_fixups;
    const struct elf_section *const table = elf_section_named(kernel_elf(probes->guest.kernel), "__ex_table");
    const size_t size = table ? table->contents.size / ENTRY_SIZE * ENTRY_SIZE : 0;
    struct map shared = {0};
    for (size_t at = 0; at < size; at += ENTRY_SIZE)
        if (leaves_symbol(probes->guest.symbols, fixup_at(table, at)))
            map_put(&shared, fixup_at(table, at).target, probes);

    /* The function just ahead of such a target leaves by it too. */
    VEC(struct fixup) found = {0};
    for (size_t at = 0; at < size; at += ENTRY_SIZE)
        if (map_get(&shared, fixup_at(table, at).target))
            VEC_PUSH(&found, fixup_at(table, at));
    struct far_fixups *const fixups = ARENA_NEW(&probes->arena, struct far_fixups);
    if (found.count)
        *fixups = (struct far_fixups){arena_memdup(&probes->arena, found.items, found.count * sizeof *found.items),
                                      found.count};
    VEC_FREE(&found);
    map_free(&shared);
    return probes->far_fixups = fixups;
}
