/* Operations on two tensors of integers or booleans, with broadcasting. They wrap around on overflow. */
#ifndef PD_INTEGER_H
#define PD_INTEGER_H

#include "engine/op.h"

typedef enum {
    PD_INTEGER_ADD,
    PD_INTEGER_SUBTRACT,
    PD_INTEGER_MULTIPLY,
    PD_INTEGER_DIVIDE,    /* towards zero */
    PD_INTEGER_REMAINDER, /* with the sign of the dividend */
    PD_INTEGER_MODULO,    /* with the sign of the divisor */
    PD_INTEGER_POWER,
    PD_INTEGER_FLOAT_POWER, /* the exponent is a float */
    PD_INTEGER_MIN,
    PD_INTEGER_MAX,
    PD_INTEGER_PRELU,
    PD_INTEGER_AND,
    PD_INTEGER_OR,
    PD_INTEGER_XOR,
    PD_INTEGER_SHIFT_LEFT,
    PD_INTEGER_SHIFT_RIGHT,
    PD_INTEGER_EQUAL,
    PD_INTEGER_LESS,
    PD_INTEGER_LESS_OR_EQUAL,
} pd_integer_op;

/* Makes a step of a node whose two inputs have been checked; `dtype` is its output's. */
bool pd_compile_integers(pd_node *node, pd_integer_op op, pd_dtype dtype);

#endif
