/* An entry is two 16-bit offsets, a byte with two register numbers, and a byte of flags. */
#include "symbols/kernel/orc.h"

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

static uint64_t ip_of(const struct orc_table *table, size_t index)
{
    return table->ips_address + 4 * index + (int32_t)load_u32(table->ips.data + 4 * index);
}

bool orc_find(const struct orc_table *table, uint64_t address, struct orc_rule *rule)
{
    size_t above = 0;
    for (size_t high = MIN(table->ips.size / 4, table->entries.size / ORC_ENTRY_SIZE); above < high;) {
        const size_t middle = above + (high - above) / 2;
        if (ip_of(table, middle) <= address)
            above = middle + 1;
        else
            high = middle;
    }
    if (!above)
        return false;

    const uint8_t *entry = table->entries.data + (above - 1) * ORC_ENTRY_SIZE;
    const enum orc_base *registers = table->format.has_ax ? new_registers : old_registers;
    *rule = (struct orc_rule){
        .sp_offset = (int16_t)load_u16(entry),
        .bp_offset = (int16_t)load_u16(entry + 2),
        .sp_base = registers[entry[4] & 0xf],
        .bp_base = registers[entry[4] >> 4],
    };
    decode_flags(entry[5], table->format, rule);
    return true;
}
