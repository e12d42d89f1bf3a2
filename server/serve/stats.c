#include "serve/stats.h"

#include <stdlib.h>
#include <string.h>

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

void pd_ledger_total(const pd_ledger *ledger, pd_tally *total)
{
    memset(total, 0, sizeof *total);
    for (const pd_tally *tally = ledger->tallies; tally < ledger->tallies + ledger->worker_count; tally++) {
        pd_counter_add(&total->requests, pd_counter_read(&tally->requests));
        pd_counter_add(&total->errors, pd_counter_read(&tally->errors));
        pd_counter_add(&total->rows, pd_counter_read(&tally->rows));
        pd_counter_add(&total->batches, pd_counter_read(&tally->batches));
        pd_counter_add(&total->compute_ns, pd_counter_read(&tally->compute_ns));
    }
}
