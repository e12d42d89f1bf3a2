/* Subscripts and their kin, in keras.ops and in TensorFlow. */
#include "import/keras/call.h"

static bool takes_an_axis(const pd_item *subscript)
{
    return !pd_is_none(subscript) && subscript->kind != PD_ITEM_ELLIPSIS;
}

static pd_value *slice(pd_value *x, size_t axis, const pd_item *bounds)
{
    const int64_t step = pd_as_int(pd_get(bounds, "step"), 1);

    return pd_slice(x, axis, pd_as_int(pd_get(bounds, "start"), step < 0 ? PD_END : 0),
                    pd_as_int(pd_get(bounds, "stop"), step < 0 ? -PD_END : PD_END), step);
}

/* With another index beside it, NumPy would broadcast the two together. */
static pd_value *index_by_array(pd_value *x, size_t axis, const pd_item *subscripts, size_t position)
{
    pd_value *indices = pd_as_value(&subscripts->items[position], x->builder);

    for (size_t i = 0; i < subscripts->count; i++)
        if (indices->dtype == PD_BOOL ||
            (i != position && takes_an_axis(&subscripts->items[i]) && subscripts->items[i].kind != PD_ITEM_DICT))
            pd_refuse(pd_job_of(x), "indexing with booleans, or with several arrays, is not supported");
    return pd_gather(x, axis, indices);
}

static pd_value *apply_subscripts(pd_value *x, const pd_item *subscripts)
{
    size_t untouched = x->shape.rank, to_come = 0; /* axes at the end of x; subscripts that will take one */

    for (size_t i = 0; i < subscripts->count; i++)
        to_come += takes_an_axis(&subscripts->items[i]);
    if (to_come > untouched)
        pd_refuse(pd_job_of(x), "it has more subscripts than its input has axes");
    for (size_t i = 0; i < subscripts->count; i++) {
        const pd_item *subscript = &subscripts->items[i];
        const size_t axis = x->shape.rank - untouched;

        if (subscript->kind == PD_ITEM_ELLIPSIS)
            untouched = to_come;
        else if (pd_is_none(subscript))
            x = pd_unsqueeze(x, axis);
        else if (subscript->kind == PD_ITEM_DICT)
            x = slice(x, axis, subscript);
        else
            x = subscript->kind == PD_ITEM_INT ? pd_index(x, axis, pd_as_int(subscript, 0))
                                               : index_by_array(x, axis, subscripts, i);
        untouched -= takes_an_axis(subscript);
        to_come -= takes_an_axis(subscript);
    }
    return x;
}

/* A part of a shape is still known to be those dimensions. */
static pd_value *subscript(pd_value *x, const pd_item *subscripts)
{
    pd_value *y = pd_masked(apply_subscripts(x, subscripts), NULL);

    if (x->sizes && x->shape.rank == 1 && y->shape.rank <= 1) {
        const pd_value *picked = apply_subscripts(pd_integers(x->builder, x->sizes->rank, x->sizes->dims), subscripts);
        pd_shape *sizes = PD_NEW(pd_job_of(x), pd_shape, 0);

        for (size_t i = 0; picked->data && i < pd_shape_count(&picked->shape); i++)
            pd_push_dim(pd_job_of(x), sizes, ((const int64_t *)picked->data)[i]);
        y->sizes = picked->data ? sizes : NULL;
    }
    return y;
}

static pd_value *get_item(pd_call *call)
{
    pd_item *key = pd_argument(call, 1, "key|slice_spec");
    const bool is_tuple = key->kind == PD_ITEM_LIST && !key->text;

    return subscript(pd_input_as_is(call), is_tuple ? key : &PD_ONE_ARGUMENT(key));
}

static bool has_bit(pd_call *call, const char *mask, size_t bit)
{
    return (uint64_t)pd_as_int(pd_option(call, mask), 0) >> bit & 1;
}

static pd_item strided_subscript(pd_call *call, size_t i)
{
    const pd_item *start = pd_at(pd_required(call, 1, "begin"), i), *stop = pd_at(pd_required(call, 2, "end"), i);
    pd_item bounds = {PD_ITEM_DICT, call->job};

    pd_put_item(call->job, &bounds, "start", has_bit(call, "begin_mask", i) ? *pd_none() : *start);
    pd_put_item(call->job, &bounds, "stop", has_bit(call, "end_mask", i) ? *pd_none() : *stop);
    pd_put_item(call->job, &bounds, "step", *pd_at(pd_argument(call, 3, "strides"), i));

    const bool is_ellipsis = has_bit(call, "ellipsis_mask", i), is_new = has_bit(call, "new_axis_mask", i);
    const bool is_index = has_bit(call, "shrink_axis_mask", i);
    return is_ellipsis ? (pd_item){PD_ITEM_ELLIPSIS} : is_new ? *pd_none() : is_index ? *start : bounds;
}

static pd_value *strided_slice(pd_call *call)
{
    const size_t count = pd_as_ints(pd_required(call, 1, "begin")).rank;
    pd_item subscripts = {PD_ITEM_LIST, call->job};

    for (size_t i = 0; i < count; i++)
        pd_push_item(call->job, &subscripts, strided_subscript(call, i));
    return subscript(pd_input_as_is(call), &subscripts);
}

