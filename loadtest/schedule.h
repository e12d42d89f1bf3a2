/* When an open loop's requests are due. The times never depend on the replies.
 *
 * Threads: each thread has a schedule of its own; together they make the workload's rate. */
#ifndef LOAD_SCHEDULE_H
#define LOAD_SCHEDULE_H

#include "loadtest/workload.h"

typedef struct {
    uint64_t due_ns; /* of the next request */

    const load_workload *workload;
    uint64_t begin_ns, thread, count;
    double offset_ns;
} load_schedule;

/* Borrows the workload. */
void load_schedule_init(load_schedule *schedule, const load_workload *workload, uint64_t thread, uint64_t begin_ns);

void load_schedule_advance(load_schedule *schedule);

#endif
