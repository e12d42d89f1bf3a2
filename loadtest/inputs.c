#include "loadtest/inputs.h"

#include <inttypes.h>

#include "common/batch_axis.h"
#include "common/convert.h"
#include "common/tensor.h"
#include "loadtest/random.h"

#define TENSOR_SIZE_MAX PD_GIB

enum {
    RANDOM_WINDOWS = 4096, /* too many for a branch predictor to learn, few enough to stay in the cache */
    THREAD_STRIDE = 1021,  /* windows between two threads' feeds; a prime */
};

static bool first_axis_is(const pd_port *port, int64_t size)
{
    return port->any_rank ? size == PD_FREE : port->shape.rank > 0 && port->shape.dims[0] == size;
}

/* The declared size of the first axes that hold rows: free if any is, else the 1 of a model exported for one sample. */
static int64_t batch_axis_size(const pd_signature *signature)
{
    for (size_t i = 0; i < signature->input_count; i++)
        if (first_axis_is(&signature->inputs[i], PD_FREE))
            return PD_FREE;
    return 1;
}

static double random_element(pd_dtype dtype, uint64_t bits, uint64_t max_integer)
{
    switch (dtype) {
    case PD_BOOL:
        return (double)(bits & 1);
    case PD_UINT8:
        return (double)(bits & UINT8_MAX);
    case PD_INT8:
        return (double)(bits & UINT8_MAX) + INT8_MIN;
    default:
        return pd_dtype_is_float(dtype) ? 2 * load_random_fraction(bits) - 1 : (double)(bits % (max_integer + 1));
    }
}

static bool fill_randomly(uint8_t *data, pd_dtype dtype, size_t count, uint64_t stream,
                          const load_input_options *options, pd_error *err)
{
    for (size_t i = 0; i < count; i++) {
        double element = random_element(dtype, load_random_bits(options->seed, stream, i), options->max_integer);
        if (!pd_convert(data + i * pd_dtype_size(dtype), dtype, &element, PD_FLOAT64, 1, err))
            return pd_fail(err, PD_BAD_INPUT, "%s cannot hold %.0f; lower --max-integer", pd_dtype_name(dtype),
                           element);
    }
    return true;
}

/* Its windows are one element apart, which changes every element of the request. */
static bool make_random(load_inputs *inputs, size_t at, const pd_port *port, bool has_rows,
                        const load_input_options *options, pd_error *err)
{
    pd_shape shape = port->shape;
    size_t size;

    if (port->any_rank)
        return pd_fail(err, PD_BAD_INPUT, "the model does not declare its shape; give an example with --input");
    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == PD_FREE)
            shape.dims[axis] = (int64_t)options->free_size;
    if (has_rows)
        shape.dims[0] = (int64_t)inputs->rows;
    if (!pd_tensor_size(port->dtype, &shape, &size) || size > TENSOR_SIZE_MAX)
        return pd_fail(err, PD_BAD_INPUT, "shape %s takes more than 1 GiB", pd_shape_format(&shape).text);

    size_t count = pd_shape_count(&shape) + RANDOM_WINDOWS;
    uint8_t *data = pd_arena_alloc(&inputs->arena, count, pd_dtype_size(port->dtype), err);
    inputs->first[at] = (pd_tensor){port->dtype, shape, data};
    inputs->step[at] = pd_dtype_size(port->dtype);
    inputs->windows[at] = RANDOM_WINDOWS;
    return data && fill_randomly(data, port->dtype, count, at, options, err);
}

/* Its windows are one row apart, so that every row of the file is sent. */
static bool slice_file(load_inputs *inputs, size_t at, const pd_port *port, bool has_rows, pd_error *err)
{
    pd_shape *shape = &inputs->first[at].shape;

    inputs->first[at] = inputs->given.tensors[at];
    inputs->windows[at] = 1;
    if (has_rows && shape->rank + 1 == port->shape.rank)
        pd_add_first_axis(shape, 1);
    if (!has_rows || shape->rank == 0)
        return true;

    uint64_t file_rows = (uint64_t)shape->dims[0];
    if (file_rows < inputs->rows)
        return pd_fail(err, PD_BAD_INPUT, "a request takes %" PRIu64 " rows, but the file has only %" PRIu64,
                       inputs->rows, file_rows);
    inputs->step[at] = pd_shape_count(shape) / file_rows * pd_dtype_size(inputs->first[at].dtype);
    inputs->windows[at] = file_rows - inputs->rows + 1;
    shape->dims[0] = (int64_t)inputs->rows;
    return true;
}

bool load_inputs_make(load_inputs *inputs, const pd_signature *signature, const load_input_options *options,
                      pd_error *err)
{
    int64_t batch_size = batch_axis_size(signature);
    bool any_has_rows = false;

    *inputs = (load_inputs){.count = signature->input_count, .rows = options->rows};
    if (options->file_count &&
        !pd_given_inputs_read(&inputs->given, options->files, options->file_count, signature, err))
        return false;
    for (size_t i = 0; i < inputs->count; i++) {
        const pd_port *port = &signature->inputs[i];
        bool has_rows = first_axis_is(port, batch_size);

        any_has_rows |= has_rows;
        if (options->file_count ? slice_file(inputs, i, port, has_rows, err)
                                : make_random(inputs, i, port, has_rows, options, err))
            continue;
        pd_error_prefix(err, "input \"%s\"", port->name);
        return false;
    }
    return any_has_rows || inputs->rows == 1 ||
           pd_fail(err, PD_BAD_INPUT, "--rows needs an input whose first axis is free or 1, and the model has none");
}

void load_inputs_free(load_inputs *inputs)
{
    pd_given_inputs_free(&inputs->given);
    pd_arena_free(&inputs->arena);
}

void load_feed_init(load_feed *feed, const load_inputs *inputs, uint64_t thread)
{
    feed->inputs = inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        feed->tensors[i] = inputs->first[i];
        feed->window[i] = (thread * THREAD_STRIDE + inputs->windows[i] - 1) % inputs->windows[i];
    }
    load_feed_advance(feed);
}
