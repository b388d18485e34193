#include "vmm/emu/fp/real.h"

#define EXTENDED_BIAS 16383
#define EXTENDED_MAX_EXPONENT 0x7fff
/* What the x87 moves an exponent by, to hand an overflow or underflow to a handler. */
#define EXTENDED_WRAP 24576

struct real_format {
    uint32_t precision; /* bits, with the leading one */
    int32_t bias;
    bool wraps;
};

static struct real_format format_of(uint32_t size)
{
    return size == 2   ? (struct real_format){11, 15, false}
           : size == 4 ? (struct real_format){24, 127, false}
                       : (struct real_format){53, 1023, false};
}

static uint128_t shift_right_sticky(uint128_t value, uint32_t count)
{
    if (count >= 128)
        return value != 0;
    return value >> count | (value >> count << count != value);
}

struct real real_normalize(bool negative, uint128_t significand, int32_t exponent)
{
    if (!significand)
        return real_zero(negative);
    const uint64_t high = significand >> 64;
    const int shift = high ? __builtin_clzll(high) : 64 + __builtin_clzll((uint64_t)significand);
    return (struct real){significand << shift, exponent - shift, REAL_FINITE, negative, false};
}

struct real real_from_integer(int64_t value)
{
    return real_normalize(value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 127);
}

struct real real_unpack(const struct float_env *env, uint64_t bits, uint32_t size)
{
    const struct real_format format = format_of(size);
    const bool negative = bits >> (size * 8 - 1) & 1;
    const int32_t biased = bits >> (format.precision - 1) & (2 * format.bias + 1);
    const uint128_t fraction = (uint128_t)bits << (128 - format.precision) & ~REAL_ONE_BIT;

    if (biased == 2 * format.bias + 1)
        return (struct real){fraction | REAL_ONE_BIT, 0, fraction ? REAL_NAN : REAL_INFINITE, negative, false};
    if (biased)
        return (struct real){fraction | REAL_ONE_BIT, biased - format.bias, REAL_FINITE, negative, false};
    if (!fraction || env->denormals_are_zero)
        return real_zero(negative);
    struct real a = real_normalize(negative, fraction, 1 - format.bias);
    a.denormal = true;
    return a;
}

struct real real_unpack80(struct float80 value)
{
    const bool negative = value.sign_exponent >> 15;
    const int32_t biased = value.sign_exponent & EXTENDED_MAX_EXPONENT;
    const uint128_t significand = (uint128_t)value.significand << 64;

    if (!biased) {
        struct real a = real_normalize(negative, significand, 1 - EXTENDED_BIAS);
        a.denormal = significand != 0;
        return a;
    }
    if (!(significand & REAL_ONE_BIT))
        return (struct real){.kind = REAL_UNSUPPORTED, .negative = negative};
    if (biased == EXTENDED_MAX_EXPONENT)
        return (struct real){significand, 0, significand << 1 ? REAL_NAN : REAL_INFINITE, negative, false};
    return (struct real){significand, biased - EXTENDED_BIAS, REAL_FINITE, negative, false};
}

struct rounded {
    uint128_t value;
    bool inexact, up;
};

/* Drops the `count` low bits, at least two. */
static struct rounded round_off(enum rounding mode, bool negative, uint128_t value, uint32_t count)
{
    value = shift_right_sticky(value, count - 2);
    const uint32_t rest = value & 3;
    value >>= 2;
    const bool up = mode == ROUND_NEAREST ? rest == 3 || (rest == 2 && (value & 1))
                                          : rest && mode == (negative ? ROUND_DOWN : ROUND_UP);
    return (struct rounded){value + up, rest != 0, up};
}

/* A number in a format's own terms. The significand has `precision` bits. */
struct fields {
    uint64_t significand;
    int32_t biased;
};

