/* Layers and functions that change an image's size. They work with the channels first. */
#include "import/keras/layers/training.h"
#include "import/keras/layers/window.h"

enum { HEIGHT = 2, WIDTH = 3 };

/* Either `scales` or `sizes` is NULL. Both cover all axes. */
static pd_value *interpolate(pd_call *call, pd_value *x, pd_shape shape, pd_value *scales, pd_value *sizes,
                             const char *method)
{
    pd_value *y = pd_emit("Resize", PD_FLOAT32, shape, PD_VALUES(x, NULL, scales, sizes));
    const bool antialiases = pd_is_on(call, "antialias");

    if (!pd_is_among(method, "nearest|bilinear|bicubic"))
        pd_refuse_option(call, "interpolation", method);
    if (pd_same(method, "nearest") || call->keras->is_standalone)
        pd_set_text(y, "coordinate_transformation_mode", "asymmetric");
    if (pd_same(method, "nearest"))
        return pd_set_text(y, "nearest_mode", "floor");
    if (antialiases)
        pd_set_int(y, "antialias", true);
    if (antialiases || pd_same(method, "bicubic"))
        pd_set_int(y, "exclude_outside", true);
    return pd_same(method, "bilinear") ? pd_set_text(y, "mode", "linear")
                                       : pd_set_float(pd_set_text(y, "mode", "cubic"), "cubic_coeff_a", -0.5);
}

static const char *method_of(pd_call *call, const char *otherwise)
{
    return pd_as_text(pd_option(call, "interpolation|method"), otherwise);
}

static pd_value *convert_upsampling(pd_call *call)
{
    const pd_shape factors = pd_as_sizes(pd_option(call, "size"), call->type->rank, 2);
    pd_value *x = pd_spatial_input(call);
    pd_value *scales = pd_float(pd_shape_value(call->builder, pd_join_shapes(call->job, PD_DIMS(1, 1), factors)));
    pd_shape shape = x->shape;

    for (size_t axis = 0; axis < factors.rank; axis++)
        shape.dims[axis + 2] = pd_product(call->job, PD_DIMS(shape.dims[axis + 2], factors.dims[axis]), 0, 2);
    return pd_channels_back(call, interpolate(call, x, shape, scales, NULL, method_of(call, "nearest")));
}

/* In TensorFlow's own float arithmetic, which decides the pixel where two are equally near. */
static pd_value *pick_nearest(pd_value *x, size_t axis, int64_t size)
{
    pd_value *old_size = pd_shape_value(x->builder, PD_DIMS(pd_dim(x, axis)));
    pd_value *centres = pd_shift(pd_float(pd_range(x->builder, size)), 0.5);

    return pd_gather(x, axis, pd_mul(centres, pd_div(old_size, pd_scalar(x->builder, PD_FLOAT32, (double)size))));
}

static pd_value *resize(pd_call *call, pd_value *x, pd_shape size, const char *method)
{
    const pd_shape shape = pd_join_shapes(call->job, pd_subshape(x->shape, 0, 2), size);

    if (pd_same(method, "nearest"))
        return pick_nearest(pick_nearest(x, HEIGHT, size.dims[0]), WIDTH, size.dims[1]);
    return interpolate(call, x, shape, NULL, pd_shape_value(call->builder, shape), method);
}

static int64_t known_dim(const pd_value *x, size_t axis)
{
    if (pd_dim(x, axis) < 0)
        pd_refuse(pd_job_of(x), "it needs images whose size the model fixes");
    return pd_dim(x, axis);
}

static pd_value *crop_centre(pd_value *x, int64_t height, int64_t width)
{
    const int64_t top = (known_dim(x, HEIGHT) - height) / 2, left = (known_dim(x, WIDTH) - width) / 2;

    return pd_slice(pd_slice(x, HEIGHT, top, top + height, 1), WIDTH, left, left + width, 1);
}

/* For each axis, the extent that would give x the proportions of `size` if the other stayed. */
static pd_shape proportional_size(const pd_value *x, pd_shape size)
{
    return PD_DIMS(known_dim(x, WIDTH) * size.dims[0] / size.dims[1],
                   known_dim(x, HEIGHT) * size.dims[1] / size.dims[0]);
}

