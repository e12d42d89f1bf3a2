/* Pooling over a window, with channels last.
 *
 * Along each axis, outputs whose windows are clipped alike form a stretch. One
 * call of the kernel does a stretch of the last axis, so it never sees padding. */
#include <math.h>

#include "engine/ops/indexing.h"
#include "engine/ops/lowering.h"
#include "engine/ops/window.h"
#include "kernels/reduce.h"

enum { AVERAGE = PD_REDUCE_COUNT, LP };
enum { NARROW = 7 }; /* floats that leave too much of a vector empty */

typedef struct {
    size_t count; /* of outputs */
    size_t first; /* the first input that the first of them reads */
    size_t taps;  /* inside the input */
    float weight; /* what an average divides by */
} stretch;

typedef struct {
    pd_window window;
    const stretch *stretches[PD_WINDOW_RANK]; /* each list ends in a count of 0 */
    size_t steps[PD_WINDOW_RANK];             /* floats from one input to the next */
    size_t images, image_size, channels;
    pd_boxes_kernel *kernel;
    bool averages, is_narrow;
} pool_params;

/* How many of a window's taps lie before `limit`. */
static int64_t taps_before(const pd_window_axis *axis, int64_t start, int64_t limit)
{
    return limit <= start ? 0 : PD_MIN(axis->kernel, (limit - start + axis->dilation - 1) / axis->dilation);
}

static stretch clip_window(const pd_window_axis *axis, int64_t output, bool counts_padding)
{
    int64_t start = output * axis->stride - axis->pad_before, skipped = taps_before(axis, start, 0);
    int64_t taps = taps_before(axis, start, axis->input) - skipped;

    /* Taps that ceil_mode puts past the padding do not count in PyTorch. ONNX's tests count them in a dilated
     * window, which no framework exports. */
    int64_t padded = axis->dilation > 1 ? axis->kernel : taps_before(axis, start, axis->input + axis->pad_after);
    int64_t weight = counts_padding ? padded : taps;

    return (stretch){1, taps ? (size_t)(start + skipped * axis->dilation) : 0, (size_t)taps, (float)weight};
}

/* Returns their number; `list` may be NULL. */
static size_t list_stretches(const pd_window_axis *axis, bool counts_padding, stretch *list)
{
    stretch last = {0};
    size_t count = 0;

    for (int64_t output = 0; output < axis->output; output++) {
        stretch next = clip_window(axis, output, counts_padding);

        if (count && next.taps == last.taps && next.weight == last.weight &&
            next.first == last.first + last.count * (size_t)axis->stride) {
            last.count++;
        } else {
            last = next;
            count++;
        }
        if (list)
            list[count - 1] = last;
    }
    return count;
}

static inline void pick_slices(float *restrict y, const float *x, size_t count, size_t step, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy((uint8_t *)y + i * size, x + i * step, size);
}

/* Pixels too narrow to fill a vector: pools at a stride of 1, as if the line were one pixel, and keeps some. */
static void pool_narrow(const pool_params *p, float *y, const float *x, const pd_boxes *boxes, float *scratch)
{
    pd_boxes line = *boxes;

    line.count = 1;
    line.channels += (boxes->count - 1) * boxes->step;
    p->kernel(boxes->step == p->channels ? y : scratch, x, &line);
    if (boxes->step == p->channels)
        return;
    if (p->channels == 1 && boxes->step == 2)
        pick_slices(y, scratch, boxes->count, 2, sizeof *y); /* constants, so that the commonest case is vectorised */
    else
        PD_FOR_SLICE_SIZE(p->channels * sizeof *y, pick_slices, y, scratch, boxes->count, boxes->step);
}

/* Returns the end of what it wrote. */
static float *pool_axis(const pool_params *p, size_t axis, float *y, const float *x, pd_boxes *boxes, float weight,
                        pd_frame *frame)
{
    size_t step = p->steps[axis], stride = (size_t)p->window.axes[axis].stride * step;

    for (const stretch *s = p->stretches[axis]; s->count; s++) {
        boxes->sizes[axis] = s->taps;
        if (axis < PD_WINDOW_RANK - 1) {
            for (size_t i = 0; i < s->count; i++)
                y = pool_axis(p, axis + 1, y, x + s->first * step + i * stride, boxes, weight * s->weight, frame);
            continue;
        }
        boxes->count = s->count;
        boxes->scale = p->averages ? 1 / (weight * s->weight) : 1;
        if (p->is_narrow)
            pool_narrow(p, y, x + s->first * step, boxes, frame->scratch);
        else
            p->kernel(y, x + s->first * step, boxes);
        y += s->count * p->channels;
        pd_worked(frame, s->count * boxes->sizes[0] * boxes->sizes[1] * s->taps * (p->channels / 16 + 1));
    }
    return y;
}

