/*
 * A table is one block: a header, the entries by address, hash buckets, and the names. Symbols that share a bucket
 * are chained through their entries, the global ones first. A numbered copy is in the bucket of its original.
 */
#include "symbols/elf/symtab.h"

#include <ctype.h>

#include "symbols/name_hash.h"

#define NO_SYMBOL UINT32_MAX
/* How many symbols inside another may stand between an address and the one that covers it. */
#define MAX_NESTED 256
/* Longer names are cut, so that a file whose names overlap cannot ask for quadratic memory. */
#define MAX_NAME_LENGTH 4096
#define MAX_NAMES_SIZE GIB

struct symtab_entry {
    uint64_t address;
    uint32_t size;
    uint32_t name;
    uint32_t next;
    char kind;
    bool size_unknown;
    uint16_t unused;
};

struct symtab_header {
    uint32_t count; /* of entries, and one less than that of buckets */
    uint32_t names_size;
};

struct symtab {
    struct span bytes;
    bool owns_bytes;
    uint32_t count, names_size;
    const struct symtab_entry *entries;
    const uint32_t *buckets;
    const char *names;
    uint64_t slide;
};

static size_t block_size(const struct symtab_header *header)
{
    return sizeof *header + header->count * sizeof(struct symtab_entry) + (header->count + 1UL) * sizeof(uint32_t) +
           header->names_size;
}

struct symtab *symtab_view(struct span bytes)
{
    const struct symtab_header *header = (const void *)bytes.data;
    if (bytes.size < sizeof *header || bytes.size != block_size(header) || !header->names_size ||
        bytes.data[bytes.size - 1] != '\0')
        return NULL;

    struct symtab *table = must_malloc(sizeof *table);
    *table = (struct symtab){.bytes = bytes, .count = header->count, .names_size = header->names_size};
    table->entries = (const void *)(header + 1);
    table->buckets = (const void *)(table->entries + table->count);
    table->names = (const void *)(table->buckets + table->count + 1);
    return table;
}

struct span symtab_bytes(const struct symtab *table)
{
    return table->bytes;
}

void symtab_free(struct symtab *table)
{
    if (table && table->owns_bytes)
        free((void *)table->bytes.data);
    free(table);
}

void symtab_set_slide(struct symtab *table, uint64_t slide)
{
    table->slide = slide;
}

uint32_t symtab_count(const struct symtab *table)
{
    return table->count;
}

static bool is_absolute(const struct symtab_entry *entry)
{
    return entry->kind == 'A' || entry->kind == 'a';
}

struct symbol symtab_get(const struct symtab *table, uint32_t index)
{
    const struct symtab_entry *entry = &table->entries[index];
    return (struct symbol){
        .name = table->names + MIN(entry->name, table->names_size - 1),
        .address = entry->address + (is_absolute(entry) ? 0 : table->slide),
        .size = entry->size,
        .index = index,
        .kind = entry->kind,
    };
}

/* "f" of f.isra.0, or else the whole name. Most of Go's names have dots too, but few end in a number. */
static size_t stem_length(const char *name)
{
    const char *const last = strrchr(name, '.');
    return last && isdigit((unsigned char)last[1]) ? strcspn(name, ".") : strlen(name);
}

static uint32_t bucket_of(const char *name, uint32_t count)
{
    return name_bucket(name, stem_length(name), count + 1);
}

static bool find_in_chain(const struct symtab *table, uint32_t index, const char *name, struct symbol *symbol)
{
    for (; index < table->count; index = table->entries[index].next) {
        const struct symbol candidate = symtab_get(table, index);
        if (streq(candidate.name, name)) {
            *symbol = candidate;
            return true;
        }
    }
    return false;
}

bool symtab_find(const struct symtab *table, const char *name, struct symbol *symbol)
{
    return find_in_chain(table, table->buckets[bucket_of(name, table->count)], name, symbol);
}

bool symtab_find_next(const struct symtab *table, struct symbol *symbol)
{
    return find_in_chain(table, table->entries[symbol->index].next, symbol->name, symbol);
}

bool symtab_next_copy(const struct symtab *table, const char *name, struct symbol *symbol)
{
    const size_t length = strlen(name);
    uint32_t index = symbol->name ? table->entries[symbol->index].next : table->buckets[bucket_of(name, table->count)];
    for (; index < table->count; index = table->entries[index].next) {
        *symbol = symtab_get(table, index);
        if (starts_with(symbol->name, name) && symbol->name[length] && stem_length(symbol->name) == length)
            return true;
    }
    return false;
}

uint64_t symtab_address(const struct symtab *table, const char *name)
{
    struct symbol symbol;
    return symtab_find(table, name, &symbol) ? symbol.address : 0;
}

bool symtab_at(const struct symtab *table, uint64_t address, struct symbol *symbol)
{
    address -= table->slide;
    uint32_t above = 0;
    for (uint32_t high = table->count; above < high;) {
        const uint32_t middle = above + (high - above) / 2;
        if (table->entries[middle].address <= address)
            above = middle + 1;
        else
            high = middle;
    }

    uint32_t found = NO_SYMBOL;
    for (uint32_t i = above; i-- > 0 && above - i <= MAX_NESTED;) {
        const struct symtab_entry *entry = &table->entries[i];
        if (found != NO_SYMBOL && entry->address != table->entries[found].address)
            break;
        if (address - entry->address < entry->size && !is_absolute(entry))
            found = i;
    }
    if (found != NO_SYMBOL)
        *symbol = symtab_get(table, found);
    return found != NO_SYMBOL;
}

