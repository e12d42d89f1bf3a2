/* The operators that write into a copy of a tensor at given indices. Updates are applied in order. */
#include <math.h>

#include "engine/ops/indexing.h"
#include "engine/ops/lowering.h"
#include "engine/ops/window.h"

typedef enum { REPLACE, ADD, MULTIPLY, MAX, MIN, MEAN } combination;

typedef struct {
    combination kind;
    bool is_float;
    size_t count, slice;     /* of places; of the elements at each */
    size_t size, slice_size; /* in bytes */
} put_params;

static inline void replace_slices(uint8_t *y, const int64_t *places, const uint8_t *updates, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(y + (size_t)places[i] * size, updates + i * size, size);
}

static inline float combine_floats(combination kind, float a, float b)
{
    if (kind == ADD || kind == MULTIPLY)
        return kind == ADD ? a + b : a * b;
    return (kind == MAX ? a > b : a < b) || isnan(a) ? a : b;
}

static inline int64_t combine_ints(combination kind, int64_t a, int64_t b)
{
    if (kind == ADD || kind == MULTIPLY)
        return (int64_t)(kind == ADD ? (uint64_t)a + (uint64_t)b : (uint64_t)a * (uint64_t)b);
    return kind == MAX ? PD_MAX(a, b) : PD_MIN(a, b);
}

static void combine_slices(const put_params *p, void *y, const int64_t *places, const void *updates)
{
    const combination kind = p->kind;
    const size_t slice = p->slice;

    for (size_t i = 0; i < p->count; i++) {
        size_t to = (size_t)places[i] * slice, from = i * slice;

        if (p->is_float)
            for (size_t k = 0; k < slice; k++)
                ((float *)y)[to + k] = combine_floats(kind, ((float *)y)[to + k], ((const float *)updates)[from + k]);
        else
            for (size_t k = 0; k < slice; k++)
                ((int64_t *)y)[to + k] =
                    combine_ints(kind, ((int64_t *)y)[to + k], ((const int64_t *)updates)[from + k]);
    }
}

static bool run_put(const pd_step *step, pd_frame *frame)
{
    const put_params *p = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        const int64_t *places = pd_in(step, frame, 1, sample);
        const void *updates = pd_in(step, frame, 2, sample);
        void *y = memcpy(pd_out(step, frame, 0, sample), pd_in(step, frame, 0, sample), p->size);

        if (p->kind == REPLACE)
            PD_FOR_SLICE_SIZE(p->slice_size, replace_slices, y, places, updates, p->count);
        else
            combine_slices(p, y, places, updates);
        pd_worked(frame, p->size / 32 + p->count * (p->slice / 4 + 1));
    }
    return true;
}

/* Takes data, places and a slice of updates for each place. To be combined, they are float32 or int64. */
static bool compile_put(pd_node *node)
{
    const pd_value *x = node->inputs[0], *places = node->inputs[1];
    size_t slice = places->count ? node->inputs[2]->count / places->count : 0, size = pd_dtype_size(x->dtype);
    put_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (put_params){(combination)pd_attribute_int(node, "kind", REPLACE),
                      x->dtype == PD_FLOAT32,
                      places->count,
                      slice,
                      x->count * size,
                      slice * size};
    node->run = run_put;
    return pd_output(node, 0, x->dtype, &x->shape);
}

static pd_value *emit_put(pd_node *node, combination kind, pd_value *x, pd_value *places, pd_value *updates)
{
    return PD_EMIT_WITH(node, "Put", PD_ATTRIBUTES(PD_INT("kind", kind)), x, places, updates);
}

/* The data's own value counts, and integers round down. */
static pd_value *put_mean(pd_node *node, pd_value *x, pd_value *places, pd_value *updates)
{
    pd_dtype wide = x->dtype == PD_FLOAT32 || x->dtype == PD_UINT64 ? x->dtype : PD_INT64;
    pd_value *one = pd_constant_of(node, PD_INT64, 1);
    pd_value *sums = pd_cast(node, emit_put(node, ADD, pd_to_wide(node, x), places, pd_to_wide(node, updates)), wide);
    pd_value *counts = pd_cast(
        node, emit_put(node, ADD, pd_expand(node, one, &x->shape), places, pd_expand(node, one, &updates->shape)),
        wide);

    if (wide != PD_FLOAT32)
        sums = PD_EMIT(node, "Sub", sums, PD_EMIT(node, "Mod", sums, counts));
    return pd_cast(node, PD_EMIT(node, "Div", sums, counts), x->dtype);
}

static pd_value *put(pd_node *node, combination kind, pd_value *x, pd_value *places, pd_value *updates)
{
    if (!x || !updates)
        return NULL;
    switch (kind) {
    case REPLACE:
        return emit_put(node, kind, x, places, updates);
    case MEAN:
        return put_mean(node, x, places, updates);
    case MAX:
    case MIN:
        return pd_from_ordered(node, emit_put(node, kind, pd_to_ordered(node, x), places, pd_to_ordered(node, updates)),
                               x->dtype);
    default:
        return pd_cast(node, emit_put(node, kind, pd_to_wide(node, x), places, pd_to_wide(node, updates)), x->dtype);
    }
}

