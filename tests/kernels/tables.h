/* Every kernel table that this CPU can run, and data to give them. Link pd_kernels_emulated and pd_kernels. */
#ifndef PD_TEST_TABLES_H
#define PD_TEST_TABLES_H

#include <stdlib.h>

#include "kernels/kernels.h"
#include "tests/support/test.h"

extern const pd_kernels pd_kernels_emulated;

enum { TABLE_COUNT = 4 };

/* A table that the CPU lacks gives way to the next narrower one. */
static inline const pd_kernels *table(int index)
{
    return index == TABLE_COUNT - 1 ? &pd_kernels_emulated : pd_kernels_pick((size_t)PD_LANES_PORTABLE << index);
}

/* Runs the test once for each table, with its index in _i. */
#define add_for_each_table(tests, test) tcase_add_loop_test(tests, test, 0, TABLE_COUNT)

/* In [-1, 1). */
static inline float random_float(uint64_t *seed)
{
    return (float)(next_random(seed) >> 40) * 0x1p-23f - 1;
}

/* With no room to spare, so that the sanitizers see any overrun. The caller frees it. */
static inline float *random_floats(uint64_t *seed, size_t count)
{
    float *values = malloc(count ? count * sizeof *values : 1);

    for (size_t i = 0; i < count; i++)
        values[i] = random_float(seed);
    return values;
}

/* Check writes to a pipe at every assertion that passes, which is too slow for each element of an array. */
#define expect(condition, ...)         \
    do {                               \
        if (!(condition))              \
            ck_abort_msg(__VA_ARGS__); \
    } while (0)

#endif
