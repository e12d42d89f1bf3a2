#include "kernels/product.h"

#include <math.h>

#include "common/util.h"
#include "kernels/blas.h"
#include "tests/kernels/tables.h"

typedef struct {
    size_t rows, depth, columns;
    bool is_gathered, is_transposed, has_zeros, has_residual, needs_blas;
    size_t planned_rows;
    pd_unary activation;
} recipe;

typedef struct {
    recipe spec;
    const pd_kernels *kernels;
    float *x, *weights, *bias, *residual, *y;
    uint32_t *offsets;
    void *packed;
    pd_product product;
} layer;

static int64_t budget;
static size_t pauses;

static void count_pause(void *context)
{
    budget = 20000;
    pauses++;
}

static void pack(layer *test)
{
    const recipe *spec = &test->spec;
    const pd_matrix_source source = {test->weights, spec->is_transposed ? 1 : spec->columns,
                                     spec->is_transposed ? spec->depth : 1, test->bias};

    pd_matrix_pack(test->kernels, &test->product.matrix, test->packed, &source);
    pd_matrix_settle(&test->product.matrix, test->packed);
    pd_matrix_attach(&test->product.matrix, test->packed);
}

/* A gathered row is read in runs, last run first. */
static layer make_layer(const pd_kernels *kernels, recipe spec, uint64_t *seed)
{
    const pd_matrix_use use = {spec.planned_rows, spec.is_gathered, spec.needs_blas};
    const size_t run = spec.depth % 2 ? 1 : spec.depth / 2;
    layer test = {spec, kernels};

    test.x = random_floats(seed, spec.rows * spec.depth);
    test.weights = random_floats(seed, spec.depth * spec.columns);
    test.bias = random_floats(seed, spec.columns);
    test.residual = spec.has_residual ? random_floats(seed, spec.rows * spec.columns) : NULL;
    test.y = random_floats(seed, spec.rows * spec.columns);
    test.offsets = spec.is_gathered ? calloc(spec.depth + 1, sizeof *test.offsets) : NULL;
    for (size_t k = 0; spec.is_gathered && k < spec.depth; k++)
        test.offsets[k] = spec.depth - (k / run + 1) * run + k % run;
    for (size_t i = 0; spec.has_zeros && i < spec.rows * spec.depth; i++)
        test.x[i] = fmaxf(test.x[i] - 0.4f, 0);
    test.product = (pd_product){pd_matrix_plan(kernels, spec.depth, spec.columns, use),
                                {spec.activation},
                                spec.depth,
                                spec.columns,
                                test.offsets,
                                run};
    test.packed = aligned_alloc(PD_CACHE_LINE, pd_matrix_size(&test.product.matrix));
    pack(&test);
    return test;
}

static void free_layer(layer *test)
{
    void *parts[] = {test->x, test->weights, test->bias, test->residual, test->y, test->offsets, test->packed};

    for (size_t i = 0; i < PD_COUNT(parts); i++)
        free(parts[i]);
}

static void multiply(const layer *test, size_t first, size_t rows, float *y)
{
    void *scratch = malloc(pd_product_scratch_size(&test->product) + 1);
    const float *residual = test->residual ? test->residual + first * test->spec.columns : NULL;

    pd_multiply(test->kernels, &test->product,
                &(pd_operands){test->x + first * test->spec.depth, residual, y, rows, scratch, {&budget, count_pause}});
    free(scratch);
}

static double reference(const layer *test, size_t row, size_t column)
{
    const recipe *spec = &test->spec;
    double sum = (double)test->bias[column] + (test->residual ? test->residual[row * spec->columns + column] : 0);

    for (size_t k = 0; k < spec->depth; k++)
        sum += (double)test->x[row * spec->depth + (test->offsets ? test->offsets[k] : k)] *
               test->weights[spec->is_transposed ? column * spec->depth + k : k * spec->columns + column];
    return spec->activation == PD_UNARY_RELU ? fmax(sum, 0) : spec->activation == PD_UNARY_TANH ? tanh(sum) : sum;
}

