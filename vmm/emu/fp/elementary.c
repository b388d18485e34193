#include "vmm/emu/fp/elementary.h"

#define WIDE(high, low) ((uint128_t)UINT64_C(high) << 64 | UINT64_C(low))
/* The x87 reduces angles by a pi of 66 bits: this is half of it, times 2 to the 65. */
#define X87_HALF_PI WIDE(0x3, 0x243f6a8885a308d3)

struct real real_constant(enum real_constant which)
{
    static const struct {
        uint128_t significand;
        int32_t exponent;
    } constants[] = {
        [CONSTANT_ONE] = {REAL_ONE_BIT, 0},
        [CONSTANT_LOG2_10] = {WIDE(0xd49a784bcd1b8afe, 0x492bf6ff4dafdb4c), 1},
        [CONSTANT_LOG2_E] = {WIDE(0xb8aa3b295c17f0bb, 0xbe87fed0691d3e88), 0},
        [CONSTANT_PI] = {WIDE(0xc90fdaa22168c234, 0xc4c6628b80dc1cd1), 1},
        [CONSTANT_LOG10_2] = {WIDE(0x9a209a84fbcff798, 0x8f8959ac0b7c9178), -2},
        [CONSTANT_LN_2] = {WIDE(0xb17217f7d1cf79ab, 0xc9e3b39803f2f6af), -1},
        [CONSTANT_ZERO] = {0, 0},
    };
    return real_normalize(false, constants[which].significand, constants[which].exponent);
}

/* Steps of a series, which raise nothing. */
static struct real add(struct real a, struct real b)
{
    return real_add(&(struct float_env){0}, a, b);
}

static struct real multiply(struct real a, struct real b)
{
    return real_multiply(&(struct float_env){0}, a, b);
}

static struct real divide(struct real a, struct real b)
{
    return real_divide(&(struct float_env){0}, a, b);
}

static struct real add_integer(struct real a, int64_t b)
{
    return add(a, real_from_integer(b));
}

static struct real times_power_of_2(struct real a, int32_t power)
{
    if (a.kind == REAL_FINITE)
        a.exponent += power;
    return a;
}

static bool negligible(struct real term, struct real sum)
{
    return term.kind == REAL_ZERO || term.exponent < sum.exponent - 124;
}

/* Sums `term`, which stands for x^n / n!, and those that follow it `step` (1 or 2) powers apart by `factor`. */
static struct real factorial_series(struct real term, struct real factor, int64_t n, int64_t step)
{
    struct real sum = term;
    do {
        n += step;
        term = divide(multiply(term, factor), real_from_integer(step == 2 ? n * (n - 1) : n));
        sum = add(sum, term);
    } while (!negligible(term, sum));
    return sum;
}

/* x + x f / 3 + x f^2 / 5 + ...: atanh x if f is x^2, and atan x if it is -x^2. */
static struct real odd_series(struct real x, struct real factor)
{
    struct real sum = x;
    for (int64_t n = 3; !negligible(x, sum); n += 2) {
        x = multiply(x, factor);
        sum = add(sum, divide(x, real_from_integer(n)));
    }
    return sum;
}

struct remainder real_remainder(struct float_env *env, struct real a, struct real b, bool nearest)
{
    if (real_is_nan(a) || real_is_nan(b))
        return (struct remainder){.value = real_propagate_nan(env, a, b)};
    if (a.kind == REAL_INFINITE || b.kind == REAL_ZERO)
        return (struct remainder){.value = real_invalid(env)};
    real_note_denormals(env, a, b);
    int32_t distance = a.exponent - b.exponent;
    if (a.kind == REAL_ZERO || b.kind == REAL_INFINITE || distance < -1)
        return (struct remainder){.value = a};

    const bool partial = distance >= 64;
    if (partial)
        distance = 32 + distance % 32;
    const uint128_t dividend = a.significand >> 64 << (distance + 1), divisor = b.significand >> 63;
    uint128_t quotient = dividend / divisor, rest = dividend % divisor;
    const bool over = nearest && !partial && 2 * rest + (quotient & 1) > divisor;
    if (over) {
        quotient++;
        rest = divisor - rest;
    }
    return (struct remainder){real_normalize(a.negative != over, rest, a.exponent + 63 - distance),
                              partial ? 0 : quotient & 7, partial};
}

struct real real_scale(struct float_env *env, struct real a, struct real power)
{
    if (real_is_nan(a) || real_is_nan(power))
        return real_propagate_nan(env, a, power);
    if (power.kind == REAL_INFINITE) {
        const struct real factor = power.negative ? real_zero(false) : power;
        return real_multiply(env, a, factor);
    }
    real_note_denormals(env, a, power);
    /* Intel hands a denormal back as it came, with no underflow. */
    if (power.kind == REAL_ZERO)
        env->masked |= FLOAT_UNDERFLOW;
    if (power.exponent >= 20)
        return times_power_of_2(a, power.negative ? -(1 << 20) : 1 << 20);
    return times_power_of_2(a, real_to_integer(&(struct float_env){.rounding = ROUND_TO_ZERO}, power, 4));
}

