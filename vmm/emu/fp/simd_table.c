#include "vmm/emu/fp/simd.h"

/* An entry: prefix, opcode, function, lane, memory width, the kinds of reg and rm, and traits. */
#define OP(prefix, opcode, name, lane, width, reg, rm, traits)                                                         \
    [opcode][PREFIX_##prefix] = {simd_##name, lane, width, SIMD_##reg, SIMD_##rm, traits}
#define XMM(prefix, opcode, name, lane, width, traits) OP(prefix, opcode, name, lane, width, XMM, XMM, traits)
#define SSE(opcode, name, lane) XMM(66, opcode, name, lane, 16, 0)
/* An integer instruction for both kinds of register. */
#define BOTH_WITH(opcode, name, lane, mmx_width, traits)                                                               \
    OP(NONE, opcode, name, lane, mmx_width, MMX, MMX, traits), XMM(66, opcode, name, lane, 16, traits)
#define BOTH(opcode, name, lane) BOTH_WITH(opcode, name, lane, 8, 0)
/* Singles and doubles. */
#define PACKED(opcode, name, traits) XMM(NONE, opcode, name, 4, 16, traits), XMM(66, opcode, name, 8, 16, traits)
#define SCALAR(opcode, name, traits)                                                                                   \
    XMM(F3, opcode, name, 4, 4, SIMD_SCALAR | (traits)), XMM(F2, opcode, name, 8, 8, SIMD_SCALAR | (traits))
#define ARITHMETIC(opcode, name) PACKED(opcode, name, SIMD_FLOAT), SCALAR(opcode, name, SIMD_FLOAT)
#define LOGIC(opcode, name) XMM(NONE, opcode, name, 8, 16, 0), XMM(66, opcode, name, 8, 16, 0)
#define ESTIMATE(opcode, name)                                                                                         \
    XMM(NONE, opcode, name, 4, 16, SIMD_VARIES | SIMD_MOVE), XMM(F3, opcode, name, 4, 4, SIMD_SCALAR | SIMD_VARIES)
#define ORDER(opcode, name)                                                                                            \
    XMM(NONE, opcode, name, 4, 4, SIMD_FLOAT | FLAGS_ONLY | SIMD_SCALAR),                                              \
        XMM(66, opcode, name, 8, 8, SIMD_FLOAT | FLAGS_ONLY | SIMD_SCALAR)
#define PAIRS(opcode, name) XMM(66, opcode, name, 8, 16, SIMD_FLOAT), XMM(F2, opcode, name, 4, 16, SIMD_FLOAT)
#define TO_INTEGER(opcode, name)                                                                                       \
    OP(NONE, opcode, name, 4, 8, MMX, XMM, CONVERT), OP(66, opcode, name, 8, 16, MMX, XMM, CONVERT),                   \
        OP(F3, opcode, name, 4, 4, GPR, XMM, CONVERT | SIMD_SCALAR),                                                   \
        OP(F2, opcode, name, 8, 8, GPR, XMM, CONVERT | SIMD_SCALAR)
#define SHIFT(opcode, name, lane) BOTH_WITH(opcode, name, lane, 8, SIMD_ONE_SOURCE)
#define AVX(opcode, name, lane, width, traits) XMM(66, opcode, name, lane, width, SIMD_VEX_ONLY | (traits))
/* The ten of one order of operands. */
#define FUSED_PAIR(opcode)                                                                                             \
    AVX(opcode, float_fused, 0, 16, SIMD_FLOAT | SIMD_FUSED),                                                          \
        AVX((opcode) + 1, float_fused, 0, 0, SIMD_FLOAT | SIMD_FUSED | SIMD_SCALAR)
#define FUSED(first)                                                                                                   \
    AVX(first, float_fused, 0, 16, SIMD_FLOAT | SIMD_FUSED),                                                           \
        AVX((first) + 1, float_fused, 0, 16, SIMD_FLOAT | SIMD_FUSED), FUSED_PAIR((first) + 2),                        \
        FUSED_PAIR((first) + 4), FUSED_PAIR((first) + 6), FUSED_PAIR((first) + 8)
#define EXTEND(first, name)                                                                                            \
    XMM(66, first, name, 2, 8, WIDEN), XMM(66, first + 1, name, 4, 4, WIDEN), XMM(66, first + 2, name, 8, 2, WIDEN),   \
        XMM(66, first + 3, name, 4, 8, WIDEN), XMM(66, first + 4, name, 8, 4, WIDEN),                                  \
        XMM(66, first + 5, name, 8, 8, WIDEN)

#define CONVERT (SIMD_FLOAT | SIMD_MOVE)
#define WIDEN (SIMD_MOVE | SIMD_WIDENS)
#define ONLY_128 SIMD_ONLY_128
#define FLAGS_ONLY (SIMD_FLAGS | SIMD_NO_RESULT)
#define PUT (SIMD_STORE | SIMD_MOVE)
#define PUT_MEMORY (PUT | SIMD_MEMORY_ONLY)
#define MOVE_REGISTER (SIMD_MOVE | SIMD_REGISTER_ONLY)
#define SHIFT_GROUP (SIMD_STORE | SIMD_GROUP | SIMD_REGISTER_ONLY)
#define STRINGS (FLAGS_ONLY | SIMD_IMPLICIT | SIMD_UNALIGNED | ONLY_128)
#define BLEND_BY_XMM0 (SIMD_IMPLICIT | SIMD_NO_VEX)
#define BROADCAST (SIMD_W0 | SIMD_MOVE | SIMD_ONE_SOURCE)
#define HALVES (SIMD_W0 | SIMD_ONLY_256)
#define MASKED (SIMD_MASKED | SIMD_MEMORY_ONLY)

/* clang-format off */
static const struct simd_op map_0f[256][4] = {
    PACKED(0x10, move, SIMD_MOVE | SIMD_UNALIGNED), SCALAR(0x10, move_scalar, 0),
    PACKED(0x11, move, PUT | SIMD_UNALIGNED),       SCALAR(0x11, move_scalar, SIMD_STORE),
    XMM(NONE, 0x12, move_to_low, 8, 8, ONLY_128),          XMM(66, 0x12, move_to_low, 8, 8, SIMD_MEMORY_ONLY | ONLY_128),
    XMM(F3, 0x12, duplicate_even, 4, 16, SIMD_MOVE), XMM(F2, 0x12, duplicate_even, 8, 8, SIMD_MOVE),
    XMM(NONE, 0x13, move, 8, 8, PUT_MEMORY | ONLY_128), XMM(66, 0x13, move, 8, 8, PUT_MEMORY | ONLY_128),
    PACKED(0x14, interleave_low, 0),                PACKED(0x15, interleave_high, 0),
    XMM(NONE, 0x16, move_to_high, 8, 8, ONLY_128),         XMM(66, 0x16, move_to_high, 8, 8, SIMD_MEMORY_ONLY | ONLY_128),
    XMM(F3, 0x16, duplicate_odd, 4, 16, SIMD_MOVE),
    XMM(NONE, 0x17, move_from_high, 8, 8, PUT_MEMORY | ONLY_128), XMM(66, 0x17, move_from_high, 8, 8, PUT_MEMORY | ONLY_128),
    PACKED(0x28, move, SIMD_MOVE), PACKED(0x29, move, PUT), PACKED(0x2b, move, PUT_MEMORY),
    OP(NONE, 0x2a, float_from_integer, 4, 8, XMM, MMX, SIMD_FLOAT),
    OP(66, 0x2a, float_from_integer, 8, 8, XMM, MMX, SIMD_FLOAT),
    OP(F3, 0x2a, float_from_integer, 4, 0, XMM, GPR, SIMD_FLOAT | SIMD_SCALAR),
    OP(F2, 0x2a, float_from_integer, 8, 0, XMM, GPR, SIMD_FLOAT | SIMD_SCALAR),
    TO_INTEGER(0x2c, float_truncate), TO_INTEGER(0x2d, float_to_integer),
    ORDER(0x2e, float_order_quiet),   ORDER(0x2f, float_order),

    OP(NONE, 0x50, sign_mask, 4, 16, GPR, XMM, MOVE_REGISTER), OP(66, 0x50, sign_mask, 8, 16, GPR, XMM, MOVE_REGISTER),
    PACKED(0x51, float_sqrt, CONVERT), SCALAR(0x51, float_sqrt, SIMD_FLOAT),
    ESTIMATE(0x52, float_reciprocal_sqrt), ESTIMATE(0x53, float_reciprocal),
    LOGIC(0x54, and), LOGIC(0x55, and_not), LOGIC(0x56, or), LOGIC(0x57, xor),
    ARITHMETIC(0x58, float_add), ARITHMETIC(0x59, float_multiply),
    XMM(NONE, 0x5a, float_widen, 8, 8, CONVERT | WIDEN), XMM(F3, 0x5a, float_widen, 8, 4, SIMD_FLOAT | SIMD_SCALAR),
    XMM(66, 0x5a, float_narrow, 8, 16, CONVERT | SIMD_NARROWS),
    XMM(F2, 0x5a, float_narrow, 8, 8, SIMD_FLOAT | SIMD_SCALAR),
    XMM(NONE, 0x5b, float_from_integer, 4, 16, CONVERT),
    XMM(66, 0x5b, float_to_integer, 4, 16, CONVERT), XMM(F3, 0x5b, float_truncate, 4, 16, CONVERT),
    ARITHMETIC(0x5c, float_subtract), ARITHMETIC(0x5d, float_min),
    ARITHMETIC(0x5e, float_divide),   ARITHMETIC(0x5f, float_max),

    BOTH_WITH(0x60, interleave_low, 1, 4, 0), BOTH_WITH(0x61, interleave_low, 2, 4, 0),
    BOTH_WITH(0x62, interleave_low, 4, 4, 0), SSE(0x6c, interleave_low, 8),
    BOTH(0x63, pack_signed, 1), BOTH(0x6b, pack_signed, 2), BOTH(0x67, pack_unsigned, 1),
    BOTH(0x64, greater, 1), BOTH(0x65, greater, 2), BOTH(0x66, greater, 4),
    BOTH(0x68, interleave_high, 1), BOTH(0x69, interleave_high, 2), BOTH(0x6a, interleave_high, 4),
    SSE(0x6d, interleave_high, 8),
    OP(NONE, 0x6e, move, 8, 0, MMX, GPR, SIMD_MOVE), OP(66, 0x6e, move, 8, 0, XMM, GPR, SIMD_MOVE | ONLY_128),
    BOTH_WITH(0x6f, move, 8, 8, SIMD_MOVE), XMM(F3, 0x6f, move, 8, 16, SIMD_MOVE | SIMD_UNALIGNED),
    OP(NONE, 0x70, shuffle_low, 2, 8, MMX, MMX, SIMD_MOVE), XMM(66, 0x70, shuffle_low, 4, 16, SIMD_MOVE),
    XMM(F3, 0x70, shuffle_high, 2, 16, SIMD_MOVE),          XMM(F2, 0x70, shuffle_low, 2, 16, SIMD_MOVE),
    BOTH_WITH(0x71, shift_immediate, 2, 8, SHIFT_GROUP), BOTH_WITH(0x72, shift_immediate, 4, 8, SHIFT_GROUP),
    BOTH_WITH(0x73, shift_immediate, 8, 8, SHIFT_GROUP),
    BOTH(0x74, equal, 1), BOTH(0x75, equal, 2), BOTH(0x76, equal, 4),
    PAIRS(0x7c, float_pair_add), PAIRS(0x7d, float_pair_subtract),
    OP(NONE, 0x7e, move, 8, 0, MMX, GPR, PUT), OP(66, 0x7e, move, 8, 0, XMM, GPR, PUT | ONLY_128),
    XMM(F3, 0x7e, move_low, 8, 8, SIMD_MOVE | ONLY_128),
    BOTH_WITH(0x7f, move, 8, 8, PUT), XMM(F3, 0x7f, move, 8, 16, PUT | SIMD_UNALIGNED),

    ARITHMETIC(0xc2, float_compare), PACKED(0xc6, shuffle_both, 0),
    OP(NONE, 0xc4, insert, 2, 2, MMX, GPR, 0),               OP(66, 0xc4, insert, 2, 2, XMM, GPR, ONLY_128),
    OP(NONE, 0xc5, extract, 2, 8, GPR, MMX, MOVE_REGISTER),
    OP(66, 0xc5, extract, 2, 16, GPR, XMM, MOVE_REGISTER | ONLY_128),

    PAIRS(0xd0, float_add_subtract),
    SHIFT(0xd1, shift_right, 2), SHIFT(0xd2, shift_right, 4), SHIFT(0xd3, shift_right, 8),
    BOTH(0xd4, add, 8), BOTH(0xd5, multiply_low, 2),
    XMM(66, 0xd6, move_low, 8, 8, PUT | ONLY_128),
    OP(F3, 0xd6, move_low, 8, 8, XMM, MMX, MOVE_REGISTER),     OP(F2, 0xd6, move_low, 8, 8, MMX, XMM, MOVE_REGISTER),
    OP(NONE, 0xd7, sign_mask, 1, 8, GPR, MMX, MOVE_REGISTER),  OP(66, 0xd7, sign_mask, 1, 16, GPR, XMM, MOVE_REGISTER),
    BOTH(0xd8, subtract_unsigned, 1), BOTH(0xd9, subtract_unsigned, 2), BOTH(0xda, min_unsigned, 1), BOTH(0xdb, and, 8),
    BOTH(0xdc, add_unsigned, 1), BOTH(0xdd, add_unsigned, 2), BOTH(0xde, max_unsigned, 1), BOTH(0xdf, and_not, 8),
    BOTH(0xe0, average, 1), SHIFT(0xe1, shift_signed, 2), SHIFT(0xe2, shift_signed, 4), BOTH(0xe3, average, 2),
    BOTH(0xe4, multiply_high_unsigned, 2), BOTH(0xe5, multiply_high, 2),
    XMM(66, 0xe6, float_truncate, 8, 16, CONVERT | SIMD_NARROWS),
    XMM(F2, 0xe6, float_to_integer, 8, 16, CONVERT | SIMD_NARROWS),
    XMM(F3, 0xe6, float_from_integer, 8, 8, CONVERT | WIDEN),
    BOTH_WITH(0xe7, move, 8, 8, PUT_MEMORY),
    BOTH(0xe8, subtract_signed, 1), BOTH(0xe9, subtract_signed, 2), BOTH(0xea, min_signed, 2), BOTH(0xeb, or, 8),
    BOTH(0xec, add_signed, 1), BOTH(0xed, add_signed, 2), BOTH(0xee, max_signed, 2), BOTH(0xef, xor, 8),
    XMM(F2, 0xf0, move, 8, 16, SIMD_MOVE | SIMD_UNALIGNED | SIMD_MEMORY_ONLY),
    SHIFT(0xf1, shift_left, 2), SHIFT(0xf2, shift_left, 4), SHIFT(0xf3, shift_left, 8),
    BOTH(0xf4, multiply_even_unsigned, 8), BOTH(0xf5, multiply_add_words, 4), BOTH(0xf6, sum_differences, 8),
    BOTH_WITH(0xf7, move_masked, 1, 8, SIMD_REGISTER_ONLY | SIMD_NO_RESULT | SIMD_IMPLICIT | ONLY_128),
    BOTH(0xf8, subtract, 1), BOTH(0xf9, subtract, 2), BOTH(0xfa, subtract, 4), BOTH(0xfb, subtract, 8),
    BOTH(0xfc, add, 1), BOTH(0xfd, add, 2), BOTH(0xfe, add, 4),
};

static const struct simd_op map_0f38[0xe0][4] = {
    BOTH(0x00, shuffle_bytes, 1), BOTH(0x01, pair_add, 2), BOTH(0x02, pair_add, 4), BOTH(0x03, pair_add_signed, 2),
    BOTH(0x04, multiply_add_bytes, 2),
    BOTH(0x05, pair_subtract, 2), BOTH(0x06, pair_subtract, 4), BOTH(0x07, pair_subtract_signed, 2),
    BOTH(0x08, apply_sign, 1), BOTH(0x09, apply_sign, 2), BOTH(0x0a, apply_sign, 4), BOTH(0x0b, multiply_round, 2),
    XMM(66, 0x10, blend_variable, 1, 16, BLEND_BY_XMM0), XMM(66, 0x14, blend_variable, 4, 16, BLEND_BY_XMM0),
    XMM(66, 0x15, blend_variable, 8, 16, BLEND_BY_XMM0), XMM(66, 0x17, test, 8, 16, FLAGS_ONLY),
    BOTH_WITH(0x1c, absolute, 1, 8, SIMD_MOVE), BOTH_WITH(0x1d, absolute, 2, 8, SIMD_MOVE),
    BOTH_WITH(0x1e, absolute, 4, 8, SIMD_MOVE),
    EXTEND(0x20, extend_signed), EXTEND(0x30, extend_zero),
    SSE(0x28, multiply_even, 8), SSE(0x29, equal, 8), XMM(66, 0x2a, move, 8, 16, SIMD_MOVE | SIMD_MEMORY_ONLY),
    SSE(0x2b, pack_unsigned, 2), SSE(0x37, greater, 8),
    SSE(0x38, min_signed, 1), SSE(0x39, min_signed, 4), SSE(0x3a, min_unsigned, 2), SSE(0x3b, min_unsigned, 4),
    SSE(0x3c, max_signed, 1), SSE(0x3d, max_signed, 4), SSE(0x3e, max_unsigned, 2), SSE(0x3f, max_unsigned, 4),
    SSE(0x40, multiply_low, 4), XMM(66, 0x41, find_minimum, 2, 16, SIMD_MOVE | ONLY_128),
    XMM(66, 0xdb, aes_unmix, 1, 16, SIMD_MOVE | ONLY_128),
    XMM(66, 0xdc, aes_round, 1, 16, ONLY_128), XMM(66, 0xdd, aes_round, 1, 16, ONLY_128),
    XMM(66, 0xde, aes_round, 1, 16, ONLY_128), XMM(66, 0xdf, aes_round, 1, 16, ONLY_128),

    AVX(0x0c, permute_in_half, 4, 16, SIMD_W0), AVX(0x0d, permute_in_half, 8, 16, SIMD_W0),
    AVX(0x0e, test_signs, 4, 16, SIMD_W0 | FLAGS_ONLY), AVX(0x0f, test_signs, 8, 16, SIMD_W0 | FLAGS_ONLY),
    AVX(0x13, float_from_half, 4, 8, SIMD_W0 | CONVERT | WIDEN),
    AVX(0x16, permute_words, 4, 16, HALVES), AVX(0x36, permute_words, 4, 16, HALVES),
    AVX(0x18, broadcast, 4, 4, BROADCAST), AVX(0x19, broadcast, 8, 8, BROADCAST | HALVES),
    AVX(0x58, broadcast, 4, 4, BROADCAST), AVX(0x59, broadcast, 8, 8, BROADCAST),
    AVX(0x78, broadcast, 1, 1, BROADCAST), AVX(0x79, broadcast, 2, 2, BROADCAST),
    AVX(0x1a, move, 8, 16, BROADCAST | HALVES | SIMD_MEMORY_ONLY | SIMD_UNALIGNED),
    AVX(0x5a, move, 8, 16, BROADCAST | HALVES | SIMD_MEMORY_ONLY | SIMD_UNALIGNED),
    AVX(0x2c, load_masked, 4, 16, MASKED | SIMD_W0), AVX(0x2e, store_masked, 4, 16, MASKED | SIMD_W0 | SIMD_STORE),
    AVX(0x2d, load_masked, 8, 16, MASKED | SIMD_W0), AVX(0x2f, store_masked, 8, 16, MASKED | SIMD_W0 | SIMD_STORE),
    AVX(0x8c, load_masked, 0, 16, MASKED),           AVX(0x8e, store_masked, 0, 16, MASKED | SIMD_STORE),
    AVX(0x45, shift_each_right, 0, 16, 0), AVX(0x46, shift_each_signed, 4, 16, SIMD_W0),
    AVX(0x47, shift_each_left, 0, 16, 0),
    AVX(0x90 ... 0x93, gather, 0, 16, MASKED | SIMD_NO_RESULT),
    FUSED(0x96), FUSED(0xa6), FUSED(0xb6),
};

static const struct simd_op map_0f3a[0xe0][4] = {
    XMM(66, 0x08, float_round, 4, 16, CONVERT), XMM(66, 0x0a, float_round, 4, 4, SIMD_FLOAT | SIMD_SCALAR),
    XMM(66, 0x09, float_round, 8, 16, CONVERT), XMM(66, 0x0b, float_round, 8, 8, SIMD_FLOAT | SIMD_SCALAR),
    SSE(0x0c, blend, 4), SSE(0x0d, blend, 8), SSE(0x0e, blend, 2), BOTH(0x0f, align, 1),
    OP(66, 0x14, extract, 1, 1, XMM, GPR, PUT | ONLY_128), OP(66, 0x15, extract, 2, 2, XMM, GPR, PUT | ONLY_128),
    OP(66, 0x16, extract, 0, 0, XMM, GPR, PUT | ONLY_128), OP(66, 0x17, extract, 4, 4, XMM, GPR, PUT | ONLY_128),
    OP(66, 0x20, insert, 1, 1, XMM, GPR, ONLY_128), XMM(66, 0x21, insert_single, 4, 4, ONLY_128),
    OP(66, 0x22, insert, 0, 0, XMM, GPR, ONLY_128),
    XMM(66, 0x40, float_dot_product, 4, 16, SIMD_FLOAT | SIMD_VARIES),
    XMM(66, 0x41, float_dot_product, 8, 16, SIMD_FLOAT | SIMD_VARIES | ONLY_128),
    SSE(0x42, sliding_differences, 2),
    XMM(66, 0x60, compare_strings, 1, 16, STRINGS), XMM(66, 0x61, compare_strings, 1, 16, STRINGS),
    XMM(66, 0x62, compare_strings, 1, 16, STRINGS), XMM(66, 0x63, compare_strings, 1, 16, STRINGS),
    XMM(66, 0x44, multiply_carryless, 8, 16, ONLY_128), XMM(66, 0xdf, aes_key, 4, 16, SIMD_MOVE | ONLY_128),

    AVX(0x00 ... 0x01, permute_quads, 8, 16, SIMD_W1 | SIMD_ONLY_256 | SIMD_MOVE), AVX(0x02, blend, 4, 16, SIMD_W0),
    AVX(0x04, shuffle_low, 4, 16, SIMD_W0 | SIMD_MOVE), AVX(0x05, permute_by_immediate, 8, 16, SIMD_W0 | SIMD_MOVE),
    AVX(0x06, permute_halves, 8, 16, HALVES),                AVX(0x46, permute_halves, 8, 16, HALVES),
    AVX(0x18, insert_half, 8, 16, HALVES | SIMD_ONE_SOURCE), AVX(0x38, insert_half, 8, 16, HALVES | SIMD_ONE_SOURCE),
    AVX(0x19, extract_half, 8, 16, HALVES | SIMD_ONE_SOURCE | PUT),
    AVX(0x39, extract_half, 8, 16, HALVES | SIMD_ONE_SOURCE | PUT),
    AVX(0x1d, float_to_half, 4, 8, SIMD_W0 | SIMD_FLOAT | PUT | SIMD_NARROWS),
    AVX(0x4a, blend_variable, 4, 16, SIMD_W0 | SIMD_IN_IMMEDIATE),
    AVX(0x4b, blend_variable, 8, 16, SIMD_W0 | SIMD_IN_IMMEDIATE),
    AVX(0x4c, blend_variable, 1, 16, SIMD_W0 | SIMD_IN_IMMEDIATE),
};
/* clang-format on */

static bool is_known_shift(const struct insn *insn, const struct simd_op *op)
{
    const uint32_t which = insn->reg & 7;
    if (which == 3 || which == 7)
        return op->lane == 8 && op->rm == SIMD_XMM;
    return which == 2 || which == 6 || (which == 4 && op->lane != 8);
}

static bool takes_vex_register(const struct insn *insn, const struct simd_op *op)
{
    if (op->compute == simd_move_scalar)
        return insn->rm != OPERAND_MEMORY;
    return op->traits & SIMD_MASKED || !(op->traits & (SIMD_MOVE | SIMD_NO_RESULT));
}

static bool fits_vex(const struct insn *insn, const struct simd_op *op)
{
    const uint32_t refused =
        SIMD_NO_VEX | (insn->vex_256 ? SIMD_ONLY_128 : SIMD_ONLY_256) | (insn->rex & REX_W ? SIMD_W0 : SIMD_W1);
    if (op->traits & refused || op->reg == SIMD_MMX || op->rm == SIMD_MMX)
        return false;
    if (op->compute == simd_gather)
        return insn->src != OPERAND_NONE && insn->src != insn->reg && insn->src != insn->vex_register &&
               insn->reg != insn->vex_register;
    return !insn->vex_register || takes_vex_register(insn, op);
}

uint32_t simd_width(const struct simd_op *op, const struct insn *insn)
{
    if (!op->width)
        return insn->rex & REX_W ? 8 : 4;
    if (!simd_is_256(op, insn) || op->traits & SIMD_ONE_SOURCE)
        return op->width;
    return op->compute == simd_duplicate_even ? sizeof(union vector[2]) : 2 * op->width;
}

/* With VEX, only the moves that are named for it need alignment. */
uint32_t simd_alignment(const struct simd_op *op, const struct insn *insn)
{
    const bool aligned = op->width == 16 && !(op->traits & SIMD_UNALIGNED) && (!insn->vex || op->compute == simd_move);
    return aligned ? simd_width(op, insn) : 1;
}

const struct simd_op *simd_find(const struct insn *insn)
{
    const struct simd_op *op;
    if (insn->map == MAP_0F)
        op = &map_0f[insn->opcode][insn->prefix];
    else if (insn->map == MAP_0F38 && insn->opcode < ARRAY_LEN(map_0f38))
        op = &map_0f38[insn->opcode][insn->prefix];
    else if (insn->map == MAP_0F3A && insn->opcode < ARRAY_LEN(map_0f3a))
        op = &map_0f3a[insn->opcode][insn->prefix];
    else
        return NULL;

    if (!op->compute || (op->traits & (insn->rm == OPERAND_MEMORY ? SIMD_REGISTER_ONLY : SIMD_MEMORY_ONLY)))
        return NULL;
    if (insn->vex ? !fits_vex(insn, op) : op->traits & SIMD_VEX_ONLY)
        return NULL;
    return (op->traits & SIMD_GROUP) && !is_known_shift(insn, op) ? NULL : op;
}
