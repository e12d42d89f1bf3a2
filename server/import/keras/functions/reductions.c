/* Functions along axes, in keras.ops and in TensorFlow. */
#include <math.h>

#include "import/keras/call.h"

#define AXIS "axis|axes|dim|dimension|reduction_indices"

static pd_axes axes_of(pd_call *call)
{
    const pd_value *x = pd_input_as_is(call);

    return pd_as_axes(pd_argument(call, 1, AXIS), x, PD_AXES(0, x->shape.rank));
}

static int64_t axis_of(pd_call *call)
{
    return pd_as_int(pd_required(call, 1, AXIS), 0);
}

static bool keeps_dims(pd_call *call)
{
    return pd_is_on(call, "keepdims|keep_dims");
}

static pd_value *reduce_as_asked(pd_call *call, const char *op, pd_value *x)
{
    return pd_reduce(op, x, axes_of(call), keeps_dims(call));
}

static pd_value *reduce(pd_call *call)
{
    return reduce_as_asked(call, call->type->op, pd_input_as_is(call));
}

/* Of integers, Keras 3 gives a float and TensorFlow an integer. */
static pd_value *mean(pd_call *call)
{
    return reduce_as_asked(call, "ReduceMean", pd_is_keras_3(call->keras) ? pd_input(call) : pd_input_as_is(call));
}

static pd_value *log_sum_exp(pd_call *call)
{
    return reduce_as_asked(call, "ReduceLogSumExp", pd_input(call));
}

static pd_value *reduce_logical(pd_call *call)
{
    return pd_reduce_logical(call->type->op, pd_input_as_is(call), axes_of(call), keeps_dims(call));
}

static pd_value *variance(pd_call *call)
{
    return pd_variance(pd_input(call), axes_of(call), keeps_dims(call));
}

static pd_value *deviation(pd_call *call)
{
    return pd_unary("Sqrt", variance(call));
}

static pd_value *moments(pd_call *call)
{
    return pd_return_all(call, PD_VALUES(mean(call), variance(call)));
}

static pd_value *norm(pd_call *call)
{
    const pd_item *order = pd_option(call, "ord");
    const bool is_plain =
        pd_is_none(order) || (order->kind == PD_ITEM_TEXT && pd_is_among(order->text, "euclidean|fro"));
    const double p = is_plain ? 2 : pd_as_number(order, 2);

    if (!is_plain && (__builtin_popcount(axes_of(call)) != 1 || (p != 1 && p != 2 && p != INFINITY)))
        pd_refuse_option(call, "ord", pd_format(call->job, "%g", p));
    return reduce_as_asked(call,
                           p == 1   ? "ReduceSum"
                           : p == 2 ? "ReduceL2"
                                    : "ReduceMax",
                           pd_unary("Abs", pd_input(call)));
}

static pd_value *normalize(pd_call *call)
{
    const double order = pd_as_number(pd_option(call, "order"), 2),
                 epsilon = pd_as_number(pd_option(call, "epsilon"), 1e-7);
    pd_value *x = pd_input(call);

    if (order == 2)
        return pd_l2_normalize(x, axes_of(call), epsilon * epsilon);
    if (order != 1)
        pd_refuse_option(call, "order", pd_format(call->job, "%g", order));
    return pd_div(x, pd_clip(pd_reduce("ReduceL1", x, axes_of(call), true), pd_literal(x, epsilon), NULL));
}

static pd_value *l2_normalize(pd_call *call)
{
    return pd_l2_normalize(pd_input(call), axes_of(call), pd_as_number(pd_option(call, "epsilon"), 1e-12));
}

static pd_value *index_of_extreme(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);
    const size_t axis = pd_axis(x, axis_of(call));
    pd_shape shape = x->shape;

    shape.dims[axis] = 1;
    pd_value *index = pd_emit(call->type->op, PD_INT64, shape, PD_VALUES(x->dtype == PD_BOOL ? pd_float(x) : x));
    pd_set_int(index, "axis", axis);
    return pd_cast(keeps_dims(call) ? index : pd_squeeze(index, axis),
                   pd_as_dtype(pd_option(call, "output_type"), pd_is_keras_3(call->keras) ? PD_INT32 : PD_INT64));
}

