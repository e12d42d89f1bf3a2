/* Finds the inputs that are not 0. A NaN is one of them. */
#ifndef PD_NONZERO_H
#define PD_NONZERO_H

#include "common/util.h"
#include "kernels/isa/vec.h"

/* May count a few zeros at the end. */
static inline size_t pd_count_nonzero(const float *x, size_t depth)
{
    ivec counts = {0};
    size_t k = 0;

    for (; k + PD_LANES <= depth; k += PD_LANES)
        counts -= vec_load(x + k) != 0;
    return (size_t)vec_sum(__builtin_convertvector(counts, vec)) + depth - k;
}

/* Lists them, four at a time and with no branch on the data. `picks` needs room for depth + 4. */
static inline size_t pd_pick_nonzero(const float *x, size_t depth, uint16_t *picks)
{
    typedef uint16_t four __attribute__((vector_size(8)));
    static const four set_bits[16] = {{0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
                                      {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t bit_counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    four first = {0};
    size_t count = 0;

    for (size_t k = 0; k < depth; k += PD_LANES) {
        unsigned bits = vec_nonzero_bits(vec_load_up_to(x + k, PD_MIN(depth - k, PD_LANES)));

        PD_UNROLL
        for (int lane = 0; lane < PD_LANES; lane += 4, bits >>= 4, first += 4) {
            four found = first + set_bits[bits & 15];

            memcpy(picks + count, &found, sizeof found);
            count += bit_counts[bits & 15];
        }
    }
    return count;
}

#endif
