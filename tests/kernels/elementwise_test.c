#include <float.h>
#include <math.h>

#include "common/util.h"
#include "tests/kernels/tables.h"

static const float alpha = 0.75f, beta = 1.5f;
static const float extremes[] = {0,     -0.f,  1e-30f, -1e-30f, 88.7f,    88.8f,    -87,       -104, 1e9f,
                                 -1e9f, 1e25f, -1e25f, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};

static double clip(double x, double low, double high)
{
    return fmin(fmax(x, low), high);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double softplus(double x)
{
    return x > 50 ? x : log1p(exp(x));
}

static double gated(double x, double gate)
{
    return gate == 0 ? 0 : x * gate;
}

static double unary_reference(pd_unary kind, double x)
{
    const double elu = x < 0 ? alpha * expm1(x) : x;
    const double values[PD_UNARY_COUNT] = {
        [PD_UNARY_IDENTITY] = x,
        [PD_UNARY_RELU] = fmax(x, 0),
        [PD_UNARY_CLIP] = clip(x, alpha, beta),
        [PD_UNARY_LEAKY_RELU] = x < 0 ? alpha * x : x,
        [PD_UNARY_THRESHOLDED_RELU] = x > alpha ? x : 0,
        [PD_UNARY_ELU] = elu,
        [PD_UNARY_SELU] = beta * elu,
        [PD_UNARY_CELU] = x < 0 ? alpha * expm1(x / alpha) : x,
        [PD_UNARY_TANH] = tanh(x),
        [PD_UNARY_SCALED_TANH] = alpha * tanh(beta * x),
        [PD_UNARY_SIGMOID] = sigmoid(x),
        [PD_UNARY_SILU] = gated(x, sigmoid(x)),
        [PD_UNARY_SWISH] = gated(x, sigmoid(alpha * x)),
        [PD_UNARY_GELU] = gated(x, erfc(-x * M_SQRT1_2) / 2),
        [PD_UNARY_GELU_TANH] = gated(x, sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))),
        [PD_UNARY_SOFTPLUS] = softplus(x),
        [PD_UNARY_SOFTSIGN] = isinf(x) ? copysign(1, x) : x / (1 + fabs(x)),
        [PD_UNARY_MISH] = gated(x, tanh(softplus(x))),
        [PD_UNARY_HARD_SIGMOID] = clip(alpha * x + beta, 0, 1),
        [PD_UNARY_HARD_SWISH] = gated(x, clip(x / 6 + 0.5, 0, 1)),
        [PD_UNARY_AFFINE] = alpha * x + beta,
        [PD_UNARY_EXP] = exp(x),
        [PD_UNARY_LOG] = log(x),
        [PD_UNARY_ERF] = erf(x),
        [PD_UNARY_SIN] = sin(x),
        [PD_UNARY_COS] = cos(x),
        [PD_UNARY_POWER] = pow(x, alpha),
        [PD_UNARY_SQRT] = sqrt(x),
        [PD_UNARY_SQUARE] = x * x,
        [PD_UNARY_RECIPROCAL] = 1 / x,
        [PD_UNARY_NEGATE] = -x,
        [PD_UNARY_ABS] = fabs(x),
    };

    return isnan(x) ? x : values[kind];
}

/* Whether it is within `slack`, on top of 4 parts in 2^23. Results near the denormals may be 0. */
static bool is_close(float got, double wanted, double slack)
{
    if (!isfinite((float)wanted))
        return isnan(wanted) ? isnan(got) : got == (float)wanted;
    return fabs(got - wanted) <= 4 * FLT_EPSILON * fabs(wanted) + slack + 1e-35;
}

/* Where a function is steep, rounding an intermediate result acts like moving x by a unit or so. */
static double steepness(pd_unary kind, float x)
{
    if (fabsf(x) > 200 || !isfinite(x))
        return 0;

    const double change = fabs(unary_reference(kind, x * (1. + FLT_EPSILON)) - unary_reference(kind, x));

    return kind != PD_UNARY_EXP && isfinite(change) ? change : 0;
}

START_TEST(unary_functions_are_accurate_from_tiny_to_infinite_inputs)
{
    enum { COUNT = 1501 };
    float x[COUNT], y[COUNT];
    uint64_t seed = 1;

    for (size_t i = 0; i < COUNT; i++)
        x[i] = i < PD_COUNT(extremes) ? extremes[i] : ldexpf(random_float(&seed), i % 2 ? 4 : 7 - (int)(i / 2 % 30));
    for (pd_unary kind = 0; kind < PD_UNARY_COUNT; kind++) {
        table(_i)->unary[kind](y, x, COUNT, alpha, beta);
        for (size_t i = 0; i < COUNT; i++)
            expect(is_close(y[i], unary_reference(kind, x[i]), steepness(kind, x[i])),
                   "%s: function %d of %.9g is %.9g, expected %.9g", table(_i)->name, kind, x[i], y[i],
                   unary_reference(kind, x[i]));
    }
}
END_TEST

