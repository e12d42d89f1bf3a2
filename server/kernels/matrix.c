#include "kernels/matrix.h"

#include <math.h>
#include <string.h>

#include "common/util.h"
#include "kernels/product.h"

enum { LINE_FLOATS = PD_CACHE_LINE / sizeof(float) };

/* The weights follow the bias, from a new cache line on. */
typedef struct {
    bool is_finite;
    _Alignas(PD_CACHE_LINE) float bias[];
} packed_form;

static size_t bias_room(const pd_matrix *matrix)
{
    return pd_round_up(matrix->columns, LINE_FLOATS);
}

/* A panel of one or two vectors waits out a multiply-add's latency at every input, unless many rows share it. */
static bool is_narrow(size_t lanes, size_t depth, size_t columns, size_t rows)
{
    if (columns <= lanes / 2)
        return depth >= 2 * lanes;
    return rows < PD_TILE_ROWS && columns <= PD_MIN(2 * lanes, 24) && depth >= 4 * PD_MAX(lanes, columns);
}

/* Skipping an input of a wide panel saves several cache lines in a row, which suits a matrix in the L2 cache. Panels
 * as narrow as a tile suit many rows; a larger matrix, which arrives faster in several streams than in one; and one
 * whose last wide panel would have too few sums to hide their latency. */
static size_t panel_vectors(size_t lanes, size_t depth, size_t columns, size_t rows)
{
    const size_t vectors = pd_divide_up(columns, lanes);
    const bool is_large = depth * columns > 160 * PD_KIB && vectors >= 2 * PD_PANEL_VECTORS;

    return rows >= PD_TILE_ROWS - 2 || is_large || pd_has_short_end(vectors) ? PD_TILE_VECTORS(lanes)
                                                                             : PD_PANEL_VECTORS;
}

/* A tile may span several narrow panels, so they must all be equally wide. */
static bool has_strips(const pd_matrix *matrix, size_t lanes)
{
    return matrix->panel_columns < PD_PANEL_VECTORS * lanes && matrix->columns > matrix->panel_columns;
}

pd_matrix pd_matrix_plan(const pd_kernels *kernels, size_t depth, size_t columns, pd_matrix_use use)
{
    const size_t lanes = kernels->lanes;
    pd_matrix matrix = {.depth = depth, .columns = columns, .padded_depth = depth, .padded_columns = columns};

    if (use.needs_blas) {
        matrix.layout = PD_LAYOUT_BLAS;
        matrix.panel_columns = columns;
    } else if (!use.is_gathered && is_narrow(lanes, depth, columns, use.rows)) {
        matrix.layout = PD_LAYOUT_COLUMNS;
        matrix.padded_depth = pd_round_up(depth, lanes);
    } else {
        matrix.layout = PD_LAYOUT_PANELS;
        matrix.panel_columns = lanes * panel_vectors(lanes, depth, columns, use.rows);
        matrix.padded_columns = pd_round_up(columns, has_strips(&matrix, lanes) ? matrix.panel_columns : lanes);
    }
    return matrix;
}

size_t pd_matrix_size(const pd_matrix *matrix)
{
    size_t weights = pd_round_up(matrix->padded_depth * matrix->padded_columns, LINE_FLOATS);

    return sizeof(packed_form) + (bias_room(matrix) + weights) * sizeof(float);
}

uint64_t pd_matrix_format(const pd_matrix *matrix)
{
    return matrix->panel_columns << 2 | matrix->layout;
}

/* Fills to[rows][padded] from elements at from[row * row_step + column * column_step]. */
static void pack_block(const pd_kernels *kernels, float *to, size_t rows, size_t columns, size_t padded,
                       const float *from, size_t row_step, size_t column_step)
{
    if (padded > columns)
        memset(to, 0, rows * padded * sizeof *to);
    if (column_step != 1 && row_step == 1) {
        kernels->transpose(to, padded, from, column_step, columns, rows);
        return;
    }
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            to[row * padded + column] = from[row * row_step + column * column_step];
}

float *pd_matrix_weights_in(const pd_matrix *matrix, void *memory)
{
    return ((packed_form *)memory)->bias + bias_room(matrix);
}

void pd_matrix_pack_bias(const pd_matrix *matrix, void *memory, const float *bias)
{
    packed_form *packed = memory;

    packed->is_finite = false;
    memset(packed->bias, 0, bias_room(matrix) * sizeof(float));
    if (bias)
        memcpy(packed->bias, bias, matrix->columns * sizeof(float));
}

void pd_matrix_pack(const pd_kernels *kernels, const pd_matrix *matrix, void *memory, const pd_matrix_source *source)
{
    float *weights = pd_matrix_weights_in(matrix, memory);

    pd_matrix_pack_bias(matrix, memory, source->bias);
    if (matrix->depth == 0)
        return;
    if (matrix->layout == PD_LAYOUT_COLUMNS) {
        pack_block(kernels, weights, matrix->columns, matrix->depth, matrix->padded_depth, source->at,
                   source->column_step, source->depth_step);
        return;
    }
    for (size_t first = 0; first < matrix->columns; first += matrix->panel_columns)
        pack_block(kernels, weights + first * matrix->depth, matrix->depth,
                   PD_MIN(matrix->panel_columns, matrix->columns - first),
                   PD_MIN(matrix->panel_columns, matrix->padded_columns - first),
                   source->at + first * source->column_step, source->depth_step, source->column_step);
}

void pd_matrix_settle(const pd_matrix *matrix, void *memory)
{
    packed_form *packed = memory;
    float *weights = pd_matrix_weights_in(matrix, memory);
    const size_t count = matrix->padded_depth * matrix->padded_columns;
    int unbounded = 0;

    for (size_t i = 0; i < count; i++) {
        weights[i] = pd_flush_denormal(weights[i]);
        unbounded |= !isfinite(weights[i]);
    }
    packed->is_finite = !unbounded;
}

void pd_matrix_attach(pd_matrix *matrix, const void *memory)
{
    const packed_form *packed = memory;

    matrix->bias = packed->bias;
    matrix->weights = packed->bias + bias_room(matrix);
    matrix->skips_zeros = packed->is_finite;
}
