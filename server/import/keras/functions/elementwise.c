/* Functions of each element, in keras.ops and in TensorFlow. */
#include <float.h>
#include <math.h>

#include "import/keras/call.h"

static pd_value *second(pd_call *call)
{
    return pd_operand(call, 1, "x2|y|b|other|bias");
}

static pd_value *of_float(pd_call *call)
{
    return pd_unary(call->type->op, pd_input(call));
}

static pd_value *of_number(pd_call *call)
{
    return pd_unary(call->type->op, pd_input_as_is(call));
}

static pd_value *binary(pd_call *call)
{
    return pd_binary(call->type->op, pd_first_operand(call), second(call));
}

static pd_value *comparison(pd_call *call)
{
    pd_option(call, "incompatible_shape_error");
    return pd_compare(call->type->op, pd_first_operand(call), second(call));
}

static pd_value *not_equal(pd_call *call)
{
    return pd_unary("Not", comparison(call));
}

static pd_value *logical(pd_call *call)
{
    return pd_logical(call->type->op, pd_first_operand(call), second(call));
}

static pd_value *logical_not(pd_call *call)
{
    return pd_unary("Not", pd_cast(pd_input_as_is(call), PD_BOOL));
}

static pd_value *classify(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_emit(call->type->op, PD_BOOL, x->shape, PD_VALUES(x));
}

static pd_value *is_finite(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_compare("Less", pd_unary("Abs", x), pd_literal(x, INFINITY));
}

static pd_value *nan_to_num(pd_call *call)
{
    pd_value *x = pd_input(call),
             *y = pd_where(classify(call), pd_literal(x, pd_as_number(pd_option(call, "nan"), 0)), x);

    y = pd_where(pd_compare("Equal", x, pd_literal(x, INFINITY)),
                 pd_literal(x, pd_as_number(pd_option(call, "posinf"), FLT_MAX)), y);
    return pd_where(pd_compare("Equal", x, pd_literal(x, -INFINITY)),
                    pd_literal(x, pd_as_number(pd_option(call, "neginf"), -FLT_MAX)), y);
}

static pd_value *squared(pd_value *x)
{
    return pd_mul(x, x);
}

static pd_value *square(pd_call *call)
{
    return squared(pd_input_as_is(call));
}

static pd_value *squared_difference(pd_call *call)
{
    return squared(binary(call));
}

static pd_value *hypotenuse(pd_call *call)
{
    return pd_unary("Sqrt", pd_add(squared(pd_input(call)), squared(pd_float(second(call)))));
}

static pd_value *reciprocal_root(pd_call *call)
{
    return pd_unary("Reciprocal", of_float(call));
}

static pd_value *exp_2(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_binary("Pow", pd_literal(x, 2), x);
}

static pd_value *log_2(pd_call *call)
{
    return pd_scale(of_float(call), M_LOG2E);
}

static pd_value *log_10(pd_call *call)
{
    return pd_scale(of_float(call), M_LOG10E);
}

/* The quotient undoes the rounding of 1 + x. */
static pd_value *log_of_one_plus(pd_value *x)
{
    pd_value *sum = pd_shift(x, 1), *kept = pd_shift(sum, -1);

    return pd_where(pd_compare("Equal", sum, pd_literal(x, 1)), x, pd_mul(pd_unary("Log", sum), pd_div(x, kept)));
}

static pd_value *log_1p(pd_call *call)
{
    return log_of_one_plus(pd_input(call));
}

/* Equal to exp(x) - 1, without its cancellation near 0. */
static pd_value *exp_m1(pd_call *call)
{
    pd_value *x = pd_input(call);

    return pd_mul(pd_unary("Tanh", pd_scale(x, 0.5)), pd_shift(pd_unary("Exp", x), 1));
}

static pd_value *log_add_exp(pd_call *call)
{
    pd_value *a = pd_input(call), *b = pd_float(second(call));

    return pd_add(pd_binary("Max", a, b), pd_unary("Softplus", pd_unary("Neg", pd_unary("Abs", pd_sub(a, b)))));
}

static pd_value *is_negative(pd_value *x)
{
    return pd_compare("Less", x, pd_literal(x, 0));
}

static pd_value *is_zero(pd_value *x)
{
    return pd_compare("Equal", x, pd_literal(x, 0));
}

static pd_value *angle(pd_call *call)
{
    pd_value *y = pd_float(pd_operand(call, 0, "x1|y")), *x = pd_float(pd_operand(call, 1, "x2|x"));
    pd_value *near = pd_where(is_zero(y), pd_literal(y, 0), pd_unary("Atan", pd_div(y, x)));
    pd_value *half_turn = pd_where(is_negative(y), pd_literal(y, -M_PI), pd_literal(y, M_PI));

    return pd_where(is_negative(x), pd_add(near, half_turn), near);
}

static pd_value *round_to_decimals(pd_call *call)
{
    const double unit = pow(10, pd_as_number(pd_option(call, "decimals"), 0));
    pd_value *x = pd_input_as_is(call), *rounded = pd_unary("Round", pd_scale(pd_float(x), unit));

    return pd_cast(unit == 1 ? rounded : pd_div(rounded, pd_literal(rounded, unit)), x->dtype);
}

static pd_value *truncate_towards_zero(pd_call *call)
{
    pd_value *x = pd_input_as_is(call);

    return x->dtype == PD_FLOAT32 ? pd_where(is_negative(x), pd_unary("Ceil", x), pd_unary("Floor", x)) : x;
}

static pd_value *divide(pd_call *call)
{
    return pd_div(pd_first_operand(call), second(call));
}

