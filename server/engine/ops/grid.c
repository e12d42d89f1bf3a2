/* GridSample and AffineGrid, as in spatial transformers: arithmetic on coordinates, then one gather. */
#include "engine/ops/lowering.h"

typedef enum { LINEAR, NEAREST, CUBIC } interpolation;
typedef enum { ZEROS, BORDER, REFLECTION } padding;

typedef struct {
    pd_node *node;
    interpolation interpolation;
    padding padding;
    bool aligns_corners;
} sampler;

/* The pixels around each point and their weights, both [batch, points, taps]. */
typedef struct {
    pd_value *pixels, *weights;
} taps;

static pd_value *affine(pd_node *node, pd_value *x, float scale, float shift)
{
    return pd_apply(node, (pd_activation){PD_UNARY_AFFINE, scale, shift}, x);
}

/* Keys's filter with a = -0.75, for the four pixels around a point. */
static pd_value *cubic_weights(pd_node *node, pd_value *distances)
{
    static const float coefficients[][4] = {
        {-0.75f, 1.25f, 1.25f, -0.75f}, {3.75f, -2.25f, -2.25f, 3.75f}, {-6, 0, 0, -6}, {3, 1, 1, 3}};
    pd_value *sum = NULL;

    for (size_t i = 0; i < PD_COUNT(coefficients); i++) {
        pd_value *term = pd_constant(node, PD_FLOAT32, &PD_SHAPE(4), coefficients[i]);

        sum = i ? PD_EMIT(node, "Add", PD_EMIT(node, "Mul", sum, distances), term) : term;
    }
    return sum;
}

/* Brings pixels into the image, which for ZEROS has a border of them. */
static pd_value *bound_pixels(const sampler *s, pd_value *pixels, int64_t size)
{
    pd_node *node = s->node;
    int64_t border = s->padding == ZEROS, period = PD_MAX(2 * (size - s->aligns_corners), 1);

    if (s->padding != REFLECTION)
        return PD_EMIT(node, "Clip", PD_EMIT(node, "Add", pixels, pd_constant_of(node, PD_INT64, border)),
                       pd_constant_of(node, PD_INT64, 0), pd_constant_of(node, PD_INT64, size - 1 + 2 * border));

    pd_value *phase = PD_EMIT(node, "Mod", pixels, pd_constant_of(node, PD_INT64, period));

    return PD_EMIT(node, "Min", phase,
                   PD_EMIT(node, "Sub", pd_constant_of(node, PD_INT64, period - !s->aligns_corners), phase));
}

/* `coordinates` is [batch, points, 1]. A NaN among them gives a weight that is one too. */
static taps taps_on_axis(const sampler *s, pd_value *coordinates, int64_t size)
{
    static const float offsets[] = {-1, 0, 1, 2};
    pd_node *node = s->node;
    pd_value *x = affine(node, coordinates, (float)(size - s->aligns_corners) / 2, (float)(size - 1) / 2);

    x = pd_apply(node, (pd_activation){PD_UNARY_CLIP, -0x1p22f, 0x1p22f}, x);

    pd_value *around = pd_constant(node, PD_FLOAT32, &PD_SHAPE(s->interpolation == CUBIC ? 4 : 2),
                                   offsets + (s->interpolation != CUBIC));
    pd_value *pixels = s->interpolation == NEAREST ? PD_EMIT(node, "Round", x)
                                                   : PD_EMIT(node, "Add", PD_EMIT(node, "Floor", x), around);
    pd_value *distances = PD_EMIT(node, "Abs", PD_EMIT(node, "Sub", pixels, x));

    return (taps){bound_pixels(s, pd_cast(node, pixels, PD_INT64), size),
                  s->interpolation == CUBIC ? cubic_weights(node, distances)
                                            : affine(node, distances, s->interpolation == LINEAR ? -1 : 0, 1)};
}

/* op(a[..., i], b[..., j]) for every i and j, along one axis. */
static pd_value *pair_up(pd_node *node, const char *op, pd_value *a, pd_value *b)
{
    if (!a || !b)
        return NULL;

    int64_t batch = a->shape.dims[0], points = a->shape.dims[1], outer = a->shape.dims[2], inner = b->shape.dims[2];
    pd_value *pairs = PD_EMIT(node, op, pd_reshape(node, a, &PD_SHAPE(batch, points, outer, 1)),
                              pd_reshape(node, b, &PD_SHAPE(batch, points, 1, inner)));

    return pd_reshape(node, pairs, &PD_SHAPE(batch, points, outer * inner));
}

/* The grid lists each point's coordinates from the last axis to the first. */
static taps taps_in_image(const sampler *s, const pd_shape *image, pd_value *grid)
{
    pd_node *node = s->node;
    int64_t rank = (int64_t)image->rank - 2;
    taps all = {0};

    for (int64_t i = 0; i < rank; i++) {
        int64_t size = image->dims[2 + i];
        taps next = taps_on_axis(s, pd_slice_axis(node, grid, 2, rank - 1 - i, rank - i), size);
        pd_value *stride = pd_constant_of(node, PD_INT64, size + (s->padding == ZEROS ? 2 : 0));

        all = i == 0 ? next
                     : (taps){pair_up(node, "Add", PD_EMIT(node, "Mul", all.pixels, stride), next.pixels),
                              pair_up(node, "Mul", all.weights, next.weights)};
    }
    return all;
}

