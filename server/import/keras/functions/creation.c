/* Functions that make a tensor from a shape, in keras.ops and in TensorFlow. */
#include "import/keras/call.h"

static pd_dtype dtype_of(pd_call *call, size_t position, pd_dtype otherwise)
{
    return pd_as_dtype(pd_argument(call, position, "dtype"), otherwise);
}

static pd_shape given_shape(pd_call *call)
{
    const pd_shape shape = pd_as_shape(pd_required(call, 0, "shape|dims"));

    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == PD_FREE)
            pd_refuse(call->job, "the size of its axis %zu is missing or negative", axis);
    return shape;
}

static pd_value *filled(pd_call *call, double number)
{
    return pd_filled(call->builder, dtype_of(call, 1, PD_FLOAT32), given_shape(call), number);
}

static pd_value *zeros(pd_call *call)
{
    return filled(call, 0);
}

static pd_value *ones(pd_call *call)
{
    return filled(call, 1);
}

static pd_value *filled_like(pd_call *call, double number)
{
    const pd_value *x = pd_input_as_is(call);

    return pd_filled(call->builder, dtype_of(call, 1, x->dtype), x->shape, number);
}

static pd_value *zeros_like(pd_call *call)
{
    return filled_like(call, 0);
}

static pd_value *ones_like(pd_call *call)
{
    return filled_like(call, 1);
}

static pd_value *full_like(pd_call *call)
{
    const pd_value *x = pd_input_as_is(call);

    return pd_expand(pd_cast(pd_operand(call, 1, "fill_value"), dtype_of(call, 2, x->dtype)), x->shape);
}

/* TensorFlow's, as it is used to number the steps of a sequence. */
static pd_value *range(pd_call *call)
{
    const pd_item *start = pd_argument(call, 0, "start"), *limit = pd_argument(call, 1, "limit");
    const bool has_start = !pd_is_none(limit);

    if ((has_start && pd_as_int(start, 0) != 0) || pd_as_int(pd_argument(call, 2, "delta"), 1) != 1)
        pd_refuse(call->job, "only a range from 0 in steps of 1 is supported; " PD_EXPORT_ADVICE);

    pd_value *count = pd_as_value(has_start ? limit : pd_required(call, 0, "start"), call->builder);
    return pd_cast(pd_range(call->builder, pd_as_dimension(count)), dtype_of(call, 3, PD_INT32));
}

/* The request's seed replaces the model's. */
static pd_value *draw(pd_call *call)
{
    pd_value *like = pd_filled(call->builder, PD_FLOAT32, given_shape(call), 0);

    pd_option(call, "seed");
    if (dtype_of(call, PD_BY_NAME, PD_FLOAT32) != PD_FLOAT32)
        pd_refuse(call->job, "it can draw floats only; " PD_EXPORT_ADVICE);
    return pd_unary(call->type->op, like);
}

static pd_value *operand_or(pd_call *call, size_t position, const char *key, double otherwise)
{
    pd_value *given = pd_as_value(pd_argument(call, position, key), call->builder);

    return given ? pd_float(given) : pd_scalar(call->builder, PD_FLOAT32, otherwise);
}

static pd_value *normal(pd_call *call)
{
    return pd_add(pd_mul(draw(call), operand_or(call, 2, "stddev", 1)), operand_or(call, 1, "mean", 0));
}

static pd_value *uniform(pd_call *call)
{
    pd_value *low = operand_or(call, 1, "minval", 0);

    return pd_add(pd_mul(draw(call), pd_sub(operand_or(call, 2, "maxval", 1), low)), low);
}

const pd_layer_type pd_creation_functions[] = {
    {"zeros", zeros},
    {"ones", ones},
    {"zeros_like", zeros_like},
    {"ones_like", ones_like},
    {"full_like", full_like},
    {"range", range},
    {"random.normal", normal, .op = "RandomNormalLike"},
    {"random.uniform", uniform, .op = "RandomUniformLike"},
    {0},
};
