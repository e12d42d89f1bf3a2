/* Requests of dense random inputs, which a benchmark cycles through so that no two calls in a row are alike.
 *
 * Threads: they never change once made. */
#ifndef BENCH_SAMPLES_H
#define BENCH_SAMPLES_H

#include "common/arena.h"
#include "common/tensor.h"

typedef struct {
    size_t count; /* of requests; a power of two */
    size_t input_count;
    pd_tensor *tensors;
} bench_samples;

/* `rows` stands in for every free dimension. Floats are uniform in [-1, 1) and other types are 0 or 1. */
bool bench_samples_make(bench_samples *samples, const pd_signature *signature, size_t rows, pd_arena *arena,
                        pd_error *err);

static inline size_t bench_sample_of_call(const bench_samples *samples, size_t call)
{
    return call & (samples->count - 1);
}

static inline const pd_tensor *bench_sample(const bench_samples *samples, size_t call)
{
    return samples->tensors + bench_sample_of_call(samples, call) * samples->input_count;
}

#endif
