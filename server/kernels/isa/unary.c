/* Functions of one element. */

/* Has GCC interleave the vectors of map(), which gains 10 to 20% on the longer functions. Not in CMake, whose flags
 * clang-tidy reads too. */
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off")
#endif

#include "kernels/isa/parts.h"
#include "kernels/isa/vec_math.h"

/* x * gate, where a gate that closes towards -infinity gives 0 there, not NaN. */
PD_INLINE vec vec_gate(vec x, vec gate)
{
    return vec_max(vec_splat(-FLT_MAX), x) * gate;
}

PD_INLINE vec vec_elu(vec x, float alpha)
{
    return vec_select(x < 0, alpha * vec_expm1(x), x);
}

PD_INLINE vec vec_celu(vec x, float alpha)
{
    return vec_select(x < 0, alpha * vec_expm1(vec_min(vec_splat(88), x / alpha)), x);
}

PD_INLINE vec vec_gelu(vec x)
{
    vec tail = 0.5f * vec_erfc_positive(vec_abs(x) * (float)M_SQRT1_2, 0.5f * x * x);

    return vec_gate(x, vec_select(x < 0, tail, 1 - tail));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel below 0. */
PD_INLINE vec vec_gelu_tanh(vec x)
{
    const float slope = (float)(M_2_SQRTPI * M_SQRT2);

    return vec_gate(x, vec_sigmoid(x * vec_fma(x * x, vec_splat(0.044715f * slope), vec_splat(slope))));
}

PD_INLINE vec vec_softplus(vec x)
{
    return vec_max(vec_splat(0), x) + vec_log1p_unit(vec_exp_negative(-vec_abs(x)));
}

PD_INLINE vec vec_softsign(vec x)
{
    vec finite = vec_clamp(x, -FLT_MAX, FLT_MAX);

    return finite / (1 + vec_abs(finite));
}

/* With e = exp(x), tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2). */
PD_INLINE vec vec_mish(vec x)
{
    vec e = vec_exp(vec_min(vec_splat(20), x));
    vec n = e * (e + 2);

    return vec_gate(x, n / (n + 2));
}

typedef vec unary_function(vec x, float alpha, float beta);

enum { WAYS = 4 };

/* Several vectors at a time, since these functions are long chains of dependent instructions. */
PD_INLINE void map(unary_function *function, float *y, const float *x, size_t count, float alpha, float beta)
{
    size_t i = 0;

    for (; i + WAYS * PD_LANES <= count; i += WAYS * PD_LANES) {
        vec results[WAYS];

        PD_UNROLL
        for (size_t way = 0; way < WAYS; way++)
            results[way] = function(vec_load(x + i + way * PD_LANES), alpha, beta);
        PD_UNROLL
        for (size_t way = 0; way < WAYS; way++)
            vec_store(y + i + way * PD_LANES, results[way]);
    }
    for (; i < count; i += PD_LANES) {
        size_t part = PD_MIN(count - i, PD_LANES);

        vec_store_up_to(y + i, function(vec_load_up_to(x + i, part), alpha, beta), part);
    }
}

#define UNARY(name, expression)                                                       \
    PD_INLINE vec name##_of(vec x, float alpha, float beta)                           \
    {                                                                                 \
        return expression;                                                            \
    }                                                                                 \
    static void name(float *y, const float *x, size_t count, float alpha, float beta) \
    {                                                                                 \
        map(name##_of, y, x, count, alpha, beta);                                     \
    }

UNARY(map_identity, x)
UNARY(map_relu, vec_max(vec_splat(0), x))
UNARY(map_clip, vec_clamp(x, alpha, beta))
UNARY(map_leaky_relu, vec_select(x < 0, alpha *x, x))
UNARY(map_thresholded_relu, vec_select(x <= alpha, vec_splat(0), x))
UNARY(map_elu, vec_elu(x, alpha))
UNARY(map_selu, beta *vec_elu(x, alpha))
UNARY(map_celu, vec_celu(x, alpha))
UNARY(map_tanh, vec_tanh(x))
UNARY(map_scaled_tanh, alpha *vec_tanh(beta *x))
UNARY(map_sigmoid, vec_sigmoid(x))
UNARY(map_silu, vec_gate(x, vec_sigmoid(x)))
UNARY(map_swish, vec_gate(x, vec_sigmoid(alpha *x)))
UNARY(map_gelu, vec_gelu(x))
UNARY(map_gelu_tanh, vec_gelu_tanh(x))
UNARY(map_softplus, vec_softplus(x))
UNARY(map_softsign, vec_softsign(x))
UNARY(map_mish, vec_mish(x))
UNARY(map_hard_sigmoid, vec_clamp(alpha *x + beta, 0, 1))
UNARY(map_hard_swish, vec_gate(x, vec_clamp(x + 3, 0, 6) * (1.f / 6)))
UNARY(map_affine, alpha *x + beta)
UNARY(map_exp, vec_exp(x))
UNARY(map_log, vec_log(x))
UNARY(map_erf, vec_erf(x))
UNARY(map_sin, vec_sin(x))
UNARY(map_cos, vec_cos(x))
UNARY(map_power, vec_pow(x, vec_splat(alpha)))
UNARY(map_sqrt, vec_sqrt(x))
UNARY(map_square, (x * x))
UNARY(map_reciprocal, 1 / x)
UNARY(map_negate, -x)
UNARY(map_abs, vec_abs(x))

pd_unary_kernel *const PD_PER_ISA(pd_unary_kernels)[PD_UNARY_COUNT] = {
    [PD_UNARY_IDENTITY] = map_identity,
    [PD_UNARY_RELU] = map_relu,
    [PD_UNARY_CLIP] = map_clip,
    [PD_UNARY_LEAKY_RELU] = map_leaky_relu,
    [PD_UNARY_THRESHOLDED_RELU] = map_thresholded_relu,
    [PD_UNARY_ELU] = map_elu,
    [PD_UNARY_SELU] = map_selu,
    [PD_UNARY_CELU] = map_celu,
    [PD_UNARY_TANH] = map_tanh,
    [PD_UNARY_SCALED_TANH] = map_scaled_tanh,
    [PD_UNARY_SIGMOID] = map_sigmoid,
    [PD_UNARY_SILU] = map_silu,
    [PD_UNARY_SWISH] = map_swish,
    [PD_UNARY_GELU] = map_gelu,
    [PD_UNARY_GELU_TANH] = map_gelu_tanh,
    [PD_UNARY_SOFTPLUS] = map_softplus,
    [PD_UNARY_SOFTSIGN] = map_softsign,
    [PD_UNARY_MISH] = map_mish,
    [PD_UNARY_HARD_SIGMOID] = map_hard_sigmoid,
    [PD_UNARY_HARD_SWISH] = map_hard_swish,
    [PD_UNARY_AFFINE] = map_affine,
    [PD_UNARY_EXP] = map_exp,
    [PD_UNARY_LOG] = map_log,
    [PD_UNARY_ERF] = map_erf,
    [PD_UNARY_SIN] = map_sin,
    [PD_UNARY_COS] = map_cos,
    [PD_UNARY_POWER] = map_power,
    [PD_UNARY_SQRT] = map_sqrt,
    [PD_UNARY_SQUARE] = map_square,
    [PD_UNARY_RECIPROCAL] = map_reciprocal,
    [PD_UNARY_NEGATE] = map_negate,
    [PD_UNARY_ABS] = map_abs,
};
