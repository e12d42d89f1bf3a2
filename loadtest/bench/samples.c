#include "loadtest/bench/samples.h"

#include <math.h>
#include <stdlib.h>

#include "common/convert.h"
#include "common/util.h"

/* Enough requests that a branch predictor cannot learn them, but not so many that they push the weights out of cache.
 */
enum { MIN_REQUESTS = 2, MAX_REQUESTS = 64, POOL_FLOATS = 16 * 1024 };

static pd_shape shape_for(const pd_port *port, size_t rows)
{
    pd_shape shape = port->shape;

    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == PD_FREE)
            shape.dims[axis] = (int64_t)rows;
    return shape;
}

static bool fill(pd_tensor *tensor, unsigned short seed[3], pd_arena *arena, pd_error *err)
{
    const size_t count = pd_shape_count(&tensor->shape), size = pd_dtype_size(tensor->dtype);
    uint8_t *data = pd_arena_alloc(arena, count, size, err);

    for (size_t i = 0; data && i < count; i++) {
        const double value = pd_dtype_is_float(tensor->dtype) ? 2 * erand48(seed) - 1 : round(erand48(seed));

        if (!pd_convert(data + i * size, tensor->dtype, &value, PD_FLOAT64, 1, err))
            return false;
    }
    return (tensor->data = data);
}

bool bench_samples_make(bench_samples *samples, const pd_signature *signature, size_t rows, pd_arena *arena,
                        pd_error *err)
{
    unsigned short seed[3] = {1, 2, 3};
    size_t floats = 0;

    for (size_t i = 0; i < signature->input_count; i++) {
        const pd_shape shape = shape_for(&signature->inputs[i], rows);

        floats += pd_shape_count(&shape);
    }
    *samples = (bench_samples){MAX_REQUESTS, signature->input_count};
    while (samples->count > MIN_REQUESTS && samples->count * floats > POOL_FLOATS)
        samples->count /= 2;
    samples->tensors = pd_arena_alloc(arena, samples->count * samples->input_count, sizeof(pd_tensor), err);
    for (size_t i = 0; samples->tensors && i < samples->count * samples->input_count; i++) {
        const pd_port *port = &signature->inputs[i % samples->input_count];

        samples->tensors[i] = (pd_tensor){port->dtype, shape_for(port, rows)};
        if (!fill(&samples->tensors[i], seed, arena, err))
            return false;
    }
    return samples->tensors;
}
