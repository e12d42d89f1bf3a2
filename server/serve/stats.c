#include "serve/stats.h"

#include <stdlib.h>
#include <string.h>

uint64_t pd_counters_sum(const pd_counter counters[], size_t count)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += pd_counter_read(&counters[i]);
    return sum;
}

uint64_t pd_spread_bound(size_t bucket)
{
    const unsigned coarser = PD_HISTOGRAM_BITS - PD_SPREAD_BITS;

    return pd_histogram_bucket_low((bucket + 1) << coarser) >> coarser;
}

uint64_t pd_tally_requests(const pd_tally *tally)
{
    return pd_counter_read(&tally->successes) + pd_counters_sum(tally->failures, PD_CAUSES);
}

pd_ledger *pd_ledger_make(const char *name, size_t worker_count)
{
    size_t counts_size = sizeof(pd_ledger) + worker_count * sizeof(pd_tally);
    pd_ledger *ledger = aligned_alloc(PD_CACHE_LINE, pd_round_up(counts_size + strlen(name) + 1, PD_CACHE_LINE));

    if (!ledger)
        return NULL;
    memset(ledger, 0, counts_size);
    ledger->references = 1;
    ledger->name = memcpy((char *)ledger + counts_size, name, strlen(name) + 1);
    ledger->worker_count = worker_count;
    return ledger;
}

pd_ledger *pd_ledger_retain(pd_ledger *ledger)
{
    atomic_fetch_add_explicit(&ledger->references, 1, memory_order_relaxed);
    return ledger;
}

void pd_ledger_release(pd_ledger *ledger)
{
    if (ledger && atomic_fetch_sub_explicit(&ledger->references, 1, memory_order_acq_rel) == 1)
        free(ledger);
}

void pd_counters_add(pd_counter into[], const pd_counter from[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        pd_counter_add(&into[i], pd_counter_read(&from[i]));
}

static void add_spread(pd_spread *into, const pd_spread *from)
{
    pd_counters_add(&into->sum, &from->sum, 1);
    pd_counters_add(into->buckets, from->buckets, PD_SPREAD_BUCKETS);
}

void pd_ledger_total(const pd_ledger *ledger, pd_tally *total)
{
    memset(total, 0, sizeof *total);
    for (const pd_tally *tally = ledger->tallies; tally < ledger->tallies + ledger->worker_count; tally++) {
        pd_counters_add(&total->queued, &tally->queued, 1);
        pd_counters_add(&total->successes, &tally->successes, 1);
        pd_counters_add(&total->rows, &tally->rows, 1);
        pd_counters_add(total->failures, tally->failures, PD_CAUSES);
        add_spread(&total->batch_rows, &tally->batch_rows);
        add_spread(&total->compute_ns, &tally->compute_ns);
        add_spread(&total->queue_ns, &tally->queue_ns);
    }
}

void pd_outcomes_count(pd_outcomes *outcomes, bool ok)
{
    pd_counter_add(ok ? &outcomes->successes : &outcomes->failures, 1);
    pd_counter_set(&outcomes->last_failed, !ok);
}