static struct fields overflow(struct float_env *env, bool negative, struct real_format format)
{
    const uint64_t one = UINT64_C(1) << (format.precision - 1);
    /* Too large even to wrap, which only fscale can be: an infinity, whatever the rounding. */
    const bool massive = format.wraps && !(env->masked & FLOAT_OVERFLOW);
    env->rounded_up = massive || env->rounding == ROUND_NEAREST || env->rounding == (negative ? ROUND_DOWN : ROUND_UP);
    env->raised |= FLOAT_OVERFLOW | (format.wraps || (env->masked & FLOAT_OVERFLOW) ? FLOAT_INEXACT : 0);
    return env->rounded_up ? (struct fields){one, 2 * format.bias + 1} : (struct fields){2 * one - 1, 2 * format.bias};
}

static struct fields underflow(struct float_env *env, struct real a, struct real_format format)
{
    if (env->flush_to_zero) {
        env->raised |= FLOAT_UNDERFLOW | FLOAT_INEXACT;
        return (struct fields){0, 0};
    }
    const uint32_t lost = 1 - format.bias - a.exponent;
    const struct rounded r = round_off(env->rounding, a.negative, a.significand, 128 - format.precision + lost);
    env->rounded_up = r.up;
    if (r.inexact)
        env->raised |= FLOAT_UNDERFLOW | FLOAT_INEXACT;
    return (struct fields){r.value, (int32_t)(r.value >> (format.precision - 1))};
}

static struct fields round_to_format(struct float_env *env, struct real a, struct real_format format)
{
    env->rounded_up = false;
    if (a.kind == REAL_ZERO)
        return (struct fields){0, 0};
    if (a.kind != REAL_FINITE)
        return (struct fields){a.significand >> (128 - format.precision), 2 * format.bias + 1};

    const struct rounded r = round_off(env->rounding, a.negative, a.significand, 128 - format.precision);
    const bool carry = r.value >> format.precision;
    struct fields fields = {r.value >> carry, a.exponent + carry + format.bias};
    if (fields.biased < 1 && (env->masked & FLOAT_UNDERFLOW))
        return underflow(env, a, format);

    env->rounded_up = r.up;
    env->raised |= r.inexact ? FLOAT_INEXACT : 0;
    if (fields.biased < 1) {
        env->raised |= FLOAT_UNDERFLOW;
        fields.biased += EXTENDED_WRAP;
        if (fields.biased < 1) {
            env->raised |= FLOAT_INEXACT;
            env->rounded_up = false;
            return (struct fields){0, 0};
        }
    } else if (fields.biased > 2 * format.bias) {
        fields.biased -= EXTENDED_WRAP;
        if (!format.wraps || (env->masked & FLOAT_OVERFLOW) || fields.biased > 2 * format.bias)
            return overflow(env, a.negative, format);
        env->raised |= FLOAT_OVERFLOW;
    }
    return fields;
}

uint64_t real_pack(struct float_env *env, struct real a, uint32_t size)
{
    const struct real_format format = format_of(size);
    const struct fields fields = round_to_format(env, a, format);
    const uint64_t one = UINT64_C(1) << (format.precision - 1);
    return (uint64_t)a.negative << (size * 8 - 1) | (fields.biased & (2 * format.bias + 1)) * one |
           (fields.significand & (one - 1));
}

struct float80 real_pack80(struct float_env *env, struct real a, uint32_t precision)
{
    if (a.kind != REAL_FINITE)
        precision = 64;
    const struct fields fields = round_to_format(env, a, (struct real_format){precision, EXTENDED_BIAS, true});
    return (struct float80){.significand = fields.significand << (64 - precision),
                            .sign_exponent = a.negative << 15 | fields.biased};
}

struct real real_round_to_integer(struct float_env *env, struct real a)
{
    env->rounded_up = false;
    if (real_is_nan(a))
        return real_propagate_nan(env, a, a);
    if (a.kind != REAL_FINITE || a.exponent >= 64)
        return a;
    const struct rounded r = round_off(env->rounding, a.negative, a.significand, 127 - a.exponent);
    env->rounded_up = r.up;
    env->raised |= r.inexact ? FLOAT_INEXACT : 0;
    return real_normalize(a.negative, r.value, 127);
}

