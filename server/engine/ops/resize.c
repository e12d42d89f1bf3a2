/* Resize and Upsample, one axis at a time: a gather for the nearest pixel, else a weighted sum from a table.
 *
 * Coordinates are computed in float32, as other runtimes do, so that ties fall the same way. */
#include <math.h>
#include <string.h>

#include "engine/ops/lowering.h"
#include "kernels/reduce.h"

typedef enum { NEAREST, LINEAR, CUBIC } interpolation;
typedef enum { HALF_DOWN, HALF_UP, FLOOR, CEIL, LEGACY } rounding;
typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL, CROP } coordinates;

enum { MAX_LENGTH = 1 << 24 }; /* past it, a float32 cannot name every pixel */

typedef struct {
    interpolation interpolation;
    rounding rounding;
    coordinates coordinates;
    bool antialias, excludes_outside;
    float cubic_a;
} resize_method;

typedef struct {
    int64_t input, output;
    float scale, start, end; /* the last two bound the region of interest */
} resize_axis;

static float source_coordinate(const resize_method *method, const resize_axis *axis, int64_t pixel)
{
    float x = (float)pixel, input = (float)axis->input, output = (float)axis->output;
    float centred = (x + 0.5f) / axis->scale - 0.5f;

    switch (method->coordinates) {
    case SYMMETRIC:
        return input / 2 * (1 - output / (axis->scale * input)) + centred;
    case PYTORCH:
        return axis->output > 1 ? centred : 0;
    case ALIGN_CORNERS:
        return axis->output > 1 ? x * (input - 1) / (output - 1) : 0;
    case ASYMMETRIC:
        return x / axis->scale;
    case TF_HALF_PIXEL:
        return (x + 0.5f) / axis->scale;
    case CROP:
        if (axis->output == 1)
            return 0.5f * (axis->start + axis->end) * (input - 1);
        return axis->start * (input - 1) + x * (axis->end - axis->start) * (input - 1) / (output - 1);
    default:
        return centred;
    }
}

/* Also turns a NaN into a number. */
static float clamp(float x, float low, float high)
{
    return fminf(fmaxf(x, low), high);
}

static int64_t nearest_pixel(const resize_method *method, const resize_axis *axis, int64_t pixel)
{
    float x = clamp(source_coordinate(method, axis, pixel), 0, (float)(axis->input - 1)), below = floorf(x);
    rounding rule = method->rounding != LEGACY ? method->rounding : axis->scale < 1 ? CEIL : FLOOR;
    const bool rounds_up[] = {[HALF_DOWN] = x - below > 0.5f, [HALF_UP] = x - below >= 0.5f, [CEIL] = x > below};

    return (int64_t)below + rounds_up[rule];
}

static pd_value *pick_nearest(pd_node *node, pd_value *x, size_t at, const resize_method *method,
                              const resize_axis *axis)
{
    int64_t *pixels = pd_compile_memory(node, (size_t)axis->output, sizeof *pixels);

    if (!pixels)
        return NULL;
    for (int64_t i = 0; i < axis->output; i++)
        pixels[i] = nearest_pixel(method, axis, i);
    return pd_gather_axis(node, x, at, pd_constant_ints(node, pixels, (size_t)axis->output));
}

