/*
 * The tables have no names in the image, so they are found by their structure. Each is aligned to 4 or 8 bytes:
 *
 *     [addresses]     here until Linux 6.3
 *     num_syms        32 bits
 *     names           for each symbol, a length and that many token numbers; it spells the kind and then the name
 *     markers         the offset in `names` of every 256th symbol
 *     [sequence]      in some versions; not needed
 *     token_table     256 strings. A character that occurs in any name stands for itself, so the digits are in a row.
 *     token_index     their 16-bit offsets
 *     [addresses]     here from 6.4
 *
 * The addresses are in ascending order, in one of the forms of enum address_form.
 */
#include "symbols/kernel/kallsyms.h"

#include <elf.h>

#define TOKEN_COUNT 256
#define SYMBOLS_PER_MARKER 256
#define MIN_SYMBOLS 16
#define MAX_SYMBOLS (4 * MIB)
#define MAX_NAME_SIZE 1024
/* Bounds the search in an image that is full of near misses. */
#define MAX_SEARCH_STEPS (64 * MIB)

enum address_form {
    FORM_BASE_RELATIVE,   /* 32-bit offsets, and then their 64-bit base */
    FORM_ABSOLUTE_PERCPU, /* the same, but offsets are negated, and those that are not negative are per-CPU addresses */
    FORM_SELF_RELATIVE,   /* 32-bit offsets, each from its own place */
    FORM_ABSOLUTE,        /* 64 bits */
};

struct kallsyms {
    const struct elf_file *elf;
    struct span bytes; /* of the segment; the members below are offsets in it */
    uint64_t bytes_address;
    uint64_t steps;

    size_t token_table, token_index;
    size_t num_syms, names;
    uint32_t count;
    size_t addresses;
    enum address_form form;
    uint64_t base;
};

static const char *token(const struct kallsyms *table, uint8_t number)
{
    return (const char *)table->bytes.data + table->token_table +
           load_u16(table->bytes.data + table->token_index + 2 * number);
}

/* Moves `offset` past a string. */
static bool skip_token(struct kallsyms *table, size_t *offset)
{
    const uint8_t *start = table->bytes.data + *offset;
    const uint8_t *end = memchr(start, '\0', MIN(table->bytes.size - *offset, MAX_NAME_SIZE));
    if (!end)
        return false;
    *offset += end - start + 1;
    table->steps += 1 + (end - start) / 16;
    return true;
}

static bool try_token_index(struct kallsyms *table, size_t digits, size_t index)
{
    if (!range_within(index, 2 * TOKEN_COUNT, table->bytes.size))
        return false;
    const size_t digits_offset = load_u16(table->bytes.data + index + 2 * '0');
    if (digits_offset > digits)
        return false;

    table->token_index = index;
    table->token_table = digits - digits_offset;
    size_t offset = table->token_table;
    for (int i = 0; i < TOKEN_COUNT; i++)
        if (load_u16(table->bytes.data + index + 2 * i) != offset - table->token_table || !skip_token(table, &offset))
            return false;
    return true;
}

static bool find_tokens(struct kallsyms *table, size_t digits)
{
    size_t end = digits;
    for (int i = '0'; i < TOKEN_COUNT; i++)
        if (!skip_token(table, &end))
            return false;
    return try_token_index(table, digits, align_up(end, 8)) || try_token_index(table, digits, align_up(end, 4));
}

/* The token numbers of the symbol at `offset`, which moves on to the next. Empty if there is no symbol there. */
static struct span next_name(const struct kallsyms *table, size_t *offset)
{
    const uint8_t *bytes = table->bytes.data;
    size_t start = *offset;
    if (!range_within(start, 2, table->token_table))
        return (struct span){0};
    size_t length = bytes[start++];
    if (length & 0x80)
        length = (length & 0x7f) | (size_t)bytes[start++] << 7;
    if (!length || length > MAX_NAME_SIZE || !range_within(start, length, table->token_table))
        return (struct span){0};
    const char kind = *token(table, bytes[start]);
    if (!kind || !strchr("AaBbDdGgNnRrSsTtVvWw?", kind))
        return (struct span){0};
    *offset = start + length;
    return (struct span){bytes + start, length};
}

static bool markers_match(const struct kallsyms *table, size_t markers, size_t width, uint32_t last_marker)
{
    const size_t last = markers + (table->count - 1) / SYMBOLS_PER_MARKER * width;
    return range_within(last, width, table->token_table) && load_u32(table->bytes.data + markers) == 0 &&
           load_u32(table->bytes.data + last) == last_marker;
}

static bool try_names(struct kallsyms *table, size_t names)
{
    size_t offset = names;
    uint32_t last_marker = 0;
    for (uint32_t i = 0; i < table->count; i++, table->steps++) {
        if (i % SYMBOLS_PER_MARKER == 0)
            last_marker = offset - names;
        if (!next_name(table, &offset).size)
            return false;
    }
    table->names = names;
    return markers_match(table, align_up(offset, 8), 4, last_marker) ||
           markers_match(table, align_up(offset, 4), 4, last_marker) ||
           markers_match(table, align_up(offset, 8), 8, last_marker);
}