int64_t real_to_integer(struct float_env *env, struct real a, uint32_t size)
{
    const uint64_t limit = UINT64_C(1) << (size * 8 - 1);
    env->rounded_up = false;
    if (a.kind == REAL_ZERO)
        return 0;
    if (a.kind == REAL_FINITE && a.exponent < 64) {
        const struct rounded r = round_off(env->rounding, a.negative, a.significand, 127 - a.exponent);
        if (r.value < limit + a.negative) {
            env->rounded_up = r.up;
            env->raised |= r.inexact ? FLOAT_INEXACT : 0;
            return a.negative ? -(uint64_t)r.value : (uint64_t)r.value;
        }
    }
    env->raised |= FLOAT_INVALID;
    return -limit;
}

struct real real_invalid(struct float_env *env)
{
    env->raised |= FLOAT_INVALID;
    return (struct real){REAL_ONE_BIT | REAL_QUIET_BIT, 0, REAL_NAN, true, false};
}

static bool is_signalling(struct real a)
{
    return real_is_nan(a) && !(a.significand & REAL_QUIET_BIT);
}

struct real real_propagate_nan(struct float_env *env, struct real a, struct real b)
{
    if (a.kind == REAL_UNSUPPORTED || b.kind == REAL_UNSUPPORTED)
        return real_invalid(env);
    if (is_signalling(a) || is_signalling(b))
        env->raised |= FLOAT_INVALID;
    if (!real_is_nan(a) ||
        (env->x87 && real_is_nan(b) && (b.significand == a.significand ? a.negative : b.significand > a.significand)))
        a = b;
    a.significand |= REAL_QUIET_BIT;
    return a;
}

void real_note_denormals(struct float_env *env, struct real a, struct real b)
{
    if (a.denormal || b.denormal)
        env->raised |= FLOAT_DENORMAL;
}

/* Of two numbers that are not NaNs. */
static bool smaller_magnitude(struct real a, struct real b)
{
    if (a.kind != b.kind)
        return a.kind < b.kind;
    return a.exponent != b.exponent ? a.exponent < b.exponent : a.significand < b.significand;
}

struct real real_add(struct float_env *env, struct real a, struct real b)
{
    if (real_is_nan(a) || real_is_nan(b))
        return real_propagate_nan(env, a, b);
    real_note_denormals(env, a, b);
    const bool opposed = a.negative != b.negative, swap = smaller_magnitude(a, b);
    const struct real large = swap ? b : a, small = swap ? a : b;

    if (opposed && !smaller_magnitude(small, large))
        return a.kind == REAL_INFINITE ? real_invalid(env) : real_zero(env->rounding == ROUND_DOWN);
    if (large.kind == REAL_INFINITE || small.kind == REAL_ZERO)
        return large;
    const uint128_t x = shift_right_sticky(large.significand, 1);
    const uint128_t y = shift_right_sticky(small.significand, 1 + large.exponent - small.exponent);
    return real_normalize(large.negative, opposed ? x - y : x + y, large.exponent + 1);
}

struct real real_subtract(struct float_env *env, struct real a, struct real b)
{
    return real_add(env, a, real_is_nan(b) ? b : real_negate(b));
}

struct real real_multiply(struct float_env *env, struct real a, struct real b)
{
    if (real_is_nan(a) || real_is_nan(b))
        return real_propagate_nan(env, a, b);
    real_note_denormals(env, a, b);
    const bool negative = a.negative != b.negative, zero = a.kind == REAL_ZERO || b.kind == REAL_ZERO;
    if (a.kind == REAL_INFINITE || b.kind == REAL_INFINITE)
        return zero ? real_invalid(env) : real_infinity(negative);
    if (zero)
        return real_zero(negative);

    const uint128_t a_high = a.significand >> 64, a_low = (uint64_t)a.significand;
    const uint128_t b_high = b.significand >> 64, b_low = (uint64_t)b.significand;
    const uint128_t product = a_high * b_high + (a_high * b_low >> 64) + (a_low * b_high >> 64);
    return real_normalize(negative, product | (a_low || b_low), a.exponent + b.exponent + 1);
}

