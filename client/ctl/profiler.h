/* Times a plan as a whole and step by step, in alternate runs, so that both see the same machine. */
#ifndef PD_PROFILER_H
#define PD_PROFILER_H

#include "common/arena.h"
#include "engine/plan.h"

/* Each time is the mean of the faster half of the runs, less what reading the clock costs. */
typedef struct {
    size_t samples; /* in each run */
    size_t runs;    /* of each kind */
    uint64_t whole_ns;
    uint64_t *step_ns; /* in the arena */
} pd_timings;

/* The inputs have the types and shapes that the plan takes. Runs for about `duration_ns`, or less if that is plenty. */
bool pd_time_plan(const pd_plan *plan, const pd_tensor inputs[], uint64_t duration_ns, pd_arena *arena,
                  pd_timings *timings, pd_error *err);

#endif
