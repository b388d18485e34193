#include "dif/aggregator.h"

#define ZERO_BUCKET 63
#define QUANTIZE_BUCKETS (2 * ZERO_BUCKET + 1)

typedef unsigned __int128 uint128;

enum {
    SAMPLES,
    TOTAL,
    SQUARES
};

/* ---- llquantize: each order of magnitude is cut into equal buckets ---- */

struct magnitude {
    uint128 start, end, width;
    uint32_t order;
    size_t first_bucket, buckets;
};

static void cut_magnitude(const struct dif_aggregation *aggregation, struct magnitude *magnitude)
{
    const uint32_t factor = aggregation->log_linear.factor;
    magnitude->end = magnitude->start * factor;
    const uint32_t steps = (uint32_t)MIN(magnitude->end, aggregation->log_linear.steps);
    magnitude->width = magnitude->end / steps;
    magnitude->buckets = steps - steps / factor;
}

static struct magnitude first_magnitude(const struct dif_aggregation *aggregation)
{
    struct magnitude magnitude = {.start = 1, .first_bucket = 1};
    for (; magnitude.order < aggregation->log_linear.low; magnitude.order++)
        magnitude.start *= aggregation->log_linear.factor;
    cut_magnitude(aggregation, &magnitude);
    return magnitude;
}

/* After the last one it returns false, with `start` and `first_bucket` those of the overflow bucket. */
static bool next_magnitude(const struct dif_aggregation *aggregation, struct magnitude *magnitude)
{
    magnitude->start = magnitude->end;
    magnitude->first_bucket += magnitude->buckets;
    cut_magnitude(aggregation, magnitude);
    return ++magnitude->order <= aggregation->log_linear.high;
}

static size_t log_linear_bucket(const struct dif_aggregation *aggregation, int64_t sample)
{
    struct magnitude magnitude = first_magnitude(aggregation);
    if (sample < 0 || (uint128)sample < magnitude.start)
        return 0;
    while ((uint128)sample >= magnitude.end)
        if (!next_magnitude(aggregation, &magnitude))
            return magnitude.first_bucket;
    return magnitude.first_bucket + (size_t)(((uint128)sample - magnitude.start) / magnitude.width);
}

static int64_t log_linear_sample(const struct dif_aggregation *aggregation, size_t bucket)
{
    struct magnitude magnitude = first_magnitude(aggregation);
    while (bucket >= magnitude.first_bucket + magnitude.buckets && next_magnitude(aggregation, &magnitude))
        continue;
    const uint128 sample =
        bucket ? magnitude.start + (bucket - magnitude.first_bucket) * magnitude.width : magnitude.start - 1;
    return (int64_t)MIN(sample, INT64_MAX);
}

static size_t log_linear_buckets(const struct dif_aggregation *aggregation)
{
    struct magnitude magnitude = first_magnitude(aggregation);
    while (next_magnitude(aggregation, &magnitude))
        continue;
    return magnitude.first_bucket + 1;
}

static bool log_linear_is_valid(const struct dif_aggregation *aggregation)
{
    const uint32_t factor = aggregation->log_linear.factor, steps = aggregation->log_linear.steps;
    if (factor < 2 || steps < factor || steps % factor || aggregation->log_linear.low > aggregation->log_linear.high)
        return false;
    uint64_t power = 1;
    for (uint32_t order = 0; order < aggregation->log_linear.high; order++)
        if (__builtin_mul_overflow(power, factor, &power))
            return false;
    for (power = factor; power < steps;)
        power *= factor;
    return power % steps == 0;
}

/* ---- Buckets ---- */

static size_t power_of_two_bucket(int64_t sample)
{
    if (sample == 0)
        return ZERO_BUCKET;
    if (sample == INT64_MIN)
        return 0;
    const int bits = 64 - __builtin_clzll((uint64_t)(sample < 0 ? -sample : sample));
    return (size_t)(sample < 0 ? ZERO_BUCKET - bits : ZERO_BUCKET + bits);
}

static size_t linear_bucket(const struct dif_aggregation *aggregation, int64_t sample)
{
    if (sample < aggregation->linear.base)
        return 0;
    const uint64_t level = ((uint64_t)sample - (uint64_t)aggregation->linear.base) / aggregation->linear.step;
    return 1 + MIN(level, aggregation->linear.levels);
}

int64_t dif_bucket_sample(const struct dif_aggregation *aggregation, size_t bucket)
{
    if (aggregation->function == DIF_AGG_LLQUANTIZE)
        return log_linear_sample(aggregation, bucket);
    if (aggregation->function == DIF_AGG_LQUANTIZE)
        return aggregation->linear.base + (bucket ? (int64_t)(bucket - 1) * aggregation->linear.step : -1);
    if (bucket < ZERO_BUCKET)
        return -(INT64_C(1) << (ZERO_BUCKET - 1 - bucket));
    return bucket == ZERO_BUCKET ? 0 : INT64_C(1) << (bucket - ZERO_BUCKET - 1);
}