/* Zero times infinity is not invalid if `c` is a quiet NaN. */
struct real real_fused(struct float_env *env, struct real a, struct real b, struct real c, bool negates_product,
                       bool subtracts)
{
    struct float_env own = *env;
    own.raised = 0;
    const bool has_nan_factor = real_is_nan(a) || real_is_nan(b);
    struct real result = real_multiply(&own, negates_product && !has_nan_factor ? real_negate(a) : a, b);
    if (!has_nan_factor && real_is_nan(c)) {
        result = c;
        own.raised = 0;
    }
    result = (subtracts ? real_subtract : real_add)(&own, result, c);
    env->raised |= real_is_nan(result) ? own.raised & ~FLOAT_DENORMAL : own.raised;
    return result;
}

/* The quotient times 2 to the 127, with a sticky bit. */
static uint128_t divide_significands(uint128_t dividend, uint128_t divisor)
{
    dividend >>= 1;
    const uint64_t digit = divisor >> 64;
    if (digit && !(uint64_t)divisor) {
        const uint128_t rest = dividend % digit << 64;
        return dividend / digit << 64 | rest / digit | (rest % digit != 0);
    }
    uint128_t quotient = 0;
    divisor >>= 1;
    for (int i = 0; i < 128; i++) {
        const bool fits = dividend >= divisor;
        quotient = quotient << 1 | fits;
        dividend = (dividend - (fits ? divisor : 0)) << 1;
    }
    return quotient | 1;
}

struct real real_divide(struct float_env *env, struct real a, struct real b)
{
    if (real_is_nan(a) || real_is_nan(b))
        return real_propagate_nan(env, a, b);
    const bool negative = a.negative != b.negative;
    if (a.kind == b.kind && a.kind != REAL_FINITE)
        return real_invalid(env);
    if (a.kind == REAL_FINITE && b.kind == REAL_ZERO) {
        env->raised |= FLOAT_DIVIDE;
        return real_infinity(negative);
    }
    real_note_denormals(env, a, b);
    if (a.kind == REAL_INFINITE)
        return real_infinity(negative);
    if (a.kind == REAL_ZERO || b.kind == REAL_INFINITE)
        return real_zero(negative);
    return real_normalize(negative, divide_significands(a.significand, b.significand), a.exponent - b.exponent);
}

/* Exact for significands of up to 64 bits. */
struct real real_sqrt(struct float_env *env, struct real a)
{
    if (real_is_nan(a))
        return real_propagate_nan(env, a, a);
    if (a.negative && a.kind != REAL_ZERO)
        return real_invalid(env);
    if (a.kind != REAL_FINITE)
        return a;
    real_note_denormals(env, a, a);

    /* Newton's method, from above. */
    const uint128_t square = a.significand >> !(a.exponent & 1);
    uint128_t root = UINT64_MAX;
    for (uint128_t next; (next = (root + square / root) / 2) < root;)
        root = next;
    const uint128_t rest = square - root * root;
    return real_normalize(false, root << 64 | (uint128_t)(rest > root) << 63 | (rest != 0), a.exponent >> 1);
}

enum real_order real_compare(struct float_env *env, struct real a, struct real b, bool signalling)
{
    if (real_is_nan(a) || real_is_nan(b)) {
        if (signalling || is_signalling(a) || is_signalling(b))
            env->raised |= FLOAT_INVALID;
        return REAL_UNORDERED;
    }
    real_note_denormals(env, a, b);
    if (a.kind == REAL_ZERO && b.kind == REAL_ZERO)
        return REAL_EQUAL;
    if (a.negative != b.negative || smaller_magnitude(b, a))
        return a.negative ? REAL_LESS : REAL_GREATER;
    if (smaller_magnitude(a, b))
        return a.negative ? REAL_GREATER : REAL_LESS;
    return REAL_EQUAL;
}
