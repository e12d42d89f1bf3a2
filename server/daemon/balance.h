/* Decides which worker serves a connection.
 *
 * Clients can be batched only on one worker, so connections fill the first
 * before they spread. A worker that is mostly busy gives some of its
 * connections to one that is not, or that has far fewer.
 *
 * Threads: each worker writes its own load, and anyone reads them all. */
#ifndef PD_BALANCE_H
#define PD_BALANCE_H

#include <stdbool.h>

#include "common/clock.h"
#include "serve/stats.h"

#define PD_LOAD_PERIOD_NS (10 * PD_MILLISECOND)

typedef struct {
    alignas(PD_CACHE_LINE) pd_counter percent; /* of the last period that it was busy */
    pd_counter measured_ns, core;
    pd_counter active; /* connections */
} pd_load_gauge;

void pd_load_report(pd_load_gauge *gauge, uint64_t percent, int core, size_t active, uint64_t now_ns);

/* Whether an earlier worker was also at work on the core of worker `own`. */
bool pd_balance_shares_core(const pd_load_gauge gauges[], size_t own, uint64_t now_ns);

/* The worker for a new connection. */
size_t pd_balance_place(const pd_load_gauge gauges[], size_t count, uint64_t now_ns);

/* How many of its active connections worker `own` should give to *target. */
size_t pd_balance_shed(const pd_load_gauge gauges[], size_t count, size_t own, uint64_t now_ns, size_t *target);

#endif
