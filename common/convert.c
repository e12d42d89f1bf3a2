#include "common/convert.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "common/tensor.h"

/* Every value of every type is exact as a long double, on x86-64 and AArch64 alike. */
_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit integer");

typedef union {
    float f32;
    double f64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} element;

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7E00, HALF_FRACTION_BITS = 10 };

float pd_half_to_float(uint16_t half)
{
    /* Moved into a float's fields, the exponent is 112 too small; that holds for subnormals too. */
    element magnitude = {.u32 = (uint32_t)(half & ~HALF_SIGN) << 13};

    if ((half & HALF_INFINITY) == HALF_INFINITY)
        magnitude.u32 |= 0x7F800000;
    else
        magnitude.f32 *= 0x1p112f;
    return half & HALF_SIGN ? -magnitude.f32 : magnitude.f32;
}

uint16_t pd_float_to_half(float value)
{
    uint16_t sign = signbit(value) ? HALF_SIGN : 0;
    float magnitude = fabsf(value);

    if (isnan(value))
        return sign | HALF_NAN;
    if (magnitude >= 65520.0f)
        return sign | HALF_INFINITY;

    /* The leading one of `steps` adds to the exponent field, and so does a carry from rounding. */
    int exponent = magnitude < 0x1p-14f ? -14 : ilogbf(magnitude);
    int steps = (int)rintf(ldexpf(magnitude, HALF_FRACTION_BITS - exponent));
    return sign | (uint16_t)(((exponent + 14) << HALF_FRACTION_BITS) + steps);
}

static long double load(const void *from, pd_dtype dtype)
{
    element e = {.u64 = 0};

    memcpy(&e, from, pd_dtype_size(dtype));
    switch (dtype) {
    case PD_FLOAT16:
        return pd_half_to_float(e.u16);
    case PD_FLOAT32:
        return e.f32;
    case PD_FLOAT64:
        return e.f64;
    case PD_INT8:
        return e.i8;
    case PD_INT16:
        return e.i16;
    case PD_INT32:
        return e.i32;
    case PD_INT64:
        return e.i64;
    case PD_BOOL:
        return e.u8 != 0;
    default:
        return e.u64;
    }
}

static bool to_integer(long double value, pd_dtype dtype, element *e)
{
    bool is_signed = dtype == PD_INT8 || dtype == PD_INT16 || dtype == PD_INT32 || dtype == PD_INT64;
    size_t value_bits = dtype == PD_BOOL ? 1 : 8 * pd_dtype_size(dtype) - is_signed;
    long double highest = UINT64_MAX >> (64 - value_bits);

    if (!(value <= highest && value >= (is_signed ? -highest - 1 : 0)))
        return false;
    if (value < 0) {
        e->i64 = (int64_t)value;
        return e->i64 == value;
    }
    e->u64 = (uint64_t)value;
    return e->u64 == value;
}

static bool store(void *to, pd_dtype dtype, long double value)
{
    element e = {.u64 = 0};
    bool fits = true;

    if (dtype == PD_FLOAT64) {
        e.f64 = (double)value;
    } else if (dtype == PD_FLOAT32) {
        e.f32 = (float)value;
        fits = isfinite(e.f32) || !isfinite(value);
    } else if (dtype == PD_FLOAT16) {
        e.u16 = pd_float_to_half((float)value);
        fits = (e.u16 & HALF_INFINITY) != HALF_INFINITY || !isfinite(value);
    } else {
        fits = to_integer(value, dtype, &e);
    }
    memcpy(to, &e, pd_dtype_size(dtype));
    return fits;
}

typedef float loose_float __attribute__((aligned(1), may_alias));
typedef double loose_double __attribute__((aligned(1), may_alias));
typedef int32_t loose_int32 __attribute__((aligned(1), may_alias));
typedef int64_t loose_int64 __attribute__((aligned(1), may_alias));

static bool narrow_doubles(loose_float *restrict to, const loose_double *restrict from, size_t count)
{
    int saw_infinity = 0;

    for (size_t i = 0; i < count; i++) {
        to[i] = (float)from[i];
        saw_infinity |= fabsf(to[i]) == INFINITY;
    }
    return !saw_infinity;
}

static bool narrow_integers(loose_int32 *restrict to, const loose_int64 *restrict from, size_t count)
{
    int64_t lost = 0;

    for (size_t i = 0; i < count; i++) {
        to[i] = (int32_t)from[i];
        lost |= from[i] ^ to[i];
    }
    return !lost;
}

#define CAST_ALL(to_type, from_type)   \
    for (size_t i = 0; i < count; i++) \
    ((to_type *)to)[i] = (to_type)((const from_type *)from)[i]

/* The pairs that simulators send, in loops that vectorise. False leaves the decision to the general loop. */
static bool convert_quickly(void *restrict to, pd_dtype to_type, const void *restrict from, pd_dtype from_type,
                            size_t count)
{
    if (to_type == from_type && to_type != PD_BOOL)
        memcpy(to, from, count * pd_dtype_size(to_type));
    else if (to_type == PD_FLOAT32 && from_type == PD_FLOAT64)
        return narrow_doubles(to, from, count);
    else if (to_type == PD_INT32 && from_type == PD_INT64)
        return narrow_integers(to, from, count);
    else if (to_type == PD_FLOAT32 && from_type == PD_UINT8)
        CAST_ALL(loose_float, uint8_t);
    else if (to_type == PD_FLOAT32 && from_type == PD_INT32)
        CAST_ALL(loose_float, loose_int32);
    else if (to_type == PD_FLOAT32 && from_type == PD_INT64)
        CAST_ALL(loose_float, loose_int64);
    else if (to_type == PD_FLOAT64 && from_type == PD_FLOAT32)
        CAST_ALL(loose_double, loose_float);
    else if (to_type == PD_INT64 && from_type == PD_INT32)
        CAST_ALL(loose_int64, loose_int32);
    else if (to_type == PD_BOOL && from_type == PD_BOOL)
        CAST_ALL(bool, uint8_t);
    else
        return false;
    return true;
}

bool pd_convert(void *to, pd_dtype to_type, const void *from, pd_dtype from_type, size_t count, pd_error *err)
{
    if (count == 0 || convert_quickly(to, to_type, from, from_type, count))
        return true;
    for (size_t i = 0; i < count; i++) {
        long double value = load((const uint8_t *)from + i * pd_dtype_size(from_type), from_type);
        if (!store((uint8_t *)to + i * pd_dtype_size(to_type), to_type, value))
            return pd_fail(err, PD_BAD_INPUT, "%s cannot hold the value %.*Lg", pd_dtype_name(to_type),
                           pd_dtype_is_float(from_type) ? 9 : 20, value);
    }
    return true;
}
