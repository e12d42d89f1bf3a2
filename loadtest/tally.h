/* Counts one thread's requests, and its own time, into a result. What ends during the warm-up is left out.
 *
 * Threads: a tally belongs to one thread, but any thread may read its progress. */
#ifndef LOAD_TALLY_H
#define LOAD_TALLY_H

#include <stdatomic.h>

#include "client/c/predictd.h"
#include "loadtest/result.h"

/* The moments in a request's life. */
typedef struct {
    uint64_t due_ns;   /* its latency counts from here */
    uint64_t ready_ns; /* it was due, and a connection had room */
    uint64_t sent_ns;
} load_times;

/* Totals that include the warm-up. */
typedef struct {
    _Atomic uint64_t replies, errors, latency_ns;
} load_progress;

typedef struct {
    load_progress progress;
    uint64_t start_ns, end_ns; /* of the measured time */
    uint64_t timeout_ns;
    uint64_t idle_ns; /* the thread adds its waits to this */

    enum { LOAD_WARMING_UP, LOAD_MEASURING, LOAD_DRAINING } phase;
    uint64_t started_ns, started_cpu_ns;
    load_result result;
} load_tally;

/* For a zeroed tally. */
void load_tally_init(load_tally *tally, uint64_t start_ns, uint64_t duration_ns, uint64_t timeout_ns);

/* When load_tally_next_phase() is due. */
static inline uint64_t load_tally_phase_end(const load_tally *tally)
{
    return tally->phase == LOAD_WARMING_UP  ? tally->start_ns
           : tally->phase == LOAD_MEASURING ? tally->end_ns
                                            : UINT64_MAX;
}

/* Call it on the thread whose CPU time is to be counted. */
void load_tally_next_phase(load_tally *tally, uint64_t now_ns);

/* Brings the end forward to now. */
void load_tally_interrupt(load_tally *tally, uint64_t now_ns);

void load_tally_reply(load_tally *tally, const load_times *times, const pd_result *reply, uint64_t now_ns);
void load_tally_failure(load_tally *tally, uint64_t due_ns, load_cause cause, const char *message, uint64_t now_ns);

#endif
