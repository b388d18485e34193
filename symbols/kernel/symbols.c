#include "symbols/kernel/symbols.h"

#include <ctype.h>

#include "symbols/kernel/kallsyms.h"

void kernel_symbols_add(struct symtab_builder *builder, const struct symbol *symbol)
{
    const char *const suffix = strstr(symbol->name, ".llvm.");
    AUTO_FREE char *plain = suffix ? must_asprintf("%.*s", (int)(suffix - symbol->name), symbol->name) : NULL;
    symtab_add(builder, plain ?: symbol->name, symbol->address, symbol->size, symbol->kind);
}

/* Linux's two ranges of code, each with the symbol at its end. They are 0 for another kernel. */
struct text_ranges {
    uint64_t start, end, init_start, init_end;
};

static struct text_ranges text_ranges_of(const struct symtab *symbols)
{
    return (struct text_ranges){symtab_address(symbols, "_stext"), symtab_address(symbols, "_etext"),
                                symtab_address(symbols, "_sinittext"), symtab_address(symbols, "_einittext")};
}

/* One piece of code in .data makes that section executable, and its variables then have the kind of functions. */
static struct symbol with_true_kind(const struct text_ranges *text, struct symbol symbol)
{
    const bool in_text = (symbol.address >= text->start && symbol.address <= text->end) ||
                         (symbol.address >= text->init_start && symbol.address <= text->init_end);
    if (text->start && text->init_start && !in_text && symbol_is_text(&symbol))
        symbol.kind = isupper((unsigned char)symbol.kind) ? 'D' : 'd';
    return symbol;
}

/* kallsyms has no sizes. That of a variable is better than the distance to the next. */
static uint64_t exact_size(const struct symtab *debug, const struct symbol *symbol)
{
    struct symbol twin;
    for (bool more = symtab_find(debug, symbol->name, &twin); more; more = symtab_find_next(debug, &twin))
        if (twin.address == symbol->address)
            return twin.size;
    return symbol->size;
}

/* The image's own table decides what the functions are and where they end, so a debug file changes no probe. */
static struct symtab *merge(const struct symtab *own, const struct symtab *debug)
{
    const struct text_ranges text = text_ranges_of(own);
    const bool takes_variables = debug && !symtab_address(own, "init_task");
    struct symtab_builder both = {0};
    for (uint32_t i = 0; i < symtab_count(own); i++) {
        struct symbol symbol = with_true_kind(&text, symtab_get(own, i));
        if (debug && !symbol_is_text(&symbol))
            symbol.size = exact_size(debug, &symbol);
        if (symbol_is_text(&symbol) || !takes_variables)
            kernel_symbols_add(&both, &symbol);
    }
    for (uint32_t i = 0; takes_variables && i < symtab_count(debug); i++) {
        const struct symbol symbol = with_true_kind(&text, symtab_get(debug, i));
        if (!symbol_is_text(&symbol))
            kernel_symbols_add(&both, &symbol);
    }
    return symtab_build(&both);
}

struct symtab *kernel_symbols_merge(const struct elf_file *image, const struct elf_file *debug)
{
    struct symtab *const own = elf_read_symbols(image) ?: kallsyms_read(image), *const other = elf_read_symbols(debug);
    struct symtab *const merged = own ? merge(own, other) : other ? merge(other, NULL) : NULL;
    symtab_free(own);
    symtab_free(other);
    return merged;
}
