/* The search for the highest load that meets an objective. It only chooses loads; the caller runs them.
 *
 * The load doubles until it misses twice in a row, since one miss may be a
 * hiccup. Then the gap above the best load is halved until it is within 5%. */
#ifndef LOAD_SWEEP_H
#define LOAD_SWEEP_H

#include "loadtest/result.h"

typedef enum { LOAD_NO_SWEEP, LOAD_SWEEP_RATE, LOAD_SWEEP_CONNECTIONS } load_sweep_kind;

/* "none", "rate" and "connections", then NULL. */
extern const char *const load_sweep_names[];

enum { LOAD_STEPS_MAX = 64 };

typedef struct {
    double load, throughput, mean_batch;
    uint64_t errors;
    uint64_t latency_ns[LOAD_PERCENTILES];
    bool met, generator_limited;
} load_step;

/* Starts with its first three members set, and zeros. */
typedef struct {
    load_sweep_kind kind;
    double first, most;

    size_t step_count;
    load_step steps[LOAD_STEPS_MAX]; /* by load */
} load_sweep;

load_step load_step_of(const load_result *result, double load, bool met);

/* The load to run next, or 0 when the search is over. */
double load_sweep_next(const load_sweep *sweep);

void load_sweep_add(load_sweep *sweep, const load_step *step);

/* The highest load that met the objective, or NULL. */
const load_step *load_sweep_best(const load_sweep *sweep);

#endif
