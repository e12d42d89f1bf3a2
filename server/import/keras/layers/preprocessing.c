/* Layers that prepare numbers for a network. */
#include "import/keras/call.h"

static pd_value *convert_rescaling(pd_call *call)
{
    const pd_item *offset = pd_option(call, "offset");
    pd_value *y = pd_mul(pd_input(call), pd_float(pd_operand(call, PD_BY_NAME, "scale")));

    return offset->kind == PD_ITEM_LIST ? pd_add(y, pd_as_value(offset, call->builder))
                                        : pd_shift(y, pd_as_number(offset, 0));
}

static pd_value *encode(pd_call *call, const char *mode, pd_value *indices, int64_t depth)
{
    if (pd_same(mode, "int"))
        return indices;
    if (pd_same(mode, "one_hot"))
        return pd_one_hot(indices->shape.rank > 1 && pd_dim(indices, -1) == 1 ? pd_squeeze(indices, -1) : indices,
                          depth);
    if (!pd_is_among(mode, "multi_hot|binary|count"))
        pd_refuse_option(call, "output_mode", mode);
    pd_expect_rank(indices, 2);
    return pd_reduce(pd_same(mode, "count") ? "ReduceSum" : "ReduceMax", pd_one_hot(indices, depth), PD_AXIS(1), false);
}

static pd_value *convert_category_encoding(pd_call *call)
{
    const int64_t depth = pd_as_int(pd_required(call, PD_BY_NAME, "num_tokens"), 0);

    return encode(call, pd_as_text(pd_option(call, "output_mode"), "multi_hot"), pd_input_as_is(call), depth);
}

static pd_value *convert_discretization(pd_call *call)
{
    pd_value *boundaries = pd_float(pd_operand(call, PD_BY_NAME, "bin_boundaries"));
    pd_value *passed = pd_compare("GreaterOrEqual", pd_unsqueeze(pd_input(call), -1), boundaries);
    pd_value *bins = pd_reduce("ReduceSum", pd_cast(passed, PD_INT64), PD_AXIS(pd_axis(passed, -1)), false);

    return encode(call, pd_as_text(pd_option(call, "output_mode"), "int"), bins, pd_dim(boundaries, 0) + 1);
}

const pd_layer_type pd_preprocessing_layers[] = {
    {"Rescaling", convert_rescaling, NULL, PD_KEEPS_MASK_IN_KERAS_3},
    {"CategoryEncoding", convert_category_encoding},
    {"Discretization", convert_discretization},
    {0},
};