static pd_value *crop_to_proportions(pd_value *x, pd_shape size)
{
    const pd_shape wanted = proportional_size(x, size);

    return crop_centre(x, PD_MAX(PD_MIN(wanted.dims[0], pd_dim(x, HEIGHT)), 1),
                       PD_MAX(PD_MIN(wanted.dims[1], pd_dim(x, WIDTH)), 1));
}

static pd_value *pad_to_proportions(pd_value *x, pd_shape size, double fill)
{
    const pd_shape wanted = proportional_size(x, size);
    const pd_shape margins = PD_DIMS(0, 0, PD_MAX(wanted.dims[0] - pd_dim(x, HEIGHT), 0) / 2,
                                     PD_MAX(wanted.dims[1] - pd_dim(x, WIDTH), 0) / 2);

    return pd_pad(x, margins, margins, "constant", pd_literal(x, fill));
}

static pd_value *resize_as_asked(pd_call *call, pd_shape size)
{
    const double fill = pd_as_number(pd_option(call, "fill_value"), 0);
    const char *fill_mode = pd_as_text(pd_option(call, "fill_mode"), "constant");
    pd_value *x = pd_spatial_input(call);

    if (!pd_same(fill_mode, "constant"))
        pd_refuse_option(call, "fill_mode", fill_mode);
    if (pd_is_on(call, "crop_to_aspect_ratio"))
        x = crop_to_proportions(x, size);
    else if (pd_is_on(call, "pad_to_aspect_ratio"))
        x = pad_to_proportions(x, size, fill);
    return pd_channels_back(call, resize(call, x, size, method_of(call, "bilinear")));
}

static pd_shape target_size(pd_call *call)
{
    return pd_join_shapes(call->job, pd_as_sizes(pd_required(call, PD_BY_NAME, "height"), 1, 1),
                          pd_as_sizes(pd_required(call, PD_BY_NAME, "width"), 1, 1));
}

static pd_value *convert_resizing(pd_call *call)
{
    const pd_dtype dtype = pd_input_as_is(call)->dtype;
    pd_value *y = resize_as_asked(call, target_size(call));

    if (dtype == PD_FLOAT32 || call->keras->version < PD_RESIZING_KEEPS_TYPE)
        return y;
    y = pd_unary("Round", y);
    return pd_cast(dtype == PD_UINT8 ? pd_clip(y, pd_literal(y, 0), pd_literal(y, UINT8_MAX)) : y, dtype);
}

static pd_value *fit(pd_call *call)
{
    const pd_shape size = target_size(call);

    return pd_channels_back(call, resize(call, crop_to_proportions(pd_spatial_input(call), size), size, "bilinear"));
}

static pd_value *convert_center_crop(pd_call *call)
{
    const pd_shape size = target_size(call);
    pd_value *x = pd_spatial_input(call);

    if (known_dim(x, HEIGHT) < size.dims[0] || known_dim(x, WIDTH) < size.dims[1])
        return fit(call);
    return pd_channels_back(call, crop_centre(x, size.dims[0], size.dims[1]));
}

static pd_value *convert_random_crop(pd_call *call)
{
    pd_value *x = pd_skip_augmentation(call);

    if (pd_is_keras_3(call->keras) && call->keras->version < PD_RANDOM_CROP_RESTS)
        pd_refuse(call->job, "it is not supported in files from Keras 3.0 to 3.7; take it out of the model");
    return pd_is_keras_3(call->keras) ? x : fit(call);
}

const pd_layer_type pd_image_layers[] = {
    {"UpSampling1D", convert_upsampling, .rank = 1},
    {"UpSampling2D", convert_upsampling, .rank = 2},
    {"UpSampling3D", convert_upsampling, .rank = 3},
    {"Resizing", convert_resizing, .rank = 2},
    {"CenterCrop", convert_center_crop, .rank = 2},
    {"RandomCrop", convert_random_crop, .rank = 2},
    {0},
};

static pd_value *resize_function(pd_call *call)
{
    return resize_as_asked(call, pd_as_sizes(pd_required(call, 1, "size"), 2, 1));
}

const pd_layer_type pd_image_functions[] = {
    {"resize|image.resize", resize_function, .rank = 2},
    {0},
};
