#include "symbols/elf/go_table.h"

#include <elf.h>

#include "symbols/cursor.h"

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    FLAG_OUTERMOST = 1,
    FLAG_SWITCHES_STACKS = 2,
    FLAG_ASSEMBLY = 4,
};

/* The offsets count from the header's start. */
struct go_header {
    uint32_t magic;
    uint8_t zeros[2], instruction_unit, pointer_size;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, steps, functions;
};

/* These are in the order of their addresses, and one more marks the end. */
struct go_index_entry {
    uint32_t start, record;
};

/* The places of a record's members. Go 1.20 put one more before the flags. */
enum {
    RECORD_NAME = 4,
    RECORD_FRAME_SIZES = 16,
    RECORD_FLAGS = 37,
};

/* `text` is where the code starts, should the table not say. */
static struct go_table go_table_read(struct span bytes, uint64_t text)
{
    struct go_header header;
    if (bytes.size < sizeof header)
        return (struct go_table){0};
    memcpy(&header, bytes.data, sizeof header);
    if (header.zeros[0] || header.zeros[1] || header.instruction_unit != 1 || header.pointer_size != sizeof(uint64_t))
        return (struct go_table){0};
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.names >= header.units ||
        header.units > header.steps || header.steps > header.functions || header.functions > bytes.size ||
        header.function_count >= MIN((bytes.size - header.functions) / sizeof(struct go_index_entry), UINT32_MAX))
        return (struct go_table){.is_old = header.magic == MAGIC_1_2 || header.magic == MAGIC_1_16};
    return (struct go_table){
        .names = {bytes.data + header.names, header.units - header.names},
        .steps = {bytes.data + header.steps, header.functions - header.steps},
        .functions = {bytes.data + header.functions, bytes.size - header.functions},
        .text = header.text ?: text,
        .count = (uint32_t)header.function_count,
        .flags_place = RECORD_FLAGS + (header.magic == MAGIC_1_20 ? sizeof(uint32_t) : 0),
    };
}

/* A linker other than Go's own puts C code first, and may leave the start of Go's to a relocation. */
static uint64_t text_start(const struct elf_file *elf, uint64_t table)
{
    const struct span relocations = elf_section_contents(elf, ".rela.dyn");
    const struct elf_section *const text = elf_section_named(elf, ".text");
    Elf64_Rela each;
    for (size_t at = 0; range_within(at, sizeof each, relocations.size); at += sizeof each) {
        memcpy(&each, relocations.data + at, sizeof each);
        if (each.r_offset == table + offsetof(struct go_header, text))
            return each.r_addend;
    }
    return text ? text->address : 0;
}

struct go_table go_table_of(const struct elf_file *elf)
{
    const struct elf_section *const own =
        elf_section_named(elf, ".gopclntab") ?: elf_section_named(elf, ".data.rel.ro.gopclntab");
    if (own)
        return go_table_read(own->contents, text_start(elf, own->address));

    /* Such a linker may also merge the table into another section. */
    const struct elf_section *const merged =
        elf_section_named(elf, ".go.buildinfo") ? elf_section_named(elf, ".data.rel.ro") : NULL;
    for (size_t at = 0; merged && at < merged->contents.size; at += sizeof(uint64_t)) {
        const struct span rest = {merged->contents.data + at, merged->contents.size - at};
        if (go_table_read(rest, 0).count)
            return go_table_read(rest, text_start(elf, merged->address + at));
    }
    return (struct go_table){0};
}

static struct go_index_entry entry_at(const struct go_table *table, uint32_t index)
{
    struct go_index_entry entry;
    memcpy(&entry, table->functions.data + index * sizeof entry, sizeof entry);
    return entry;
}

bool go_function_get(const struct go_table *table, uint32_t index, struct go_function *function)
{
    const struct go_index_entry entry = entry_at(table, index), next = entry_at(table, index + 1);
    if (next.start <= entry.start || !range_within(entry.record, table->flags_place + 1, table->functions.size))
        return false;
    const uint8_t *const record = table->functions.data + entry.record, flags = record[table->flags_place];
    *function = (struct go_function){
        .start = table->text + entry.start,
        .size = next.start - entry.start,
        .name = elf_string(table->names, load_u32(record + RECORD_NAME)),
        .frame_sizes = load_u32(record + RECORD_FRAME_SIZES),
        .is_outermost = flags & FLAG_OUTERMOST,
        .switches_stacks = flags & FLAG_SWITCHES_STACKS,
        .is_assembly = flags & FLAG_ASSEMBLY,
    };
    return true;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint32_t low = 0;
    for (uint32_t high = table->count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(entry_at(table, middle).start <= address - table->text ? &low : &high) = middle;
    }
    return table->count && go_function_get(table, low, function) && address - function->start < function->size;
}

/* Each step is a change of the size, with its sign in the low bit, and then the bytes of code for which that holds. */
bool go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address, uint64_t *size)
{
    struct cursor steps = {.rest = table->steps};
    cursor_take(&steps, function->frame_sizes);
    *size = UINT64_MAX;
    for (uint64_t end = 0; function->frame_sizes && end <= address - function->start;) {
        const uint64_t change = cursor_uleb(&steps), length = cursor_uleb(&steps);
        if (steps.failed || (!change && end) || length > function->size)
            return false;
        *size += change >> 1 ^ -(change & 1);
        end += length;
    }
    return *size <= INT32_MAX;
}