static pd_value *slice_by_size(pd_call *call)
{
    const pd_shape starts = pd_as_ints(pd_required(call, 1, "start_indices|begin")),
                   sizes = pd_as_ints(pd_required(call, 2, "shape|size"));
    pd_value *x = pd_input_as_is(call);

    for (size_t axis = 0; axis < sizes.rank; axis++)
        x = pd_slice(x, axis, starts.dims[axis], sizes.dims[axis] < 0 ? PD_END : starts.dims[axis] + sizes.dims[axis],
                     1);
    return x;
}

static pd_value *take_along(pd_value *x, pd_value *indices, size_t axis)
{
    pd_shape others = x->shape;

    pd_expect_rank(indices, x->shape.rank);
    others.dims[axis] = 1;
    indices = pd_expand(pd_cast(indices, PD_INT64), others);
    others = indices->shape;
    others.dims[axis] = 1;
    return pd_set_int(pd_emit("GatherElements", x->dtype, indices->shape, PD_VALUES(pd_expand(x, others), indices)),
                      "axis", axis);
}

static pd_value *take_along_axis(pd_call *call)
{
    pd_value *x = pd_first_operand(call);

    return take_along(x, pd_operand(call, 1, "indices"), pd_axis(x, pd_as_int(pd_required(call, 2, "axis"), 0)));
}

static pd_value *take(pd_call *call)
{
    return pd_gather(pd_first_operand(call), pd_as_int(pd_required(call, 2, "axis"), 0),
                     pd_operand(call, 1, "indices"));
}

static pd_value *gather(pd_call *call)
{
    const int64_t batch_dims = pd_as_int(pd_option(call, "batch_dims"), 0),
                  axis = pd_as_int(pd_argument(call, 2, "axis"), batch_dims);
    pd_value *x = pd_operand(call, 0, "params"), *indices = pd_operand(call, 1, "indices");

    if (batch_dims == 0)
        return pd_gather(x, axis, indices);
    if (batch_dims < 0 || (size_t)batch_dims != pd_axis(x, axis))
        pd_refuse(call->job, "batch_dims must be 0 or equal to the axis");

    const pd_shape shape =
        pd_join_shapes(call->job, indices->shape, pd_subshape(x->shape, batch_dims + 1, x->shape.rank));
    return pd_set_int(pd_emit("GatherND", x->dtype, shape, PD_VALUES(x, pd_unsqueeze(pd_cast(indices, PD_INT64), -1))),
                      "batch_dims", batch_dims);
}

static pd_value *one_hot(pd_call *call)
{
    pd_value *y = pd_one_hot(pd_operand(call, 0, "x|indices"), pd_as_int(pd_required(call, 1, "num_classes|depth"), 0));
    const double on = pd_as_number(pd_argument(call, 2, "on_value"), 1),
                 off = pd_as_number(pd_argument(call, 3, "off_value"), 0);

    y = pd_move_axis(pd_shift(pd_scale(y, on - off), off), -1, pd_as_int(pd_option(call, "axis"), -1));
    return pd_cast(y, pd_as_dtype(pd_option(call, "dtype"), PD_FLOAT32));
}

/* Zeroes the diagonals, counted upwards from the main one, that fail the comparison with `limit`. */
static pd_value *keep_diagonals(pd_value *x, const char *comparison, int64_t limit)
{
    pd_builder *builder = x->builder;
    pd_value *diagonals = pd_sub(pd_range(builder, pd_dim(x, -1)), pd_unsqueeze(pd_range(builder, pd_dim(x, -2)), 1));

    return pd_where(pd_compare(comparison, diagonals, pd_scalar(builder, PD_INT64, (double)limit)), x,
                    pd_scalar(builder, x->dtype, 0));
}

static pd_value *triangle(pd_call *call)
{
    return keep_diagonals(pd_input_as_is(call), call->type->op, pd_as_int(pd_option(call, "k"), 0));
}

/* A negative count keeps all the diagonals on its side. */
static pd_value *band(pd_call *call)
{
    const int64_t lower = pd_as_int(pd_required(call, 1, "num_lower"), 0),
                  upper = pd_as_int(pd_required(call, 2, "num_upper"), 0);
    pd_value *x = pd_input_as_is(call);

    if (lower >= 0)
        x = keep_diagonals(x, "GreaterOrEqual", -lower);
    return upper >= 0 ? keep_diagonals(x, "LessOrEqual", upper) : x;
}

const pd_layer_type pd_indexing_functions[] = {
    {"getitem|get_item", get_item},
    {"strided_slice", strided_slice},
    {"slice", slice_by_size},
    {"take", take},
    {"take_along_axis", take_along_axis},
    {"gather|gather_v2", gather},
    {"one_hot", one_hot},
    {"tril", triangle, .op = "LessOrEqual"},
    {"triu", triangle, .op = "GreaterOrEqual"},
    {"band_part|matrix_band_part", band},
    {0},
};