/* ---- Values ---- */

bool dif_aggregator_is_valid(const struct dif_aggregation *aggregation)
{
    if (aggregation->function == DIF_AGG_LQUANTIZE)
        return aggregation->linear.step && aggregation->linear.levels;
    if (aggregation->function == DIF_AGG_LLQUANTIZE)
        return log_linear_is_valid(aggregation);
    return aggregation->function <= DIF_AGG_QUANTIZE;
}

size_t dif_aggregator_words(const struct dif_aggregation *aggregation)
{
    switch (aggregation->function) {
    case DIF_AGG_AVG: return SQUARES;
    case DIF_AGG_STDDEV: return SQUARES + 2;
    case DIF_AGG_QUANTIZE: return QUANTIZE_BUCKETS;
    case DIF_AGG_LQUANTIZE: return aggregation->linear.levels + 2u;
    case DIF_AGG_LLQUANTIZE: return log_linear_buckets(aggregation);
    default: return 1;
    }
}

void dif_aggregator_start(const struct dif_aggregation *aggregation, int64_t *value)
{
    if (aggregation->function == DIF_AGG_MIN)
        *value = INT64_MAX;
    if (aggregation->function == DIF_AGG_MAX)
        *value = INT64_MIN;
}

static void add_wrapping(int64_t *sum, int64_t term)
{
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)term);
}

static uint128 squares_of(const int64_t *value)
{
    uint128 squares;
    memcpy(&squares, value + SQUARES, sizeof squares);
    return squares;
}

static void add_moments(int64_t *value, int64_t samples, int64_t total)
{
    add_wrapping(&value[SAMPLES], samples);
    add_wrapping(&value[TOTAL], total);
}

static void add_squares(int64_t *value, uint128 squares)
{
    squares += squares_of(value);
    memcpy(value + SQUARES, &squares, sizeof squares);
}

static uint128 square(int64_t number)
{
    return (uint128)((__int128)number * number);
}

void dif_aggregator_add(const struct dif_aggregation *aggregation, int64_t *value, int64_t sample, int64_t increment)
{
    switch (aggregation->function) {
    case DIF_AGG_COUNT: add_wrapping(value, 1); break;
    case DIF_AGG_SUM: add_wrapping(value, sample); break;
    case DIF_AGG_MIN: *value = MIN(*value, sample); break;
    case DIF_AGG_MAX: *value = MAX(*value, sample); break;
    case DIF_AGG_AVG: add_moments(value, 1, sample); break;
    case DIF_AGG_STDDEV:
        add_moments(value, 1, sample);
        add_squares(value, square(sample));
        break;
    case DIF_AGG_QUANTIZE: add_wrapping(&value[power_of_two_bucket(sample)], increment); break;
    case DIF_AGG_LQUANTIZE: add_wrapping(&value[linear_bucket(aggregation, sample)], increment); break;
    case DIF_AGG_LLQUANTIZE: add_wrapping(&value[log_linear_bucket(aggregation, sample)], increment); break;
    }
}

void dif_aggregator_merge(const struct dif_aggregation *aggregation, int64_t *value, const int64_t *other)
{
    switch (aggregation->function) {
    case DIF_AGG_MIN:
    case DIF_AGG_MAX: dif_aggregator_add(aggregation, value, *other, 1); break;
    case DIF_AGG_STDDEV:
        add_moments(value, other[SAMPLES], other[TOTAL]);
        add_squares(value, squares_of(other));
        break;
    default:
        for (size_t i = 0, words = dif_aggregator_words(aggregation); i < words; i++)
            add_wrapping(&value[i], other[i]);
    }
}

static uint64_t square_root(uint128 number)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1)
        if ((uint128)(root | bit) * (root | bit) <= number)
            root |= bit;
    return root;
}

static int64_t mean(const int64_t *value, int64_t normal)
{
    return value[SAMPLES] ? dif_divide(dif_divide(value[TOTAL], normal), value[SAMPLES]) : 0;
}

static int64_t deviation(const int64_t *value, int64_t normal)
{
    if (!value[SAMPLES])
        return 0;
    const uint128 mean_square = squares_of(value) / square(normal) / (uint64_t)value[SAMPLES];
    return (int64_t)square_root(mean_square - square(mean(value, normal)));
}

int64_t dif_aggregator_result(const struct dif_aggregation *aggregation, const int64_t *value, int64_t normal)
{
    if (aggregation->function == DIF_AGG_AVG)
        return mean(value, normal);
    if (aggregation->function == DIF_AGG_STDDEV)
        return deviation(value, normal);
    int64_t sum = 0;
    for (size_t i = 0, words = dif_aggregator_words(aggregation); i < words; i++)
        add_wrapping(&sum, value[i]);
    return dif_divide(sum, normal);
}
