#include "loadtest/schedule.h"

#include <math.h>

#include "common/clock.h"
#include "loadtest/random.h"

void load_schedule_init(load_schedule *schedule, const load_workload *workload, uint64_t thread, uint64_t begin_ns)
{
    *schedule = (load_schedule){.workload = workload, .begin_ns = begin_ns, .thread = thread};
    load_schedule_advance(schedule);
}

void load_schedule_advance(load_schedule *schedule)
{
    const load_workload *workload = schedule->workload;
    double gap_ns = PD_SECOND / workload->rate;

    if (workload->poisson) {
        /* The first streams are the inputs'. */
        uint64_t bits = load_random_bits(workload->seed, PD_MAX_PORTS + schedule->thread, schedule->count);
        schedule->offset_ns -= log(load_random_fraction(bits)) * gap_ns * (double)workload->threads;
    } else {
        /* A product, since a sum of gaps would drift. */
        schedule->offset_ns = (double)(schedule->count * workload->threads + schedule->thread) * gap_ns;
    }
    schedule->count++;
    schedule->due_ns = schedule->begin_ns + (uint64_t)llround(schedule->offset_ns);
}