static bool run_pool(const pd_step *step, pd_frame *frame)
{
    const pool_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    float *y = pd_out(step, frame, 0, 0);
    pd_boxes boxes = {.step = (size_t)p->window.axes[PD_WINDOW_RANK - 1].stride * p->channels, .channels = p->channels};

    for (size_t axis = 0; axis < PD_WINDOW_RANK; axis++)
        boxes.steps[axis] = (size_t)p->window.axes[axis].dilation * p->steps[axis];
    for (size_t image = 0; image < p->images * frame->samples; image++)
        y = pool_axis(p, 0, y, x + image * p->image_size, &boxes, 1, frame);
    return true;
}

/* The window over an input whose spatial axes start at `first`, and the shape that it gives. */
static bool read_window(pd_node *node, size_t first, pd_window *window, pd_shape *shape)
{
    *shape = node->inputs[0]->shape;

    pd_ints image = {shape->dims + first, shape->rank - 2};

    if (!pd_window_read(node, image, pd_attribute_ints(node, "kernel_shape"), window))
        return false;
    for (size_t i = 0; i < window->rank; i++)
        shape->dims[first + i] = pd_window_axes(window)[i].output;
    return true;
}

static bool plan_stretches(pd_node *node, pool_params *p)
{
    bool counts_padding = pd_attribute_int(node, "count_include_pad", 0);

    p->image_size = p->channels;
    node->flops = node->outputs[0]->count;
    for (size_t i = PD_WINDOW_RANK; i-- > 0;) {
        const pd_window_axis *axis = &p->window.axes[i];
        stretch *list = pd_plan_memory(node, list_stretches(axis, counts_padding, NULL) + 1, sizeof *list);

        if (!list)
            return false;
        list_stretches(axis, counts_padding, list);
        p->stretches[i] = list;
        p->steps[i] = p->image_size;
        p->image_size *= (size_t)axis->input;
        node->flops *= (uint64_t)PD_MAX(PD_MIN(axis->kernel, axis->input), 1);
    }
    node->sample_ns = node->flops / PD_MIN(p->channels, 16) + 20;
    return true;
}

static bool compile_pool_last(pd_node *node)
{
    int variant = node->op->variant;
    pool_params *p = pd_params(node, sizeof *p);
    pd_shape shape;

    if (!p || !read_window(node, 1, &p->window, &shape) || !pd_output(node, 0, PD_FLOAT32, &shape))
        return false;
    p->images = (size_t)shape.dims[0];
    p->channels = (size_t)shape.dims[shape.rank - 1];
    p->averages = variant == AVERAGE;
    p->kernel = node->kernels->reduce->boxes[p->averages ? PD_REDUCE_SUM : variant];

    const pd_window_axis *last = &p->window.axes[PD_WINDOW_RANK - 1];

    p->is_narrow = last->stride == 1 || (size_t)last->stride * p->channels <= NARROW;
    node->scratch_size =
        last->stride > 1 && p->is_narrow ? (size_t)PD_MAX(last->input, 1) * p->channels * sizeof(float) : 0;
    node->run = run_pool;
    return !node->outputs[0]->count || plan_stretches(node, p);
}

typedef struct {
    pd_window window;
    size_t planes, plane_size, window_ns;
    size_t index_steps[PD_WINDOW_RANK]; /* by storage_order */
} argument_params;

typedef struct {
    float value;
    int64_t index;
} maximum;

/* Of equal values the first wins, and a NaN beats them all. */
static void search_window(const argument_params *p, const stretch window[], size_t axis, const float *x, size_t at,
                          size_t index, maximum *best)
{
    if (axis == PD_WINDOW_RANK) {
        if (best->index < 0 || x[at] > best->value || (isnan(x[at]) && !isnan(best->value)))
            *best = (maximum){x[at], (int64_t)index};
        return;
    }
    for (size_t tap = 0; tap < window[axis].taps; tap++) {
        size_t position = window[axis].first + tap * (size_t)p->window.axes[axis].dilation;

        search_window(p, window, axis + 1, x, at * (size_t)p->window.axes[axis].input + position,
                      index + position * p->index_steps[axis], best);
    }
}

static int64_t *search_plane(const argument_params *p, stretch window[], size_t axis, const float *x, size_t start,
                             int64_t *y, pd_frame *frame)
{
    maximum best = {0, -1};

    if (axis == PD_WINDOW_RANK) {
        search_window(p, window, 0, x, 0, start, &best);
        *y = best.index;
        pd_worked(frame, p->window_ns);
        return y + 1;
    }
    for (int64_t output = 0; output < p->window.axes[axis].output; output++) {
        window[axis] = clip_window(&p->window.axes[axis], output, false);
        y = search_plane(p, window, axis + 1, x, start, y, frame);
    }
    return y;
}

static bool run_arguments(const pd_step *step, pd_frame *frame)
{
    const argument_params *p = step->params;
    int64_t *y = pd_out(step, frame, 0, 0);
    stretch window[PD_WINDOW_RANK];

    for (size_t sample = 0; sample < frame->samples; sample++)
        for (size_t plane = 0; plane < p->planes; plane++) {
            const float *x = pd_in(step, frame, 0, sample);

            y = search_plane(p, window, 0, x + plane * p->plane_size, plane * p->plane_size, y, frame);
        }
    return true;
}

