#include "probes/code/functions.h"

#include <stdio.h>

/* Where the unwind table has a rule, it tells whether a return address is on top of the stack. */
static bool is_called(struct probes *probes, uint64_t address)
{
    const struct orc_table *const table = kernel_orc(probes->guest.kernel);
    struct orc_rule rule;
    return !table || !orc_find(table, address, &rule) || rule.frame == ORC_FRAME_UNDEFINED ||
           (rule.frame == ORC_FRAME_CALL && rule.sp_base == ORC_BASE_SP && rule.sp_offset == sizeof address);
}

enum symbol_role function_symbol_role(const struct probes *probes, const char *name)
{
    return probes->guest.os->code ? probes->guest.os->code->role_of(name) : SYMBOL_ORDINARY;
}

bool function_starts_at(struct probes *probes, const struct symtab *symbols, const struct symbol *symbol)
{
    if (!symbol_is_text(symbol) || symbol->name[0] == '.' || strstr(symbol->name, ".cold") ||
        function_symbol_role(probes, symbol->name) != SYMBOL_ORDINARY)
        return false;
    return symbols != probes->guest.symbols ||
           (guest_module_region_at(probes->guest.core, symbol->address) && is_called(probes, symbol->address));
}

const char *function_name(const char *symbol, char buffer[MAX_FUNCTION_NAME])
{
    const char *const dot = strchr(symbol, '.');
    if (!dot || strstr(dot, ".part."))
        return symbol;
    snprintf(buffer, MAX_FUNCTION_NAME, "%.*s", (int)(dot - symbol), symbol);
    return buffer;
}

struct copy_walk function_copies(struct probes *probes, const struct symtab *symbols, const char *name)
{
    struct copy_walk walk = {probes, symbols, .name = name};
    char buffer[MAX_FUNCTION_NAME];
    walk.has_plain = function_name(name, buffer) == name && symtab_find(symbols, name, &walk.plain);
    return walk;
}

static bool next_clone(struct copy_walk *walk)
{
    char buffer[MAX_FUNCTION_NAME];
    while (symtab_next_copy(walk->symbols, walk->name, &walk->clone))
        if (function_name(walk->clone.name, buffer) == buffer)
            return true;
    return false;
}

bool function_next_copy(struct copy_walk *walk, struct symbol *symbol)
{
    do {
        if (walk->has_plain) {
            *symbol = walk->plain;
            walk->has_plain = symtab_find_next(walk->symbols, &walk->plain);
        } else if (next_clone(walk)) {
            *symbol = walk->clone;
        } else {
            return false;
        }
    } while (!function_starts_at(walk->probes, walk->symbols, symbol));
    return true;
}

bool trap_entry_of_copies(struct probes *probes, const char *name, struct trap trap)
{
    bool found = false;
    struct symbol copy;
    for (struct copy_walk walk = function_copies(probes, probes->guest.symbols, name); function_next_copy(&walk, &copy);
         found = true)
        trap_entry(probes, copy.address, trap);
    return found;
}
