#include "engine/ops/indexing.h"

#include "engine/ops/lowering.h"

typedef struct {
    size_t count, depth;
    int64_t sizes[PD_MAX_RANK], strides[PD_MAX_RANK];
    bool is_int32, wraps;
} locate_params;

static bool fail_index(pd_frame *frame, int64_t index, int64_t size, bool wraps)
{
    if (!size)
        return pd_fail(frame->err, PD_BAD_INPUT, "index %lld points into an empty axis", (long long)index);
    return pd_fail(frame->err, PD_BAD_INPUT, "index %lld is out of range, expected %lld to %lld", (long long)index,
                   (long long)(wraps ? -size : 0), (long long)(size - 1));
}

/* Adds what the indices on one axis contribute to their places. */
static inline bool locate_axis(const locate_params *p, size_t axis, const void *indices, const int64_t *bases,
                               int64_t *places, pd_frame *frame)
{
    const int64_t size = p->sizes[axis], stride = p->strides[axis], wrap = p->wraps ? size : 0;
    const size_t count = p->count, depth = p->depth;
    const bool is_int32 = p->is_int32;

    for (size_t i = 0, at = axis; i < count; i++, at += depth) {
        int64_t given = is_int32 ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
        int64_t index = given + (given < 0 ? wrap : 0);

        if ((uint64_t)index >= (uint64_t)size)
            return fail_index(frame, given, size, p->wraps);
        places[i] = (bases ? bases[i] : 0) + index * stride;
    }
    return true;
}

static bool run_locate(const pd_step *step, pd_frame *frame)
{
    const locate_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        const void *indices = pd_in(step, frame, 0, sample);
        int64_t *places = pd_out(step, frame, 0, sample);

        for (size_t axis = 0; axis < p->depth; axis++)
            if (!locate_axis(p, axis, indices, axis ? places : pd_in(step, frame, 1, 0), places, frame))
                return false;
        pd_worked(frame, p->count * p->depth + 1);
    }
    return true;
}

static bool compile_locate(pd_node *node)
{
    const pd_value *indices = node->inputs[0];
    pd_ints sizes = pd_attribute_ints(node, "sizes"), strides = pd_attribute_ints(node, "strides");
    locate_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (locate_params){indices->count / sizes.count, sizes.count, .is_int32 = indices->dtype == PD_INT32,
                         .wraps = pd_attribute_int(node, "wraps", 0)};
    memcpy(p->sizes, sizes.at, sizes.count * sizeof *sizes.at);
    memcpy(p->strides, strides.at, strides.count * sizeof *strides.at);
    node->run = run_locate;
    return pd_output(node, 0, PD_INT64, &PD_SHAPE((int64_t)p->count));
}

/* How indices point into a tensor. */
typedef struct {
    pd_ints sizes;   /* of the axes that one tuple of indices addresses */
    pd_ints strides; /* in places, for each of those axes */
    pd_value *bases; /* NULL, or an int64 constant with a place to add for each tuple */
    bool wraps;      /* a negative index counts from the end */
} addressing;

static pd_value *locate(pd_node *node, pd_value *indices, const addressing *how)
{
    if (indices && indices->dtype != PD_INT32 && indices->dtype != PD_INT64) {
        pd_set_refusal(node, "its indices are %s, expected int32 or int64", pd_dtype_name(indices->dtype));
        return NULL;
    }
    return PD_EMIT_WITH(node, "Locate",
                        PD_ATTRIBUTES(PD_INTS("sizes", how->sizes.at, how->sizes.count),
                                      PD_INTS("strides", how->strides.at, how->strides.count),
                                      PD_INT("wraps", how->wraps)),
                        indices, how->bases);
}

pd_value *pd_locate_on_axis(pd_node *node, pd_value *indices, int64_t size, bool wraps)
{
    return locate(node, indices, &(addressing){{&size, 1}, {&(int64_t){1}, 1}, NULL, wraps});
}

/* For each element of `shape`, the sum of its coordinates times `strides`. NULL if that is always 0. */
static pd_value *base_places(pd_node *node, const pd_shape *shape, const int64_t strides[])
{
    pd_value *sum = NULL;

    for (size_t axis = 0; axis < shape->rank && pd_shape_count(shape); axis++) {
        if (!strides[axis] || shape->dims[axis] == 1)
            continue;

        pd_value *coordinates = pd_count_up(node, shape->dims[axis], shape->rank - axis - 1);
        pd_value *term = PD_EMIT(node, "Mul", coordinates, pd_constant_of(node, PD_INT64, strides[axis]));

        sum = sum ? PD_EMIT(node, "Add", sum, term) : term;
    }
    return sum ? pd_expand(node, sum, shape) : NULL;
}

static void place_strides(const pd_shape *data, size_t rank, int64_t strides[])
{
    for (size_t axis = 0; axis < rank; axis++)
        strides[axis] = (int64_t)pd_shape_span(data, axis + 1, rank);
}

pd_value *pd_locate_elements(pd_node *node, pd_value *indices, const pd_shape *data, size_t axis, bool wraps)
{
    int64_t strides[PD_MAX_RANK] = {0};

    if (!indices)
        return NULL;
    for (size_t other = 0; other < indices->shape.rank; other++)
        if (other != axis && indices->shape.dims[other] > data->dims[other]) {
            pd_set_refusal(node, "its indices have shape %s, which is larger than the data's %s on axis %zu",
                           pd_shape_format(&indices->shape).text, pd_shape_format(data).text, other);
            return NULL;
        }
    place_strides(data, indices->shape.rank, strides);

    int64_t stride = strides[axis];

    strides[axis] = 0;
    return locate(
        node, indices,
        &(addressing){{&data->dims[axis], 1}, {&stride, 1}, base_places(node, &indices->shape, strides), wraps});
}