/* One side is long, in turn, so that every kind of block is crossed while the whole stays small. */
static recipe random_recipe(uint64_t *seed, size_t turn)
{
    static const size_t limits[][3] = {{14, 70, 70}, {120, 40, 20}, {8, 1300, 26}, {8, 70, 300}, {60, 300, 140}};
    static const pd_unary activations[] = {PD_UNARY_IDENTITY, PD_UNARY_RELU, PD_UNARY_TANH};
    const size_t *limit = limits[turn % PD_COUNT(limits)];
    const uint64_t bits = next_random(seed);
    recipe spec = {.is_gathered = bits % 4 == 0,
                   .is_transposed = bits & 4,
                   .has_zeros = bits & 8,
                   .has_residual = bits & 16,
                   .planned_rows = bits & 96 ? 1 : 100,
                   .activation = activations[turn % PD_COUNT(activations)]};

    spec.rows = 1 + next_random(seed) % limit[0];
    spec.depth = turn == 0 ? 0 : 1 + next_random(seed) % limit[1];
    spec.columns = 1 + next_random(seed) % limit[2];
    return spec;
}

static void check_against_reference(const pd_kernels *kernels, recipe spec, uint64_t *seed)
{
    layer test = make_layer(kernels, spec, seed);

    multiply(&test, 0, spec.rows, test.y);
    for (size_t i = 0; i < spec.rows * spec.columns; i++)
        expect(fabs(test.y[i] - reference(&test, i / spec.columns, i % spec.columns)) < 1e-7 * (double)(spec.depth + 9),
               "%s: %zu x %zu x %zu is wrong at %zu", kernels->name, spec.rows, spec.depth, spec.columns, i);
    free_layer(&test);
}

START_TEST(products_match_float64)
{
    uint64_t seed = 1;

    for (size_t turn = 0; turn < 150; turn++)
        check_against_reference(table(_i), random_recipe(&seed, turn), &seed);
    for (size_t rows = 1; rows < 8; rows++)
        check_against_reference(table(_i), (recipe){rows, 1100, 270, .has_zeros = rows % 2, .planned_rows = 1}, &seed);
}
END_TEST

START_TEST(every_shape_of_tile_matches_float64)
{
    const pd_kernels *kernels = table(_i);
    uint64_t seed = 7;

    for (size_t rows = 1; rows <= PD_TILE_ROWS; rows++)
        for (size_t vectors = 1; vectors <= PD_PANEL_VECTORS; vectors++)
            check_against_reference(kernels, (recipe){rows, 5, vectors * kernels->lanes - 1, .planned_rows = 1}, &seed);
}
END_TEST

START_TEST(a_large_matrix_gives_the_same_bits_forwards_and_backwards)
{
    uint64_t seed = 8;

    for (size_t rows = 1; rows <= PD_TILE_ROWS; rows++) {
        layer test = make_layer(table(_i), (recipe){rows, 330, 307, .planned_rows = 1}, &seed);
        const size_t count = rows * test.spec.columns;
        float *again = random_floats(&seed, count);

        multiply(&test, 0, rows, test.y);
        multiply(&test, 0, rows, again);
        expect(memcmp((void *)again, test.y, count * sizeof *again) == 0, "%s: %zu rows differ the second time",
               test.kernels->name, rows);
        free(again);
        free_layer(&test);
    }
}
END_TEST

START_TEST(products_through_openblas_match_float64)
{
    uint64_t seed = 2;
    pd_error err;

    assert_ok(pd_blas_start(&err), err);
    for (size_t turn = 0; turn < 60; turn++) {
        recipe spec = random_recipe(&seed, turn);

        spec.needs_blas = true;
        check_against_reference(table(0), spec, &seed);
    }
    check_against_reference(table(0), (recipe){600, 9, 5, .is_gathered = true, .needs_blas = true}, &seed);
}
END_TEST