static pd_value *cumulative_sum(pd_call *call)
{
    pd_value *x = pd_input_as_is(call),
             *sums = pd_cumsum(pd_cast(x, pd_as_dtype(pd_option(call, "dtype"), x->dtype)), axis_of(call));

    pd_set_int(sums, "exclusive", pd_is_on(call, "exclusive"));
    return pd_set_int(sums, "reverse", pd_is_on(call, "reverse"));
}

/* The result is always sorted and stable, which any setting of those allows. */
static pd_value *top_k(pd_call *call)
{
    pd_value *indices,
        *largest = pd_top_k(pd_input_as_is(call), pd_as_sizes(pd_argument(call, 1, "k"), 1, 1).dims[0], &indices);

    pd_option(call, "sorted");
    pd_option(call, "is_stable");
    return pd_return_all(call, PD_VALUES(largest, pd_cast(indices, PD_INT32)));
}

static int64_t axis_or_last(pd_call *call)
{
    /* In keras.ops, None asks for the flattened tensor. */
    return pd_is_keras_3(call->keras) ? axis_of(call) : pd_as_int(pd_argument(call, 1, AXIS), -1);
}

/* Equal elements keep their order. */
static pd_value *sort_with_indices(pd_call *call, pd_value **indices)
{
    const int64_t axis = axis_or_last(call);
    pd_value *x = pd_move_axis(pd_input_as_is(call), axis, -1), *sorted = pd_top_k(x, pd_dim(x, -1), indices);

    pd_option(call, "stable");
    pd_set_int(sorted, "largest", pd_same(pd_as_text(pd_argument(call, 2, "direction"), ""), "DESCENDING"));
    *indices = pd_move_axis(*indices, -1, axis);
    return pd_move_axis(sorted, -1, axis);
}

static pd_value *sort(pd_call *call)
{
    pd_value *indices;

    return sort_with_indices(call, &indices);
}

static pd_value *argsort(pd_call *call)
{
    pd_value *indices;

    sort_with_indices(call, &indices);
    return pd_cast(indices, PD_INT32);
}

static pd_value *differences(pd_call *call)
{
    const int64_t axis = pd_as_int(pd_option(call, "axis"), -1);
    pd_value *x = pd_input_as_is(call);

    for (int64_t left = pd_as_int(pd_option(call, "n"), 1); left > 0; left--)
        x = pd_sub(pd_slice(x, axis, 1, PD_END, 1), pd_slice(x, axis, 0, -1, 1));
    return x;
}

const pd_layer_type pd_reduction_functions[] = {
    {"sum|reduce_sum", reduce, .op = "ReduceSum"},
    {"prod|reduce_prod", reduce, .op = "ReduceProd"},
    {"max|amax|reduce_max", reduce, .op = "ReduceMax"},
    {"min|amin|reduce_min", reduce, .op = "ReduceMin"},
    {"mean|reduce_mean|average", mean},
    {"var|reduce_variance", variance},
    {"std|reduce_std", deviation},
    {"moments", moments},
    {"logsumexp|reduce_logsumexp", log_sum_exp},
    {"any|reduce_any", reduce_logical, .op = "ReduceMax"},
    {"all|reduce_all", reduce_logical, .op = "ReduceMin"},
    {"norm", norm},
    {"normalize", normalize},
    {"l2_normalize", l2_normalize},
    {"argmax|arg_max", index_of_extreme, .op = "ArgMax"},
    {"argmin|arg_min", index_of_extreme, .op = "ArgMin"},
    {"cumsum", cumulative_sum},
    {"diff", differences},
    {"sort", sort},
    {"argsort", argsort},
    {"top_k|top_kv2", top_k},
    {0},
};
