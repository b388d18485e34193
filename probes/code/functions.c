#include "probes/code/functions.h"

#include <stdio.h>

struct clone {
    const struct clone *next;
    uint32_t index;
};

struct function_index {
    struct map tables; /* symtab -> struct map of name -> struct clone */
    struct arena arena;
};

struct function_index *function_index_create(void)
{
    return must_calloc(1, sizeof(struct function_index));
}

void function_index_destroy(struct function_index *index)
{
    MAP_FOREACH (entry, &index->tables)
        map_free(entry->value);
    map_free(&index->tables);
    arena_free(&index->arena);
    free(index);
}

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

static const struct map *clones_of(struct function_index *index, const struct symtab *symbols)
{
    struct map *clones = map_get(&index->tables, (uintptr_t)symbols);
    if (clones)
        return clones;
    clones = ARENA_NEW(&index->arena, struct map);
    map_put(&index->tables, (uintptr_t)symbols, clones);
    for (uint32_t i = symtab_count(symbols); i-- > 0;) {
        const struct symbol symbol = symtab_get(symbols, i);
        char buffer[MAX_FUNCTION_NAME];
        if (!symbol_is_text(&symbol) || function_name(symbol.name, buffer) != buffer || strstr(symbol.name, ".cold"))
            continue;
        struct clone *const clone = ARENA_NEW(&index->arena, struct clone);
        *clone = (struct clone){map_get_name(clones, buffer), i};
        map_put_name(clones, arena_strdup(&index->arena, buffer), clone);
    }
    return clones;
}

struct copy_walk function_copies(struct probes *probes, const struct symtab *symbols, const char *name)
{
    struct copy_walk walk = {probes, symbols, .clone = map_get_name(clones_of(probes->functions, symbols), name)};
    char buffer[MAX_FUNCTION_NAME];
    walk.has_plain = function_name(name, buffer) == name && symtab_find(symbols, name, &walk.plain);
    return walk;
}

bool function_next_copy(struct copy_walk *walk, struct symbol *symbol)
{
    do {
        if (walk->has_plain) {
            *symbol = walk->plain;
            walk->has_plain = symtab_find_next(walk->symbols, &walk->plain);
        } else if (walk->clone) {
            *symbol = symtab_get(walk->symbols, walk->clone->index);
            walk->clone = walk->clone->next;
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
