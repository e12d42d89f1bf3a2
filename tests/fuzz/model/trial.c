#include "tests/fuzz/model/trial.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <string.h>

#include "common/convert.h"
#include "engine/plan_private.h"
#include "tests/fuzz/require.h"

enum { SAMPLES = 3, MIDDLE = 1, SLOW_NS = 100000 };

static size_t arena_size(const pd_plan *plan, size_t samples)
{
    return PD_MAX(plan->info.fixed_size + samples * plan->info.sample_size, PD_CACHE_LINE);
}

static pd_run begin(const pd_plan *plan, size_t samples, const pd_draw *draws, int rubbish)
{
    uint8_t *arena = aligned_alloc(PD_CACHE_LINE, arena_size(plan, samples));

    require(arena);
    return (pd_run){memset(arena, rubbish, arena_size(plan, samples)), samples, draws};
}

/* Wild values are mostly refused as indices, so only some runs have any. */
static void fill(uint8_t *data, const pd_plan_port *port, bool is_wild, dice *d)
{
    const size_t width = pd_dtype_size(port->dtype);

    for (size_t at = 0; at < SAMPLES * port->size; at += width) {
        const bool is_edge = is_wild && one_in(d, 8);
        const int64_t integer = is_edge && port->dtype != PD_BOOL ? roll_integer(d, 0) : (int64_t)roll(d, 2);
        const float real = is_edge ? roll_float(d) : ((float)roll(d, 256) - 100) / 128;

        memcpy(data + at, port->dtype == PD_FLOAT32 ? (const void *)&real : &integer, width);
    }
}

static void expose(const pd_plan *plan, const pd_run *run, const pd_operand operands[], size_t count, bool is_exposed)
{
    for (const pd_operand *operand = operands; operand < operands + count; operand++) {
        const void *start = run->arena + plan->info.fixed_size + operand->offset * run->samples;

        (is_exposed ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start,
                                                                                   operand->stride * run->samples);
    }
}

static bool run_fenced(const pd_plan *plan, const pd_run *run)
{
    const pd_program *program = &plan->program;
    bool ok = true;
    pd_error err;

    ASAN_POISON_MEMORY_REGION(run->arena + program->scratch_size, run->samples * program->sample_size);
    for (size_t i = 0; ok && i < program->step_count; i++) {
        const pd_step *step = &program->steps[i];

        expose(plan, run, step->inputs, step->input_count, true);
        expose(plan, run, step->outputs, step->output_count, true);
        ok = pd_plan_run_step(plan, run, i, &err);
        expose(plan, run, step->inputs, step->input_count, false);
        expose(plan, run, step->outputs, step->output_count, false);
    }
    ASAN_UNPOISON_MEMORY_REGION(run->arena, arena_size(plan, run->samples));
    return ok;
}

static bool is_nan(pd_dtype dtype, const void *element)
{
    double value;
    pd_error err;

    return pd_dtype_is_float(dtype) && pd_convert(&value, PD_FLOAT64, element, dtype, 1, &err) && isnan(value);
}

/* A sample's answer depends neither on its batch nor on what the arena held. One NaN is as good as another. */
static void compare(const pd_plan_port *port, const uint8_t *alone, const uint8_t *batched)
{
    const size_t width = pd_dtype_size(port->dtype);

    batched += port->is_shared ? 0 : MIDDLE * port->size;
    if (memcmp(alone, batched, port->size) == 0)
        return;
    for (size_t at = 0; at < port->size; at += width)
        require(memcmp(alone + at, batched + at, width) == 0 ||
                (is_nan(port->dtype, alone + at) && is_nan(port->dtype, batched + at)));
}

void try_plan(const pd_plan *plan, bool is_reproducible, dice *d)
{
    static const pd_draw draws[SAMPLES] = {{1, 1, 0}, {2, 1, 1}, {3, 1, 2}};
    const pd_plan_info *info = &plan->info;
    const bool is_wild = one_in(d, 3);
    pd_error err;

    if (info->fixed_ns > SLOW_NS || info->sample_ns > SLOW_NS)
        return;

    const pd_run batch = begin(plan, SAMPLES, draws, 0xff), alone = begin(plan, 1, draws + MIDDLE, 0x01);
    for (size_t i = 0; i < info->input_count; i++) {
        uint8_t *samples = pd_plan_input(plan, &batch, i);

        fill(samples, &info->inputs[i], is_wild, d);
        memcpy(pd_plan_input(plan, &alone, i), samples + MIDDLE * info->inputs[i].size, info->inputs[i].size);
    }
    if (run_fenced(plan, &batch) && is_reproducible) {
        require(pd_plan_run(plan, &alone, &err));
        for (size_t i = 0; i < info->output_count; i++)
            compare(&info->outputs[i], pd_plan_output(plan, &alone, i), pd_plan_output(plan, &batch, i));
    }
    free(batch.arena);
    free(alone.arena);
}