unsigned pd_axes_without_batch(const pd_node *node, size_t input)
{
    unsigned axes = 0;

    for (size_t axis = 0; axis < node->inputs[input]->shape.rank; axis++)
        axes |= (unsigned)!pd_axis_follows_batch(node, input, axis) << axis;
    return axes;
}

bool pd_tuples_spell_out_batch(const pd_node *node, size_t input)
{
    const pd_value *tuples = node->inputs[input];
    size_t last = tuples->shape.rank - 1;

    /* The last axis never holds rows, so it follows the batch only if that is fixed. */
    return tuples->data && last > 0 && tuples->shape.dims[0] == 1 && tuples->shape.dims[last] > 1 &&
           node->inputs[0]->shape.dims[0] == 1 && pd_axis_follows_batch(node, input, last);
}

static bool check_tuples(pd_node *node, const pd_shape *indices, const pd_shape *data, size_t batch_axes)
{
    bool suits = batch_axes < PD_MIN(indices->rank, data->rank) && indices->dims[indices->rank - 1] >= 1 &&
                 (size_t)indices->dims[indices->rank - 1] <= data->rank - batch_axes;

    for (size_t axis = 0; suits && axis < batch_axes; axis++)
        suits = indices->dims[axis] == data->dims[axis];
    return suits || pd_refuse(node, "indices of shape %s cannot address data of shape %s with %zd batch axes",
                              pd_shape_format(indices).text, pd_shape_format(data).text, (ptrdiff_t)batch_axes);
}

pd_value *pd_locate_tuples(pd_node *node, pd_value *indices, const pd_shape *data, size_t batch_axes, pd_shape *result)
{
    int64_t strides[PD_MAX_RANK] = {0}, batch_strides[PD_MAX_RANK] = {0};

    if (!indices || !check_tuples(node, &indices->shape, data, batch_axes))
        return NULL;

    pd_shape tuples = indices->shape;
    size_t depth = (size_t)tuples.dims[--tuples.rank], end = batch_axes + depth;

    *result = tuples;
    if (!pd_append_dims(node, result, data->dims + end, data->rank - end))
        return NULL;
    place_strides(data, end, strides);
    memcpy(batch_strides, strides, batch_axes * sizeof *strides);
    return locate(node, indices,
                  &(addressing){{data->dims + batch_axes, depth},
                                {strides + batch_axes, depth},
                                base_places(node, &tuples, batch_strides),
                                true});
}

typedef struct {
    size_t outer, count, piece;
    size_t slice_size, block_size; /* in bytes */
} take_params;

static inline void take_slices(const take_params *p, uint8_t *y, const uint8_t *x, const int64_t *places,
                               pd_frame *frame, size_t size)
{
    const size_t count = p->count, piece = p->piece, block_size = p->block_size;

    for (size_t outer = p->outer; outer > 0; outer--, x += block_size)
        for (size_t first = 0; first < count; first += piece) {
            size_t end = PD_MIN(first + piece, count);

#pragma GCC unroll 4
            for (size_t i = first; i < end; i++, y += size)
                memcpy(y, x + (size_t)places[i] * size, size);
            pd_worked(frame, (end - first) * (size / 32 + 1));
        }
}

static bool run_take(const pd_step *step, pd_frame *frame)
{
    const take_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++)
        PD_FOR_SLICE_SIZE(p->slice_size, take_slices, p, pd_out(step, frame, 0, sample), pd_in(step, frame, 0, sample),
                          pd_in(step, frame, 1, sample), frame);
    return true;
}

static bool compile_take(pd_node *node)
{
    const pd_value *x = node->inputs[0], *places = node->inputs[1];
    pd_around shape = pd_around_axis(&x->shape, 1);
    size_t slice_size = shape.inner * pd_dtype_size(x->dtype);
    take_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (take_params){shape.outer, places->count, pd_rows_per_slice(slice_size / 16), slice_size,
                       shape.length * slice_size};
    node->run = run_take;
    node->sample_ns = shape.outer * places->count * (slice_size / 32 + 1) + 2;
    return pd_output(node, 0, x->dtype, &PD_SHAPE(x->shape.dims[0], (int64_t)places->count, x->shape.dims[2]));
}

pd_value *pd_take(pd_node *node, pd_value *x, size_t from, size_t to, pd_value *places)
{
    if (!x)
        return NULL;

    pd_shape shape = PD_SHAPE((int64_t)pd_shape_span(&x->shape, 0, from), (int64_t)pd_shape_span(&x->shape, from, to),
                              (int64_t)pd_shape_span(&x->shape, to, x->shape.rank));

    return PD_EMIT(node, "Take", pd_reshape(node, x, &shape), places);
}

const pd_op pd_indexing_ops[] = {
    {"Locate", 1, 2, 1, compile_locate, .flags = PD_OP_INTERNAL},
    {"Take", 2, 2, 1, compile_take, .flags = PD_OP_INTERNAL},
    {0},
};