static pd_value *divide_no_nan(pd_call *call)
{
    pd_value *quotient = divide(call);

    return pd_where(is_zero(second(call)), pd_literal(quotient, 0), quotient);
}

/* With the divisor's sign, as in Python. ONNX has that for integers only. */
static pd_value *modulo(pd_call *call)
{
    pd_value *divisor = second(call), *rest = pd_binary("Mod", pd_first_operand(call), divisor);

    if (rest->dtype != PD_FLOAT32)
        return rest;
    pd_set_int(rest, "fmod", true);
    return pd_where(is_negative(pd_mul(rest, pd_unary("Sign", pd_float(divisor)))), pd_add(rest, divisor), rest);
}

static pd_value *floor_divide(pd_call *call)
{
    pd_value *a = pd_first_operand(call), *b = second(call);

    if (pd_common_type(PD_VALUES(a, b)) == PD_FLOAT32)
        return pd_unary("Floor", pd_div(a, b));
    return pd_binary("Div", pd_sub(a, modulo(call)), b);
}

static pd_value *bias_add(pd_call *call)
{
    pd_value *x = pd_operand(call, 0, "value");

    return pd_add(x, pd_is_channels_first(call) ? pd_align(second(call), PD_AXIS(1), x->shape.rank) : second(call));
}

static pd_value *add_all(pd_call *call)
{
    pd_value *stacked = pd_first_operand(call);

    return pd_reduce("ReduceSum", stacked, PD_AXIS(pd_axis(stacked, 0)), false);
}

static pd_value *where(pd_call *call)
{
    return pd_where(pd_operand(call, 0, "condition"), pd_operand(call, 1, "x1|x"), pd_operand(call, 2, "x2|y"));
}

static pd_value *clip(pd_call *call)
{
    return pd_clip(pd_input_as_is(call), pd_as_value(pd_argument(call, 1, "x_min|clip_value_min"), call->builder),
                   pd_as_value(pd_argument(call, 2, "x_max|clip_value_max"), call->builder));
}

static pd_value *cast(pd_call *call)
{
    pd_value *x = pd_first_operand(call);

    return pd_cast(x, pd_as_dtype(pd_argument(call, 1, "dtype|DstT"), x->dtype));
}

const pd_layer_type pd_elementwise_functions[] = {
    {"add|add_v2", binary, .op = "Add"},
    {"subtract|sub", binary, .op = "Sub"},
    {"multiply|mul", binary, .op = "Mul"},
    {"divide|true_divide|truediv|real_div|realdiv", divide},
    {"divide_no_nan|div_no_nan", divide_no_nan},
    {"floor_divide|floordiv|floor_div", floor_divide},
    {"mod|floormod|floor_mod", modulo},
    {"power|pow", binary, .op = "Pow"},
    {"maximum", binary, .op = "Max"},
    {"minimum", binary, .op = "Min"},
    {"squared_difference", squared_difference, .op = "Sub"},
    {"hypot", hypotenuse},
    {"logaddexp", log_add_exp},
    {"bias_add", bias_add},
    {"add_n", add_all},
    {"abs|absolute", of_number, .op = "Abs"},
    {"negative|neg", of_number, .op = "Neg"},
    {"sign", of_number, .op = "Sign"},
    {"square", square},
    {"sqrt", of_float, .op = "Sqrt"},
    {"rsqrt", reciprocal_root, .op = "Sqrt"},
    {"reciprocal", of_float, .op = "Reciprocal"},
    {"exp", of_float, .op = "Exp"},
    {"exp2", exp_2},
    {"expm1", exp_m1},
    {"log", of_float, .op = "Log"},
    {"log2", log_2, .op = "Log"},
    {"log10", log_10, .op = "Log"},
    {"log1p", log_1p},
    {"erf", of_float, .op = "Erf"},
    {"sin", of_float, .op = "Sin"},
    {"cos", of_float, .op = "Cos"},
    {"tan", of_float, .op = "Tan"},
    {"sinh", of_float, .op = "Sinh"},
    {"cosh", of_float, .op = "Cosh"},
    {"arcsin|asin", of_float, .op = "Asin"},
    {"arccos|acos", of_float, .op = "Acos"},
    {"arctan|atan", of_float, .op = "Atan"},
    {"arctan2|atan2", angle},
    {"arcsinh|asinh", of_float, .op = "Asinh"},
    {"arccosh|acosh", of_float, .op = "Acosh"},
    {"arctanh|atanh", of_float, .op = "Atanh"},
    {"floor", of_float, .op = "Floor"},
    {"ceil", of_float, .op = "Ceil"},
    {"round|rint", round_to_decimals},
    {"trunc", truncate_towards_zero},
    {"clip|clip_by_value", clip},
    {"equal|eq", comparison, .op = "Equal"},
    {"not_equal|ne", not_equal, .op = "Equal"},
    {"less", comparison, .op = "Less"},
    {"less_equal", comparison, .op = "LessOrEqual"},
    {"greater", comparison, .op = "Greater"},
    {"greater_equal", comparison, .op = "GreaterOrEqual"},
    {"logical_and", logical, .op = "And"},
    {"logical_or", logical, .op = "Or"},
    {"logical_xor", logical, .op = "Xor"},
    {"logical_not", logical_not},
    {"isnan|is_nan", classify, .op = "IsNaN"},
    {"isinf|is_inf", classify, .op = "IsInf"},
    {"isfinite|is_finite", is_finite},
    {"nan_to_num", nan_to_num, .op = "IsNaN"},
    {"where|select_v2", where},
    {"cast|convert_to_tensor", cast},
    {"stop_gradient|identity|copy", pd_first_operand},
    {0},
};
