/* One thread's share of a run: sends requests when they are due, and times their replies.
 *
 * A closed loop keeps a fixed number of requests going round: in flight, then
 * resting for the think time. An open loop follows a schedule. When its
 * connections are full the schedule simply falls behind, so a backlog takes no
 * memory, and every request is still timed from when it was due.
 *
 * Threads: a driver belongs to one thread at a time, but any thread may read its tally's progress. */
#ifndef LOAD_DRIVER_H
#define LOAD_DRIVER_H

#include "loadtest/inputs.h"
#include "loadtest/tally.h"
#include "loadtest/workload.h"

typedef struct load_driver load_driver;

/* Makes this thread's connections, and all the memory that it will need. Borrows the workload and the inputs. */
load_driver *load_driver_new(const load_workload *workload, const load_inputs *inputs, uint64_t thread, pd_error *err);

/* Starts the warm-up at `begin_ns`, and returns when every request has ended. Setting *stop ends the run early. */
void load_driver_run(load_driver *driver, uint64_t begin_ns, const atomic_bool *stop);

const load_tally *load_driver_tally(const load_driver *driver);

/* Accepts NULL. */
void load_driver_free(load_driver *driver);

#endif
