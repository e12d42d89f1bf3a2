#include "kernels/isa/parts.h"
#include "kernels/isa/vec_reduce.h"

enum { WIDE = 4 }; /* vectors of channels that are summed at once */

PD_INLINE void reduce_rows(pd_reduction kind, float *y, const float *x, size_t rows, size_t length, float scale)
{
    vec_row row = vec_row_of(length);

    for (size_t r = 0; r < rows; r++, x += length)
        y[r] = vec_reduce_row(kind, x, &row, vec_splat(0))[0] * scale;
}

/* Where the vectors that are reduced at once lie: side by side in one box, or at the same channels of several. */
typedef struct {
    size_t vectors, lanes, x_step, y_step;
} spread;

PD_INLINE void reduce_box(pd_reduction kind, float *y, const float *x, const pd_boxes *box, spread at)
{
    vec partial[WIDE];

    PD_UNROLL
    for (size_t v = 0; v < at.vectors; v++)
        partial[v] = vec_neutral(kind);
    for (size_t i = 0; i < box->sizes[0]; i++)
        for (size_t j = 0; j < box->sizes[1]; j++) {
            const float *line = x + i * box->steps[0] + j * box->steps[1];

            for (size_t k = 0; k < box->sizes[2]; k++) {
                PD_UNROLL
                for (size_t v = 0; v < at.vectors; v++)
                    partial[v] = vec_accumulate(kind, partial[v],
                                                vec_load_up_to(line + k * box->steps[2] + v * at.x_step, at.lanes));
            }
        }
    PD_UNROLL
    for (size_t v = 0; v < at.vectors; v++)
        vec_store_up_to(y + v * at.y_step, partial[v] * box->scale, at.lanes);
}

/* One vector of channels in every box. */
PD_INLINE void reduce_strip(pd_reduction kind, float *y, const float *x, const pd_boxes *box, size_t lanes)
{
    size_t b = 0;

    for (; b + WIDE <= box->count; b += WIDE)
        reduce_box(kind, y + b * box->channels, x + b * box->step, box,
                   (spread){WIDE, lanes, box->step, box->channels});
    for (; b < box->count; b++)
        reduce_box(kind, y + b * box->channels, x + b * box->step, box, (spread){1, lanes});
}

PD_INLINE void reduce_boxes(pd_reduction kind, float *y, const float *x, const pd_boxes *boxes)
{
    const pd_boxes box = *boxes; /* a copy, which no store can change */
    size_t wide = box.channels - box.channels % ((size_t)WIDE * PD_LANES), c;

    for (size_t b = 0; wide && b < box.count; b++)
        for (c = 0; c < wide; c += WIDE * PD_LANES)
            reduce_box(kind, y + b * box.channels + c, x + b * box.step + c, &box,
                       (spread){WIDE, PD_LANES, PD_LANES, PD_LANES});
    for (c = wide; c + PD_LANES <= box.channels; c += PD_LANES)
        reduce_strip(kind, y + c, x + c, &box, PD_LANES);
    if (c < box.channels)
        reduce_strip(kind, y + c, x + c, &box, box.channels % PD_LANES);
}

#define DEFINE_KERNELS(name, kind)                                                             \
    static void name##_rows(float *y, const float *x, size_t rows, size_t length, float scale) \
    {                                                                                          \
        reduce_rows(kind, y, x, rows, length, scale);                                          \
    }                                                                                          \
    static void name##_boxes(float *y, const float *x, const pd_boxes *boxes)                  \
    {                                                                                          \
        reduce_boxes(kind, y, x, boxes);                                                       \
    }

DEFINE_KERNELS(sum, PD_REDUCE_SUM)
DEFINE_KERNELS(sum_abs, PD_REDUCE_SUM_ABS)
DEFINE_KERNELS(sum_squares, PD_REDUCE_SUM_SQUARES)
DEFINE_KERNELS(product, PD_REDUCE_PRODUCT)
DEFINE_KERNELS(max, PD_REDUCE_MAX)
DEFINE_KERNELS(min, PD_REDUCE_MIN)

