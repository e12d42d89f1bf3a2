#include "loadtest/timeline.h"

#include <string.h>

static void merge_span(load_span *into, const load_span *from)
{
    for (size_t bucket = 0; bucket < LOAD_COARSE_BUCKETS; bucket++)
        into->buckets[bucket] += from->buckets[bucket];
    into->count += from->count;
    into->max_ns = PD_MAX(into->max_ns, from->max_ns);
}

static void double_width(load_timeline *timeline)
{
    for (size_t i = 1; i < LOAD_SPANS; i++) {
        if (!timeline->spans[i].count)
            continue;
        merge_span(&timeline->spans[i / 2], &timeline->spans[i]);
        memset(&timeline->spans[i], 0, sizeof timeline->spans[i]);
    }
    timeline->width_bits++;
}

void load_timeline_cover(load_timeline *timeline, uint64_t duration_ns)
{
    while (duration_ns >> timeline->width_bits >= LOAD_SPANS)
        double_width(timeline);
}

void load_timeline_merge(load_timeline *into, const load_timeline *from)
{
    while (into->width_bits < from->width_bits)
        double_width(into);
    for (size_t i = 0; i < LOAD_SPANS; i++)
        merge_span(&into->spans[i >> (into->width_bits - from->width_bits)], &from->spans[i]);
}

uint64_t load_span_percentile(const load_span *span, double percent)
{
    uint64_t rank = pd_percentile_rank(span->count, percent);

    if (rank == span->count)
        return span->max_ns;

    size_t bucket = pd_bucket_of_rank(span->buckets, rank);
    uint64_t middle_ns = pd_histogram_bucket_low((2 * bucket + 1) << (LOAD_COARSE_BITS - 1));
    return PD_MIN(middle_ns, span->max_ns);
}
