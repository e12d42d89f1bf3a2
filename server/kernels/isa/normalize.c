#include "kernels/isa/parts.h"
#include "kernels/isa/vec_math.h"
#include "kernels/isa/vec_reduce.h"

enum { GROUP = 8, LONGEST_GROUPED_ROW = 512 };

/* Each stage of a row waits for the one before, so short rows go through a stage together. */
PD_INLINE size_t next_group(size_t rows, size_t length)
{
    return length <= LONGEST_GROUPED_ROW ? PD_MIN(rows, GROUP) : 1;
}

PD_INLINE vec row_max(const float *x, const vec_row *row)
{
    return vec_reduce_row(PD_REDUCE_MAX, x, row, vec_splat(0));
}

/* Gives the last vector of exp(x - max), stores the others, and adds them all up. */
PD_INLINE vec exponentiate(float *y, const float *x, const vec_row *row, vec max, vec *total)
{
    vec tail = vec_select(row->in_tail, vec_exp_negative(vec_load_tail(x, row) - max), vec_splat(0)), sum = tail;

    for (size_t i = 0; i < row->body; i += PD_LANES) {
        vec term = vec_exp_negative(vec_load(x + i) - max);

        vec_store(y + i, term);
        sum += term;
    }
    *total = sum;
    return tail;
}

static void softmax(float *y, const float *x, size_t rows, size_t length)
{
    const vec_row row = vec_row_of(length);
    vec figures[GROUP], tails[GROUP];

    for (size_t count; rows > 0; rows -= count, x += count * length) {
        count = next_group(rows, length);
        for (size_t r = 0; r < count; r++)
            figures[r] = row_max(x + r * length, &row);
        for (size_t r = 0; r < count; r++)
            tails[r] = exponentiate(y + r * length, x + r * length, &row, figures[r], &figures[r]);
        for (size_t r = 0; r < count; r++)
            figures[r] = 1 / vec_merge_lanes(PD_REDUCE_SUM, figures[r]);
        for (size_t r = 0; r < count; r++, y += length) {
            for (size_t i = 0; i < row.body; i += PD_LANES)
                vec_store(y + i, vec_load(y + i) * figures[r]);
            vec_store_up_to(y + row.body, tails[r] * figures[r], row.tail);
        }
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
        scale = vec_load_up_to(how->scale + at, lanes);
    if (how->bias)
        bias = vec_load_up_to(how->bias + at, lanes);
    return vec_fma(standard, scale, bias);
}

PD_INLINE void rescale_row(float *y, const float *x, const vec_row *row, float mean, float factor,
                           const pd_standardization *how)
{
    for (size_t i = 0; i < row->body; i += PD_LANES)
        vec_store(y + i, rescale((vec_load(x + i) - mean) * factor, how, i, PD_LANES));
    vec_store_up_to(y + row->body, rescale((vec_load_tail(x, row) - mean) * factor, how, row->body, row->tail),
                    row->tail);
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
    const vec_row row = vec_row_of(how.length);
    const float length = (float)how.length;
    float means[GROUP], factors[GROUP];

    for (size_t count; rows > 0; rows -= count) {
        count = next_group(rows, how.length);
        for (size_t r = 0; r < count; r++)
            means[r] = how.centers ? row_mean(x + r * how.length, &row, length) : 0;
        for (size_t r = 0; r < count; r++) {
            vec squares = vec_reduce_row(PD_REDUCE_SUM_SQUARES, x + r * how.length, &row, vec_splat(means[r]));

            factors[r] = 1 / sqrtf(squares[0] / length + how.epsilon);
        }
        for (size_t r = 0; r < count; r++, x += how.length, y += how.length)
            rescale_row(y, x, &row, means[r], factors[r], &how);
    }
}

const pd_normalize_kernels PD_PER_ISA(pd_normalize_kernels) = {
    .softmax = {softmax, log_softmax, log_sum_exp},
    .standardize = standardize,
};
