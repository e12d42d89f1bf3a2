/* What the daemon counts.
 *
 * Threads: each counter has one writer, so counting takes no lock and no locked
 * instruction, and no two workers write to one cache line. Anyone may read. */
#ifndef PD_STATS_H
#define PD_STATS_H

#include <stdalign.h>
#include <stdatomic.h>

#include "common/histogram.h"
#include "common/predictd_types.h"
#include "common/util.h"

enum { PD_CAUSES = PD_BAD_EPISODE + 1 }; /* an array of them goes by pd_code */

typedef _Atomic uint64_t pd_counter;

static inline uint64_t pd_counter_read(const pd_counter *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void pd_counter_set(pd_counter *counter, uint64_t value)
{
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

static inline void pd_counter_add(pd_counter *counter, uint64_t amount)
{
    pd_counter_set(counter, pd_counter_read(counter) + amount);
}

static inline void pd_counter_subtract(pd_counter *counter, uint64_t amount)
{
    pd_counter_set(counter, pd_counter_read(counter) - amount);
}

uint64_t pd_counters_sum(const pd_counter counters[], size_t count);

void pd_counters_add(pd_counter into[], const pd_counter from[], size_t count);

/* ---- Spreads ---- */

enum {
    PD_SPREAD_BITS = 2,
    PD_SPREAD_BUCKETS = 28 << PD_SPREAD_BITS,
    PD_TICK_NS = 125, /* the unit of a spread of times, so that powers of two are round microseconds */
};

/* A histogram small enough to keep for each model on each worker. A bucket counts the values above the bound of the
 * one before, up to its own. The bounds are 1 to 8 units, and then four to each doubling; the last has none. */
typedef struct {
    pd_counter sum;
    pd_counter buckets[PD_SPREAD_BUCKETS];
} pd_spread;

static inline void pd_spread_record(pd_spread *spread, uint64_t unit, uint64_t value, uint64_t times)
{
    const unsigned coarser = PD_HISTOGRAM_BITS - PD_SPREAD_BITS;
    size_t bucket = pd_histogram_bucket((PD_MAX(value, 1) - 1) / unit << coarser) >> coarser;

    pd_counter_add(&spread->buckets[PD_MIN(bucket, PD_SPREAD_BUCKETS - 1)], times);
    pd_counter_add(&spread->sum, value * times);
}

/* In units. */
uint64_t pd_spread_bound(size_t bucket);

/* ---- Models ---- */

/* One worker's counts for one model. */
typedef struct {
    alignas(PD_CACHE_LINE) pd_counter queued; /* jobs, and requests that wait for a plan */
    pd_counter successes, rows;
    pd_spread batch_rows, compute_ns; /* of runs */
    pd_spread queue_ns;               /* of requests */
    pd_counter failures[PD_CAUSES];
} pd_tally;

static inline void pd_tally_count_failure(pd_tally *tally, pd_code cause)
{
    pd_counter_add(&tally->failures[cause], 1);
}

/* Those answered, the failed ones included. */
uint64_t pd_tally_requests(const pd_tally *tally);

/* A model's name and its counts, which outlive its versions. Shared and counted. */
typedef struct {
    atomic_size_t references;
    char *name;
    size_t worker_count;
    pd_tally tallies[];
} pd_ledger;

pd_ledger *pd_ledger_make(const char *name, size_t worker_count);

pd_ledger *pd_ledger_retain(pd_ledger *ledger);

/* Accepts NULL. */
void pd_ledger_release(pd_ledger *ledger);

/* Adds up the workers' counts. */
void pd_ledger_total(const pd_ledger *ledger, pd_tally *total);

/* ---- The rest ---- */

/* One worker's counts, whatever the model. */
typedef struct {
    pd_counter busy_ns;
    pd_counter errors[PD_CAUSES];     /* replies */
    pd_counter dismissals[PD_CAUSES]; /* connections that it ended */
} pd_worker_tally;

typedef struct {
    pd_counter successes, failures;
    pd_counter last_failed; /* 0 or 1 */
} pd_outcomes;

void pd_outcomes_count(pd_outcomes *outcomes, bool ok);

#endif