PD_INLINE ivec larger(ivec a, ivec b)
{
    return (ivec)vec_select(a > b, (vec)a, (vec)b);
}

/* Without a branch, since where the extreme lies is unpredictable. Complementing positions makes the first the largest.
 */
PD_INLINE int32_t find(const float *x, const vec_row *row, vec wanted, int32_t complement)
{
    const vec none = (vec)((ivec){0} + INT32_MIN);
    ivec positions = vec_lane_numbers(), best = (ivec)none;
    vec value;

    for (size_t i = 0; i < row->body; i += PD_LANES, positions += PD_LANES) {
        value = vec_load(x + i);
        best =
            larger(best, (ivec)vec_select((value == wanted) | vec_is_nan(value), (vec)(positions ^ complement), none));
    }
    value = vec_load_tail(x, row);
    best = larger(best, (ivec)vec_select(((value == wanted) | vec_is_nan(value)) & row->in_tail,
                                         (vec)(positions ^ complement), none));
    PD_UNROLL
    for (int distance = PD_LANES / 2; distance > 0; distance /= 2)
        best = larger(best, (ivec)vec_swap((vec)best, distance));
    return best[0] ^ complement;
}

static void find_extreme(int64_t *y, const float *x, size_t rows, size_t length, bool minimum, bool last)
{
    vec_row row = vec_row_of(length);

    for (size_t r = 0; r < rows; r++, x += length) {
        vec extreme = minimum ? vec_reduce_row(PD_REDUCE_MIN, x, &row, vec_splat(0))
                              : vec_reduce_row(PD_REDUCE_MAX, x, &row, vec_splat(0));

        y[r] = find(x, &row, extreme, last ? 0 : -1);
    }
}

PD_INLINE void weigh(float *y, const float *x, size_t channels, const pd_weighted_pixel *tap,
                     const pd_weighted_pixel *end, size_t vectors, size_t lanes)
{
    vec sum[WIDE] = {0};

    for (; tap < end; tap++) {
        PD_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sum[v] = vec_fma(vec_load_up_to(x + tap->pixel * channels + v * PD_LANES, lanes), vec_splat(tap->weight),
                             sum[v]);
    }
    PD_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_up_to(y + v * PD_LANES, sum[v], lanes);
}

static void resample_floats(float *y, const float *x, size_t pixels, const size_t *starts,
                            const pd_weighted_pixel *taps)
{
    for (size_t p = 0; p < pixels; p++) {
        float sum = 0;

        for (size_t t = starts[p]; t < starts[p + 1]; t++)
            sum += x[taps[t].pixel] * taps[t].weight;
        y[p] = sum;
    }
}

static void resample(float *y, const float *x, size_t channels, size_t pixels, const size_t *starts,
                     const pd_weighted_pixel *taps)
{
    if (channels == 1) {
        resample_floats(y, x, pixels, starts, taps);
        return;
    }
    for (size_t p = 0; p < pixels; p++, y += channels) {
        const pd_weighted_pixel *first = taps + starts[p], *end = taps + starts[p + 1];
        size_t c = 0;

        for (; c + WIDE * PD_LANES <= channels; c += WIDE * PD_LANES)
            weigh(y + c, x + c, channels, first, end, WIDE, PD_LANES);
        for (; c + PD_LANES <= channels; c += PD_LANES)
            weigh(y + c, x + c, channels, first, end, 1, PD_LANES);
        if (c < channels)
            weigh(y + c, x + c, channels, first, end, 1, channels % PD_LANES);
    }
}

const pd_reduce_kernels PD_PER_ISA(pd_reduce_kernels) = {
    .rows = {sum_rows, sum_abs_rows, sum_squares_rows, product_rows, max_rows, min_rows},
    .boxes = {sum_boxes, sum_abs_boxes, sum_squares_boxes, product_boxes, max_boxes, min_boxes},
    .find_extreme = find_extreme,
    .resample = resample,
};