/* ---- Building ---- */

void symtab_add(struct symtab_builder *builder, const char *name, uint64_t address, uint64_t size, char kind)
{
    if (builder->names.length > MAX_NAMES_SIZE)
        return;
    VEC_PUSH(&builder->entries, (struct symtab_entry){
                                    .address = address,
                                    .size = size == SYMBOL_SIZE_UNKNOWN ? 0 : MIN(size, UINT32_MAX),
                                    .name = builder->names.length,
                                    .kind = kind,
                                    .size_unknown = size == SYMBOL_SIZE_UNKNOWN,
                                });
    text_append(&builder->names, name, strnlen(name, MAX_NAME_LENGTH));
    text_putc(&builder->names, '\0');
}

void symtab_add_label(struct symtab_builder *builder, const char *name, uint64_t address, uint64_t most, char kind)
{
    const size_t index = builder->entries.count;
    symtab_add(builder, name, address, most, kind);
    if (index < builder->entries.count)
        builder->entries.items[index].size_unknown = true;
}

static bool is_global(const struct symtab_entry *entry)
{
    return isupper((unsigned char)entry->kind) || entry->kind == 'i';
}

static bool has_no_size(const struct symtab_entry *entry)
{
    return entry->size_unknown || !entry->size;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Every kernel module gives its own functions these second names. */
static bool is_module_hook(const char *name)
{
    return streq(name, "init_module") || streq(name, "cleanup_module");
}

/* Among aliases `malloc` goes before `__libc_malloc`, `free` before `cfree`, and a function before a mere label. */
static int compare_entries(const void *left, const void *right, void *names)
{
    const struct symtab_entry *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    const char *a_name = (const char *)names + a->name, *b_name = (const char *)names + b->name;
    return COMPARE(has_no_size(a), has_no_size(b))                  ?:
           COMPARE(is_module_hook(a_name), is_module_hook(b_name))  ?:
           COMPARE(strspn(a_name, "_"), strspn(b_name, "_"))        ?:
           COMPARE(!is_global(a), !is_global(b))                    ?:
           COMPARE(strlen(a_name), strlen(b_name))                  ?:
           strcmp(a_name, b_name);
}

static void sort_and_drop_repeats(struct symtab_builder *builder)
{
    struct symtab_entry *entries = builder->entries.items;
    char *names = builder->names.data;
    if (!entries)
        return;
    qsort_r(entries, builder->entries.count, sizeof *entries, compare_entries, names);
    size_t kept = 1;
    for (size_t i = 1; i < builder->entries.count; i++)
        if (compare_entries(&entries[kept - 1], &entries[i], names) != 0)
            entries[kept++] = entries[i];
    builder->entries.count = kept;
}

/* A label inside a symbol of known size keeps no size, so that it does not take that symbol's addresses. */
static void infer_sizes(struct symtab_entry *entries, uint32_t count)
{
    uint64_t sized_end = 0;
    for (uint32_t i = 0, next = 0; i < count; i++) {
        struct symtab_entry *entry = &entries[i];
        while (next < count && entries[next].address <= entry->address)
            next++;
        const uint64_t gap = next < count ? entries[next].address - entry->address : UINT64_MAX;
        if (!entry->size_unknown)
            sized_end = MAX(sized_end, entry->address + entry->size);
        else if (entry->address < sized_end)
            entry->size = 0;
        else
            entry->size = entry->size ? MIN(entry->size, gap) : gap <= UINT32_MAX ? gap : 0;
    }
}

static void chain(struct symtab_entry *entries, uint32_t count, uint32_t *buckets, const char *names, bool global)
{
    for (uint32_t i = count; i-- > 0;) {
        if (is_global(&entries[i]) != global)
            continue;
        uint32_t *bucket = &buckets[bucket_of(names + entries[i].name, count)];
        entries[i].next = *bucket;
        *bucket = i;
    }
}

struct symtab *symtab_build(struct symtab_builder *builder)
{
    text_putc(&builder->names, '\0');
    sort_and_drop_repeats(builder);

    const struct symtab_header header = {builder->entries.count, builder->names.length};
    struct symtab_header *block = must_malloc(block_size(&header));
    struct symtab_entry *entries = (void *)(block + 1);
    uint32_t *buckets = (void *)(entries + header.count);
    char *names = (void *)(buckets + header.count + 1);

    *block = header;
    for (uint32_t i = 0; i < header.count; i++)
        entries[i] = builder->entries.items[i];
    memset(buckets, 0xff, (header.count + 1UL) * sizeof *buckets);
    memcpy(names, builder->names.data, header.names_size);
    infer_sizes(entries, header.count);
    chain(entries, header.count, buckets, names, false);
    chain(entries, header.count, buckets, names, true);
    VEC_FREE(&builder->entries);
    text_free(&builder->names);

    struct symtab *table = symtab_view((struct span){(const uint8_t *)block, block_size(&header)});
    table->owns_bytes = true;
    return table;
}
