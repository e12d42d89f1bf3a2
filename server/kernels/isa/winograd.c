/* The transforms of winograd.h, a vector of channels at a time: down the columns, then along the rows. */
#include "kernels/winograd.h"

#include "common/util.h"
#include "kernels/isa/bounds.h"
#include "kernels/isa/parts.h"

enum { IN = PD_WINOGRAD_INPUT, OUT = PD_WINOGRAD_OUTPUT, SIDE = 3 };

/* Filters are transformed only once, so they can afford to be rounded only once. */
typedef double wide_vec __attribute__((vector_size(PD_LANES * sizeof(double))));

PD_INLINE void taps_to_points(const wide_vec g[SIDE], wide_vec *points, size_t step)
{
    const wide_vec even = g[0] + g[2], far_even = g[0] + 4 * g[2];

    points[0] = g[0] * (1. / 4);
    points[step] = (even + g[1]) * (-1. / 6);
    points[2 * step] = (even - g[1]) * (-1. / 6);
    points[3 * step] = (far_even + 2 * g[1]) * (1. / 24);
    points[4 * step] = (far_even - 2 * g[1]) * (1. / 24);
    points[5 * step] = g[2];
}

PD_INLINE void transform_filters(float *points, size_t plane, size_t lanes)
{
    wide_vec half[IN * SIDE], line[IN];

    for (size_t j = 0; j < SIDE; j++) {
        PD_UNROLL
        for (size_t i = 0; i < SIDE; i++)
            line[i] = __builtin_convertvector(vec_load_up_to(points + (i * SIDE + j) * plane, lanes), wide_vec);
        taps_to_points(line, half + j, SIDE);
    }
    for (size_t i = 0; i < IN; i++) {
        taps_to_points(half + i * SIDE, line, 1);
        PD_UNROLL
        for (size_t j = 0; j < IN; j++, points += plane)
            vec_store_up_to(points, __builtin_convertvector(line[j], vec), lanes);
    }
}

void PD_PER_ISA(pd_winograd_filters)(float *points, size_t plane, size_t count)
{
    for (size_t first = 0; first < count; first += PD_LANES)
        transform_filters(points + first, plane, PD_MIN(count - first, (size_t)PD_LANES));
}

PD_INLINE vec add_scaled(vec a, float factor, vec b)
{
    return vec_fma(vec_splat(factor), b, a);
}

PD_INLINE void to_points(const vec d[IN], vec *points, size_t step)
{
    const vec even = add_scaled(d[4], -4, d[2]), odd = add_scaled(d[3], -4, d[1]);
    const vec far_even = d[4] - d[2], far_odd = d[3] - d[1];

    points[0] = add_scaled(far_even, 4, d[0] - d[2]);
    points[step] = even + odd;
    points[2 * step] = even - odd;
    points[3 * step] = add_scaled(far_even, 2, far_odd);
    points[4 * step] = add_scaled(far_even, -2, far_odd);
    points[5 * step] = add_scaled(d[5] - d[3], -4, far_odd);
}

PD_INLINE void from_points(const vec m[IN], vec *y, size_t step)
{
    const vec near_sum = m[1] + m[2], near_difference = m[1] - m[2];
    const vec far_sum = m[3] + m[4], far_difference = m[3] - m[4];

    y[0] = m[0] + near_sum + far_sum;
    y[step] = add_scaled(near_difference, 2, far_difference);
    y[2 * step] = add_scaled(near_sum, 4, far_sum);
    y[3 * step] = add_scaled(near_difference, 8, far_difference) + m[5];
}

PD_INLINE void transform_input(float *points, size_t plane, const float *const pixels[], size_t channel, size_t lanes)
{
    vec half[IN * IN], line[IN];

    for (size_t j = 0; j < IN; j++) {
        PD_UNROLL
        for (size_t i = 0; i < IN; i++)
            line[i] = vec_load_up_to(pixels[i * IN + j] + channel, lanes);
        to_points(line, half + j, IN);
    }
    for (size_t i = 0; i < IN; i++) {
        to_points(half + i * IN, line, 1);
        PD_UNROLL
        for (size_t j = 0; j < IN; j++, points += plane)
            vec_store_up_to(points + channel, line[j], lanes);
    }
}

void PD_PER_ISA(pd_winograd_input)(float *points, size_t plane, const float *const pixels[], size_t channels)
{
    size_t channel = 0;

    for (; channel + PD_LANES <= channels; channel += PD_LANES)
        transform_input(points, plane, pixels, channel, PD_LANES);
    if (channel < channels)
        transform_input(points, plane, pixels, channel, channels - channel);
}

PD_INLINE void transform_output(const pd_winograd_tile *tile, pd_bounds bounds, const float *points, size_t plane,
                                size_t channel, size_t lanes)
{
    const vec bias = vec_load_up_to(tile->bias + channel, lanes);
    vec half[OUT * IN], line[IN];

    for (size_t j = 0; j < IN; j++) {
        PD_UNROLL
        for (size_t i = 0; i < IN; i++)
            line[i] = vec_load_up_to(points + (i * IN + j) * plane + channel, lanes);
        from_points(line, half + j, IN);
    }
    for (size_t i = 0; i < tile->rows; i++) {
        from_points(half + i * IN, line, 1);
        PD_UNROLL
        for (size_t j = 0; j < OUT; j++)
            if (j < tile->columns) {
                const size_t at = i * tile->line_stride + j * tile->channels + channel;
                vec sum = line[j] + bias;

                if (tile->residual)
                    sum += vec_load_up_to(tile->residual + at, lanes);
                vec_store_up_to(tile->y + at, vec_clamp(sum, bounds.low, bounds.high), lanes);
            }
    }
}

void PD_PER_ISA(pd_winograd_output)(const pd_winograd_tile *shared, const float *points, size_t plane)
{
    const pd_winograd_tile tile = *shared; /* a copy, which the stores cannot alias */
    const pd_bounds bounds = pd_bounds_of(&tile.activation);
    size_t channel = 0;

    for (; channel + PD_LANES <= tile.channels; channel += PD_LANES)
        transform_output(&tile, bounds, points, plane, channel, PD_LANES);
    if (channel < tile.channels)
        transform_output(&tile, bounds, points, plane, channel, tile.channels - channel);
    if (pd_is_clamp(&tile.activation))
        return;
    for (float *y = tile.y; y < tile.y + tile.rows * tile.line_stride; y += tile.line_stride)
        pd_activate(&PD_PER_ISA(pd_kernels), &tile.activation, y, y, tile.columns * tile.channels);
}
