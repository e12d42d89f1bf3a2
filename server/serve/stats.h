/* What the workers count.
 *
 * Threads: each counter has one writer, so counting takes no lock and no locked
 * instruction, and no two workers write to one cache line. Anyone may read. */
#ifndef PD_STATS_H
#define PD_STATS_H

#include <stdalign.h>
#include <stdatomic.h>

#include "common/util.h"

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

/* One worker's counts for one model. */
typedef struct {
    alignas(PD_CACHE_LINE) pd_counter requests;
    pd_counter errors, rows, batches, compute_ns;
} pd_tally;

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

#endif
