/* Random bits that depend only on a seed and a position, so that a run can be repeated. */
#ifndef LOAD_RANDOM_H
#define LOAD_RANDOM_H

#include <Random123/philox.h>

/* Streams are independent of each other. */
static inline uint64_t load_random_bits(uint64_t seed, uint64_t stream, uint64_t position)
{
    const philox2x64_ctr_t counter = {{stream, position}};
    const philox2x64_key_t key = {{seed}};

    return philox2x64(counter, key).v[0];
}

/* Uniform between 0 and 1, and never either. */
static inline double load_random_fraction(uint64_t bits)
{
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

#endif
