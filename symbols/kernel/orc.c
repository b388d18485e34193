/* An entry is two 16-bit offsets, a byte with two register numbers, and a byte of flags. */
#include "symbols/kernel/orc.h"

#include "base/alloc.h"

#define SAMPLE_SIZE 4096

static const enum orc_base old_registers[16] = {
    [1] = ORC_BASE_PREVIOUS_SP, [2] = ORC_BASE_DX,  [3] = ORC_BASE_DI,  [4] = ORC_BASE_BP,
    [5] = ORC_BASE_SP,          [6] = ORC_BASE_R10, [7] = ORC_BASE_R13, [8] = ORC_BASE_BP_INDIRECT,
    [9] = ORC_BASE_SP_INDIRECT, [10] = ORC_BASE_AX,
};

static const enum orc_base new_registers[16] = {
    [1] = ORC_BASE_AX,          [2] = ORC_BASE_DX,           [3] = ORC_BASE_SP,  [4] = ORC_BASE_BP,
    [5] = ORC_BASE_DI,          [6] = ORC_BASE_R10,          [7] = ORC_BASE_R13, [8] = ORC_BASE_PREVIOUS_SP,
    [9] = ORC_BASE_SP_INDIRECT, [10] = ORC_BASE_BP_INDIRECT,
};

/* Nearly every entry describes a call frame relative to sp, which shows how those two are numbered. */
struct orc_format orc_detect_format(struct span entries)
{
    const size_t count = entries.size / ORC_ENTRY_SIZE, sample = MIN(count, SAMPLE_SIZE);
    size_t wide_calls = 0, renumbered = 0;
    for (size_t i = 0; i < sample; i++) {
        const uint8_t *entry = entries.data + i * ORC_ENTRY_SIZE;
        renumbered += (entry[4] & 0xf) == 3;
        wide_calls += (entry[5] & 7) == 2;
    }
    if (wide_calls > sample / 2)
        return (struct orc_format){ORC_FLAGS_WIDE_TYPE, .has_ax = renumbered > sample / 2};

    for (size_t i = 0; i < count; i++)
        if (entries.data[i * ORC_ENTRY_SIZE + 5] & 8)
            return (struct orc_format){.flags = ORC_FLAGS_SIGNAL_END};
    return (struct orc_format){.flags = ORC_FLAGS_END};
}

static void decode_flags(uint8_t flags, struct orc_format format, struct orc_rule *rule)
{
    if (format.flags == ORC_FLAGS_WIDE_TYPE) {
        rule->frame = (flags & 7) <= ORC_FRAME_REGS_PARTIAL ? flags & 7 : ORC_FRAME_UNDEFINED;
        rule->signal = flags & 8;
        return;
    }
    const bool has_signal = format.flags == ORC_FLAGS_SIGNAL_END;
    if (rule->sp_base == ORC_BASE_UNDEFINED)
        rule->frame = flags & (has_signal ? 8 : 4) ? ORC_FRAME_END : ORC_FRAME_UNDEFINED;
    else
        rule->frame = (flags & 3) == 3 ? ORC_FRAME_UNDEFINED : ORC_FRAME_CALL + (flags & 3);
    rule->signal = has_signal ? flags & 4 : rule->frame > ORC_FRAME_CALL;
}

uint64_t orc_address_at(const struct orc_table *table, size_t index)
{
    return table->ips_address + 4 * index + (int32_t)load_u32(table->ips.data + 4 * index);
}

size_t orc_count(const struct orc_table *table)
{
    return MIN(table->ips.size / 4, table->entries.size / ORC_ENTRY_SIZE);
}

/* An entry with no base only ends a section's rules, and gives way to a true one at the same address. */
static int compare_places(const void *left, const void *right, void *context)
{
    const struct orc_table *const table = context;
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (orc_address_at(table, a) != orc_address_at(table, b))
        return orc_address_at(table, a) < orc_address_at(table, b) ? -1 : 1;
    return !!(table->entries.data[(size_t)a * ORC_ENTRY_SIZE + 4] & 0xf) -
           !!(table->entries.data[(size_t)b * ORC_ENTRY_SIZE + 4] & 0xf);
}

void *orc_sort(struct orc_table *table)
{
    const size_t count = orc_count(table);
    size_t in_order = 1;
    while (in_order < count && orc_address_at(table, in_order - 1) <= orc_address_at(table, in_order))
        in_order++;
    if (in_order >= count)
        return NULL;

    AUTO_FREE uint32_t *order = must_calloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_places, table);
    uint32_t *const ips = must_calloc(count, sizeof *ips + ORC_ENTRY_SIZE);
    uint8_t *const entries = (uint8_t *)(ips + count);
    for (size_t i = 0; i < count; i++) {
        ips[i] = (uint32_t)(orc_address_at(table, order[i]) - table->ips_address - i * sizeof *ips);
        memcpy(entries + i * ORC_ENTRY_SIZE, table->entries.data + (size_t)order[i] * ORC_ENTRY_SIZE, ORC_ENTRY_SIZE);
    }
    table->ips = (struct span){(const uint8_t *)ips, count * sizeof *ips};
    table->entries = (struct span){entries, count * ORC_ENTRY_SIZE};
    return ips;
}

struct orc_rule orc_rule_at(const struct orc_table *table, size_t index)
{
    const uint8_t *entry = table->entries.data + index * ORC_ENTRY_SIZE;
    const enum orc_base *registers = table->format.has_ax ? new_registers : old_registers;
    struct orc_rule rule = {
        .sp_offset = (int16_t)load_u16(entry),
        .bp_offset = (int16_t)load_u16(entry + 2),
        .sp_base = registers[entry[4] & 0xf],
        .bp_base = registers[entry[4] >> 4],
    };
    decode_flags(entry[5], table->format, &rule);
    return rule;
}

bool orc_find(const struct orc_table *table, uint64_t address, struct orc_rule *rule)
{
    size_t above = 0;
    for (size_t high = orc_count(table); above < high;) {
        const size_t middle = above + (high - above) / 2;
        if (orc_address_at(table, middle) <= address)
            above = middle + 1;
        else
            high = middle;
    }
    if (above)
        *rule = orc_rule_at(table, above - 1);
    return above;
}
