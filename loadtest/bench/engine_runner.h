/* Runs a benchmark's samples on the engine, in this process, as a worker would: inputs are copied into the arena.
 *
 * Threads: a runner belongs to one thread. */
#ifndef BENCH_ENGINE_RUNNER_H
#define BENCH_ENGINE_RUNNER_H

#include "engine/plan.h"
#include "loadtest/bench/samples.h"

/* Starts as {0}. */
typedef struct {
    pd_network *network;
    pd_plan *plan;
    const pd_plan_info *info;
    const bench_samples *samples;
    pd_run run;
} bench_engine;

bool bench_engine_load(bench_engine *engine, const char *path, const pd_engine_options *options, pd_error *err);

/* Borrows the samples, and takes the run's memory from `arena`. */
bool bench_engine_prepare(bench_engine *engine, const bench_samples *samples, pd_arena *arena, pd_error *err);

/* `engine` is a bench_engine, as a bench_contender's context. */
bool bench_engine_call(void *engine, size_t number, pd_error *err);

void bench_engine_close(bench_engine *engine);

#endif
