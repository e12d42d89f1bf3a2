/* Counts values of any size in fixed memory, so that percentiles need no list of samples.
 *
 * Each power of two is cut into 256 equal buckets. Values under 512 are exact,
 * and the middle of a bucket is within 0.2% of every value in it.
 *
 * Threads: a histogram belongs to one thread at a time. Give each thread its own, and merge them. */
#ifndef PD_HISTOGRAM_H
#define PD_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

enum {
    PD_HISTOGRAM_BITS = 8,
    PD_HISTOGRAM_BUCKETS = (64 - PD_HISTOGRAM_BITS + 1) << PD_HISTOGRAM_BITS,
};

/* Starts as zeros. It takes 114 KiB, so keep it off small stacks. */
typedef struct {
    uint64_t count, max;
    double sum;
    uint64_t buckets[PD_HISTOGRAM_BUCKETS];
} pd_histogram;

static inline size_t pd_histogram_bucket(uint64_t value)
{
    unsigned shift = 63 - PD_HISTOGRAM_BITS - __builtin_clzll(value | 1U << PD_HISTOGRAM_BITS);

    return ((size_t)shift << PD_HISTOGRAM_BITS) + (value >> shift);
}

/* The least value that a bucket counts. */
uint64_t pd_histogram_bucket_low(size_t bucket);

static inline void pd_histogram_record(pd_histogram *histogram, uint64_t value)
{
    histogram->buckets[pd_histogram_bucket(value)]++;
    histogram->count++;
    histogram->sum += (double)value;
    if (value > histogram->max)
        histogram->max = value;
}

void pd_histogram_merge(pd_histogram *into, const pd_histogram *from);

/* Which of `count` sorted values, counting from 1, is the least that `percent` of them do not exceed. */
uint64_t pd_percentile_rank(uint64_t count, double percent);

/* The bucket that holds that rank. The counts must add up to at least `rank`. */
size_t pd_bucket_of_rank(const uint64_t counts[], uint64_t rank);

/* The value of that rank: 50 gives the median, and 100 the exact maximum. 0 if there are no values. */
uint64_t pd_histogram_percentile(const pd_histogram *histogram, double percent);

/* 0 if there are no values. */
double pd_histogram_mean(const pd_histogram *histogram);

#endif
