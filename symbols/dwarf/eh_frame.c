/*
 * The section is a list of entries: one for each function (FDE), and a few common ones (CIE) that those refer to.
 * Each holds instructions that build up the rows. Static programs have no search table, so we always make our own.
 */
#include "symbols/dwarf/eh_frame.h"

#include <dwarf.h>
#include <elf.h>

#include "base/vec.h"
#include "symbols/cursor.h"

#define MAX_REMEMBERED_ROWS 4
#define MAX_AUGMENTATION_LENGTH 8
#define POINTER_FORMAT_MASK 0x0f
#define POINTER_BASE_MASK 0x70
#define SHORT_OPERAND_MASK 0x3f

struct indexed_function {
    uint64_t start;
    uint32_t size, offset;
};

struct eh_frame {
    struct span bytes;
    uint64_t address;
    VEC(struct indexed_function) functions; /* by address */
};

struct common_entry {
    uint64_t code_alignment, data_alignment;
    uint8_t pointer_encoding;
    bool has_augmentation_data, signal;
    struct span instructions;
};

struct function_entry {
    struct common_entry common;
    uint64_t start, size;
    struct span instructions;
};

/* ---- Entries ---- */

static uint64_t read_value(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case DW_EH_PE_uleb128: return cursor_uleb(cursor);
    case DW_EH_PE_sleb128: return cursor_sleb(cursor);
    case DW_EH_PE_udata2: return cursor_unsigned(cursor, 2);
    case DW_EH_PE_sdata2: return cursor_signed(cursor, 2);
    case DW_EH_PE_udata4: return cursor_unsigned(cursor, 4);
    case DW_EH_PE_sdata4: return cursor_signed(cursor, 4);
    default: return cursor_unsigned(cursor, 8);
    }
}

/* `place` is the address of the pointer itself. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t place)
{
    return read_value(cursor, encoding) + ((encoding & POINTER_BASE_MASK) == DW_EH_PE_pcrel ? place : 0);
}

/* What follows the entry's length. It is empty at the end of the list. */
static struct cursor entry_at(const struct eh_frame *table, uint64_t offset)
{
    struct cursor section = {.rest = table->bytes};
    cursor_take(&section, offset);
    const uint64_t length = cursor_unsigned(&section, 4);
    return (struct cursor){.rest = cursor_take(&section, length)};
}

static void read_augmentation(struct cursor data, const char *letters, struct common_entry *common)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_unsigned(&data, 1);
        else if (*letters == 'P')
            read_value(&data, cursor_unsigned(&data, 1));
        else if (*letters == 'L')
            cursor_take(&data, 1);
        else if (*letters == 'S')
            common->signal = true;
    }
}

static bool read_common_entry(const struct eh_frame *table, uint64_t offset, struct common_entry *common)
{
    struct cursor entry = entry_at(table, offset);
    if (cursor_unsigned(&entry, 4) != 0 || !cursor_unsigned(&entry, 1) ||
        !memchr(entry.rest.data, '\0', MIN(entry.rest.size, MAX_AUGMENTATION_LENGTH)))
        return false;
    const char *augmentation = cursor_string(&entry);
    *common = (struct common_entry){.has_augmentation_data = *augmentation == 'z'};
    common->code_alignment = cursor_uleb(&entry);
    common->data_alignment = cursor_sleb(&entry);
    const uint64_t return_register = cursor_uleb(&entry);
    if (common->has_augmentation_data)
        read_augmentation((struct cursor){.rest = cursor_take(&entry, cursor_uleb(&entry))}, augmentation + 1, common);
    common->instructions = entry.rest;
    return !entry.failed && return_register == CFI_RIP;
}

static bool read_function_entry(const struct eh_frame *table, uint64_t offset, struct function_entry *function)
{
    struct cursor entry = entry_at(table, offset);
    const uint64_t distance = cursor_unsigned(&entry, 4);
    if (!distance || !read_common_entry(table, offset + 4 - distance, &function->common))
        return false;
    function->start = read_pointer(&entry, function->common.pointer_encoding, table->address + offset + 8);
    function->size = read_value(&entry, function->common.pointer_encoding);
    if (function->common.has_augmentation_data)
        cursor_take(&entry, cursor_uleb(&entry));
    function->instructions = entry.rest;
    return !entry.failed;
}

