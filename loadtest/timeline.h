/* Latency over the course of a run, in fixed memory: a coarse histogram for each of at most 128 spans of time.
 *
 * Threads: a timeline belongs to one thread at a time. */
#ifndef LOAD_TIMELINE_H
#define LOAD_TIMELINE_H

#include "common/histogram.h"
#include "common/util.h"

enum {
    LOAD_SPANS = 128,
    LOAD_COARSE_BITS = 4, /* 16 buckets of a pd_histogram make one here, which is right to about 3% */
    LOAD_COARSE_BUCKETS = (42 - PD_HISTOGRAM_BITS + 1) << (PD_HISTOGRAM_BITS - LOAD_COARSE_BITS), /* to 73 minutes */
};

typedef struct {
    uint64_t count, max_ns;
    uint64_t buckets[LOAD_COARSE_BUCKETS];
} load_span;

/* Starts as zeros. */
typedef struct {
    uint64_t width_bits; /* a span lasts 2 to this power nanoseconds */
    load_span spans[LOAD_SPANS];
} load_timeline;

/* Widens the spans until they cover `duration_ns`. */
void load_timeline_cover(load_timeline *timeline, uint64_t duration_ns);

/* A time past the last span counts in that one. */
static inline void load_timeline_record(load_timeline *timeline, uint64_t at_ns, uint64_t latency_ns)
{
    load_span *span = &timeline->spans[PD_MIN(at_ns >> timeline->width_bits, LOAD_SPANS - 1)];
    size_t bucket = pd_histogram_bucket(latency_ns) >> LOAD_COARSE_BITS;

    span->buckets[PD_MIN(bucket, LOAD_COARSE_BUCKETS - 1)]++;
    span->count++;
    span->max_ns = PD_MAX(span->max_ns, latency_ns);
}

/* Lines up the two beginnings, and takes the wider of the two spans. */
void load_timeline_merge(load_timeline *into, const load_timeline *from);

uint64_t load_span_percentile(const load_span *span, double percent);

#endif
