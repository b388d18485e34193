/* SSE's and AVX's floating-point instructions. */
#include "vmm/emu/fp/simd.h"

#define HALF_PRECISION 2

typedef struct real binary_fn(struct float_env *env, struct real a, struct real b);

static struct real get(const struct simd *s, const union vector *v, uint32_t i)
{
    return real_unpack(&s->env, lane_get(v, s->lane, i), s->lane);
}

static void put(struct simd *s, uint32_t i, struct real value)
{
    lane_set(&s->result, s->lane, i, real_pack(&s->env, value, s->lane));
}

static void lanewise(struct simd *s, binary_fn *operation)
{
    for (uint32_t i = 0; i < s->count; i++)
        put(s, i, operation(&s->env, get(s, &s->a, i), get(s, &s->b, i)));
}

#define ARITHMETIC(name)                                                                                               \
    void simd_float_##name(struct simd *s)                                                                             \
    {                                                                                                                  \
        lanewise(s, real_##name);                                                                                      \
    }

ARITHMETIC(add)
ARITHMETIC(subtract)
ARITHMETIC(multiply)
ARITHMETIC(divide)

void simd_float_sqrt(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        put(s, i, real_sqrt(&s->env, get(s, &s->b, i)));
}

void simd_float_add_subtract(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        put(s, i, (i % 2 ? real_add : real_subtract)(&s->env, get(s, &s->a, i), get(s, &s->b, i)));
}

void simd_float_pair_add(struct simd *s)
{
    simd_split_pairs(s);
    lanewise(s, real_add);
}

void simd_float_pair_subtract(struct simd *s)
{
    simd_split_pairs(s);
    lanewise(s, real_subtract);
}

/* Of several NaNs the one in the lowest lane wins. */
void simd_float_dot_product(struct simd *s)
{
    for (uint32_t i = 0; i < s->count; i++)
        put(s, i,
            s->imm >> (4 + i) & 1 ? real_multiply(&s->env, get(s, &s->a, i), get(s, &s->b, i)) : real_zero(false));
    for (uint32_t left = s->count / 2; left && !(s->env.raised & ~s->env.masked); left /= 2)
        for (uint32_t i = 0; i < left; i++)
            put(s, i, real_add(&s->env, get(s, &s->result, 2 * i), get(s, &s->result, 2 * i + 1)));
    const uint64_t sum = lane_get(&s->result, s->lane, 0);
    for (uint32_t i = 0; i < s->count; i++)
        lane_set(&s->result, s->lane, i, s->imm >> i & 1 ? sum : 0);
}

static void choose(struct simd *s, enum real_order keeps_a)
{
    struct float_env exact = {.masked = FLOAT_EXCEPTIONS};
    for (uint32_t i = 0; i < s->count; i++) {
        const struct real a = get(s, &s->a, i), b = get(s, &s->b, i);
        const bool keep = real_compare(&s->env, a, b, true) == keeps_a;
        lane_set(&s->result, s->lane, i, real_pack(&exact, keep ? a : b, s->lane));
    }
}

void simd_float_min(struct simd *s)
{
    choose(s, REAL_LESS);
}

void simd_float_max(struct simd *s)
{
    choose(s, REAL_GREATER);
}

/* Processors give 12 good bits, and differ in the rest. We give all 24. */
static void estimate(struct simd *s, bool root)
{
    s->env = (struct float_env){.masked = FLOAT_EXCEPTIONS, .denormals_are_zero = true, .flush_to_zero = true};
    for (uint32_t i = 0; i < s->count; i++) {
        const struct real b = get(s, &s->b, i);
        put(s, i, real_divide(&s->env, real_from_integer(1), root ? real_sqrt(&s->env, b) : b));
    }
}

void simd_float_reciprocal(struct simd *s)
{
    estimate(s, false);
}

void simd_float_reciprocal_sqrt(struct simd *s)
{
    estimate(s, true);
}

void simd_float_round(struct simd *s)
{
    const bool by_mxcsr = s->imm & 4, quiet = s->imm & 8;
    if (!by_mxcsr)
        s->env.rounding = s->imm & 3;
    for (uint32_t i = 0; i < s->count; i++)
        put(s, i, real_round_to_integer(&s->env, get(s, &s->b, i)));
    if (quiet)
        s->env.raised &= ~FLOAT_INEXACT;
}

void simd_float_compare(struct simd *s)
{
    static const uint8_t true_for[4] = {1 << REAL_EQUAL, 1 << REAL_LESS, 1 << REAL_LESS | 1 << REAL_EQUAL,
                                        1 << REAL_UNORDERED};
    /* Bit 2 negates the answer. With VEX, bit 3 turns it round for NaNs, and bit 4 whether those signal. */
    const uint32_t choice = s->imm & (s->insn->vex ? 31 : 7), basic = true_for[choice & 3];
    const uint32_t truths = basic ^ (choice & 4 ? 0xf : 0) ^ (choice & 8 ? 1 << REAL_UNORDERED : 0);
    const bool signalling = !(basic & 1 << REAL_LESS) != !(choice & 16);
    for (uint32_t i = 0; i < s->count; i++) {
        const enum real_order order = real_compare(&s->env, get(s, &s->a, i), get(s, &s->b, i), signalling);
        lane_set(&s->result, s->lane, i, truths >> order & 1 ? UINT64_MAX : 0);
    }
}

void simd_float_order(struct simd *s)
{
    s->status = order_to_rflags(real_compare(&s->env, get(s, &s->a, 0), get(s, &s->b, 0), true));
}

void simd_float_order_quiet(struct simd *s)
{
    s->status = order_to_rflags(real_compare(&s->env, get(s, &s->a, 0), get(s, &s->b, 0), false));
}

static void convert(struct simd *s, uint32_t from, uint32_t to)
{
    if (s->count > 1)
        s->result = (union vector){0};
    for (uint32_t i = 0; i < s->count; i++) {
        struct real value = real_unpack(&s->env, lane_get(&s->b, from, i), from);
        if (from != HALF_PRECISION)
            real_note_denormals(&s->env, value, value);
        if (real_is_nan(value))
            value = real_propagate_nan(&s->env, value, value);
        lane_set(&s->result, to, i, real_pack(&s->env, value, to));
    }
}

void simd_float_widen(struct simd *s)
{
    convert(s, 4, 8);
}

void simd_float_narrow(struct simd *s)
{
    convert(s, 8, 4);
}

void simd_float_from_half(struct simd *s)
{
    s->env.denormals_are_zero = false;
    convert(s, HALF_PRECISION, 4);
}

void simd_float_to_half(struct simd *s)
{
    const bool by_mxcsr = s->imm & 4;
    s->env.rounding = by_mxcsr ? s->env.rounding : s->imm & 3;
    s->env.flush_to_zero = false;
    convert(s, 4, HALF_PRECISION);
}

/* The opcode's upper digit gives the order of the three operands, and its lower the signs. */
void simd_float_fused(struct simd *s)
{
    const uint32_t order = s->insn->opcode >> 4, signs = s->insn->opcode & 0xf;
    const union vector first = s->cpu->regs.fp.ymm[s->insn->reg][s->half];
    const union vector *const x = order == 0x9 ? &first : &s->a, *const y = order == 0xa ? &first : &s->b;
    const union vector *const z = order == 0x9 ? &s->a : order == 0xa ? &s->b : &first;
    s->result = first;
    for (uint32_t i = 0; i < s->count; i++) {
        const bool subtracts = signs < 8 ? i % 2 == signs % 2 : signs & 2;
        put(s, i, real_fused(&s->env, get(s, x, i), get(s, y, i), get(s, z, i), signs >= 0xc, subtracts));
    }
}

/* A packed conversion has 32-bit integers, at least two. A scalar one has a general register. */
struct integers {
    uint32_t size, count;
};

static struct integers integers_of(const struct simd *s)
{
    if (s->size == 16 && s->count == 1)
        return (struct integers){s->insn->rex & REX_W ? 8 : 4, 1};
    return (struct integers){4, MAX(s->count, 2)};
}

void simd_float_from_integer(struct simd *s)
{
    const struct integers integers = integers_of(s);
    for (uint32_t i = 0; i < integers.count; i++)
        put(s, i, real_from_integer(lane_signed(&s->b, integers.size, i)));
}

void simd_float_to_integer(struct simd *s)
{
    const struct integers integers = integers_of(s);
    s->result = (union vector){0};
    for (uint32_t i = 0; i < integers.count; i++)
        lane_set(&s->result, integers.size, i, real_to_integer(&s->env, get(s, &s->b, i), integers.size));
}

void simd_float_truncate(struct simd *s)
{
    s->env.rounding = ROUND_TO_ZERO;
    simd_float_to_integer(s);
}
