#include "symbols/kernel/orc_cfi.h"

#include <dwarf.h>

/* gdb runs through an FDE from its start, so each has only a few rules. */
#define RULES_PER_FDE 32
#define CIE_VERSION 1

/* By DWARF's numbers. */
enum cfi_column {
    COLUMN_AX,
    COLUMN_DX,
    COLUMN_CX,
    COLUMN_BX,
    COLUMN_SI,
    COLUMN_DI,
    COLUMN_BP,
    COLUMN_SP,
    COLUMN_R10 = 10,
    COLUMN_R13 = 13,
    COLUMN_IP = 16,
};

/* The word of struct pt_regs that holds each column. Its last five are an iret frame. */
static const uint8_t saved_words[COLUMN_IP + 1] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};

static void put_signed(struct text *out, int64_t value)
{
    for (; value < -64 || value >= 64; value >>= 7)
        text_putc(out, (char)(value | 0x80));
    text_putc(out, (char)(value & 0x7f));
}

#define PUT_BYTES(out, ...) text_append(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* An expression for the base plus the offset, with its length. */
static void put_place(struct text *out, enum orc_base base, int32_t offset)
{
    static const uint8_t columns[] = {
        [ORC_BASE_AX] = COLUMN_AX,   [ORC_BASE_DX] = COLUMN_DX,          [ORC_BASE_DI] = COLUMN_DI,
        [ORC_BASE_BP] = COLUMN_BP,   [ORC_BASE_SP] = COLUMN_SP,          [ORC_BASE_R10] = COLUMN_R10,
        [ORC_BASE_R13] = COLUMN_R13, [ORC_BASE_BP_INDIRECT] = COLUMN_BP, [ORC_BASE_SP_INDIRECT] = COLUMN_SP,
    };
    const size_t start = out->length;
    PUT_BYTES(out, 0, DW_OP_breg0 + columns[base]);
    put_signed(out, base == ORC_BASE_SP_INDIRECT ? 0 : offset);
    if (base == ORC_BASE_BP_INDIRECT || base == ORC_BASE_SP_INDIRECT)
        PUT_BYTES(out, DW_OP_deref);
    if (base == ORC_BASE_SP_INDIRECT) {
        PUT_BYTES(out, DW_OP_consts);
        put_signed(out, offset);
        PUT_BYTES(out, DW_OP_plus);
    }
    out->data[start] = (char)(out->length - start - 1);
}

static void put_saved(struct text *out, uint8_t column, int32_t offset)
{
    PUT_BYTES(out, DW_CFA_offset_extended_sf, column);
    put_signed(out, offset);
}

/* gdb stops at a frame that lies below its callee's. So one that has switched stacks is said to lie on the new one. */
static void put_switched_call(struct text *out, const struct orc_rule *rule)
{
    PUT_BYTES(out, DW_CFA_val_expression, COLUMN_SP);
    put_place(out, rule->sp_base, rule->sp_offset);
    PUT_BYTES(out, DW_CFA_expression, COLUMN_IP);
    put_place(out, rule->sp_base, rule->sp_offset - 8);
    if (rule->bp_base == ORC_BASE_PREVIOUS_SP) {
        PUT_BYTES(out, DW_CFA_expression, COLUMN_BP);
        put_place(out, rule->sp_base, rule->sp_offset + rule->bp_offset);
    }
}

static void put_rule(struct text *out, const struct orc_rule *rule)
{
    if (rule->frame < ORC_FRAME_CALL || rule->sp_base <= ORC_BASE_PREVIOUS_SP) {
        PUT_BYTES(out, DW_CFA_undefined, COLUMN_IP);
        return;
    }
    if (rule->frame == ORC_FRAME_CALL && rule->sp_base == ORC_BASE_SP_INDIRECT) {
        put_switched_call(out, rule);
        return;
    }
    PUT_BYTES(out, DW_CFA_def_cfa_expression);
    put_place(out, rule->sp_base, rule->sp_offset);
    const uint8_t first_word = rule->frame == ORC_FRAME_REGS ? 0 : saved_words[COLUMN_IP];
    for (uint8_t column = 0; rule->frame != ORC_FRAME_CALL && column <= COLUMN_IP; column++)
        if (saved_words[column] >= first_word)
            put_saved(out, column, 8 * (saved_words[column] - first_word));
    if (rule->bp_base == ORC_BASE_PREVIOUS_SP) {
        put_saved(out, COLUMN_BP, rule->bp_offset);
    } else if (rule->bp_base == ORC_BASE_BP) {
        PUT_BYTES(out, DW_CFA_expression, COLUMN_BP);
        put_place(out, ORC_BASE_BP, rule->bp_offset);
    }
}

static size_t begin_entry(struct text *out, uint32_t cie)
{
    text_append(out, (const uint32_t[]){0, cie}, 2 * sizeof cie);
    return out->length - 2 * sizeof cie;
}

static void end_entry(struct text *out, size_t start)
{
    text_repeat(out, DW_CFA_nop, align_up(out->length, sizeof(uint64_t)) - out->length);
    const uint32_t length = out->length - start - sizeof length;
    memcpy(out->data + start, &length, sizeof length);
}

/* ORC does not say where a function has saved any register but bp. */
static uint32_t put_cie(struct text *out, bool is_signal)
{
    const size_t start = begin_entry(out, DW_CIE_ID_32);
    PUT_BYTES(out, CIE_VERSION);
    text_puts(out, is_signal ? "zS" : "z");
    PUT_BYTES(out, 0, 1, 1, COLUMN_IP, 0, DW_CFA_def_cfa, COLUMN_SP, 8, DW_CFA_same_value, COLUMN_BP);
    for (enum cfi_column column = 0; column < COLUMN_IP; column++)
        if (column != COLUMN_BP && column != COLUMN_SP)
            PUT_BYTES(out, DW_CFA_undefined, column);
    put_saved(out, COLUMN_IP, -8);
    end_entry(out, start);
    return start;
}

/* Describes rules from `first` on that are all for signals or all not, and returns the index of the next. */
static size_t put_fde(const struct orc_table *table, size_t first, uint64_t slide, const uint32_t cies[2],
                      struct text *out)
{
    const bool is_signal = orc_rule_at(table, first).signal;
    size_t end = first + 1;
    while (end - first < RULES_PER_FDE && end + 1 < orc_count(table) && orc_rule_at(table, end).signal == is_signal)
        end++;
    const size_t start = begin_entry(out, cies[is_signal]);
    const uint64_t range[] = {orc_address_at(table, first) - slide,
                              orc_address_at(table, end) - orc_address_at(table, first)};
    text_append(out, range, sizeof range);
    PUT_BYTES(out, 0);
    for (size_t index = first; index < end; index++) {
        const struct orc_rule rule = orc_rule_at(table, index);
        const uint32_t size = orc_address_at(table, index + 1) - orc_address_at(table, index);
        PUT_BYTES(out, DW_CFA_remember_state);
        put_rule(out, &rule);
        PUT_BYTES(out, DW_CFA_advance_loc4);
        text_append(out, &size, sizeof size);
        PUT_BYTES(out, DW_CFA_restore_state);
    }
    end_entry(out, start);
    return end;
}

void orc_to_debug_frame(const struct orc_table *table, uint64_t slide, struct text *out)
{
    uint32_t cies[2];
    for (size_t i = 0; i < ARRAY_LEN(cies); i++)
        cies[i] = put_cie(out, i);
    for (size_t index = 0; index + 1 < orc_count(table);)
        index = put_fde(table, index, slide, cies, out);
}