/* ---- The index ---- */

static void find_section(struct eh_frame *table, const struct elf_file *elf)
{
    const struct elf_section *section = elf_section_named(elf, ".eh_frame");
    const struct elf_segment *header = elf_segment_of_type(elf, PT_GNU_EH_FRAME);
    if (section) {
        table->address = section->address;
        table->bytes = section->contents;
    } else if (header && header->contents.size >= 8) {
        struct cursor pointer = {.rest = {header->contents.data + 4, header->contents.size - 4}};
        table->address = read_pointer(&pointer, header->contents.data[1], header->address + 4);
        table->bytes = elf_bytes_at(elf, table->address);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct indexed_function *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

struct eh_frame *eh_frame_read(const struct elf_file *elf)
{
    struct eh_frame *table = must_calloc(1, sizeof *table);
    if (elf->is_64_bit)
        find_section(table, elf);
    for (uint64_t offset = 0, length; offset <= UINT32_MAX && (length = entry_at(table, offset).rest.size);
         offset += 4 + length) {
        struct function_entry function;
        if (read_function_entry(table, offset, &function) && function.size && function.size <= UINT32_MAX)
            VEC_PUSH(&table->functions, (struct indexed_function){function.start, function.size, offset});
    }
    VEC_SORT(&table->functions, compare_starts);
    return table;
}

void eh_frame_free(struct eh_frame *table)
{
    if (table)
        VEC_FREE(&table->functions);
    free(table);
}

static int compare_with_range(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct indexed_function *function = item;
    return address < function->start ? -1 : address - function->start >= function->size;
}

static const struct indexed_function *function_at(const struct eh_frame *table, uint64_t address)
{
    if (!table->functions.count)
        return NULL;
    return bsearch(&address, table->functions.items, table->functions.count, sizeof *table->functions.items,
                   compare_with_range);
}

bool eh_frame_range(const struct eh_frame *table, uint64_t address, uint64_t *start, uint64_t *size)
{
    const struct indexed_function *function = function_at(table, address);
    if (!function)
        return false;
    *start = function->start;
    *size = function->size;
    return true;
}

/* ---- Rows ---- */

struct row_builder {
    const struct common_entry *common;
    struct cursor code;
    uint64_t location;
    struct cfi_row *row;
    struct cfi_row initial, remembered[MAX_REMEMBERED_ROWS];
    uint32_t remembered_count;
};

/* Vector registers have rules too, which play no part in finding callers. */
static void set_rule(struct row_builder *builder, uint64_t number, struct cfi_rule rule)
{
    if (number < CFI_REGISTER_COUNT)
        builder->row->registers[number] = rule;
}

static void restore_rule(struct row_builder *builder, uint64_t number)
{
    if (number < CFI_REGISTER_COUNT)
        builder->row->registers[number] = builder->initial.registers[number];
}

static uint64_t data_offset(struct row_builder *builder, bool is_signed)
{
    return cursor_leb(&builder->code, is_signed) * builder->common->data_alignment;
}

static struct cfi_rule offset_rule(uint64_t offset, bool in_memory)
{
    return (struct cfi_rule){.kind = CFI_FRAME_OFFSET, .in_memory = in_memory, .offset = offset};
}

static struct cfi_rule expression_rule(struct cursor *code, bool in_memory)
{
    const uint64_t size = cursor_uleb(code);
    return (struct cfi_rule){.kind = CFI_EXPRESSION, .in_memory = in_memory, .expression = cursor_take(code, size)};
}

static bool change_register(struct row_builder *builder, uint8_t opcode)
{
    struct cursor *code = &builder->code;
    const uint64_t number = cursor_uleb(code);
    struct cfi_rule rule = {.kind = CFI_SAME};
    switch (opcode) {
    case DW_CFA_restore_extended: restore_rule(builder, number); return true;
    case DW_CFA_same_value: break;
    case DW_CFA_undefined: rule.kind = CFI_UNDEFINED; break;
    case DW_CFA_register: rule = (struct cfi_rule){.kind = CFI_REGISTER_OFFSET, .base = cursor_uleb(code)}; break;
    case DW_CFA_offset_extended: rule = offset_rule(data_offset(builder, false), true); break;
    case DW_CFA_offset_extended_sf: rule = offset_rule(data_offset(builder, true), true); break;
    case DW_CFA_val_offset: rule = offset_rule(data_offset(builder, false), false); break;
    case DW_CFA_val_offset_sf: rule = offset_rule(data_offset(builder, true), false); break;
    case DW_CFA_expression: rule = expression_rule(code, true); break;
    case DW_CFA_val_expression: rule = expression_rule(code, false); break;
    default: return false;
    }
    set_rule(builder, number, rule);
    return true;
}

static void set_frame_base(struct row_builder *builder)
{
    builder->row->frame.kind = CFI_REGISTER_OFFSET;
    builder->row->frame.base = cursor_uleb(&builder->code);
}

static void advance(struct row_builder *builder, uint64_t steps)
{
    builder->location += steps * builder->common->code_alignment;
}

static bool run_long_instruction(struct row_builder *builder, uint8_t opcode)
{
    struct cursor *code = &builder->code;
    struct cfi_rule *frame = &builder->row->frame;
    switch (opcode) {
    case DW_CFA_nop: break;
    case DW_CFA_GNU_args_size: cursor_uleb(code); break;
    case DW_CFA_advance_loc1: advance(builder, cursor_unsigned(code, 1)); break;
    case DW_CFA_advance_loc2: advance(builder, cursor_unsigned(code, 2)); break;
    case DW_CFA_advance_loc4: advance(builder, cursor_unsigned(code, 4)); break;
    case DW_CFA_def_cfa_register: set_frame_base(builder); break;
    case DW_CFA_def_cfa: set_frame_base(builder); /* fall through */
    case DW_CFA_def_cfa_offset: frame->offset = cursor_uleb(code); break;
    case DW_CFA_def_cfa_sf: set_frame_base(builder); /* fall through */
    case DW_CFA_def_cfa_offset_sf: frame->offset = data_offset(builder, true); break;
    case DW_CFA_def_cfa_expression: *frame = expression_rule(code, false); break;
    case DW_CFA_remember_state:
        if (builder->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        builder->remembered[builder->remembered_count++] = *builder->row;
        break;
    case DW_CFA_restore_state:
        if (!builder->remembered_count)
            return false;
        *builder->row = builder->remembered[--builder->remembered_count];
        break;
    default: return change_register(builder, opcode);
    }
    return true;
}

/* Runs the instructions that apply at or before `address`. */
static bool run_instructions(struct row_builder *builder, struct span instructions, uint64_t address)
{
    builder->code = (struct cursor){.rest = instructions};
    while (builder->code.rest.size && builder->location <= address) {
        const uint8_t opcode = cursor_unsigned(&builder->code, 1), operand = opcode & SHORT_OPERAND_MASK;
        if (opcode - operand == DW_CFA_advance_loc)
            advance(builder, operand);
        else if (opcode - operand == DW_CFA_offset)
            set_rule(builder, operand, offset_rule(data_offset(builder, false), true));
        else if (opcode - operand == DW_CFA_restore)
            restore_rule(builder, operand);
        else if (!run_long_instruction(builder, opcode))
            return false;
    }
    return !builder->code.failed;
}

bool eh_frame_row(const struct eh_frame *table, uint64_t address, struct cfi_row *row)
{
    const struct indexed_function *indexed = function_at(table, address);
    struct function_entry function;
    if (!indexed || !read_function_entry(table, indexed->offset, &function))
        return false;

    *row = (struct cfi_row){.frame.kind = CFI_UNDEFINED, .signal = function.common.signal};
    struct row_builder builder = {.common = &function.common, .location = function.start, .row = row};
    if (!run_instructions(&builder, function.common.instructions, address))
        return false;
    builder.initial = *row;
    return run_instructions(&builder, function.instructions, address);
}
