#include "client/ctl/profiler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/tensor.h"

enum { MIN_RUNS = 4, MAX_RUNS = 10000, WARM_UP_PARTS = 10 };

/* A round's readings: the steps come after these. */
enum { CLOCK_READING, WHOLE_READING, ALL_STEPS_READING, FIRST_STEP_READING };

typedef struct {
    const pd_plan *plan;
    const pd_tensor *inputs;
    pd_run run;
    size_t step_count;
} bench;

static bool prepare(bench *b, pd_arena *arena, pd_error *err)
{
    const pd_plan_info *info = pd_plan_describe(b->plan);
    pd_shape shapes[PD_MAX_PORTS];
    size_t size;

    for (size_t i = 0; i < info->input_count; i++)
        shapes[i] = b->inputs[i].shape;
    if (!pd_plan_fits(b->plan, shapes, &b->run.samples) || b->run.samples == 0)
        return pd_fail(err, PD_BAD_INPUT, "the inputs have no rows to time");
    if (__builtin_mul_overflow(b->run.samples, info->sample_size, &size))
        return pd_fail_memory(err);
    b->run.draws = pd_arena_alloc(arena, b->run.samples, sizeof(pd_draw), err);
    b->run.arena = pd_arena_alloc(arena, PD_MAX(size + info->fixed_size, PD_CACHE_LINE), 1, err);
    return b->run.draws && b->run.arena;
}

/* Before every run, because a run may overwrite them. */
static void load_inputs(const bench *b)
{
    const pd_plan_info *info = pd_plan_describe(b->plan);

    for (size_t i = 0; i < info->input_count; i++)
        memcpy(pd_plan_input(b->plan, &b->run, i), b->inputs[i].data, b->run.samples * info->inputs[i].size);
}

static uint64_t lap(uint64_t *since)
{
    const uint64_t before = *since;

    *since = pd_now_ns();
    return *since - before;
}

static bool time_round(const bench *b, uint64_t readings[], pd_error *err)
{
    load_inputs(b);
    uint64_t since = pd_now_ns();
    if (!pd_plan_run(b->plan, &b->run, err))
        return false;
    readings[WHOLE_READING] = lap(&since);

    load_inputs(b);
    const uint64_t start = since = pd_now_ns();
    for (size_t step = 0; step < b->step_count; step++) {
        if (!pd_plan_run_step(b->plan, &b->run, step, err))
            return false;
        readings[FIRST_STEP_READING + step] = lap(&since);
    }
    readings[CLOCK_READING] = lap(&since);
    readings[ALL_STEPS_READING] = since - start;
    return true;
}

/* Returns how many rounds fit the duration, or 0 on failure. */
static size_t warm_up(const bench *b, uint64_t duration_ns, pd_arena *arena, pd_error *err)
{
    uint64_t *readings = pd_arena_alloc(arena, FIRST_STEP_READING + b->step_count, sizeof *readings, err);
    const uint64_t start = pd_now_ns();
    uint64_t spent_ns, rounds = 0;

    do {
        if (!readings || !time_round(b, readings, err))
            return 0;
        rounds++;
        spent_ns = pd_now_ns() - start;
    } while (spent_ns < duration_ns / WARM_UP_PARTS);
    return PD_MAX(MIN_RUNS, PD_MIN(duration_ns / (spent_ns / rounds + 1), MAX_RUNS));
}

static int compare_rounds(const void *a, const void *b, void *reading)
{
    const uint64_t first = ((const uint64_t *)a)[*(int *)reading], second = ((const uint64_t *)b)[*(int *)reading];

    return (first > second) - (first < second);
}

static void sort_rounds(uint64_t *readings, size_t stride, size_t runs, int by_reading)
{
    qsort_r(readings, runs, stride * sizeof *readings, compare_rounds, &by_reading);
}

/* The mean over the first half of the rounds, less `overhead_ns`. */
static uint64_t net_mean(const uint64_t *reading, size_t stride, size_t runs, uint64_t overhead_ns)
{
    const size_t kept = runs / 2;
    double mean_ns = 0;

    for (size_t run = 0; run < kept; run++)
        mean_ns += (double)reading[run * stride] / (double)kept;
    return (uint64_t)llround(fmax(mean_ns - (double)overhead_ns, 0));
}

/* Rounds are dropped whole. Dropping each step's worst readings would hide
 * interruptions that the unprofiled time still has, and the sum would fall short. */
static void summarize(uint64_t *readings, size_t stride, pd_timings *timings)
{
    sort_rounds(readings, stride, timings->runs, ALL_STEPS_READING);

    const uint64_t clock_ns = net_mean(readings + CLOCK_READING, stride, timings->runs, 0);
    for (size_t i = FIRST_STEP_READING; i < stride; i++)
        timings->step_ns[i - FIRST_STEP_READING] = net_mean(readings + i, stride, timings->runs, clock_ns);

    sort_rounds(readings, stride, timings->runs, WHOLE_READING);
    timings->whole_ns = net_mean(readings + WHOLE_READING, stride, timings->runs, clock_ns);
}

bool pd_time_plan(const pd_plan *plan, const pd_tensor inputs[], uint64_t duration_ns, pd_arena *arena,
                  pd_timings *timings, pd_error *err)
{
    bench b = {.plan = plan, .inputs = inputs, .step_count = pd_plan_step_count(plan)};
    const size_t stride = FIRST_STEP_READING + b.step_count;
    const size_t runs = prepare(&b, arena, err) ? warm_up(&b, duration_ns, arena, err) : 0;

    if (runs == 0)
        return false;

    uint64_t *readings = pd_arena_alloc(arena, runs * stride, sizeof *readings, err);
    *timings = (pd_timings){b.run.samples, runs, .step_ns = pd_arena_alloc(arena, b.step_count, sizeof(uint64_t), err)};
    if (!readings || !timings->step_ns)
        return false;
    for (size_t run = 0; run < runs; run++)
        if (!time_round(&b, readings + run * stride, err))
            return false;
    summarize(readings, stride, timings);
    return true;
}