struct real real_exp2_minus_1(struct float_env *env, struct real x)
{
    if (real_is_nan(x))
        return real_propagate_nan(env, x, x);
    if (x.kind != REAL_FINITE)
        return x.kind == REAL_INFINITE && x.negative ? real_from_integer(-1) : x;
    real_note_denormals(env, x, x);
    env->raised |= FLOAT_INEXACT;
    /* Beyond 1 the result is undefined. */
    if (x.exponent >= 0)
        return x.negative && !x.exponent && x.significand == REAL_ONE_BIT ? times_power_of_2(x, -1) : x;
    x = multiply(x, real_constant(CONSTANT_LN_2));
    return factorial_series(x, x, 1, 1);
}

/* log2(1 + x), for x from -1/2 to 1. */
static struct real log2_near_1(struct real x)
{
    if (x.kind == REAL_ZERO)
        return x;
    const struct real ratio = divide(x, add_integer(x, 2));
    return multiply(times_power_of_2(odd_series(ratio, multiply(ratio, ratio)), 1), real_constant(CONSTANT_LOG2_E));
}

static struct real times_logarithm(struct float_env *env, struct real y, struct real logarithm)
{
    if (y.kind == REAL_FINITE && logarithm.kind == REAL_FINITE)
        env->raised |= FLOAT_INEXACT;
    return real_multiply(env, y, logarithm);
}

struct real real_y_log2_x(struct float_env *env, struct real y, struct real x)
{
    if (real_is_nan(x) || real_is_nan(y))
        return real_propagate_nan(env, x, y);
    if (x.kind == REAL_ZERO)
        return real_divide(env, y, real_zero(true));
    if (x.negative)
        return real_invalid(env);
    if (x.kind == REAL_INFINITE)
        return real_multiply(env, y, x);
    real_note_denormals(env, x, y);
    const int32_t whole = x.exponent + (x.significand >> 126 == 3);
    const struct real fraction = log2_near_1(add_integer(times_power_of_2(x, -whole), -1));
    return times_logarithm(env, y, add_integer(fraction, whole));
}

struct real real_y_log2_x_plus_1(struct float_env *env, struct real y, struct real x)
{
    if (real_is_nan(x) || real_is_nan(y))
        return real_propagate_nan(env, x, y);
    if (x.kind == REAL_INFINITE || (x.kind == REAL_FINITE && x.exponent >= -1))
        return real_y_log2_x(env, y, add_integer(x, 1));
    real_note_denormals(env, x, y);
    return times_logarithm(env, y, log2_near_1(x));
}

/* For x from 0 to 1. */
static struct real arctangent(struct real x)
{
    if (x.exponent < -1)
        return odd_series(x, real_negate(multiply(x, x)));
    x = divide(add_integer(x, -1), add_integer(x, 1));
    return add(times_power_of_2(real_constant(CONSTANT_PI), -2), odd_series(x, real_negate(multiply(x, x))));
}

struct real real_atan2(struct float_env *env, struct real y, struct real x)
{
    if (real_is_nan(x) || real_is_nan(y))
        return real_propagate_nan(env, x, y);
    real_note_denormals(env, x, y);
    const struct real pi = real_constant(CONSTANT_PI);
    const bool below = y.negative, left = x.negative;
    x.negative = y.negative = false;

    const enum real_order order = real_compare(&(struct float_env){0}, y, x, false);
    struct real angle = real_zero(false);
    if (order == REAL_EQUAL && y.kind != REAL_ZERO)
        angle = times_power_of_2(pi, -2);
    else if (x.kind == REAL_FINITE && y.kind == REAL_FINITE)
        angle = arctangent(order == REAL_GREATER ? divide(x, y) : divide(y, x));
    if (order == REAL_GREATER)
        angle = add(times_power_of_2(pi, -1), real_negate(angle));
    if (left)
        angle = add(pi, real_negate(angle));
    if (angle.kind == REAL_FINITE)
        env->raised |= FLOAT_INEXACT;
    angle.negative = below;
    return angle;
}

/* Takes multiples of half pi from a positive `x` until it is at most a quarter pi from zero. Returns how many. */
static uint32_t reduce_angle(struct real *x)
{
    if (x->exponent < -1)
        return 0;
    const uint128_t scaled = x->significand >> 64 << (x->exponent + 2);
    const uint128_t rest = scaled % X87_HALF_PI;
    const bool over = 2 * rest > X87_HALF_PI;
    *x = real_normalize(over, over ? X87_HALF_PI - rest : rest, 127 - 65);
    return (uint32_t)(scaled / X87_HALF_PI) + over;
}

bool real_circular(struct float_env *env, struct real x, struct circular *result)
{
    if (x.kind == REAL_ZERO) {
        *result = (struct circular){x, real_constant(CONSTANT_ONE), x};
        return true;
    }
    if (x.kind != REAL_FINITE) {
        x = real_is_nan(x) ? real_propagate_nan(env, x, x) : real_invalid(env);
        *result = (struct circular){x, x, x};
        return true;
    }
    if (x.exponent >= 63)
        return false;
    real_note_denormals(env, x, x);
    env->raised |= FLOAT_INEXACT;

    const bool negative = x.negative;
    x.negative = false;
    const uint32_t quadrant = reduce_angle(&x);
    const struct real factor = real_negate(multiply(x, x));
    struct real sine = factorial_series(x, factor, 1, 2);
    struct real cosine = factorial_series(real_constant(CONSTANT_ONE), factor, 0, 2);
    for (uint32_t i = 0; i < quadrant % 4; i++) {
        const struct real turned = real_negate(sine);
        sine = cosine;
        cosine = turned;
    }
    sine.negative ^= negative;
    *result = (struct circular){sine, cosine, divide(sine, cosine)};
    return true;
}
