/* The constant parameters of lquantize() and llquantize(). */
#include "dcc/generate/action.h"

struct parameter {
    const char *name;
    int64_t least, most;
    const char *type_tag, *range_tag, *match_tag;
};

static int64_t read_parameter(struct dcc *dcc, const char *function, const struct parameter *parameter,
                              const struct expr *argument)
{
    const int64_t value = (int64_t)argument->value;
    if (!expr_is_integer_constant(argument))
        dcc_fail(dcc, argument->position, parameter->type_tag, "%s( ) %s must be an integer constant", function,
                 parameter->name);
    if (value < parameter->least || value > parameter->most)
        dcc_fail(dcc, argument->position, parameter->range_tag, "%s( ) %s must be between %lld and %lld", function,
                 parameter->name, (long long)parameter->least, (long long)parameter->most);
    return value;
}

static void require_match(struct dcc *dcc, struct position at, const char *function, const struct parameter *parameter,
                          int64_t value, int64_t previous)
{
    if (value != previous)
        dcc_fail(dcc, at, parameter->match_tag,
                 "%s( ) %s doesn't match previous declaration: expected %lld, found %lld", function, parameter->name,
                 (long long)previous, (long long)value);
}

/* ---- lquantize() ---- */

static const struct parameter linear_base = {
    "base", INT32_MIN, INT32_MAX, "D_LQUANT_BASETYPE", "D_LQUANT_BASEVAL", "D_LQUANT_MATCHBASE"};
static const struct parameter linear_limit = {"limit",           INT32_MIN,          INT32_MAX, "D_LQUANT_LIMTYPE",
                                              "D_LQUANT_LIMVAL", "D_LQUANT_MATCHLIM"};
static const struct parameter linear_step = {
    "step", 1, UINT16_MAX, "D_LQUANT_STEPTYPE", "D_LQUANT_STEPVAL", "D_LQUANT_MATCHSTEP"};

static int64_t read_step(struct dcc *dcc, const struct expr *step)
{
    if (!step)
        return 1;
    if (expr_is_integer_constant(step) && (int64_t)step->value <= 0)
        dcc_fail(dcc, step->position, linear_step.type_tag, "lquantize( ) step must be a positive integer constant");
    return read_parameter(dcc, "lquantize", &linear_step, step);
}

struct expr *check_linear_buckets(struct dcc *dcc, struct expr *parameters, struct dcc_aggregation *aggregation,
                                  bool is_first)
{
    const struct position at = parameters->position;
    const struct expr *third = parameters->next->next;
    const int64_t base = read_parameter(dcc, "lquantize", &linear_base, parameters);
    const int64_t limit = read_parameter(dcc, "lquantize", &linear_limit, parameters->next);
    if (limit < base)
        dcc_fail(dcc, at, "D_LQUANT_MISMATCH", "lquantize( ) base must be less than limit");
    const int64_t step = read_step(dcc, third), levels = (limit - base) / step;
    if (levels == 0)
        dcc_fail(dcc, at, "D_LQUANT_STEPLARGE",
                 "lquantize( ) step too large: must have at least one quantization level");
    if (levels > UINT16_MAX)
        dcc_fail(dcc, at, "D_LQUANT_STEPSMALL",
                 "lquantize( ) step too small: number of quantization levels must be a 16-bit quantity");

    __auto_type buckets = &aggregation->description.linear;
    if (is_first) {
        buckets->base = (int32_t)base;
        buckets->step = step;
        buckets->levels = levels;
    }
    require_match(dcc, at, "lquantize", &linear_base, base, buckets->base);
    require_match(dcc, at, "lquantize", &linear_limit, base + levels * step,
                  base + (int64_t)buckets->levels * buckets->step);
    require_match(dcc, at, "lquantize", &linear_step, step, buckets->step);
    return third ? third->next : NULL;
}

/* ---- llquantize() ---- */

static const struct parameter log_linear[] = {
    {"factor", 0, UINT16_MAX, "D_LLQUANT_FACTORTYPE", "D_LLQUANT_FACTORVAL", "D_LLQUANT_FACTORMATCH"},
    {"low magnitude", 0, UINT16_MAX, "D_LLQUANT_LOWTYPE", "D_LLQUANT_LOWVAL", "D_LLQUANT_LOWMATCH"},
    {"high magnitude", 0, UINT16_MAX, "D_LLQUANT_HIGHTYPE", "D_LLQUANT_HIGHVAL", "D_LLQUANT_HIGHMATCH"},
    {"number of steps", 0, UINT16_MAX, "D_LLQUANT_NSTEPTYPE", "D_LLQUANT_NSTEPVAL", "D_LLQUANT_NSTEPMATCH"},
};

static void check_magnitudes(struct dcc *dcc, struct position at, const struct dif_aggregation *description)
{
    const int64_t factor = description->log_linear.factor, steps = description->log_linear.steps;
    if (factor < 2)
        dcc_fail(dcc, at, "D_LLQUANT_FACTORSMALL", "llquantize( ) factor must be two or more");
    if (description->log_linear.low >= description->log_linear.high)
        dcc_fail(dcc, at, "D_LLQUANT_MAGRANGE", "llquantize( ) high magnitude must be greater than low magnitude");
    if (steps < factor)
        dcc_fail(dcc, at, "D_LLQUANT_FACTORNSTEPS",
                 "llquantize( ) factor must be less than or equal to the number of linear steps per magnitude");
    int64_t power = factor;
    while (power < steps)
        power *= factor;
    if (power % steps || steps % factor)
        dcc_fail(dcc, at, "D_LLQUANT_FACTOREVEN",
                 "llquantize( ) factor must evenly divide the number of steps per magnitude, and the number of steps "
                 "per magnitude must evenly divide a power of the factor");
    power = 1;
    for (uint32_t magnitude = 0; magnitude <= description->log_linear.high; magnitude++) {
        if (__builtin_mul_overflow(power, factor, &power))
            dcc_fail(dcc, at, "D_LLQUANT_MAGTOOBIG",
                     "llquantize( ) factor (%d) raised to power of high magnitude (%u) overflows 64-bits", (int)factor,
                     description->log_linear.high);
    }
}

struct expr *check_log_linear_buckets(struct dcc *dcc, struct expr *parameters, struct dcc_aggregation *aggregation,
                                      bool is_first)
{
    const struct position at = parameters->position;
    __auto_type buckets = &aggregation->description.log_linear;
    uint16_t *const fields[] = {&buckets->factor, &buckets->low, &buckets->high, &buckets->steps};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++, parameters = parameters->next) {
        const int64_t value = read_parameter(dcc, "llquantize", &log_linear[i], parameters);
        if (is_first)
            *fields[i] = value;
        require_match(dcc, parameters->position, "llquantize", &log_linear[i], value, *fields[i]);
    }
    check_magnitudes(dcc, at, &aggregation->description);
    return parameters;
}