static double filter(const resize_method *method, double distance)
{
    double x = fabs(distance), a = method->cubic_a;

    if (method->interpolation == LINEAR)
        return x < 1 ? 1 - x : 0;
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/* Antialiasing stretches the filter by the inverse of this. */
static double sharpness(const resize_method *method, const resize_axis *axis)
{
    return method->antialias ? clamp(axis->scale, 0.25f / (float)axis->input, 1) : 1;
}

/* How many pixels the filter covers on each side. */
static int64_t reach(const resize_method *method, const resize_axis *axis)
{
    return (int64_t)ceil((method->interpolation == LINEAR ? 1 : 2) / sharpness(method, axis));
}

/* Returns the number of taps. Pixels outside the image add their weight to its edge, which so repeats exactly. */
static size_t list_taps(const resize_method *method, const resize_axis *axis, int64_t pixel, pd_weighted_pixel *taps)
{
    double x = clamp(source_coordinate(method, axis, pixel), -1, (float)axis->input), total = 0;
    int64_t below = (int64_t)floor(x), side = reach(method, axis);
    size_t count = 0;

    for (int64_t i = below - side + 1; i <= below + side; i++) {
        int64_t inside = PD_MIN(PD_MAX(i, 0), axis->input - 1);
        double weight = filter(method, ((double)i - x) * sharpness(method, axis));

        if (weight == 0 || (inside != i && method->excludes_outside))
            continue;
        if (!count || taps[count - 1].pixel != inside)
            taps[count++] = (pd_weighted_pixel){(uint32_t)inside, 0};
        taps[count - 1].weight += (float)weight;
    }
    for (size_t i = 0; i < count; i++)
        total += taps[i].weight;
    for (size_t i = 0; i < count; i++)
        taps[i].weight = (float)(taps[i].weight / total);
    return count;
}

typedef struct {
    const pd_reduce_kernels *kernels;
    pd_around shape; /* of the input */
    size_t pixels, slice;
} resample_params;

static bool run_resample(const pd_step *step, pd_frame *frame)
{
    const resample_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    const size_t *starts = pd_in(step, frame, 1, 0), inner = p->shape.inner;
    const pd_weighted_pixel *taps = pd_in(step, frame, 2, 0);
    float *y = pd_out(step, frame, 0, 0);

    for (size_t outer = p->shape.outer * frame->samples; outer > 0; outer--, x += p->shape.length * inner)
        for (size_t at = 0; at < p->pixels; at += p->slice) {
            size_t count = PD_MIN(p->slice, p->pixels - at);

            p->kernels->resample(y, x, inner, count, starts + at, taps);
            y += count * inner;
            pd_worked(frame, (starts[at + count] - starts[at]) * (inner / 8 + 1));
        }
    return true;
}

static bool compile_resample(pd_node *node)
{
    pd_shape shape = node->inputs[0]->shape;
    size_t axis = (size_t)pd_attribute_int(node, "axis", 0);
    pd_around around = pd_around_axis(&shape, axis);
    resample_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    *p = (resample_params){node->kernels->reduce, around, node->inputs[1]->count - 1, pd_rows_per_slice(around.inner)};
    shape.dims[axis] = (int64_t)p->pixels;
    node->run = run_resample;
    node->sample_ns = around.outer * node->inputs[2]->count * (around.inner / 8 + 1);
    return pd_output(node, 0, PD_FLOAT32, &shape);
}

_Static_assert(sizeof(size_t) == sizeof(uint64_t) && sizeof(pd_weighted_pixel) == sizeof(uint64_t),
               "the tables travel as uint64");

static pd_value *interpolate(pd_node *node, pd_value *x, size_t at, const resize_method *method,
                             const resize_axis *axis)
{
    size_t pixels = (size_t)axis->output, *starts = pd_compile_memory(node, pixels + 1, sizeof *starts);
    pd_weighted_pixel *taps = pd_compile_memory(node, pixels * 2 * (size_t)reach(method, axis), sizeof *taps);

    if (!starts || !taps)
        return NULL;
    for (size_t i = 0; i < pixels; i++)
        starts[i + 1] = starts[i] + list_taps(method, axis, (int64_t)i, taps + starts[i]);
    return PD_EMIT_WITH(node, "Resample", PD_ATTRIBUTES(PD_INT("axis", (int64_t)at)), x,
                        pd_constant(node, PD_UINT64, &PD_SHAPE((int64_t)pixels + 1), starts),
                        pd_constant(node, PD_UINT64, &PD_SHAPE((int64_t)starts[pixels]), taps));
}

/* Along the last axis, a vector would hold one float. Many rows repay moving that axis to the front. */
static pd_value *interpolate_in_vectors(pd_node *node, pd_value *x, size_t at, const resize_method *method,
                                        const resize_axis *axis)
{
    if (!x || pd_around_axis(&x->shape, at).inner > 1 || pd_around_axis(&x->shape, at).outer < 8)
        return interpolate(node, x, at, method, axis);

    unsigned others = ~(1U << at);

    return pd_move_axes_back(node, interpolate(node, pd_move_axes_last(node, x, others), 0, method, axis), others);
}

/* Replaces the pixels that a crop takes from outside the image. */
static pd_value *extrapolate(pd_node *node, pd_value *y, size_t at, const resize_method *method,
                             const resize_axis *axis)
{
    uint8_t *is_inside = y ? pd_compile_memory(node, (size_t)axis->output, 1) : NULL;

    if (!is_inside)
        return NULL;
    for (int64_t i = 0; i < axis->output; i++) {
        float x = source_coordinate(method, axis, i);

        is_inside[i] = x >= 0 && x <= (float)(axis->input - 1);
    }

    pd_shape shape = pd_column_shape(axis->output, y->shape.rank - at);
    pd_value *outside = pd_constant_float(node, pd_attribute_float(node, "extrapolation_value", 0));

    return PD_EMIT(node, "Where", pd_constant(node, PD_BOOL, &shape, is_inside), y, pd_cast(node, outside, y->dtype));
}

static bool is_unchanged(const resize_axis *axis)
{
    return axis->input == axis->output && axis->scale == 1 && axis->start == 0 && axis->end == 1;
}

/* Short slices are the slow ones, so inner axes are resized while the tensor is at its smallest. */
static pd_value *resize(pd_node *node, pd_value *x, const resize_method *method, const resize_axis axes[])
{
    size_t rank = x->shape.rank;

    for (size_t turn = 0; turn < 2 * rank; turn++) {
        size_t at = turn < rank ? turn : 2 * rank - 1 - turn;

        if (is_unchanged(&axes[at]) || (axes[at].output < axes[at].input) != (turn < rank))
            continue;
        x = (method->interpolation == NEAREST ? pick_nearest : interpolate_in_vectors)(node, x, at, method, &axes[at]);
    }
    for (size_t at = 0; at < rank && method->coordinates == CROP; at++)
        if (!is_unchanged(&axes[at]))
            x = extrapolate(node, x, at, method, &axes[at]);
    return x;
}

static pd_value *resize_through_transpose(pd_node *node, pd_value *x, const resize_method *method,
                                          const resize_axis axes[])
{
    int64_t perm[PD_MAX_RANK];
    pd_value *source = x ? pd_untransposed(x, perm) : NULL;
    resize_axis moved[PD_MAX_RANK] = {0};

    if (!source)
        return x ? resize(node, x, method, axes) : NULL;
    for (size_t at = 0; at < x->shape.rank; at++)
        moved[perm[at]] = axes[at];
    return pd_transpose(node, resize(node, source, method, moved), perm);
}

/* Upsample, and Resize at opset 10, have no choice of coordinates. */
static bool is_legacy(const pd_node *node)
{
    return node->op->variant || node->opset < 11;
}

static resize_method read_method(pd_node *node)
{
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
    static const char *const transformations[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    interpolation mode = (interpolation)pd_attribute_choice(node, "mode", modes);

    if (is_legacy(node))
        return (resize_method){mode, LEGACY, ASYMMETRIC, .cubic_a = -0.75f};
    return (resize_method){mode,
                           (rounding)pd_attribute_choice(node, "nearest_mode", roundings),
                           (coordinates)pd_attribute_choice(node, "coordinate_transformation_mode", transformations),
                           pd_attribute_int(node, "antialias", 0),
                           pd_attribute_int(node, "exclude_outside", 0),
                           pd_attribute_float(node, "cubic_coeff_a", -0.75f)};
}

static bool set_output_size(pd_node *node, resize_axis *axis, float size)
{
    if (!(size >= 0 && size <= MAX_LENGTH) || axis->input > MAX_LENGTH || (size >= 1 && !axis->input))
        return pd_refuse(node, "an axis of %lld cannot be resized to %g; the limit is %d", (long long)axis->input,
                         (double)size, MAX_LENGTH);
    axis->output = (int64_t)size;
    return true;
}

static bool read_scales(pd_node *node, pd_floats scales, resize_axis *const listed[])
{
    for (size_t i = 0; i < scales.count; i++) {
        if (!(scales.at[i] > 0))
            return pd_refuse(node, "a scale is %g, expected more than 0", (double)scales.at[i]);
        listed[i]->scale = scales.at[i];
        if (!set_output_size(node, listed[i], (float)listed[i]->input * scales.at[i]))
            return false;
    }
    return true;
}

static bool read_sizes(pd_node *node, pd_ints sizes, resize_axis *const listed[])
{
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    size_t policy = pd_attribute_choice(node, "keep_aspect_ratio_policy", policies);
    float common = NAN;

    for (size_t i = 0; i < sizes.count; i++) {
        if (!set_output_size(node, listed[i], (float)sizes.at[i]))
            return false;
        listed[i]->scale = listed[i]->input ? (float)sizes.at[i] / (float)listed[i]->input : 1;
        common = policy == 1 ? fminf(common, listed[i]->scale) : fmaxf(common, listed[i]->scale);
    }
    for (size_t i = 0; policy && i < sizes.count; i++) {
        listed[i]->scale = common;
        if (!set_output_size(node, listed[i], roundf(common * (float)listed[i]->input)))
            return false;
    }
    return true;
}

static bool read_region(pd_node *node, resize_axis *const listed[], size_t count)
{
    pd_floats region;

    if (!pd_input_floats(node, 1, &region))
        return false;
    if (region.count != 2 * count)
        return pd_refuse(node, "roi has %zu numbers, expected %zu", region.count, 2 * count);
    for (size_t i = 0; i < count; i++) {
        listed[i]->start = region.at[i];
        listed[i]->end = region.at[count + i];
    }
    return true;
}

static bool read_axes(pd_node *node, const resize_method *method, resize_axis axes[])
{
    const pd_shape *shape = &node->inputs[0]->shape;
    pd_floats scales = pd_attribute_floats(node, "scales");
    pd_ints sizes;
    size_t places[PD_MAX_RANK], count;
    resize_axis *listed[PD_MAX_RANK];

    if (!pd_listed_axes(node, pd_attribute_ints(node, "axes"), shape->rank, places, &count) ||
        (!scales.count && !pd_input_floats(node, is_legacy(node) ? 1 : 2, &scales)) || !pd_input_ints(node, 3, &sizes))
        return false;
    if ((scales.count && sizes.count) || scales.count + sizes.count != count)
        return pd_refuse(node, "it has %zu scales and %zu sizes, expected %zu of one kind", scales.count, sizes.count,
                         count);
    for (size_t at = 0; at < shape->rank; at++)
        axes[at] = (resize_axis){shape->dims[at], shape->dims[at], 1, 0, 1};
    for (size_t i = 0; i < count; i++) {
        listed[i] = &axes[places[i]];
        if (sizes.count && !strcmp(pd_attribute_string(node, "keep_aspect_ratio_policy", "stretch"), "stretch"))
            pd_carry_size(node, 3, i, 0, places[i]);
    }
    return (method->coordinates != CROP || read_region(node, listed, count)) && read_scales(node, scales, listed) &&
           read_sizes(node, sizes, listed);
}

static bool compile_resize(pd_node *node)
{
    pd_value *x = node->inputs[0];
    resize_method method = read_method(node);
    resize_axis axes[PD_MAX_RANK] = {0};
    pd_shape shape = x->shape;
    bool is_empty = false;

    if (!read_axes(node, &method, axes))
        return false;
    for (size_t at = 0; at < shape.rank; at++) {
        shape.dims[at] = axes[at].output;
        is_empty |= !axes[at].output;
        if (is_unchanged(&axes[at]))
            pd_carry_axis(node, 0, at, 0, at);
    }
    if (is_empty)
        return pd_set_output(node, 0, pd_constant(node, x->dtype, &shape, NULL));
    if (method.interpolation == NEAREST || x->dtype == PD_FLOAT32)
        return pd_set_output(node, 0, resize_through_transpose(node, x, &method, axes));

    pd_value *y = resize_through_transpose(node, pd_cast(node, x, PD_FLOAT32), &method, axes);

    return pd_set_output(node, 0, pd_cast(node, PD_EMIT(node, "Round", y), x->dtype));
}

const pd_op pd_resize_ops[] = {
    {"Resize", 1, 4, 1, compile_resize, .note = "Integers are interpolated as float32 and rounded to the nearest."},
    {"Upsample", 1, 2, 1, compile_resize, .variant = true},
    {"Resample", 3, 3, 1, compile_resample, .flags = PD_OP_INTERNAL},
    {0},
};
