/* Seeded choices, and the values that are likeliest to be mishandled. */
#ifndef PD_FUZZ_DICE_H
#define PD_FUZZ_DICE_H

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/util.h"

typedef struct {
    unsigned seed;
} dice;

/* From 0 to sides - 1. */
static inline size_t roll(dice *d, size_t sides)
{
    return sides > 1 ? (size_t)rand_r(&d->seed) % sides : 0;
}

static inline bool one_in(dice *d, size_t sides)
{
    return roll(d, sides) == 0;
}

#define PICK(d, array) (array)[roll(d, PD_COUNT(array))]

/* Sizes on either side of the kernels' vectors and tiles. */
static inline int64_t roll_size(dice *d)
{
    static const int64_t sizes[] = {0, 1, 1, 1,  2,  2,  2,  3,  3,  4,  4,  5,  6,
                                    7, 8, 9, 12, 15, 16, 17, 24, 32, 33, 64, 65, 130};

    return PICK(d, sizes);
}

static inline int64_t roll_integer(dice *d, int64_t old)
{
    static const int64_t edges[] = {
        255,
        256,
        1000,
        65535,
        65536,
        1 << 20,
        1 << 30,
        INT32_MAX - 1,
        INT32_MAX,
        INT32_MAX + INT64_C(1),
        INT64_C(1) << 32,
        INT64_C(1) << 40,
        INT64_C(1) << 62,
        INT64_MAX - 1,
        INT64_MAX,
    };

    switch (roll(d, 8)) {
    case 0:
        return PICK(d, edges);
    case 1:
        return one_in(d, 2) ? PICK(d, edges) : -PICK(d, edges) - (int64_t)roll(d, 2);
    case 2:
    case 3:
        return (int64_t)((uint64_t)old + roll(d, 5) - 2);
    case 4:
        return roll_size(d);
    default:
        return (int64_t)roll(d, 10) - 4;
    }
}

static inline float roll_float(dice *d)
{
    static const float edges[] = {0,    -0.0F,   1,        -1,      0.5F,     2,     1e-3F,  1e-30F,   1e-42F,    1e3F,
                                  1e6F, 0x1p31F, -0x1p31F, 0x1p63F, -0x1p63F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};

    return one_in(d, 2) ? PICK(d, edges) : ((float)roll(d, 1000) - 400) / 128;
}

#endif
