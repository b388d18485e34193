/* Integer arithmetic on lanes, and string comparison. */
#include <stdlib.h>

#include "vmm/emu/access.h"
#include "vmm/emu/fp/simd.h"

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

#define SATURATE(value) clamp(value, -(int64_t)(ones >> 1) - 1, ones >> 1)

/*
 * Defines an operation by its result in one lane. The operands are `x` and `y`, or signed `sx` and `sy`. The loop is
 * compiled once for each width.
 */
#define LANEWISE(name, expression)                                                                                     \
    ALWAYS_INLINE void lanes_##name(struct simd *s, uint32_t lane)                                                     \
    {                                                                                                                  \
        for (uint32_t i = 0; i < 16 / lane; i++) {                                                                     \
            __attribute__((unused)) const uint64_t x = lane_get(&s->a, lane, i), y = lane_get(&s->b, lane, i),         \
                                                   ones = size_mask(lane), bits = 8 * lane, shift = s->b.u64[0];       \
            __attribute__((unused)) const int64_t sx = lane_signed(&s->a, lane, i), sy = lane_signed(&s->b, lane, i);  \
            lane_set(&s->result, lane, i, expression);                                                                 \
        }                                                                                                              \
    }                                                                                                                  \
    void simd_##name(struct simd *s)                                                                                   \
    {                                                                                                                  \
        s->lane == 1   ? lanes_##name(s, 1)                                                                            \
        : s->lane == 2 ? lanes_##name(s, 2)                                                                            \
        : s->lane == 4 ? lanes_##name(s, 4)                                                                            \
                       : lanes_##name(s, 8);                                                                           \
    }

/* clang-format off */
LANEWISE(add, x + y)
LANEWISE(subtract, x - y)
LANEWISE(add_signed, SATURATE(sx + sy))
LANEWISE(subtract_signed, SATURATE(sx - sy))
LANEWISE(add_unsigned, MIN(x + y, ones))
LANEWISE(subtract_unsigned, x > y ? x - y : 0)
LANEWISE(average, (x + y + 1) / 2)
LANEWISE(and, x & y)
LANEWISE(and_not, ~x & y)
LANEWISE(or, x | y)
LANEWISE(xor, x ^ y)
LANEWISE(equal, x == y ? ones : 0)
LANEWISE(greater, sx > sy ? ones : 0)
LANEWISE(min_signed, MIN(sx, sy))
LANEWISE(max_signed, MAX(sx, sy))
LANEWISE(min_unsigned, MIN(x, y))
LANEWISE(max_unsigned, MAX(x, y))
LANEWISE(absolute, sy < 0 ? -y : y)
LANEWISE(apply_sign, sy < 0 ? -x : sy ? x : 0)
LANEWISE(multiply_low, x * y)
LANEWISE(multiply_high, (int16_t)x * (int16_t)y >> 16) /* GCC 12 makes sx * sy >> 16 an unsigned pmulhuw */
LANEWISE(multiply_high_unsigned, x * y >> 16)
LANEWISE(multiply_round, ((sx * sy >> 14) + 1) >> 1)
LANEWISE(multiply_even, (int64_t)(int32_t)x * (int32_t)y)
LANEWISE(multiply_even_unsigned, (uint64_t)(uint32_t)x * (uint32_t)y)
LANEWISE(multiply_add_words, (int16_t)x * (int16_t)y + (sx >> 16) * (sy >> 16))
LANEWISE(multiply_add_bytes, SATURATE((uint8_t)x * (int8_t)y + (uint8_t)(x >> 8) * (sy >> 8)))
LANEWISE(shift_left, shift < bits ? x << shift : 0)
LANEWISE(shift_right, shift < bits ? x >> shift : 0)
LANEWISE(shift_signed, sx >> MIN(shift, bits - 1))
LANEWISE(shift_each_left, y < bits ? x << y : 0)
LANEWISE(shift_each_right, y < bits ? x >> y : 0)
LANEWISE(shift_each_signed, sx >> MIN(y, bits - 1))
/* clang-format on */

void simd_shift_immediate(struct simd *s)
{
    const uint32_t which = s->insn->reg & 7;
    s->b.u64[0] = s->imm;
    if (which == 2) {
        simd_shift_right(s);
    } else if (which == 4) {
        simd_shift_signed(s);
    } else if (which == 6) {
        simd_shift_left(s);
    } else {
        for (uint32_t i = 0; i < 16; i++) {
            const uint32_t from = which == 3 ? i + s->imm : i - s->imm;
            s->result.u8[i] = from < 16 ? s->a.u8[from] : 0;
        }
    }
}

void simd_split_pairs(struct simd *s)
{
    const union vector both[2] = {s->a, s->b};
    for (uint32_t i = 0; i < s->count; i++) {
        const union vector *from = &both[2 * i / s->count];
        lane_set(&s->a, s->lane, i, lane_get(from, s->lane, 2 * i % s->count));
        lane_set(&s->b, s->lane, i, lane_get(from, s->lane, 2 * i % s->count + 1));
    }
}

#define PAIRWISE(name)                                                                                                 \
    void simd_pair_##name(struct simd *s)                                                                              \
    {                                                                                                                  \
        simd_split_pairs(s);                                                                                           \
        simd_##name(s);                                                                                                \
    }

PAIRWISE(add)
PAIRWISE(subtract)
PAIRWISE(add_signed)
PAIRWISE(subtract_signed)

