/* The steps of a reduction. `kind` is a constant wherever these are inlined. */
#ifndef PD_VEC_REDUCE_H
#define PD_VEC_REDUCE_H

#include <math.h>

#include "kernels/isa/vec.h"
#include "kernels/reduce.h"

PD_INLINE vec vec_neutral(pd_reduction kind)
{
    if (kind == PD_REDUCE_MAX || kind == PD_REDUCE_MIN)
        return vec_splat(kind == PD_REDUCE_MAX ? -INFINITY : INFINITY);
    return vec_splat(kind == PD_REDUCE_PRODUCT ? 1 : 0);
}

/* Joins two partial results. A mask of ones is a NaN, which keeps one that vec_max would drop. */
PD_INLINE vec vec_merge(pd_reduction kind, vec a, vec b)
{
    if (kind == PD_REDUCE_MAX || kind == PD_REDUCE_MIN)
        return (vec)((ivec)(kind == PD_REDUCE_MAX ? vec_max(b, a) : vec_min(b, a)) | vec_is_nan(b));
    return kind == PD_REDUCE_PRODUCT ? a * b : a + b;
}

PD_INLINE vec vec_accumulate(pd_reduction kind, vec partial, vec x)
{
    if (kind == PD_REDUCE_SUM_SQUARES)
        return vec_fma(x, x, partial);
    return vec_merge(kind, partial, kind == PD_REDUCE_SUM_ABS ? vec_abs(x) : x);
}

/* Merges the lanes, and gives the result in each of them. */
PD_INLINE vec vec_merge_lanes(pd_reduction kind, vec x)
{
    PD_UNROLL
    for (int distance = PD_LANES / 2; distance > 0; distance /= 2)
        x = vec_merge(kind, x, vec_swap(x, distance));
    return x;
}

/* A row as whole vectors and a tail of 1 to PD_LANES floats, so that a short row stays in one register. */
typedef struct {
    size_t body, tail;
    ivec in_tail;
} vec_row;

PD_INLINE vec_row vec_row_of(size_t length)
{
    size_t body = (length - 1) / PD_LANES * PD_LANES;

    return (vec_row){body, length - body, vec_lane_numbers() < (int32_t)(length - body)};
}

PD_INLINE vec vec_load_tail(const float *x, const vec_row *row)
{
    return vec_load_part(x + row->body, row->tail);
}

/* Reduces x - shift over a row, into every lane. Subtracting a constant 0 costs nothing. */
PD_INLINE vec vec_reduce_row(pd_reduction kind, const float *x, const vec_row *row, vec shift)
{
    enum { WAYS = 4 };
    vec neutral = vec_neutral(kind);
    vec result = vec_accumulate(kind, neutral, vec_select(row->in_tail, vec_load_tail(x, row) - shift, neutral));
    size_t i = 0;

    if (row->body >= WAYS * PD_LANES) {
        vec partial[WAYS] = {result, neutral, neutral, neutral};

        for (; i + WAYS * PD_LANES <= row->body; i += WAYS * PD_LANES) {
            PD_UNROLL
            for (size_t way = 0; way < WAYS; way++)
                partial[way] = vec_accumulate(kind, partial[way], vec_load(x + i + way * PD_LANES) - shift);
        }
        result = vec_merge(kind, vec_merge(kind, partial[0], partial[1]), vec_merge(kind, partial[2], partial[3]));
    }
    for (; i < row->body; i += PD_LANES)
        result = vec_accumulate(kind, result, vec_load(x + i) - shift);
    return vec_merge_lanes(kind, result);
}

#endif