static void check_rows_alone(const layer *test)
{
    const recipe *spec = &test->spec;
    float *alone = calloc(spec->columns, sizeof *alone);

    multiply(test, 0, spec->rows, test->y);
    for (size_t row = 0; row < spec->rows; row++) {
        multiply(test, row, 1, alone);
        expect(memcmp((void *)alone, test->y + row * spec->columns, spec->columns * sizeof *alone) == 0,
               "%s: row %zu of %zu x %zu x %zu differs alone", test->kernels->name, row, spec->rows, spec->depth,
               spec->columns);
    }
    free(alone);
}

START_TEST(a_row_gives_the_same_bits_alone_and_in_a_batch)
{
    uint64_t seed = 3;

    for (size_t turn = 0; turn <= 100; turn++) {
        const recipe large = {7, 600, 301, .has_zeros = true, .planned_rows = 1};
        layer test = make_layer(table(_i), turn < 100 ? random_recipe(&seed, turn) : large, &seed);

        check_rows_alone(&test);
        free_layer(&test);
    }
}
END_TEST

START_TEST(skipping_zeros_does_not_change_the_sign_of_a_zero)
{
    uint64_t seed = 4;
    layer test = make_layer(table(_i), (recipe){2, 64, 64, .planned_rows = 1}, &seed);

    memset(test.x, 0, sizeof(float[2][64]));
    test.x[64] = 1;
    for (size_t i = 0; i < 64; i++)
        test.bias[i] = -0.f;
    pack(&test);
    check_rows_alone(&test);
    free_layer(&test);
}
END_TEST

START_TEST(nan_reaches_its_own_row_and_no_other)
{
    uint64_t seed = 5;

    for (size_t turn = 1; turn < 40; turn++) {
        layer test = make_layer(table(_i), random_recipe(&seed, turn), &seed);
        const size_t columns = test.spec.columns, at = next_random(&seed) % (test.spec.rows * test.spec.depth);

        test.x[at] = NAN;
        multiply(&test, 0, test.spec.rows, test.y);
        multiply(&test, at / test.spec.depth, 1, test.bias);
        for (size_t i = 0; i < test.spec.rows * columns; i++)
            expect(!isnan(test.y[i]) == (i / columns != at / test.spec.depth) && isnan(test.bias[i % columns]),
                   "turn %zu is wrong at %zu", turn, i);
        free_layer(&test);
    }
}
END_TEST

START_TEST(zero_times_an_infinite_weight_is_nan)
{
    uint64_t seed = 6;
    layer test = make_layer(table(_i), (recipe){1, 100, 64, .has_zeros = true}, &seed);

    test.x[0] = 0;
    test.weights[0] = INFINITY;
    pack(&test);
    multiply(&test, 0, 1, test.y);
    ck_assert_float_nan(test.y[0]);
    ck_assert_float_finite(test.y[1]);
    free_layer(&test);
}
END_TEST

START_TEST(a_long_product_pauses_as_it_goes)
{
    uint64_t seed = 7;
    layer test = make_layer(table(_i), (recipe){100, 300, 400}, &seed);

    pauses = 0;
    multiply(&test, 0, 100, test.y);
    ck_assert_uint_ge(pauses, 4);
    free_layer(&test);
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_table(tests, products_match_float64);
    add_for_each_table(tests, every_shape_of_tile_matches_float64);
    add_for_each_table(tests, a_large_matrix_gives_the_same_bits_forwards_and_backwards);
    tcase_add_test(tests, products_through_openblas_match_float64);
    add_for_each_table(tests, a_row_gives_the_same_bits_alone_and_in_a_batch);
    add_for_each_table(tests, skipping_zeros_does_not_change_the_sign_of_a_zero);
    add_for_each_table(tests, nan_reaches_its_own_row_and_no_other);
    add_for_each_table(tests, zero_times_an_infinite_weight_is_nan);
    add_for_each_table(tests, a_long_product_pauses_as_it_goes);
}
