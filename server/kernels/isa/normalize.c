#include "kernels/isa/parts.h"
#include "kernels/isa/vec_math.h"
#include "kernels/isa/vec_reduce.h"

PD_INLINE vec row_max(const float *x, const vec_row *row)
{
    return vec_reduce_row(PD_REDUCE_MAX, x, row, vec_splat(0));
}

static void softmax(float *y, const float *x, size_t rows, size_t length)
{
    vec_row row = vec_row_of(length);

    for (size_t r = 0; r < rows; r++, x += length, y += length) {
        vec max = row_max(x, &row);
        vec tail = vec_select(row.in_tail, vec_exp_negative(vec_load_tail(x, &row) - max), vec_splat(0)), sum = tail;

        for (size_t i = 0; i < row.body; i += PD_LANES) {
            vec term = vec_exp_negative(vec_load(x + i) - max);

            vec_store(y + i, term);
            sum += term;
        }

        vec scale = 1 / vec_merge_lanes(PD_REDUCE_SUM, sum);

        for (size_t i = 0; i < row.body; i += PD_LANES)
            vec_store(y + i, vec_load(y + i) * scale);
        vec_store_part(y + row.body, tail * scale, row.tail);
    }
}

/* log(sum(exp(x - max))). The maximum's own 1 stays out of the sum, or a log-probability near 0 would round to 0. */
PD_INLINE float log_total(const float *x, const vec_row *row, vec max)
{
    vec gap = vec_select(row->in_tail, vec_load_tail(x, row) - max, vec_splat(-INFINITY));
    vec maxima = {0}, others = {0};

    for (size_t i = 0;; i += PD_LANES) {
        maxima += vec_select(gap == 0, vec_splat(1), vec_splat(0));
        others += vec_select(gap == 0, vec_splat(0), vec_exp_negative(gap));
        if (i == row->body)
            break;
        gap = vec_load(x + i) - max;
    }

    float excess = vec_sum(maxima) - 1 + vec_sum(others);

    return excess > 1 ? logf(1 + excess) : vec_log1p_unit(vec_splat(excess))[0];
}

static void log_softmax(float *y, const float *x, size_t rows, size_t length)
{
    vec_row row = vec_row_of(length);

    for (size_t r = 0; r < rows; r++, x += length, y += length) {
        vec max = row_max(x, &row);
        float log_sum = log_total(x, &row, max);

        for (size_t i = 0; i < row.body; i += PD_LANES)
            vec_store(y + i, vec_load(x + i) - max - log_sum);
        vec_store_part(y + row.body, vec_load_tail(x, &row) - max - log_sum, row.tail);
    }
}

static void log_sum_exp(float *y, const float *x, size_t rows, size_t length)
{
    vec_row row = vec_row_of(length);

    for (size_t r = 0; r < rows; r++, x += length) {
        vec max = row_max(x, &row);

        y[r] = isinf(max[0]) ? max[0] : max[0] + log_total(x, &row, max);
    }
}

PD_INLINE vec rescale(vec standard, const pd_standardization *how, size_t at, size_t lanes)
{
    vec scale = vec_splat(1), bias = vec_splat(-0.0f);

    if (how->scale)
        scale = lanes == PD_LANES ? vec_load(how->scale + at) : vec_load_part(how->scale + at, lanes);
    if (how->bias)
        bias = lanes == PD_LANES ? vec_load(how->bias + at) : vec_load_part(how->bias + at, lanes);
    return vec_fma(standard, scale, bias);
}

/* Measured from the first element, so that it is exact for a constant row, whose error epsilon would magnify. */
PD_INLINE float row_mean(const float *x, const vec_row *row, float length)
{
    return x[0] + vec_reduce_row(PD_REDUCE_SUM, x, row, vec_splat(x[0]))[0] / length;
}

/* The variance takes a pass of its own: E[x^2] - E[x]^2 loses every digit when the mean is large. */
static void standardize(float *y, const float *x, size_t rows, const pd_standardization *shared)
{
    const pd_standardization how = *shared; /* a copy, which no store can change */
    vec_row row = vec_row_of(how.length);
    float length = (float)how.length;

    for (size_t r = 0; r < rows; r++, x += how.length, y += how.length) {
        vec mean = vec_splat(how.centers ? row_mean(x, &row, length) : 0);
        float factor = 1 / sqrtf(vec_reduce_row(PD_REDUCE_SUM_SQUARES, x, &row, mean)[0] / length + how.epsilon);

        for (size_t i = 0; i < row.body; i += PD_LANES)
            vec_store(y + i, rescale((vec_load(x + i) - mean) * factor, &how, i, PD_LANES));
        vec_store_part(y + row.body, rescale((vec_load_tail(x, &row) - mean) * factor, &how, row.body, row.tail),
                       row.tail);
    }
}

const pd_normalize_kernels PD_PER_ISA(pd_normalize_kernels) = {
    .softmax = {softmax, log_softmax, log_sum_exp},
    .standardize = standardize,
};
