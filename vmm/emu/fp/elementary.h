/*
 * The x87's remainders, scaling and transcendental functions. The last are series summed to about 120 bits, so they
 * are almost always rounded correctly. Real processors are within one unit in the last place of that.
 */
#pragma once

#include "vmm/emu/fp/real.h"

/* In the order of fld1 to fldz. */
enum real_constant {
    CONSTANT_ONE,
    CONSTANT_LOG2_10,
    CONSTANT_LOG2_E,
    CONSTANT_PI,
    CONSTANT_LOG10_2,
    CONSTANT_LN_2,
    CONSTANT_ZERO,
};

struct real real_constant(enum real_constant which);

struct remainder {
    struct real value;
    uint32_t quotient; /* only the low bits */
    bool partial;
};

struct remainder real_remainder(struct float_env *env, struct real a, struct real b, bool nearest);
struct real real_scale(struct float_env *env, struct real a, struct real power);
struct real real_exp2_minus_1(struct float_env *env, struct real x);
struct real real_y_log2_x(struct float_env *env, struct real y, struct real x);
struct real real_y_log2_x_plus_1(struct float_env *env, struct real y, struct real x);
struct real real_atan2(struct float_env *env, struct real y, struct real x);

struct circular {
    struct real sine, cosine, tangent;
};

/* False if `x` is too large to reduce. */
bool real_circular(struct float_env *env, struct real x, struct circular *result);
