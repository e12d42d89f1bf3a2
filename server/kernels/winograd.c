#include "kernels/winograd.h"

#include "common/util.h"

enum { TAPS = 3, BLOCK = 64 };

static void transform(double a, double b, double c, double points[PD_WINOGRAD_INPUT])
{
    points[0] = a * (1. / 4);
    points[1] = (a + b + c) * (-1. / 6);
    points[2] = (a - b + c) * (-1. / 6);
    points[3] = (a + 2 * b + 4 * c) * (1. / 24);
    points[4] = (a - 2 * b + 4 * c) * (1. / 24);
    points[5] = c;
}

static void transform_filter(const float *filter, float block[PD_WINOGRAD_POINTS][BLOCK], size_t place)
{
    double columns[TAPS][PD_WINOGRAD_INPUT], row[PD_WINOGRAD_INPUT];

    for (size_t j = 0; j < TAPS; j++)
        transform(filter[j], filter[TAPS + j], filter[2 * TAPS + j], columns[j]);
    for (size_t i = 0; i < PD_WINOGRAD_INPUT; i++) {
        transform(columns[0][i], columns[1][i], columns[2][i], row);
        for (size_t j = 0; j < PD_WINOGRAD_INPUT; j++)
            block[i * PD_WINOGRAD_INPUT + j][place] = (float)row[j];
    }
}

/* By way of a block, because planes that lie a power of two apart would evict each other from the cache. */
void pd_winograd_filters(float *points, const float *filters, size_t count)
{
    float block[PD_WINOGRAD_POINTS][BLOCK];

    for (size_t first = 0; first < count; first += BLOCK) {
        const size_t size = PD_MIN(count - first, BLOCK);

        for (size_t i = 0; i < size; i++)
            transform_filter(filters + (first + i) * TAPS * TAPS, block, i);
        for (size_t point = 0; point < PD_WINOGRAD_POINTS; point++)
            for (size_t i = 0; i < size; i++)
                points[point * count + first + i] = block[point][i];
    }
}
