#include "base/map.h"
#include "symbols/dwarf/die.h"

#define MAX_NESTING 256

struct finder {
    struct dwarf *dwarf;
    struct map names; /* by the offset of the abstract instance */
    struct symtab_builder copies;
};

static void add_copy(struct finder *finder, struct die *copy)
{
    const uint64_t origin = die_reference(copy, DW_AT_abstract_origin);
    const char *name = map_get(&finder->names, origin);
    if (!name && (name = die_symbol_name(finder->dwarf, copy)))
        map_put(&finder->names, origin, (void *)name);
    const uint64_t address = die_entry_address(copy);
    if (name && address)
        symtab_add(&finder->copies, name, address, 0, 't');
}

static void search(struct finder *finder, struct die *scope, int depth)
{
    DIE_FOREACH (die, finder->dwarf, scope) {
        const uint32_t tag = die_tag(die);
        if (tag == DW_TAG_inlined_subroutine)
            add_copy(finder, die);
        const bool has_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
                              tag == DW_TAG_namespace ||
                              (tag == DW_TAG_subprogram && (die_has(die, DW_AT_low_pc) || die_has(die, DW_AT_ranges)));
        if (has_code && depth < MAX_NESTING)
            search(finder, die, depth + 1);
    }
}

struct symtab *debuginfo_inlined_copies(struct debug_source source)
{
    struct error err;
    struct finder finder = {.dwarf = die_reader_open(source, &err)};
    if (!finder.dwarf)
        return NULL;
    for (struct die *unit; (unit = die_next_unit(finder.dwarf)); die_free(&unit)) {
        search(&finder, unit, 0);
        map_free(&finder.names);
    }
    struct symtab *copies = symtab_build(&finder.copies);
    if (die_reader_close(finder.dwarf, &err))
        return copies;
    symtab_free(copies);
    return NULL;
}
