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
    long double highest = value_bits < 64 ? (UINT64_C(1) << value_bits) - 1 : UINT64_MAX;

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

#define LOOSE(type) typedef type loose_##type __attribute__((aligned(1), may_alias))
LOOSE(float);
LOOSE(double);
LOOSE(int16_t);
LOOSE(uint16_t);
LOOSE(int32_t);
LOOSE(int64_t);

/* Runs `body` with `x` as each element of `from`, for the types that simulators send; else returns false. */
#define FOR_EACH_OF(type, body)                  \
    for (size_t i = 0; i < count; i++) {         \
        __auto_type x = ((const type *)from)[i]; \
        body;                                    \
    }                                            \
    break
#define FOR_EACH_ELEMENT(body)             \
    switch (from_type) {                   \
    case PD_FLOAT32:                       \
        FOR_EACH_OF(loose_float, body);    \
    case PD_FLOAT64:                       \
        FOR_EACH_OF(loose_double, body);   \
    case PD_UINT8:                         \
        FOR_EACH_OF(uint8_t, body);        \
    case PD_INT8:                          \
        FOR_EACH_OF(int8_t, body);         \
    case PD_INT16:                         \
        FOR_EACH_OF(loose_int16_t, body);  \
    case PD_UINT16:                        \
        FOR_EACH_OF(loose_uint16_t, body); \
    case PD_INT32:                         \
        FOR_EACH_OF(loose_int32_t, body);  \
    case PD_INT64:                         \
        FOR_EACH_OF(loose_int64_t, body);  \
    default:                               \
        return false;                      \
    }

static bool to_floats(loose_float *restrict to, const void *restrict from, pd_dtype from_type, size_t count)
{
    int is_doubtful = 0;

    if (from_type == PD_BOOL) {
        for (size_t i = 0; i < count; i++)
            to[i] = ((const uint8_t *)from)[i] != 0;
    } else if (from_type == PD_FLOAT16) {
        for (size_t i = 0; i < count; i++)
            to[i] = pd_half_to_float(((const loose_uint16_t *)from)[i]);
    } else {
        FOR_EACH_ELEMENT(to[i] = (float)x; is_doubtful |= fabsf((float)x) == INFINITY)
    }
    return !is_doubtful;
}

/* For values up to 2^24, which a float holds exactly. Any other fails the comparison at the end. */
#define TO_SMALL_INTEGERS(type, lowest, highest)                                                               \
    FOR_EACH_ELEMENT(float near = (float)x; int whole = near >= (lowest) && near <= (highest) ? (int)near : 0; \
                     ((type *)to)[i] = (type)whole; is_doubtful |= (__typeof__(x))whole != x)

static bool to_integers(void *restrict to, pd_dtype to_type, const void *restrict from, pd_dtype from_type,
                        size_t count)
{
    int is_doubtful = 0;

    if (to_type == PD_UINT8) {
        TO_SMALL_INTEGERS(uint8_t, 0, UINT8_MAX)
    } else if (to_type == PD_BOOL) {
        TO_SMALL_INTEGERS(uint8_t, 0, 1)
    } else if (to_type == PD_INT32) {
        TO_SMALL_INTEGERS(loose_int32_t, -0x1p24f, 0x1p24f)
    } else if (to_type == PD_INT64) {
        TO_SMALL_INTEGERS(loose_int64_t, -0x1p24f, 0x1p24f)
    } else {
        return false;
    }
    return !is_doubtful;
}

/* The usual pairs, in tight loops. False leaves the decision to the general one. */
static bool convert_quickly(void *restrict to, pd_dtype to_type, const void *restrict from, pd_dtype from_type,
                            size_t count)
{
    if (to_type == PD_BOOL && from_type == PD_BOOL) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = ((const uint8_t *)from)[i] != 0;
    } else if (to_type == from_type) {
        memcpy(to, from, count * pd_dtype_size(to_type));
    } else if (to_type == PD_FLOAT64 && from_type == PD_FLOAT32) {
        for (size_t i = 0; i < count; i++)
            ((loose_double *)to)[i] = ((const loose_float *)from)[i];
    } else {
        return to_type == PD_FLOAT32 ? to_floats(to, from, from_type, count)
                                     : to_integers(to, to_type, from, from_type, count);
    }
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