START_TEST(saturating_functions_reach_their_limits_exactly)
{
    const float x[] = {-INFINITY, -1e9f, -200, 20, 1e9f, INFINITY};
    const float signs[] = {-1, -1, -1, 1, 1, 1}, steps[] = {0, 0, 0, 1, 1, 1};
    float y[PD_COUNT(x)];

    pd_activate(table(_i), &(pd_activation){PD_UNARY_TANH}, y, x, PD_COUNT(x));
    ck_assert_mem_eq(y, signs, sizeof y);
    pd_activate(table(_i), &(pd_activation){PD_UNARY_ERF}, y, x, PD_COUNT(x));
    ck_assert_mem_eq(y, signs, sizeof y);
    pd_activate(table(_i), &(pd_activation){PD_UNARY_SIGMOID}, y, x, PD_COUNT(x));
    ck_assert_mem_eq(y, steps, sizeof y);
}
END_TEST

START_TEST(an_element_gives_the_same_bits_at_any_position)
{
    enum { COUNT = 53 };
    uint64_t seed = 2;
    float *x = random_floats(&seed, COUNT), y[COUNT], alone;

    x[20] = NAN;
    for (pd_unary kind = 0; kind < PD_UNARY_COUNT; kind++) {
        table(_i)->unary[kind](y, x, COUNT, alpha, beta);
        for (size_t i = 0; i < COUNT; i++) {
            table(_i)->unary[kind](&alone, x + i, 1, alpha, beta);
            expect(alone == y[i] || (isnan(alone) && isnan(y[i])), "function %d differs at %zu", kind, i);
        }
    }
    free(x);
}
END_TEST

static double binary_reference(pd_binary kind, double a, double b)
{
    const double values[PD_BINARY_COUNT] = {
        [PD_BINARY_ADD] = a + b,
        [PD_BINARY_SUBTRACT] = a - b,
        [PD_BINARY_MULTIPLY] = a * b,
        [PD_BINARY_DIVIDE] = a / b,
        [PD_BINARY_MIN] = isnan(a + b) ? NAN : fmin(a, b),
        [PD_BINARY_MAX] = isnan(a + b) ? NAN : fmax(a, b),
        [PD_BINARY_PRELU] = a < 0 ? a * b : a,
        [PD_BINARY_POWER] = pow(a, b),
    };

    return values[kind];
}

START_TEST(binary_functions_take_a_vector_or_a_scalar_on_either_side)
{
    enum { COUNT = 37 };
    uint64_t seed = 3;
    float *a = random_floats(&seed, COUNT), *b = random_floats(&seed, COUNT), y[COUNT];

    a[3] = b[5] = a[35] = b[36] = NAN;
    for (pd_binary kind = 0; kind < PD_BINARY_COUNT; kind++)
        for (size_t steps = 0; steps < 4; steps++) {
            table(_i)->binary[kind](y, a, steps % 2, b, steps / 2, COUNT);
            for (size_t i = 0; i < COUNT; i++)
                expect(is_close(y[i], binary_reference(kind, a[i * (steps % 2)], b[i * (steps / 2)]), 0),
                       "function %d is wrong at %zu", kind, i);
        }
    free(a);
    free(b);
}
END_TEST

START_TEST(binary_functions_take_rows_that_lie_anywhere)
{
    enum { ROWS = 5, WIDTH = 19, APART = 23 };
    uint64_t seed = 5;
    float *a = random_floats(&seed, ROWS * APART), *b = random_floats(&seed, WIDTH), y[ROWS * WIDTH];

    for (pd_binary kind = 0; kind < PD_BINARY_COUNT; kind++)
        for (size_t steps = 0; steps < 4; steps++) {
            table(_i)->binary_rows[kind](y, (pd_binary_operand[]){{a, steps % 2, APART}, {b, steps / 2, 0}}, WIDTH,
                                         ROWS);
            for (size_t i = 0; i < PD_COUNT(y); i++) {
                const float left = a[i / WIDTH * APART + i % WIDTH * (steps % 2)], right = b[i % WIDTH * (steps / 2)];

                expect(is_close(y[i], binary_reference(kind, left, right), 0), "function %d is wrong at %zu", kind, i);
            }
        }
    free(a);
    free(b);
}
END_TEST

START_TEST(transposes_every_size)
{
    uint64_t seed = 4;

    for (size_t rows = 1; rows < 40; rows += 3)
        for (size_t columns = 1; columns < 40; columns += 5) {
            float *x = random_floats(&seed, rows * columns), *y = random_floats(&seed, rows * columns);

            table(_i)->transpose(y, rows, x, columns, rows, columns);
            for (size_t i = 0; i < rows * columns; i++)
                expect(y[i % columns * rows + i / columns] == x[i], "%zu by %zu is wrong at %zu", rows, columns, i);
            free(x);
            free(y);
        }
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_table(tests, unary_functions_are_accurate_from_tiny_to_infinite_inputs);
    add_for_each_table(tests, saturating_functions_reach_their_limits_exactly);
    add_for_each_table(tests, an_element_gives_the_same_bits_at_any_position);
    add_for_each_table(tests, binary_functions_take_a_vector_or_a_scalar_on_either_side);
    add_for_each_table(tests, binary_functions_take_rows_that_lie_anywhere);
    add_for_each_table(tests, transposes_every_size);
}
