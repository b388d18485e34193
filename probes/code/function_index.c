#include "probes/code/function_index.h"

#include "base/build_id.h"
#include "probes/code/functions.h"

static enum symbol_sort sort_of(struct probes *probes, const struct symbol *symbol)
{
    const struct symtab *const symbols = probes->guest.symbols;
    char buffer[MAX_FUNCTION_NAME];
    struct copy_walk walk = function_copies(probes, symbols, function_name(symbol->name, buffer));
    struct symbol first, other;
    if (!symbol_is_text(symbol) || !function_next_copy(&walk, &first))
        return SORT_NONE;
    AUTO_FREE char *cold = must_asprintf("%s.cold", symbol->name);
    const bool has_kin =
        symtab_next_copy(symbols, symbol->name, &(struct symbol){0}) || symtab_find(symbols, cold, &other);
    return first.index == symbol->index && !strchr(symbol->name, '.') && !has_kin && !function_next_copy(&walk, &other)
               ? SORT_SOLITARY
               : SORT_UNKNOWN;
}

const uint8_t *function_index(struct probes *probes)
{
    if (probes->function_index)
        return probes->function_index;
    const struct symtab *const symbols = probes->guest.symbols;
    const uint32_t count = symtab_count(symbols);
    uint8_t *const sorts = arena_alloc(&probes->arena, count);
    struct cache_key key = kernel_cache_key(probes->guest.kernel, "functions");
    struct cache_entry entry = {0};
    cache_key_add_string(&key, build_id_probes);

    if (cache_open(&key, &entry) && entry.contents.size == count) {
        memcpy(sorts, entry.contents.data, count);
    } else {
        for (uint32_t i = 0; i < count; i++) {
            const struct symbol symbol = symtab_get(symbols, i);
            sorts[i] = sort_of(probes, &symbol);
        }
        cache_store(&key, &(struct span){sorts, count}, 1);
    }
    cache_close(&entry);
    return probes->function_index = sorts;
}
