/*
 * The aggregating functions. A value is a run of words: one for count, sum, min and max; the count and the sum for
 * avg; those and a 128-bit sum of squares for stddev; and a word for each bucket of a histogram.
 */
#pragma once

#include "dif/program.h"

static inline bool dif_is_histogram(const struct dif_aggregation *aggregation)
{
    return aggregation->function >= DIF_AGG_QUANTIZE;
}

bool dif_aggregator_is_valid(const struct dif_aggregation *aggregation);
size_t dif_aggregator_words(const struct dif_aggregation *aggregation);

/* Turns a zeroed value into the value of an aggregation with no samples. */
void dif_aggregator_start(const struct dif_aggregation *aggregation, int64_t *value);
/* Adds a sample. A histogram's bucket grows by `increment`, which the other functions ignore. */
void dif_aggregator_add(const struct dif_aggregation *aggregation, int64_t *value, int64_t sample, int64_t increment);
void dif_aggregator_merge(const struct dif_aggregation *aggregation, int64_t *value, const int64_t *other);

/* The number that a value stands for, divided by `normal`. For a histogram it is the sum of the buckets. */
int64_t dif_aggregator_result(const struct dif_aggregation *aggregation, const int64_t *value, int64_t normal);

/*
 * Returns the number that labels a bucket: its least sample, or for a negative bucket of quantize its greatest. The
 * first bucket of lquantize and llquantize holds everything below the second, and is labelled by the greatest of that.
 */
int64_t dif_bucket_sample(const struct dif_aggregation *aggregation, size_t bucket);

/* Divides as C does, except that INT64_MIN / -1 wraps around instead of trapping. */
static inline int64_t dif_divide(int64_t dividend, int64_t divisor)
{
    return divisor == -1 ? (int64_t)(0 - (uint64_t)dividend) : dividend / divisor;
}
