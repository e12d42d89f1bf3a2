#include "import/keras/layers/window.h"

static pd_value *convert_flatten(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);

    if (pd_is_channels_first(call) && x->shape.rank > 1)
        x = pd_move_axis(x, 1, -1);
    return pd_merge_axes(x, 1, x->shape.rank);
}

static pd_value *convert_reshape(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const pd_shape target = pd_as_shape(pd_required(call, PD_BY_NAME, "target_shape"));

    return pd_reshape(x, pd_join_shapes(call->job, PD_DIMS(pd_dim(x, 0)), target));
}

static pd_value *convert_permute(pd_call *call)
{
    const pd_shape order = pd_as_ints(pd_required(call, PD_BY_NAME, "dims"));

    return pd_transpose(pd_input_as_is(call), pd_join_shapes(call->job, PD_DIMS(0), order));
}

static pd_value *convert_repeat_vector(pd_call *call)
{
    const int64_t times = pd_as_sizes(pd_required(call, PD_BY_NAME, "n"), 1, 1).dims[0];

    return pd_expand(pd_unsqueeze(pd_input_as_is(call), 1), PD_DIMS(times, 1));
}

/* Reads a number for all sides, one for each axis, or a pair for each axis. In 1D a pair stands alone. */
static int64_t margin(pd_call *call, size_t axis, size_t side)
{
    const pd_item *item = pd_required(call, PD_BY_NAME, "padding|cropping");

    if (item->kind == PD_ITEM_LIST && (call->type->rank > 1 || item->count == 1))
        item = pd_at(item, axis);
    const int64_t size = pd_as_int(item->kind == PD_ITEM_LIST ? pd_at(item, side) : item, -1);
    if (size < 0)
        pd_refuse(call->job, "its margins are negative or missing");
    return size;
}

static pd_value *convert_zero_padding(pd_call *call)
{
    pd_value *x = pd_spatial_input(call);
    pd_shape before = {x->shape.rank}, after = {x->shape.rank};

    for (size_t axis = 0; axis < call->type->rank; axis++) {
        before.dims[axis + 2] = margin(call, axis, 0);
        after.dims[axis + 2] = margin(call, axis, 1);
    }
    return pd_channels_back(call, pd_pad(x, before, after, "constant", NULL));
}

static pd_value *convert_cropping(pd_call *call)
{
    const size_t first = pd_is_channels_first(call) ? 2 : 1;
    pd_value *x = pd_input_as_is(call);

    for (size_t axis = 0; axis < call->type->rank; axis++) {
        const int64_t after = margin(call, axis, 1);
        x = pd_slice(x, first + axis, margin(call, axis, 0), after ? -after : PD_END, 1);
    }
    return x;
}

const pd_layer_type pd_reshaping_layers[] = {
    {"Flatten", convert_flatten},
    {"Reshape", convert_reshape},
    {"Permute", convert_permute},
    {"RepeatVector", convert_repeat_vector},
    {"ZeroPadding1D", convert_zero_padding, .rank = 1},
    {"ZeroPadding2D", convert_zero_padding, .rank = 2},
    {"ZeroPadding3D", convert_zero_padding, .rank = 3},
    {"Cropping1D", convert_cropping, .rank = 1},
    {"Cropping2D", convert_cropping, .rank = 2},
    {"Cropping3D", convert_cropping, .rank = 3},
    {0},
};