/* MaxPool's second output, with channels first. */
static bool compile_arguments(pd_node *node)
{
    const pd_shape *x = &node->inputs[0]->shape;
    bool column_major = pd_attribute_int(node, "storage_order", 0);
    argument_params *p = pd_params(node, sizeof *p);
    pd_shape shape;

    if (!p || !read_window(node, 2, &p->window, &shape))
        return false;
    p->planes = pd_shape_span(x, 0, 2);
    p->plane_size = 1;
    p->window_ns = 5;
    for (size_t i = 0; i < PD_WINDOW_RANK; i++) {
        size_t axis = column_major ? i : PD_WINDOW_RANK - 1 - i;

        p->index_steps[axis] = p->plane_size;
        p->plane_size *= (size_t)p->window.axes[axis].input;
        p->window_ns *= (size_t)PD_MAX(PD_MIN(p->window.axes[axis].kernel, p->window.axes[axis].input), 1);
    }
    node->run = run_arguments;
    node->sample_ns = p->window_ns * pd_shape_count(&shape);
    return pd_output(node, 0, PD_INT64, &shape);
}

/* A few channels that come first, as in a model's input, are not worth transposing: each is an image of its own. */
static pd_value *pool(pd_node *node, const char *op, pd_value *x)
{
    int64_t perm[PD_MAX_RANK];

    if (!x || x->shape.dims[1] > NARROW || pd_untransposed(x, perm))
        return pd_channels_first(node, PD_EMIT_WITH(node, op, node->attributes, pd_channels_last(node, x)));

    pd_shape shape = x->shape;

    shape.dims[0] *= shape.dims[1];
    shape.dims[1] = 1;

    pd_value *planes = pd_channels_last(node, pd_reshape(node, x, &shape));
    pd_value *y = PD_EMIT_WITH(node, op, node->attributes, planes);

    shape = x->shape;
    for (size_t axis = 2; y && axis < shape.rank; axis++)
        shape.dims[axis] = y->shape.dims[axis - 1];
    return pd_reshape(node, y, &shape);
}

static pd_value *lp_pool(pd_node *node, pd_value *x)
{
    int64_t p = pd_attribute_int(node, "p", 2);

    if (p < 1) {
        pd_set_refusal(node, "p is %lld, expected at least 1", (long long)p);
        return NULL;
    }
    if (p == 2)
        return PD_EMIT(node, "Sqrt", pool(node, "SquarePoolLast", x));

    pd_value *powers = PD_EMIT(node, "Pow", PD_EMIT(node, "Abs", x), pd_constant_float(node, (float)p));

    return PD_EMIT(node, "Pow", pool(node, "SumPoolLast", powers), pd_constant_float(node, 1 / (float)p));
}

static bool compile_pool(pd_node *node)
{
    pd_value *x = node->inputs[0];

    if (!pd_require_rank(node, 0, 3, 2 + PD_WINDOW_RANK))
        return false;
    pd_carry_axes(node, 0, 0, ~3U);
    if (node->op->variant != PD_REDUCE_MAX)
        return pd_set_output(node, 0, node->op->variant == LP ? lp_pool(node, x) : pool(node, "AveragePoolLast", x));
    if (pd_dtype_size(x->dtype) > 2 && !pd_require_type(node, 0, PD_FLOAT32))
        return false;

    pd_value *floats = pd_cast(node, x, PD_FLOAT32);

    if (pd_wants_output(node, 1) &&
        !pd_set_output(node, 1, PD_EMIT_WITH(node, "MaxPoolIndices", node->attributes, floats)))
        return false;
    return pd_set_output(node, 0, pd_cast(node, pool(node, "MaxPoolLast", floats), x->dtype));
}

#define SPATIAL_AXES "1 to 3 spatial axes."

const pd_op pd_pool_ops[] = {
    {"MaxPool", 1, 1, 2, compile_pool, .variant = PD_REDUCE_MAX, .note = SPATIAL_AXES},
    {"AveragePool", 1, 1, 1, compile_pool, .flags = PD_OP_FLOAT_ONLY, .variant = AVERAGE, .note = SPATIAL_AXES},
    {"LpPool", 1, 1, 1, compile_pool, .flags = PD_OP_FLOAT_ONLY, .variant = LP, .note = SPATIAL_AXES},
    {"MaxPoolLast", 1, 1, 1, compile_pool_last, .flags = PD_OP_INTERNAL, .variant = PD_REDUCE_MAX},
    {"AveragePoolLast", 1, 1, 1, compile_pool_last, .flags = PD_OP_INTERNAL, .variant = AVERAGE},
    {"SumPoolLast", 1, 1, 1, compile_pool_last, .flags = PD_OP_INTERNAL, .variant = PD_REDUCE_SUM},
    {"SquarePoolLast", 1, 1, 1, compile_pool_last, .flags = PD_OP_INTERNAL, .variant = PD_REDUCE_SUM_SQUARES},
    {"MaxPoolIndices", 1, 1, 1, compile_arguments, .flags = PD_OP_INTERNAL},
    {0},
};