static uint32_t differences(const uint8_t *a, const uint8_t *b, uint32_t count)
{
    uint32_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += abs(a[i] - b[i]);
    return sum;
}

void simd_sum_differences(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        s->result.u64[i] = differences(&s->a.u8[8 * i], &s->b.u8[8 * i], 8);
}

void simd_sliding_differences(struct simd *s)
{
    const uint32_t choice = s->imm >> 3 * s->half;
    for (uint32_t i = 0; i < 8; i++)
        s->result.u16[i] = differences(&s->a.u8[(choice & 4) + i], &s->b.u8[(choice & 3) * 4], 4);
}

void simd_find_minimum(struct simd *s)
{
    uint16_t least = 0;
    for (uint16_t i = 1; i < 8; i++)
        if (s->b.u16[i] < s->b.u16[least])
            least = i;
    s->result = (union vector){.u16 = {s->b.u16[least], least}};
}

static void test_bits(struct simd *s, uint64_t tested)
{
    const uint64_t *a = s->a.u64, *b = s->b.u64;
    const uint64_t status = (((a[0] & b[0]) | (a[1] & b[1])) & tested ? 0 : RFLAGS_ZF) |
                            (((~a[0] & b[0]) | (~a[1] & b[1])) & tested ? 0 : RFLAGS_CF);
    s->status = s->half ? s->status & status : status;
}

void simd_test(struct simd *s)
{
    test_bits(s, UINT64_MAX);
}

void simd_test_signs(struct simd *s)
{
    test_bits(s, X86_BIT(63) | X86_BIT(8 * s->lane - 1));
}

/* ---- pcmpestri and its three relatives ---- */

enum string_control {
    STRING_WORDS = 1 << 0,
    STRING_SIGNED = 1 << 1,
    STRING_AGGREGATION_SHIFT = 2,
    STRING_NEGATE = 1 << 4,
    STRING_NEGATE_VALID_ONLY = 1 << 5,
    STRING_LAST_OR_WIDE = 1 << 6,
};

enum string_aggregation {
    EQUAL_ANY,
    RANGES,
    EQUAL_EACH,
    EQUAL_ORDERED,
};

struct simd_string {
    int32_t at[16];
    uint32_t length;
};

static struct simd_string string_of(const struct simd *s, const union vector *v, enum vm_gpr length_register)
{
    struct simd_string string = {.length = s->count};
    const bool terminated = s->insn->opcode & 2;
    for (uint32_t i = s->count; i--;) {
        string.at[i] = s->imm & STRING_SIGNED ? lane_signed(v, s->lane, i) : (int64_t)lane_get(v, s->lane, i);
        if (terminated && !string.at[i])
            string.length = i;
    }
    if (!terminated) {
        const int64_t length = sign_extend(s->cpu->regs.gpr[length_register], s->insn->rex & REX_W ? 64 : 32);
        string.length = llabs(clamp(length, -(int64_t)s->count, s->count));
    }
    return string;
}

static bool matches_at(const struct simd *s, const struct simd_string *a, const struct simd_string *b, uint32_t j)
{
    const enum string_aggregation aggregation = s->imm >> STRING_AGGREGATION_SHIFT & 3;
    if (aggregation == EQUAL_EACH)
        return j < a->length && j < b->length ? a->at[j] == b->at[j] : j >= a->length && j >= b->length;
    if (aggregation == EQUAL_ORDERED) {
        for (uint32_t i = 0; i < a->length && i + j < s->count; i++)
            if (i + j >= b->length || a->at[i] != b->at[i + j])
                return false;
        return true;
    }
    const uint32_t last = aggregation == RANGES;
    for (uint32_t i = 0; j < b->length && i + last < a->length; i += 1 + last)
        if (a->at[i] <= b->at[j] && b->at[j] <= a->at[i + last])
            return true;
    return false;
}

void simd_compare_strings(struct simd *s)
{
    s->lane = s->imm & STRING_WORDS ? 2 : 1;
    s->count = 16 / s->lane;
    const struct simd_string a = string_of(s, &s->a, VM_RAX), b = string_of(s, &s->b, VM_RDX);

    uint32_t mask = 0;
    for (uint32_t j = 0; j < s->count; j++)
        mask |= (uint32_t)matches_at(s, &a, &b, j) << j;
    if (s->imm & STRING_NEGATE)
        mask ^= (1u << (s->imm & STRING_NEGATE_VALID_ONLY ? b.length : s->count)) - 1;
    s->status = (mask ? RFLAGS_CF : 0) | (b.length < s->count ? RFLAGS_ZF : 0) | (a.length < s->count ? RFLAGS_SF : 0) |
                (mask & 1 ? RFLAGS_OF : 0);

    struct cpu_regs *regs = &s->cpu->regs;
    if (s->insn->opcode & 1) {
        regs->gpr[VM_RCX] = !mask                          ? (int)s->count
                            : s->imm & STRING_LAST_OR_WIDE ? 31 - __builtin_clz(mask)
                                                           : __builtin_ctz(mask);
        return;
    }
    regs->fp.ymm[0][0] = (union vector){.u64 = {mask}};
    if (s->insn->vex)
        regs->fp.ymm[0][1] = (union vector){0};
    for (uint32_t j = 0; (s->imm & STRING_LAST_OR_WIDE) && j < s->count; j++)
        lane_set(regs->fp.ymm[0], s->lane, j, mask >> j & 1 ? UINT64_MAX : 0);
}
