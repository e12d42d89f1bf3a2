/* Operations on each element. Every float is a float32. */
#include <math.h>

#include "import/graph/ops.h"

pd_value *pd_cast(pd_value *x, pd_dtype dtype)
{
    if (x->dtype == dtype)
        return x;
    if (!x->data)
        return pd_set_int(pd_emit("Cast", dtype, x->shape, PD_VALUES(x)), "to", dtype);

    double *numbers = pd_elements(x);
    for (size_t i = 0; dtype != PD_FLOAT32 && i < pd_shape_count(&x->shape); i++)
        numbers[i] = dtype == PD_BOOL ? numbers[i] != 0 : trunc(numbers[i]);
    return pd_numbers(x->builder, dtype, x->shape, numbers);
}

pd_value *pd_float(pd_value *x)
{
    return pd_cast(x, PD_FLOAT32);
}

pd_value *pd_literal(const pd_value *beside, double number)
{
    const bool is_whole = beside->dtype != PD_FLOAT32 && number == trunc(number) && fabs(number) <= INT32_MAX;
    pd_value *literal = pd_scalar(beside->builder, is_whole ? PD_INT32 : PD_FLOAT32, number);

    literal->is_literal = true;
    return literal;
}

static bool is_unsigned(pd_dtype dtype)
{
    return dtype == PD_UINT8 || dtype == PD_UINT16 || dtype == PD_UINT32 || dtype == PD_UINT64;
}

static pd_dtype promote(pd_dtype a, pd_dtype b)
{
    if (a == PD_BOOL || b == PD_BOOL)
        return a == PD_BOOL ? b : a;
    if (a == PD_FLOAT32 || b == PD_FLOAT32)
        return PD_FLOAT32;
    if (pd_dtype_size(a) < pd_dtype_size(b))
        return promote(b, a);
    if (is_unsigned(a) == is_unsigned(b) || (is_unsigned(b) && pd_dtype_size(a) > pd_dtype_size(b)))
        return a;
    const size_t size = pd_dtype_size(a);
    return size == 1 ? PD_INT16 : size == 2 ? PD_INT32 : PD_INT64;
}

pd_dtype pd_common_type(pd_values operands)
{
    pd_dtype tensors = PD_BOOL, literals = PD_BOOL;

    for (size_t i = 0; i < operands.count; i++) {
        pd_dtype *kind = operands.at[i]->is_literal ? &literals : &tensors;
        *kind = promote(*kind, operands.at[i]->dtype);
    }
    return tensors == PD_BOOL || literals == PD_FLOAT32 ? promote(tensors, literals) : tensors;
}

pd_value *pd_unary(const char *op, pd_value *x)
{
    return pd_emit(op, x->dtype, x->shape, PD_VALUES(x));
}

/* ONNX does no arithmetic on booleans. On 0 and 1 it gives NumPy's answers. */
static pd_dtype computing_type(pd_dtype dtype)
{
    return dtype == PD_BOOL ? PD_INT32 : dtype;
}

static pd_value *combine(const char *op, pd_value *a, pd_value *b, pd_dtype operand_type, pd_dtype result_type)
{
    const pd_shape shape = pd_broadcast_shapes(pd_job_of(a), a->shape, b->shape);

    return pd_emit(op, result_type, shape, PD_VALUES(pd_cast(a, operand_type), pd_cast(b, operand_type)));
}

pd_value *pd_binary(const char *op, pd_value *a, pd_value *b)
{
    const pd_dtype dtype = pd_common_type(PD_VALUES(a, b));

    return pd_cast(combine(op, a, b, computing_type(dtype), computing_type(dtype)), dtype);
}

pd_value *pd_compare(const char *op, pd_value *a, pd_value *b)
{
    return combine(op, a, b, computing_type(pd_common_type(PD_VALUES(a, b))), PD_BOOL);
}

pd_value *pd_logical(const char *op, pd_value *a, pd_value *b)
{
    if (!a || !b)
        return a ? a : b;
    return a->slot == b->slot && a->dtype == PD_BOOL && !pd_same(op, "Xor") ? a : combine(op, a, b, PD_BOOL, PD_BOOL);
}

pd_value *pd_where(pd_value *condition, pd_value *a, pd_value *b)
{
    const pd_dtype dtype = pd_common_type(PD_VALUES(a, b)), chosen = computing_type(dtype);
    pd_job *job = pd_job_of(a);
    const pd_shape shape = pd_broadcast_shapes(job, condition->shape, pd_broadcast_shapes(job, a->shape, b->shape));

    return pd_cast(
        pd_emit("Where", chosen, shape, PD_VALUES(pd_cast(condition, PD_BOOL), pd_cast(a, chosen), pd_cast(b, chosen))),
        dtype);
}

pd_value *pd_clip(pd_value *x, pd_value *low, pd_value *high)
{
    if (x->dtype == PD_FLOAT32 && low && high && low->shape.rank == 0 && high->shape.rank == 0)
        return pd_emit("Clip", x->dtype, x->shape, PD_VALUES(x, pd_float(low), pd_float(high)));
    if (low)
        x = pd_binary("Max", x, low);
    return high ? pd_binary("Min", x, high) : x;
}

/* Not OneHot, which counts a negative index from the end: Keras gives zeros. */
pd_value *pd_one_hot(pd_value *indices, int64_t depth)
{
    if (depth < 1)
        pd_refuse(pd_job_of(indices), "the number of classes must be positive");
    return pd_float(
        pd_compare("Equal", pd_unsqueeze(pd_cast(indices, PD_INT64), -1), pd_range(indices->builder, depth)));
}

pd_value *pd_add(pd_value *a, pd_value *b)
{
    return b ? pd_binary("Add", a, b) : a;
}

pd_value *pd_sub(pd_value *a, pd_value *b)
{
    return pd_binary("Sub", a, b);
}

pd_value *pd_mul(pd_value *a, pd_value *b)
{
    return b ? pd_binary("Mul", a, b) : a;
}

pd_value *pd_div(pd_value *a, pd_value *b)
{
    return combine("Div", a, b, PD_FLOAT32, PD_FLOAT32);
}

pd_value *pd_scale(pd_value *x, double factor)
{
    return factor == 1 ? x : pd_mul(x, pd_literal(x, factor));
}

pd_value *pd_shift(pd_value *x, double offset)
{
    return offset == 0 ? x : pd_add(x, pd_literal(x, offset));
}
