/*
 * Floating-point arithmetic in integers, with x86's rules for NaNs and exceptions.
 *
 * Every format unpacks to a `struct real`. An operation keeps 128 bits of its result, and sets the lowest if any
 * were lost. Packing then rounds once, to the format asked for.
 */
#pragma once

#include "vmm/emu/fp/fp.h"
#include "vmm/x86.h"

typedef unsigned __int128 uint128_t;

/* The same bits in MXCSR and in the x87 status word. */
enum float_exception {
    FLOAT_INVALID = 1 << 0,
    FLOAT_DENORMAL = 1 << 1,
    FLOAT_DIVIDE = 1 << 2,
    FLOAT_OVERFLOW = 1 << 3,
    FLOAT_UNDERFLOW = 1 << 4,
    FLOAT_INEXACT = 1 << 5,
    FLOAT_OPERAND_EXCEPTIONS = FLOAT_INVALID | FLOAT_DENORMAL | FLOAT_DIVIDE,
    FLOAT_EXCEPTIONS = 0x3f,
};

enum rounding {
    ROUND_NEAREST,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_TO_ZERO,
};

struct float_env {
    enum rounding rounding;
    uint32_t masked, raised; /* enum float_exception */
    bool denormals_are_zero, flush_to_zero;
    bool x87;        /* of two NaNs the larger wins, not the first */
    bool rounded_up; /* the last rounding went away from zero */
};

enum real_kind {
    REAL_ZERO,
    REAL_FINITE,
    REAL_INFINITE,
    REAL_NAN,
    REAL_UNSUPPORTED, /* an 80-bit pattern that only the 80287 took */
};

#define REAL_ONE_BIT ((uint128_t)1 << 127)
#define REAL_QUIET_BIT ((uint128_t)1 << 126)

struct real {
    uint128_t significand; /* has REAL_ONE_BIT, which is worth 2 to the `exponent`, unless the kind is zero */
    int32_t exponent;
    enum real_kind kind;
    bool negative;
    bool denormal; /* in the format that it came from */
};

enum real_order {
    REAL_LESS,
    REAL_EQUAL,
    REAL_GREATER,
    REAL_UNORDERED,
};

static inline bool real_is_nan(struct real a)
{
    return a.kind >= REAL_NAN;
}

static inline struct real real_negate(struct real a)
{
    a.negative = !a.negative;
    return a;
}

static inline struct real real_zero(bool negative)
{
    return (struct real){.kind = REAL_ZERO, .negative = negative};
}

static inline struct real real_infinity(bool negative)
{
    return (struct real){.kind = REAL_INFINITE, .negative = negative, .significand = REAL_ONE_BIT};
}

/* Returns the value of `significand` times 2 to the power (`exponent` - 127). */
struct real real_normalize(bool negative, uint128_t significand, int32_t exponent);
struct real real_from_integer(int64_t value);
/* `size` is 2, 4 or 8 bytes. */
struct real real_unpack(const struct float_env *env, uint64_t bits, uint32_t size);
struct real real_unpack80(struct float80 value);
uint64_t real_pack(struct float_env *env, struct real a, uint32_t size);
struct float80 real_pack80(struct float_env *env, struct real a, uint32_t precision);
/* Converts to an integer of `size` bytes. A value that does not fit gives the most negative one. */
int64_t real_to_integer(struct float_env *env, struct real a, uint32_t size);
struct real real_round_to_integer(struct float_env *env, struct real a);

/* Raises "invalid" and gives the default NaN. */
struct real real_invalid(struct float_env *env);
/* What an operation gives if `a` or `b` is a NaN. */
struct real real_propagate_nan(struct float_env *env, struct real a, struct real b);
void real_note_denormals(struct float_env *env, struct real a, struct real b);

struct real real_add(struct float_env *env, struct real a, struct real b);
struct real real_subtract(struct float_env *env, struct real a, struct real b);
struct real real_multiply(struct float_env *env, struct real a, struct real b);
/* Gives a * b + c, with the product or `c` negated if asked. `a` and `b` have no more than 63 bits. */
struct real real_fused(struct float_env *env, struct real a, struct real b, struct real c, bool negates_product,
                       bool subtracts);
struct real real_divide(struct float_env *env, struct real a, struct real b);
struct real real_sqrt(struct float_env *env, struct real a);
/* A signalling comparison takes any NaN as invalid. */
enum real_order real_compare(struct float_env *env, struct real a, struct real b, bool signalling);

static inline uint64_t order_to_rflags(enum real_order order)
{
    return (const uint8_t[]){RFLAGS_CF, RFLAGS_ZF, 0, RFLAGS_ZF | RFLAGS_PF | RFLAGS_CF}[order];
}