static bool scatter(pd_node *node, pd_value *places, const pd_shape *updates_shape)
{
    static const char *const names[] = {"none", "add", "mul", "max", "min", "mean", NULL};
    combination kind = (combination)pd_attribute_choice(node, "reduction", names);

    return places && pd_require_type(node, 2, node->inputs[0]->dtype) && pd_require_shape(node, 2, updates_shape) &&
           pd_set_output(node, 0, put(node, kind, node->inputs[0], places, node->inputs[2]));
}

static bool compile_scatter_elements(pd_node *node)
{
    pd_value *x = node->inputs[0], *indices = node->inputs[1];
    size_t axis, rank = x->shape.rank;

    if (!pd_axis(node, pd_attribute_int(node, "axis", 0), rank, &axis) || !pd_require_rank(node, 1, rank, rank))
        return false;
    for (size_t input = 0; input < 3; input++)
        pd_carry_axes(node, input, 0, 1U << axis | pd_axes_without_batch(node, 1));
    return scatter(node, pd_locate_elements(node, indices, &x->shape, axis, true), &indices->shape);
}

static bool compile_scatter_tuples(pd_node *node)
{
    pd_value *x = node->inputs[0], *indices = node->inputs[1];
    pd_shape updates;
    pd_value *places = pd_locate_tuples(node, indices, &x->shape, 0, &updates);

    if (!places)
        return false;

    size_t last = indices->shape.rank - 1, depth = (size_t)indices->shape.dims[last];

    for (size_t axis = depth; axis < x->shape.rank; axis++) {
        pd_carry_axis(node, 0, axis, 0, axis);
        pd_carry_axis(node, 2, last + axis - depth, 0, axis);
    }
    if (pd_tuples_spell_out_batch(node, 1)) {
        pd_carry_axis(node, 0, 0, 0, 0);
        pd_carry_axis(node, 2, 0, 0, 0);
    }
    return scatter(node, places, &updates);
}

static bool check_cache_update(pd_node *node, size_t axis)
{
    const pd_value *cache = node->inputs[0];
    pd_shape expected = cache->shape;

    if (axis == 0)
        return pd_refuse(node, "its axis is 0, which is the batch's");
    if (!pd_require_rank(node, 1, expected.rank, expected.rank))
        return false;
    expected.dims[axis] = PD_MIN(expected.dims[axis], node->inputs[1]->shape.dims[axis]);
    return pd_require_type(node, 1, cache->dtype) && pd_require_shape(node, 1, &expected) &&
           pd_require_type(node, 2, PD_INT64) && pd_require_shape(node, 2, &PD_SHAPE(expected.dims[0]));
}

static bool compile_tensor_scatter(pd_node *node)
{
    static const char *const modes[] = {"linear", "circular", NULL};
    pd_value *cache = node->inputs[0], *update = node->inputs[1];
    size_t axis;

    if (!pd_axis(node, pd_attribute_int(node, "axis", -2), cache->shape.rank, &axis) || !check_cache_update(node, axis))
        return false;

    pd_shape written = update->shape, column = pd_column_shape(written.dims[0], axis + 1);
    pd_value *steps = pd_count_up(node, written.dims[axis], 0);

    written.rank = axis + 1;
    if (node->inputs[2])
        steps = PD_EMIT(node, "Add", steps, pd_reshape(node, node->inputs[2], &column));
    if (pd_attribute_choice(node, "mode", modes))
        steps = PD_EMIT(node, "Mod", steps, pd_constant_of(node, PD_INT64, PD_MAX(cache->shape.dims[axis], 1)));
    for (size_t input = 0; input < (node->inputs[2] ? 3U : 2U); input++)
        pd_carry_axes(node, input, 0, 1U << axis);

    pd_value *places = pd_locate_elements(node, pd_expand(node, steps, &written), &cache->shape, axis, false);

    return pd_set_output(node, 0, put(node, REPLACE, cache, places, update));
}

static bool unpooled_shape(pd_node *node, pd_shape *shape)
{
    int64_t kernel[PD_MAX_RANK], strides[PD_MAX_RANK], pads[2 * PD_MAX_RANK];
    size_t rank = shape->rank - 2;
    pd_ints given;

    if (node->inputs[2]) {
        if (!pd_require_shape(node, 2, &PD_SHAPE((int64_t)shape->rank)) || !pd_input_ints(node, 2, &given))
            return false;
        memcpy(shape->dims, given.at, given.count * sizeof *given.at);
        return true;
    }
    if (!pd_window_list(node, "kernel_shape", rank, 1, kernel) || !pd_window_list(node, "strides", rank, 1, strides) ||
        !pd_window_list(node, "pads", 2 * rank, 0, pads))
        return false;
    for (size_t i = 0; i < rank; i++) {
        if (shape->dims[2 + i] > INT32_MAX)
            return pd_refuse(node, "its input is longer than %d", INT32_MAX);
        shape->dims[2 + i] = (shape->dims[2 + i] - 1) * strides[i] + kernel[i] - pads[i] - pads[rank + i];
    }
    return true;
}

