#include "loadtest/sweep.h"

#include <math.h>

#define RESOLUTION 1.05
#define FLOOR (1.0 / 64) /* of the first load: where a search that has only missed gives up */

const char *const load_sweep_names[] = {"none", "rate", "connections", NULL};

load_step load_step_of(const load_result *result, double load, bool met)
{
    load_step step = {
        .load = load,
        .throughput = load_result_throughput(result),
        .mean_batch = load_result_mean_batch(result),
        .errors = load_result_errors(result),
        .met = met,
        .generator_limited = load_result_generator_limit(result) != NULL,
    };

    for (size_t i = 0; i < LOAD_PERCENTILES; i++)
        step.latency_ns[i] = pd_histogram_percentile(&result->measures[LOAD_LATENCY], load_percentiles[i].percent);
    return step;
}

const load_step *load_sweep_best(const load_sweep *sweep)
{
    for (size_t i = sweep->step_count; i-- > 0;)
        if (sweep->steps[i].met)
            return &sweep->steps[i];
    return NULL;
}

static double between(const load_sweep *sweep, double met, double missed)
{
    double middle = floor((met + missed) / 2);

    return middle > met && missed > met * RESOLUTION && middle >= sweep->first * FLOOR ? middle : 0;
}

double load_sweep_next(const load_sweep *sweep)
{
    if (sweep->step_count == 0)
        return sweep->first;
    if (sweep->step_count == LOAD_STEPS_MAX)
        return 0;

    const load_step *best = load_sweep_best(sweep), *end = sweep->steps + sweep->step_count;
    const load_step *first_miss = best ? best + 1 : sweep->steps;
    if (end - first_miss < 2 && end[-1].load < sweep->most)
        return fmin(2 * end[-1].load, sweep->most);
    return first_miss < end ? between(sweep, best ? best->load : 0, first_miss->load) : 0;
}

void load_sweep_add(load_sweep *sweep, const load_step *step)
{
    size_t at = sweep->step_count++;

    for (; at > 0 && sweep->steps[at - 1].load > step->load; at--)
        sweep->steps[at] = sweep->steps[at - 1];
    sweep->steps[at] = *step;
}
