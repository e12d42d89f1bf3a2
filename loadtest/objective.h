/* What a run must achieve: limits on its percentiles and on its errors. */
#ifndef LOAD_OBJECTIVE_H
#define LOAD_OBJECTIVE_H

#include "loadtest/result.h"

enum { LOAD_LIMITS_MAX = 8 };

/* All zeros asks only that nothing fails. */
typedef struct {
    size_t limit_count;
    struct {
        double percent;
        uint64_t latency_ns;
    } limits[LOAD_LIMITS_MAX];
    double error_percent;
} load_objective;

/* Adds a limit such as "p99=200us". The percentile may also be spelled p99.9, p999 or max. */
bool load_objective_add(load_objective *objective, const char *text, pd_error *err);

/* If not, *why names the first thing that the result missed. */
bool load_objective_is_met(const load_objective *objective, const load_result *result, pd_error *why);

#endif