/* [batch, pixels, channels] */
static pd_value *flat_image(const sampler *s, pd_value *x)
{
    int64_t pads[2 * PD_MAX_RANK] = {0};
    size_t rank = x->shape.rank;

    for (size_t axis = 1; axis < rank - 1; axis++)
        pads[axis] = pads[rank + axis] = s->padding == ZEROS;
    x = PD_EMIT(s->node, "Pad", pd_channels_last(s->node, x), pd_constant_ints(s->node, pads, 2 * rank));
    if (!x)
        return NULL;
    return pd_reshape(
        s->node, x,
        &PD_SHAPE(x->shape.dims[0], (int64_t)pd_shape_span(&x->shape, 1, rank - 1), x->shape.dims[rank - 1]));
}

static sampler read_sampler(pd_node *node)
{
    static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
    static const char *const old_modes[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};

    return (sampler){node, (interpolation)pd_attribute_choice(node, "mode", node->opset < 20 ? old_modes : modes),
                     (padding)pd_attribute_choice(node, "padding_mode", paddings),
                     pd_attribute_int(node, "align_corners", 0)};
}

static bool compile_sample(pd_node *node)
{
    pd_value *x = node->inputs[0], *grid = node->inputs[1];
    pd_shape shape = grid->shape;
    size_t last = x->shape.rank - 1;
    sampler s = read_sampler(node);

    if (!pd_require_rank(node, 0, 3, PD_MAX_RANK) || !pd_require_rank(node, 1, last + 1, last + 1))
        return false;
    if (shape.dims[0] != x->shape.dims[0] || shape.dims[last] != (int64_t)last - 1 ||
        !pd_shape_span(&x->shape, 2, last + 1))
        return pd_refuse(node, "a grid of shape %s cannot sample an image of shape %s", pd_shape_format(&shape).text,
                         pd_shape_format(&x->shape).text);

    int64_t batch = shape.dims[0], points = (int64_t)pd_shape_span(&shape, 1, last);
    taps around = taps_in_image(&s, &x->shape, pd_reshape(node, grid, &PD_SHAPE(batch, points, shape.dims[last])));

    if (!around.weights)
        return false;

    pd_shape column = PD_SHAPE(batch, points, around.weights->shape.dims[2], 1);
    pd_value *y = PD_EMIT_WITH(node, "GatherND", PD_ATTRIBUTES(PD_INT("batch_dims", 1)), flat_image(&s, x),
                               pd_reshape(node, around.pixels, &column));

    y = pd_reduce(node, "ReduceSum", PD_EMIT(node, "Mul", y, pd_reshape(node, around.weights, &column)), 1U << 2);
    shape.dims[last] = x->shape.dims[1];
    pd_carry_axis(node, 0, 0, 0, 0);
    pd_carry_axis(node, 1, 0, 0, 0);
    return pd_set_output(node, 0, pd_channels_first(node, pd_reshape(node, y, &shape)));
}

/* [image..., rank + 1]: each pixel's coordinates in [-1, 1], from the last axis to the first, and then a 1. */
static pd_value *unit_grid(pd_node *node, const pd_shape *image)
{
    bool aligns_corners = pd_attribute_int(node, "align_corners", 0);
    pd_value *parts[PD_MAX_RANK];
    pd_shape column = *image;

    column.dims[column.rank++] = 1;
    for (size_t i = 0; i < image->rank; i++) {
        int64_t size = image->dims[image->rank - 1 - i];
        pd_value *twice = affine(node, pd_cast(node, pd_count_up(node, size, i + 1), PD_FLOAT32), 2, 1 - (float)size);

        parts[i] = pd_expand(
            node, PD_EMIT(node, "Div", twice, pd_constant_float(node, PD_MAX((float)size - aligns_corners, 1))),
            &column);
    }
    parts[image->rank] = pd_expand(node, pd_constant_float(node, 1), &column);
    return pd_emit(node, "Concat", PD_ATTRIBUTES(PD_INT("axis", -1)), parts, image->rank + 1);
}

static bool compile_affine_grid(pd_node *node)
{
    pd_shape image = {0};
    pd_ints size;

    if (!pd_input_ints(node, 1, &size))
        return false;
    if (size.count != 4 && size.count != 5)
        return pd_refuse(node, "its size has %zu numbers, expected 4 or 5", size.count);

    int64_t rank = (int64_t)size.count - 2;

    if (!pd_require_type(node, 0, PD_FLOAT32) || !pd_require_shape(node, 0, &PD_SHAPE(size.at[0], rank, rank + 1)) ||
        !pd_append_dims(node, &image, size.at + 2, size.count - 2))
        return false;
    pd_carry_axis(node, 0, 0, 0, 0);
    pd_carry_size(node, 1, 0, 0, 0);
    return pd_set_output(node, 0,
                         PD_EMIT_WITH(node, "Einsum", PD_ATTRIBUTES(PD_STRING("equation", "nij,...j->n...i")),
                                      node->inputs[0], unit_grid(node, &image)));
}

const pd_op pd_grid_ops[] = {
    {"GridSample", 2, 2, 1, compile_sample, .flags = PD_OP_FLOAT_ONLY},
    {"AffineGrid", 2, 2, 1, compile_affine_grid},
    {0},
};
