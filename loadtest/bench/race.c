#include "loadtest/bench/race.h"

#include <stdlib.h>

#include "common/clock.h"

enum { TURNS = 15 };

static bool time_calls(const bench_contender *contender, size_t calls, double *ns, pd_error *err)
{
    const uint64_t start = pd_now_ns();

    for (size_t number = 0; number < calls; number++)
        if (!contender->call(contender->context, number, err))
            return false;
    *ns = (double)(pd_now_ns() - start) / (double)calls;
    return true;
}

/* An even number, which is what a cycle of inputs needs to change at every call. */
static bool count_calls(const bench_contender *contender, double turn_ns, size_t *calls, pd_error *err)
{
    double ns = 0;

    for (*calls = 2; time_calls(contender, *calls, &ns, err); *calls *= 2)
        if (1.5 * ns * (double)*calls >= turn_ns)
            return true;
    return false;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

bool bench_race(bench_contender contenders[], size_t count, double seconds, pd_error *err)
{
    double times[BENCH_MAX_CONTENDERS][TURNS], warm_up;
    size_t calls[BENCH_MAX_CONTENDERS];

    for (size_t i = 0; i < count; i++)
        if (!time_calls(&contenders[i], 2, &warm_up, err) ||
            !count_calls(&contenders[i], seconds * PD_SECOND / (double)(count * TURNS), &calls[i], err))
            return false;

    /* The first calls of a turn win the caches back from the others, and do not count. */
    for (size_t turn = 0; turn < TURNS; turn++)
        for (size_t i = 0; i < count; i++)
            if (!time_calls(&contenders[i], 1 + calls[i] / 8, &warm_up, err) ||
                !time_calls(&contenders[i], calls[i], &times[i][turn], err))
                return false;
    for (size_t i = 0; i < count; i++) {
        qsort(times[i], TURNS, sizeof(double), compare);
        contenders[i].ns = times[i][TURNS / 2];
    }
    return true;
}