/* The indices count through the whole batch, so rows mix. */
static bool compile_unpool(pd_node *node)
{
    pd_value *x = node->inputs[0];
    pd_shape shape = x->shape;

    if (!pd_require_rank(node, 0, 3, PD_MAX_RANK) || !pd_require_shape(node, 1, &shape) ||
        !unpooled_shape(node, &shape))
        return false;

    pd_value *zeros = pd_expand(node, pd_constant_of(node, x->dtype, 0), &shape);
    pd_value *places = zeros ? pd_locate_on_axis(node, node->inputs[1], (int64_t)zeros->count, false) : NULL;

    return pd_set_output(node, 0, put(node, REPLACE, zeros, places, x));
}

/* For each tap of the window and each of its positions, the pixel of the padded image that it covers. */
static pd_value *covered_pixels(pd_node *node, const pd_window *window, const pd_shape *padded)
{
    pd_value *pixels = pd_constant_of(node, PD_INT64, 0);

    for (size_t i = 0; i < window->rank; i++) {
        const pd_window_axis *axis = &pd_window_axes(window)[i];
        pd_value *taps = PD_EMIT(node, "Mul", pd_count_up(node, axis->kernel, 2 * window->rank - i - 1),
                                 pd_constant_of(node, PD_INT64, axis->dilation));
        pd_value *starts = PD_EMIT(node, "Mul", pd_count_up(node, axis->output, window->rank - i - 1),
                                   pd_constant_of(node, PD_INT64, axis->stride));

        pixels = PD_EMIT(node, "Mul", pixels, pd_constant_of(node, PD_INT64, padded->dims[i]));
        pixels = PD_EMIT(node, "Add", pixels, PD_EMIT(node, "Add", taps, starts));
    }
    return pixels;
}

/* Adds the columns into a padded image with the batch and the channels last, then crops it. */
static pd_value *fold_columns(pd_node *node, pd_value *x, const pd_window *window, pd_shape *image)
{
    int64_t batch = x->shape.dims[0], taps = 1, positions = 1;

    for (size_t i = 0; i < window->rank; i++) {
        const pd_window_axis *axis = &pd_window_axes(window)[i];

        image->dims[image->rank++] = axis->pad_before + axis->input + axis->pad_after;
        if (__builtin_mul_overflow(taps, axis->kernel, &taps) ||
            __builtin_mul_overflow(positions, axis->output, &positions))
            positions = -1;
    }
    if (positions != x->shape.dims[2] || taps < 1 || x->shape.dims[1] % taps) {
        pd_set_refusal(node, "its input's shape %s does not suit the image and block shapes",
                       pd_shape_format(&x->shape).text);
        return NULL;
    }

    pd_value *places = covered_pixels(node, window, image);
    pd_value *columns = pd_reshape(node, x, &PD_SHAPE(batch, x->shape.dims[1] / taps, taps * positions));

    if (!columns || !pd_append_dims(node, image, columns->shape.dims, 2))
        return NULL;
    return put(node, ADD, pd_expand(node, pd_constant_of(node, x->dtype, 0), image), places,
               pd_move_axes_last(node, columns, 3U));
}

static bool compile_columns_to_image(pd_node *node)
{
    pd_ints image, block;
    pd_window window;

    if (!pd_require_rank(node, 0, 3, 3) || !pd_input_ints(node, 1, &image) || !pd_input_ints(node, 2, &block) ||
        !pd_window_read(node, image, block, &window))
        return false;

    pd_value *y = fold_columns(node, node->inputs[0], &window, &(pd_shape){0});

    for (size_t i = 0; i < window.rank; i++) {
        const pd_window_axis *axis = &pd_window_axes(&window)[i];

        y = pd_slice_axis(node, y, i, axis->pad_before, axis->pad_before + axis->input);
    }
    pd_carry_axis(node, 0, 0, 0, 0);
    return pd_set_output(node, 0, pd_move_axes_back(node, y, 3U));
}

const pd_op pd_scatter_ops[] = {
    {"Scatter", 3, 3, 1, compile_scatter_elements},
    {"ScatterElements", 3, 3, 1, compile_scatter_elements},
    {"ScatterND", 3, 3, 1, compile_scatter_tuples},
    {"TensorScatter", 2, 3, 1, compile_tensor_scatter},
    {"MaxUnpool", 2, 3, 1, compile_unpool},
    {"Col2Im", 3, 3, 1, compile_columns_to_image, .note = "1 to 3 spatial axes."},
    {"Put", 3, 3, 1, compile_put, .flags = PD_OP_INTERNAL},
    {0},
};
