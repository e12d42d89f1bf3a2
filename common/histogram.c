#include "common/histogram.h"

#include <float.h>
#include <math.h>

#include "common/util.h"

/* The bucket is 2 to this power wide. */
static unsigned width_bits(size_t bucket)
{
    return PD_MAX(bucket >> PD_HISTOGRAM_BITS, 1) - 1;
}

uint64_t pd_histogram_bucket_low(size_t bucket)
{
    unsigned shift = width_bits(bucket);

    return (uint64_t)(bucket - ((size_t)shift << PD_HISTOGRAM_BITS)) << shift;
}

void pd_histogram_merge(pd_histogram *into, const pd_histogram *from)
{
    for (size_t bucket = 0; bucket < PD_HISTOGRAM_BUCKETS; bucket++)
        into->buckets[bucket] += from->buckets[bucket];
    into->count += from->count;
    into->sum += from->sum;
    into->max = PD_MAX(into->max, from->max);
}

uint64_t pd_percentile_rank(uint64_t count, double percent)
{
    /* Shrunk by its rounding error, or 99.9% of 1000 would round up to rank 1000. */
    double rank = ceil((double)count * percent / 100 * (1 - 4 * DBL_EPSILON));

    return rank >= (double)count ? count : (uint64_t)PD_MAX(rank, 1);
}

size_t pd_bucket_of_rank(const uint64_t counts[], uint64_t rank)
{
    size_t bucket = 0;

    for (uint64_t seen = counts[0]; seen < rank; seen += counts[bucket])
        bucket++;
    return bucket;
}

uint64_t pd_histogram_percentile(const pd_histogram *histogram, double percent)
{
    uint64_t rank = pd_percentile_rank(histogram->count, percent);

    if (rank == histogram->count)
        return histogram->max;

    size_t bucket = pd_bucket_of_rank(histogram->buckets, rank);
    uint64_t middle = pd_histogram_bucket_low(bucket) + (UINT64_C(1) << width_bits(bucket)) / 2;
    return PD_MIN(middle, histogram->max);
}

double pd_histogram_mean(const pd_histogram *histogram)
{
    return histogram->count ? histogram->sum / (double)histogram->count : 0;
}
