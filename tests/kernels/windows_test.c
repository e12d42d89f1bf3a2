/* The kernels of convolutions and recurrent cells. Their operators are tested whole in tests/engine, which cannot
 * reach the emulated table. */
#include <math.h>

#include "common/util.h"
#include "kernels/cell.h"
#include "kernels/depthwise.h"
#include "kernels/winograd.h"
#include "tests/kernels/tables.h"

enum { MAX_CHANNELS = 80, TAPS = 3 };

static void check_depthwise(const pd_kernels *kernels, size_t channels, size_t pixels, uint64_t *seed)
{
    _Alignas(PD_CACHE_LINE) float weights[1 + TAPS][MAX_CHANNELS];
    float *x = random_floats(seed, (2 * pixels + 1) * channels), *y = random_floats(seed, pixels * channels);
    float *residual = random_floats(seed, pixels * channels);
    pd_depthwise_tap taps[TAPS];

    for (size_t i = 0; i < (1 + TAPS) * MAX_CHANNELS; i++)
        weights[i / MAX_CHANNELS][i % MAX_CHANNELS] = random_float(seed);
    for (size_t tap = 0; tap < TAPS; tap++)
        taps[tap] = (pd_depthwise_tap){x + tap * channels, weights[tap]};
    kernels->depthwise(
        &(pd_depthwise_run){taps, TAPS, channels, pixels, 2 * channels, weights[TAPS], residual, y, {PD_UNARY_TANH}});
    for (size_t i = 0; i < pixels * channels; i++) {
        double sum = (double)weights[TAPS][i % channels] + residual[i];

        for (size_t tap = 0; tap < TAPS; tap++)
            sum += (double)x[(i / channels * 2 + tap) * channels + i % channels] * weights[tap][i % channels];
        expect(fabs(y[i] - tanh(sum)) < 1e-6, "%zu pixels of %zu channels are wrong at %zu", pixels, channels, i);
    }
    free(x);
    free(y);
    free(residual);
}

START_TEST(depthwise_runs_match_float64)
{
    uint64_t seed = 1;

    for (size_t channels = 1; channels <= MAX_CHANNELS; channels++)
        check_depthwise(table(_i), channels, 1 + channels % 11, &seed);
}
END_TEST

/* With one filter for each channel, the products between the transforms are element by element. */
static void check_winograd(const pd_kernels *kernels, size_t channels, size_t rows, size_t columns, uint64_t *seed)
{
    float *x = random_floats(seed, PD_WINOGRAD_POINTS * channels), *filters = random_floats(seed, 9 * channels);
    float *bias = random_floats(seed, channels), *y = random_floats(seed, rows * columns * channels);
    float points[PD_WINOGRAD_POINTS * MAX_CHANNELS], filter_points[PD_WINOGRAD_POINTS * MAX_CHANNELS];
    const float *pixels[PD_WINOGRAD_POINTS];

    for (size_t i = 0; i < PD_WINOGRAD_POINTS; i++)
        pixels[i] = x + i * channels;
    kernels->transpose(filter_points, channels, filters, PD_WINOGRAD_TAPS, channels, PD_WINOGRAD_TAPS);
    kernels->winograd_filters(filter_points, channels, channels);
    kernels->winograd_input(points, channels, pixels, channels);
    kernels->binary[PD_BINARY_MULTIPLY](points, points, 1, filter_points, 1, PD_WINOGRAD_POINTS * channels);
    kernels->winograd_output(&(pd_winograd_tile){y, NULL, bias, channels, columns * channels, rows, columns}, points,
                             channels);
    for (size_t i = 0; i < rows * columns * channels; i++) {
        const size_t channel = i % channels, column = i / channels % columns, row = i / channels / columns;
        double sum = bias[channel];

        for (size_t tap = 0; tap < 9; tap++)
            sum += (double)pixels[(row + tap / 3) * PD_WINOGRAD_INPUT + column + tap % 3][channel] *
                   filters[channel * 9 + tap];
        expect(fabs(y[i] - sum) < 2e-5, "a tile of %zu channels is wrong at %zu", channels, i);
    }
    free(x);
    free(y);
    free(filters);
    free(bias);
}

START_TEST(winograd_tiles_match_a_direct_convolution)
{
    uint64_t seed = 2;

    for (size_t channels = 1; channels <= MAX_CHANNELS; channels++)
        check_winograd(table(_i), channels, 1 + channels % 4, 1 + channels / 4 % 4, &seed);
}
END_TEST

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* in[gate] is that gate's whole input, and `last` the hidden state's part of the last gate's. */
static double next_hidden(pd_cell_kind kind, const double in[4], double last, double hidden, double memory)
{
    if (kind == PD_CELL_RNN)
        return sigmoid(in[0]);
    if (kind == PD_CELL_GRU)
        return (1 - sigmoid(in[0])) * tanh(in[2] - last + sigmoid(in[1]) * last) + sigmoid(in[0]) * hidden;
    return sigmoid(in[1]) * tanh(sigmoid(in[2]) * memory + sigmoid(in[0]) * tanh(in[3]));
}

static void check_cell(const pd_kernels *kernels, const pd_cell *cell, uint64_t *seed)
{
    const size_t units = cell->units, gates = pd_cell_gates(cell->kind);
    float *drive = random_floats(seed, gates * units), *sums = random_floats(seed, gates * units);
    float *state = random_floats(seed, 2 * units), before[2 * MAX_CHANNELS], y[MAX_CHANNELS];

    memcpy(before, state, 2 * units * sizeof *state);
    kernels->advance_cell(cell, &(pd_cell_state){state, state + units}, drive, sums, y);
    for (size_t i = 0; i < units; i++) {
        double in[4] = {0};

        for (size_t gate = 0; gate < gates; gate++)
            in[gate] = (double)drive[gate * units + i] + sums[gate * units + i];

        const double wanted = next_hidden(cell->kind, in, sums[(gates - 1) * units + i], before[i], before[units + i]);

        expect(fabs(y[i] - wanted) < 1e-6 && state[i] == y[i], "cell %d of %zu is wrong at %zu", cell->kind, units, i);
    }
    free(drive);
    free(sums);
    free(state);
}

/* A clip that is finite, though too large to matter, takes the general path. */
START_TEST(cells_match_float64)
{
    pd_cell cell = {.activations = {{PD_UNARY_SIGMOID}, {PD_UNARY_TANH}, {PD_UNARY_TANH}}};
    uint64_t seed = 3;

    for (cell.units = 1; cell.units <= MAX_CHANNELS; cell.units++) {
        cell.kind = cell.units % 3;
        cell.clip = cell.units / 3 % 2 ? INFINITY : 100;
        check_cell(table(_i), &cell, &seed);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_table(tests, depthwise_runs_match_float64);
    add_for_each_table(tests, winograd_tiles_match_a_direct_convolution);
    add_for_each_table(tests, cells_match_float64);
}
