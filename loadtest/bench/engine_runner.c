#include "loadtest/bench/engine_runner.h"

#include <string.h>

#include "import/read.h"

bool bench_engine_load(bench_engine *engine, const char *path, const pd_engine_options *options, pd_error *err)
{
    pd_flat_model flat = {0};

    if (pd_read_model_file(path, &pd_default_model_limits, &flat, err))
        engine->network = pd_network_load(&flat, options, err);
    pd_arena_free(&flat.arena);
    return engine->network != NULL;
}

static void carry_on(void *context)
{
}

bool bench_engine_prepare(bench_engine *engine, const bench_samples *samples, pd_arena *arena, pd_error *err)
{
    pd_shape shapes[PD_MAX_PORTS];
    pd_run *run = &engine->run;

    for (size_t i = 0; i < samples->input_count; i++)
        shapes[i] = samples->tensors[i].shape;
    engine->samples = samples;
    engine->plan = pd_plan_compile(engine->network, shapes, err);
    if (!engine->plan)
        return false;
    if (!pd_plan_fits(engine->plan, shapes, &run->samples))
        return pd_fail(err, PD_BAD_INPUT, "the plan does not serve the shapes that it was compiled for");
    engine->info = pd_plan_describe(engine->plan);
    run->pause = carry_on;
    run->draws = pd_arena_alloc(arena, run->samples, sizeof *run->draws, err);
    run->arena = pd_arena_alloc(
        arena, PD_CACHE_LINE + engine->info->fixed_size + run->samples * engine->info->sample_size, 1, err);
    return run->draws && run->arena;
}

bool bench_engine_call(void *engine, size_t number, pd_error *err)
{
    const bench_engine *self = engine;
    const pd_tensor *inputs = bench_sample(self->samples, number);

    for (size_t i = 0; i < self->info->input_count; i++)
        memcpy(pd_plan_input(self->plan, &self->run, i), inputs[i].data,
               self->run.samples * self->info->inputs[i].size);
    return pd_plan_run(self->plan, &self->run, err);
}

void bench_engine_close(bench_engine *engine)
{
    pd_plan_free(engine->plan);
    pd_network_free(engine->network);
}
