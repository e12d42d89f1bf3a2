/* One run of a workload: connects, starts the threads, shows their progress and merges their results.
 *
 * Threads: for the main thread. */
#ifndef LOAD_RUN_H
#define LOAD_RUN_H

#include <stdatomic.h>

#include "loadtest/inputs.h"
#include "loadtest/result.h"
#include "loadtest/workload.h"

/* Makes inputs for the workload's model, and sends them once, so that unsuitable ones fail before any run.
 * They start as zeros, and the caller frees them either way. */
bool load_prepare(const load_workload *workload, const load_input_options *options, load_inputs *inputs, pd_error *err);

/* Overwrites *result. Failed requests are part of it, and no error. Setting *stop ends the run early.
 * An in_flight of 0 stands for the default, and there are never more threads than connections. */
bool load_run(const load_workload *workload, const load_inputs *inputs, atomic_bool *stop, load_result *result,
              pd_error *err);

#endif