static uint64_t address_of(const struct kallsyms *table, uint32_t index)
{
    if (table->form == FORM_ABSOLUTE)
        return load_u64(table->bytes.data + table->addresses + 8UL * index);

    const size_t place = table->addresses + 4UL * index;
    const int64_t offset = (int32_t)load_u32(table->bytes.data + place);
    switch (table->form) {
    case FORM_ABSOLUTE_PERCPU: return offset >= 0 ? (uint64_t)offset : table->base - 1 - offset;
    case FORM_SELF_RELATIVE: return table->bytes_address + place + offset;
    default: return table->base + (uint32_t)offset;
    }
}

static bool is_in_image(const struct kallsyms *table, uint64_t address)
{
    return address && elf_bytes_at(table->elf, address + table->elf->slide).size;
}

static bool try_addresses(struct kallsyms *table, size_t addresses, enum address_form form)
{
    const size_t size = table->count * (form == FORM_ABSOLUTE ? 8UL : 4UL);
    if (!range_within(addresses, size, table->bytes.size))
        return false;
    table->addresses = addresses;
    table->form = form;

    if (form == FORM_BASE_RELATIVE) {
        const size_t base = align_up(addresses + size, 8);
        if (!range_within(base, 8, table->bytes.size))
            return false;
        table->base = load_u64(table->bytes.data + base);
        if (!is_in_image(table, table->base))
            return false;
        if ((int32_t)load_u32(table->bytes.data + addresses + size - 4) < 0)
            table->form = FORM_ABSOLUTE_PERCPU;
    }
    for (uint32_t i = 1; i < table->count; i++, table->steps++)
        if (address_of(table, i) < address_of(table, i - 1))
            return false;
    return is_in_image(table, address_of(table, table->count / 2));
}

static bool find_addresses(struct kallsyms *table)
{
    const size_t after = table->token_index + 2 * TOKEN_COUNT;
    return try_addresses(table, table->num_syms - 8 - align_up(4UL * table->count, 8), FORM_BASE_RELATIVE) ||
           try_addresses(table, table->num_syms - 8UL * table->count, FORM_ABSOLUTE) ||
           try_addresses(table, after, FORM_BASE_RELATIVE) || try_addresses(table, after, FORM_SELF_RELATIVE);
}

static bool find_names_and_addresses(struct kallsyms *table)
{
    for (size_t place = align_down(table->token_table, 4); place && table->steps++ < MAX_SEARCH_STEPS;) {
        place -= 4;
        table->num_syms = place;
        table->count = load_u32(table->bytes.data + place);
        if (table->count < MIN_SYMBOLS || table->count > MIN(MAX_SYMBOLS, (table->token_table - place) / 2))
            continue;
        const bool padded = load_u32(table->bytes.data + place + 4) == 0;
        if (try_names(table, place + (padded ? 8 : 4)) && find_addresses(table))
            return true;
    }
    return false;
}

static bool find_tables(struct kallsyms *table)
{
    static const char digits[] = {'0', 0, '1', 0, '2', 0, '3', 0, '4', 0, '5', 0, '6', 0, '7', 0, '8', 0, '9', 0};
    const uint8_t *start = table->bytes.data, *end = start + table->bytes.size;
    for (const uint8_t *at = start; table->steps < MAX_SEARCH_STEPS; at++) {
        at = memmem(at, end - at, digits, sizeof digits);
        if (!at)
            break;
        if (find_tokens(table, at - start) && find_names_and_addresses(table))
            return true;
    }
    return false;
}

static struct symtab *decode(const struct kallsyms *table)
{
    struct symtab_builder builder = {0};
    size_t offset = table->names;
    for (uint32_t i = 0; i < table->count; i++) {
        const struct span tokens = next_name(table, &offset);
        char spelled[MAX_NAME_SIZE + 1];
        size_t length = 0;
        for (size_t j = 0; j < tokens.size && length < MAX_NAME_SIZE; j++)
            for (const char *c = token(table, tokens.data[j]); *c && length < MAX_NAME_SIZE; c++)
                spelled[length++] = *c;
        spelled[length] = '\0';
        if (length > 1)
            symtab_add(&builder, spelled + 1, address_of(table, i), SYMBOL_SIZE_UNKNOWN, spelled[0]);
    }
    return symtab_build(&builder);
}

struct symtab *kallsyms_read(const struct elf_file *elf)
{
    struct kallsyms table = {.elf = elf};
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type != PT_LOAD || !segment->contents.size)
            continue;
        table.bytes = segment->contents;
        table.bytes_address = segment->address - elf->slide;
        table.steps += table.bytes.size / KIB;
        if (find_tables(&table))
            return decode(&table);
    }
    return NULL;
}
