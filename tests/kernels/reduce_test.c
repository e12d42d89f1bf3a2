/* The reducing and normalising kernels of every instruction set, against plain loops in double. */
#include <math.h>

#include "kernels/normalize.h"
#include "kernels/reduce.h"
#include "tests/kernels/tables.h"

enum { LONGEST = 150, ROWS = 3 };

static double reduce(pd_reduction kind, const float *x, size_t count, size_t step)
{
    const double neutrals[] = {0, 0, 0, 1, -INFINITY, INFINITY};
    double result = neutrals[kind];

    for (size_t i = 0; i < count; i++) {
        double term = x[i * step];
        const double results[] = {result + term, result + fabs(term), result + term * term,
                                  result * term, fmax(result, term),  fmin(result, term)};

        result = results[kind];
    }
    return result;
}

static bool is_close(double got, double want)
{
    return fabs(got - want) <= 1e-5 * (1 + fabs(want));
}

START_TEST(rows_and_columns_of_any_length_reduce)
{
    uint64_t seed = 1;

    for (size_t length = 1; length < LONGEST; length++) {
        float *x = random_floats(&seed, ROWS * length), *columns = random_floats(&seed, length), rows[ROWS];

        for (pd_reduction kind = 0; kind < PD_REDUCE_COUNT; kind++) {
            table(_i)->reduce->rows[kind](rows, x, ROWS, length, 2);
            table(_i)->reduce->boxes[kind](columns, x, &(pd_boxes){1, 0, {1, ROWS, 1}, {0, length, 0}, length, 2});
            for (size_t r = 0; r < ROWS; r++)
                expect(is_close(rows[r], 2 * reduce(kind, x + r * length, length, 1)), "row: %d, %zu", kind, length);
            for (size_t c = 0; c < length; c++)
                expect(is_close(columns[c], 2 * reduce(kind, x + c, ROWS, length)), "column: %d, %zu", kind, length);
        }
        free(x);
        free(columns);
    }
}
END_TEST

START_TEST(a_nan_anywhere_reaches_the_result)
{
    uint64_t seed = 2;

    for (size_t at = 0; at < LONGEST; at++) {
        float *x = random_floats(&seed, LONGEST), y[LONGEST];
        int64_t found;

        x[at] = NAN;
        for (pd_reduction kind = 0; kind < PD_REDUCE_COUNT; kind++) {
            table(_i)->reduce->rows[kind](&y[0], x, 1, LONGEST, 1);
            table(_i)->reduce->boxes[kind](&y[1], x, &(pd_boxes){1, 0, {1, 1, LONGEST}, {0, 0, 1}, 1, 1});
            expect(isnan(y[0]) && isnan(y[1]), "reduction %d hides a NaN at %zu", kind, at);
        }
        for (pd_softmax_kind kind = 0; kind < PD_SOFTMAX_COUNT; kind++) {
            table(_i)->normalize->softmax[kind](y, x, 1, LONGEST);
            expect(isnan(y[0]), "softmax %d hides a NaN at %zu", kind, at);
        }
        table(_i)->reduce->find_extreme(&found, x, 1, LONGEST, at & 1, at & 2);
        expect(found == (int64_t)at, "the NaN at %zu is not the extreme", at);
        free(x);
    }
}
END_TEST

START_TEST(the_first_or_last_of_equal_extremes_is_found)
{
    uint64_t seed = 3;

    for (size_t length = 1; length < LONGEST; length++) {
        float *x = random_floats(&seed, length);
        int64_t one = (int64_t)(next_random(&seed) % length), other = (int64_t)(next_random(&seed) % length), found;

        for (int choice = 0; choice < 4; choice++) {
            bool minimum = choice & 1, last = choice & 2;

            x[one] = x[other] = minimum ? -2 : 2;
            table(_i)->reduce->find_extreme(&found, x, 1, length, minimum, last);
            expect(found == ((one > other) == last ? one : other), "length %zu, choice %d", length, choice);
        }
        free(x);
    }
}
END_TEST

START_TEST(softmax_is_stable_at_any_logits)
{
    uint64_t seed = 4;

    for (size_t length = 1; length < LONGEST; length++) {
        float *x = random_floats(&seed, length), *y = random_floats(&seed, length),
              *logs = random_floats(&seed, length);
        float offset = (float)((int)(length % 3) - 1) * 1e4f, log_sum;
        double sum = 0;

        for (size_t i = 0; i < length; i++) {
            x[i] = i % 5 == 1 ? -1e9f : x[i] * 10 + offset;
            sum += exp((double)x[i] - offset);
        }
        table(_i)->normalize->softmax[PD_SOFTMAX](y, x, 1, length);
        table(_i)->normalize->softmax[PD_LOG_SOFTMAX](logs, x, 1, length);
        table(_i)->normalize->softmax[PD_LOG_SUM_EXP](&log_sum, x, 1, length);
        expect(is_close(log_sum, log(sum) + offset), "length %zu", length);
        for (size_t i = 0; i < length; i++) {
            double want = (double)x[i] - offset - log(sum);

            expect(is_close(logs[i], want) && fabs(y[i] - exp(want)) <= 1e-5 * exp(want), "%zu of %zu", i, length);
        }
        free(x);
        free(y);
        free(logs);
    }
}
END_TEST

START_TEST(rows_are_standardised_and_rescaled)
{
    uint64_t seed = 5;

    for (size_t length = 1; length < LONGEST; length++) {
        float *x = random_floats(&seed, length), *y = random_floats(&seed, length), *w = random_floats(&seed, length);
        pd_standardization how = {length, 0.1f, length % 3, length % 5 ? w : NULL, length % 7 ? x : NULL};
        double mean = how.centers ? reduce(PD_REDUCE_SUM, x, length, 1) / (double)length : 0;
        double deviation = sqrt(reduce(PD_REDUCE_SUM_SQUARES, x, length, 1) / (double)length - mean * mean + 0.1);

        table(_i)->normalize->standardize(y, x, 1, &how);
        for (size_t i = 0; i < length; i++)
            expect(is_close(y[i], (x[i] - mean) / deviation * (how.scale ? w[i] : 1) + (how.bias ? x[i] : 0)),
                   "%zu of %zu", i, length);
        free(x);
        free(y);
        free(w);
    }
}
END_TEST

START_TEST(pixels_of_any_width_are_resampled)
{
    const pd_weighted_pixel taps[] = {{2, 1}, {0, 0.25f}, {1, 0.75f}};
    uint64_t seed = 6;

    for (size_t width = 1; width < LONGEST; width++) {
        float *x = random_floats(&seed, 3 * width), *y = random_floats(&seed, 2 * width);

        table(_i)->reduce->resample(y, x, width, 2, (size_t[]){0, 1, 3}, taps);
        for (size_t c = 0; c < width; c++)
            expect(y[c] == x[2 * width + c] && is_close(y[width + c], 0.25 * x[c] + 0.75 * x[width + c]), "%zu of %zu",
                   c, width);
        free(x);
        free(y);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_table(tests, rows_and_columns_of_any_length_reduce);
    add_for_each_table(tests, a_nan_anywhere_reaches_the_result);
    add_for_each_table(tests, the_first_or_last_of_equal_extremes_is_found);
    add_for_each_table(tests, softmax_is_stable_at_any_logits);
    add_for_each_table(tests, rows_are_standardised_and_rescaled);
    add_for_each_table(tests, pixels_of_any_width_are_resampled);
}
