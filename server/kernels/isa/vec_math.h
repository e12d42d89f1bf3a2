/* Elementary functions of a vector, to a few units in the last place.
 *
 * The ones that networks spend their time in are inlined minimax fits, twice as
 * fast as a call to libmvec and with no slow path for large arguments. */
#ifndef PD_VEC_MATH_H
#define PD_VEC_MATH_H

#include <float.h>
#include <math.h>

#include "common/util.h"
#include "kernels/isa/vec.h"

/* Below this, exp() is denormal. Those results become 0, since denormals are slow on Intel. */
#define PD_EXP_UNDERFLOW (-87.33654f)

/* c[0] + c[1] x + c[2] x^2... */
PD_INLINE vec vec_polynomial(vec x, const float *c, size_t count)
{
    vec sum = vec_splat(c[count - 1]);

    PD_UNROLL
    for (size_t i = count - 1; i > 0; i--)
        sum = vec_fma(sum, x, vec_splat(c[i - 1]));
    return sum;
}

/* exp(x) = 2^exponent (1 + fraction) */
typedef struct {
    ivec exponent;
    vec scale; /* 2^exponent, where that is from -126 to 128 */
    vec fraction;
} vec_exp_parts;

PD_INLINE vec_exp_parts vec_exp_split(vec x)
{
    static const float c[] = {0.49999997f, 0.166665435f, 0.0416672006f, 0.00836651865f, 0.00138825213f};
    const vec rounder = vec_splat(0x1.8p23f + 127); /* adding it leaves a biased exponent in the low bits */
    const float ln2_high = 0x1.62e4p-1f, ln2_low = 0x1.7f7d1cp-20f;
    vec shifted = vec_fma(x, vec_splat((float)M_LOG2E), rounder);
    vec n = shifted - rounder;
    vec r = vec_fma(n, vec_splat(-ln2_low), vec_fma(n, vec_splat(-ln2_high), x));

    return (vec_exp_parts){(ivec)((uvec)shifted - (uvec)rounder), (vec)((uvec)shifted << 23),
                           vec_fma(vec_polynomial(r, c, PD_COUNT(c)), r * r, r)};
}

PD_INLINE vec vec_power_of_two(ivec exponent)
{
    return (vec)(((uvec)exponent + 127) << 23);
}

/* exp(x) for x <= 0, as in a softmax. */
PD_INLINE vec vec_exp_negative(vec x)
{
    vec_exp_parts parts = vec_exp_split(vec_max(vec_splat(PD_EXP_UNDERFLOW), x));
    vec scale = (vec)((ivec)parts.scale & ~(x < PD_EXP_UNDERFLOW));

    return vec_fma(parts.fraction, scale, scale);
}

/* The scale comes in two factors, so that results overflow and fade to denormals where they should. */
PD_INLINE vec vec_exp(vec x)
{
    vec_exp_parts parts = vec_exp_split(vec_clamp(x, -104, 89));
    ivec half = parts.exponent >> 1;
    vec rest = (vec)((ivec)vec_power_of_two(parts.exponent - half) & ~(x < -104));

    return (1 + parts.fraction) * vec_power_of_two(half) * rest;
}

/* exp(x) - 1 for x <= 88. */
PD_INLINE vec vec_expm1(vec x)
{
    vec_exp_parts parts = vec_exp_split(vec_max(vec_splat(-20), x));

    return vec_fma(parts.fraction, parts.scale, parts.scale - 1);
}

/* log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x)). */
PD_INLINE vec vec_log1p_unit(vec x)
{
    static const float c[] = {1, 1.f / 3, 1.f / 5, 1.f / 7, 1.f / 9, 1.f / 11, 1.f / 13};
    vec twice = x / vec_fma(x, vec_splat(0.5f), vec_splat(1));

    return twice * vec_polynomial(0.25f * twice * twice, c, PD_COUNT(c));
}

PD_INLINE vec vec_tanh(vec x)
{
    static const float p[] = {1, 0.133839786f, 0.00349899335f, 2.06612222e-05f, 1.34197711e-08f};
    static const float q[] = {1, 0.46717298f, 0.0258901957f, 0.000329103408f, 7.80470714e-07f};
    vec bounded = vec_clamp(x, -10, 10);
    vec square = bounded * bounded;

    return vec_clamp(bounded * vec_polynomial(square, p, PD_COUNT(p)) / vec_polynomial(square, q, PD_COUNT(q)), -1, 1);
}

/* At the upper bound the scale is infinite, which gives exactly 0. */
PD_INLINE vec vec_sigmoid(vec x)
{
    vec_exp_parts parts = vec_exp_split(vec_clamp(-x, -20, 89));

    return 1 / vec_fma(1 + parts.fraction, parts.scale, vec_splat(1));
}

/* erfc(x) for x >= 0. The caller may know the square more exactly than x. */
PD_INLINE vec vec_erfc_positive(vec x, vec square)
{
    static const float c[] = {0.225622594f, 0.226636812f,  0.20053494f,   0.198576242f, 0.067809917f,
                              0.104969569f, 0.0693499446f, -0.133335173f, 0.0398352072f};
    vec t = 1 / vec_fma(x, vec_splat(0.4f), vec_splat(1));

    return t * vec_polynomial(t, c, PD_COUNT(c)) * vec_exp_negative(-square);
}

PD_INLINE vec vec_erf(vec x)
{
    static const float c[] = {1.12837911f,    -0.37612626f,     0.112835854f,  -0.0268538129f,
                              0.00518832961f, -0.000801020884f, 7.8539073e-05f};
    vec size = vec_abs(x), square = x * x;
    vec far = (vec)((ivec)(1 - vec_erfc_positive(size, square)) | ((ivec)x & INT32_MIN));

    return vec_select(size < 1, x * vec_polynomial(square, c, PD_COUNT(c)), far);
}

/* The rest is glibc's, by its names in the x86 vector ABI. */
#if defined(PD_X86) && defined(__x86_64__)
#if PD_LANES == 16
#define PD_LIBMVEC(arguments, name) _ZGVeN16##arguments##_##name
#elif PD_LANES == 8
#define PD_LIBMVEC(arguments, name) _ZGVdN8##arguments##_##name
#else
#define PD_LIBMVEC(arguments, name) _ZGVbN4##arguments##_##name
#endif

#define vec_log PD_LIBMVEC(v, logf)
#define vec_sin PD_LIBMVEC(v, sinf)
#define vec_cos PD_LIBMVEC(v, cosf)
#define vec_pow PD_LIBMVEC(vv, powf)

vec vec_log(vec x);
vec vec_sin(vec x);
vec vec_cos(vec x);
vec vec_pow(vec x, vec power);
#else
PD_INLINE vec vec_each(float (*function)(float), vec x)
{
    for (int lane = 0; lane < PD_LANES; lane++)
        x[lane] = function(x[lane]);
    return x;
}

#define vec_log(x) vec_each(logf, x)
#define vec_sin(x) vec_each(sinf, x)
#define vec_cos(x) vec_each(cosf, x)

PD_INLINE vec vec_pow(vec x, vec power)
{
    for (int lane = 0; lane < PD_LANES; lane++)
        x[lane] = powf(x[lane], power[lane]);
    return x;
}
#endif

#endif
