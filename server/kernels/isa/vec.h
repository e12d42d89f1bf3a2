/* A vector of PD_LANES floats, for the files in this folder, each of which is
 * compiled once for every instruction set. */
#ifndef PD_VEC_H
#define PD_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PD_PASTE(a, b) a##_##b
#define PD_JOIN(a, b) PD_PASTE(a, b)

/* The name that a symbol shared between files has in this instruction set's build. */
#define PD_PER_ISA(name) PD_JOIN(name, PD_ISA)

/* A kernel is one function that is inlined and unrolled for each constant number of registers. Instrumenting all
 * those copies would take a sanitizer minutes, so builds for tests keep the one. */
#ifdef PD_UNSPECIALISED
#define PD_INLINE static inline
#define PD_UNROLL
#else
#define PD_INLINE static inline __attribute__((always_inline))
#define PD_UNROLL _Pragma("GCC unroll 32")
#endif

#if PD_LANES == 16 && defined(__AVX512F__)
#define PD_X86(name) _mm512_##name
#elif PD_LANES == 8 && defined(__AVX2__)
#define PD_X86(name) _mm256_##name
#elif PD_LANES == 4 && defined(__SSE2__)
#define PD_X86(name) _mm_##name
#endif

#ifdef PD_X86
#include <immintrin.h>
#endif

typedef float vec __attribute__((vector_size(PD_LANES * sizeof(float))));

/* A comparison gives one of these, with -1 where it holds and 0 elsewhere. */
typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t uvec __attribute__((vector_size(sizeof(vec))));

typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(sizeof(float)), may_alias));

PD_INLINE vec vec_splat(float value)
{
    return value - (vec){0};
}

/* 0, 1, 2... */
PD_INLINE ivec vec_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;

    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

PD_INLINE vec vec_load(const float *from)
{
    return *(const unaligned_vec *)from;
}

PD_INLINE void vec_store(float *to, vec value)
{
    *(unaligned_vec *)to = value;
}

/* The first `count` lanes, which may be all of them; zeros in the rest. */
PD_INLINE vec vec_load_part(const float *from, size_t count)
{
#if defined(PD_X86) && PD_LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(PD_X86) && PD_LANES == 8
    return _mm256_maskload_ps(from, (__m256i)(vec_lane_numbers() < (int32_t)count));
#else
    vec value = {0};

    memcpy(&value, from, count * sizeof *from);
    return value;
#endif
}

PD_INLINE void vec_store_part(float *to, vec value, size_t count)
{
#if defined(PD_X86) && PD_LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#else
    /* In halves, quarters and so on: AVX2's masked store is microcoded on AMD. */
    const float *from = (const float *)&value;

    PD_UNROLL
    for (size_t piece = PD_LANES; piece > 0; piece /= 2)
        if (count & piece) {
            size_t done = count & (PD_LANES - 1) & ~(2 * piece - 1);

            memcpy(to + done, from + done, piece * sizeof *to);
        }
#endif
}

/* For a count that is mostly PD_LANES. */
PD_INLINE vec vec_load_up_to(const float *from, size_t count)
{
    return __builtin_expect(count == PD_LANES, true) ? vec_load(from) : vec_load_part(from, count);
}

PD_INLINE void vec_store_up_to(float *to, vec value, size_t count)
{
    if (__builtin_expect(count == PD_LANES, true))
        vec_store(to, value);
    else
        vec_store_part(to, value, count);
}

/* Keeps GCC from loading a value again at each use. */
PD_INLINE vec vec_in_register(vec value)
{
#ifdef PD_X86
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* A bit for each lane that is not 0; a NaN is not. */
PD_INLINE unsigned vec_nonzero_bits(vec x)
{
#if defined(PD_X86) && PD_LANES == 16
    return _mm512_cmp_ps_mask(x, vec_splat(0), _CMP_NEQ_UQ);
#elif defined(PD_X86)
    return (unsigned)PD_X86(movemask_ps)((vec)(x != 0));
#else
    unsigned bits = 0;

    for (int lane = 0; lane < PD_LANES; lane++)
        bits |= (unsigned)(x[lane] != 0) << lane;
    return bits;
#endif
}

PD_INLINE vec vec_select(ivec condition, vec yes, vec no)
{
#if defined(PD_X86) && PD_LANES == 8
    return _mm256_blendv_ps(no, yes, (vec)condition);
#else
    return (vec)((condition & (ivec)yes) | (~condition & (ivec)no));
#endif
}

/* a * b + c, rounded once where the instruction set can. */
PD_INLINE vec vec_fma(vec a, vec b, vec c)
{
#if defined(PD_X86) && defined(__FMA__)
    return PD_X86(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

/* Gives b if either is NaN, so the data goes second and the bound first. */
PD_INLINE vec vec_max(vec a, vec b)
{
#ifdef PD_X86
    return PD_X86(max_ps)(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

/* Gives b if either is NaN. */
PD_INLINE vec vec_min(vec a, vec b)
{
#ifdef PD_X86
    return PD_X86(min_ps)(a, b);
#else
    return vec_select(a < b, a, b);
#endif
}

PD_INLINE vec vec_clamp(vec x, float low, float high)
{
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

PD_INLINE ivec vec_is_nan(vec x)
{
    return x != x; // NOLINT(misc-redundant-expression)
}

PD_INLINE vec vec_abs(vec x)
{
    return (vec)((ivec)x & INT32_MAX);
}

PD_INLINE vec vec_sqrt(vec x)
{
#ifdef PD_X86
    return PD_X86(sqrt_ps)(x);
#else
    for (int lane = 0; lane < PD_LANES; lane++)
        x[lane] = __builtin_sqrtf(x[lane]);
    return x;
#endif
}

/* Swaps each lane with the one `distance` away, a constant power of two. */
PD_INLINE vec vec_swap(vec x, int distance)
{
#ifdef __clang__
    vec swapped = x;

    for (int lane = 0; lane < PD_LANES; lane++)
        swapped[lane] = x[lane ^ distance];
    return swapped;
#else
    return __builtin_shuffle(x, vec_lane_numbers() ^ distance);
#endif
}

/* The sum of the lanes, always in the same order. */
PD_INLINE float vec_sum(vec x)
{
    PD_UNROLL
    for (int distance = PD_LANES / 2; distance > 0; distance /= 2)
        x += vec_swap(x, distance);
    return x[0];
}

#endif
