/* Cuts a product with a matrix in panels into tiles, in an order that suits the caches.
 *
 * One row uses each weight once, so it is bound by how fast they arrive: it reads
 * whole panels front to back, and leaves out the weights of inputs that are 0.
 * Several rows are bound by arithmetic, if the next block of weights is fetched meanwhile. */
#include "common/util.h"
#include "kernels/isa/parts.h"
#include "kernels/isa/tile.h"

enum {
    BLOCK_ROWS = 8 * PD_TILE_ROWS,
    BLOCK_DEPTH = 256,
    ROW_DEPTH = 1024,          /* of one row's block */
    MIN_SKIPPING_DEPTH = 32,   /* below it, looking for zeros costs more than it saves */
    LARGE_MATRIX = 96 * 1024,  /* weights that may not all stay in the L2 cache */
    CACHED_MATRIX = 16 * 1024, /* weights not worth prefetching */
};

/* A part of the product: some inputs of some rows, times one panel. */
typedef struct {
    const float *const *x;
    size_t first_row, rows;
    size_t first_input, depth;
    size_t first_column;
} block;

/* Going back and forth over a matrix that is too large for the cache finds one end of it still there. */
static bool goes_backwards(const pd_matrix *matrix)
{
    static _Thread_local bool directions[61];

    if (matrix->depth * matrix->columns < LARGE_MATRIX)
        return false;

    bool *direction = &directions[(uintptr_t)matrix->weights / PD_CACHE_LINE % PD_COUNT(directions)];

    return *direction = !*direction;
}

static size_t panel_width(const pd_matrix *matrix, size_t first_column)
{
    return PD_MIN(matrix->panel_columns, matrix->padded_columns - first_column);
}

static const float *block_weights(const pd_matrix *matrix, size_t first_column, size_t first_input)
{
    return matrix->weights + first_column * matrix->depth + first_input * panel_width(matrix, first_column);
}

/* Sets what all the tiles of a block have in common. */
PD_INLINE void enter_block(pd_tile *tile, const pd_product *product, const block *part)
{
    const bool is_last = part->first_input + part->depth == product->matrix.depth;

    tile->offsets = product->depth_offsets ? product->depth_offsets + part->first_input : NULL;
    tile->x_shift = product->depth_offsets ? 0 : part->first_input;
    tile->weight_stride = panel_width(&product->matrix, part->first_column);
    tile->start_stride = part->first_input ? product->y_stride : 0;
    tile->y_stride = product->y_stride;
    tile->bounds = is_last ? pd_bounds_of(&product->activation) : PD_NO_BOUNDS;
}

/* `row` and `column` count from the block's corner. */
PD_INLINE void run_tile(pd_tile *tile, const pd_product *product, const pd_operands *operands, const block *part,
                        size_t row, size_t rows, size_t column, size_t vectors)
{
    const pd_matrix *matrix = &product->matrix;
    const size_t y_column = part->first_column + column, at = (part->first_row + row) * product->y_stride + y_column;
    const bool is_last = part->first_input + part->depth == matrix->depth;

    tile->x = part->x + row;
    tile->weights = block_weights(matrix, part->first_column, part->first_input) + column;
    tile->y = operands->y + at;
    tile->start = part->first_input ? tile->y : matrix->bias + y_column;
    tile->residual = is_last && operands->residual ? operands->residual + at : NULL;
    tile->last_lanes = PD_MIN(matrix->columns - y_column - (vectors - 1) * PD_LANES, PD_LANES);
    PD_PER_ISA(pd_tile_kernels)[rows - 1][vectors - 1](tile);
}

static size_t count_nonzero(const float *x, size_t depth)
{
    ivec counts = {0};
    size_t k = 0;

    for (; k + PD_LANES <= depth; k += PD_LANES)
        counts -= vec_load(x + k) != 0;
    return (size_t)vec_sum(__builtin_convertvector(counts, vec)) + depth - k;
}

/* Lists the inputs that are not 0, four at a time and with no branch on the data. */
static size_t pick_nonzero(const float *x, size_t depth, uint16_t *picks)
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
    memset(picks + count, 0, PD_TILE_PICKS_AHEAD * sizeof *picks);
    return count;
}

static bool is_sparse(const pd_product *product, const float *x, size_t depth)
{
    return depth >= MIN_SKIPPING_DEPTH && product->matrix.skips_zeros && !product->depth_offsets &&
           count_nonzero(x, depth) * 4 < depth * 3;
}

static void multiply_row(const pd_product *product, const pd_operands *operands)
{
    const pd_matrix *matrix = &product->matrix;
    const float *x = pd_next_row(product, &(pd_row_cursor){operands->x});
    const size_t panels = pd_divide_up(matrix->columns, matrix->panel_columns);
    const bool backwards = goes_backwards(matrix);
    uint16_t picks[ROW_DEPTH + PD_TILE_PICKS_AHEAD];
    block part = {.x = &x, .rows = 1};
    pd_tile tile;

    do {
        part.depth = PD_MIN(matrix->depth - part.first_input, ROW_DEPTH);
        tile.picks = is_sparse(product, x + part.first_input, part.depth) ? picks : NULL;
        tile.depth = tile.picks ? pick_nonzero(x + part.first_input, part.depth, picks) : part.depth;
        for (size_t i = 0; i < panels; i++) {
            part.first_column = (backwards ? panels - 1 - i : i) * matrix->panel_columns;
            enter_block(&tile, product, &part);
            run_tile(&tile, product, operands, &part, 0, 1, 0, tile.weight_stride / PD_LANES);
            pd_pace(&operands->pacer, pd_stream_ns(tile.depth * tile.weight_stride));
        }
        part.first_input += part.depth;
    } while (part.first_input < matrix->depth);
}

/* Tiles are of even height, since a short one cannot keep the vector units busy. */
static void multiply_block(const pd_product *product, const pd_operands *operands, const block *part)
{
    const pd_matrix *matrix = &product->matrix;
    const size_t width = panel_width(matrix, part->first_column);
    const size_t tiles = pd_divide_up(part->rows, PD_TILE_ROWS), height = part->rows / tiles;
    const size_t taller = part->rows % tiles, strip = pd_tile_vectors(height + (taller > 0)) * PD_LANES;
    pd_tile tile;

    enter_block(&tile, product, part);
    tile.picks = NULL;
    tile.depth = part->depth;
    tile.ahead = (const char *)block_weights(matrix, part->first_column, part->first_input + part->depth);
    tile.ahead_step = 0;
    if (matrix->depth * matrix->columns > CACHED_MATRIX)
        tile.ahead_step = PD_MIN(pd_divide_up(strip * sizeof(float), tiles), PD_CACHE_LINE);
    for (size_t column = 0; column < width; column += strip) {
        const size_t columns = PD_MIN(strip, width - column);

        for (size_t i = 0, row = 0; i < tiles; row += height + (i < taller), i++) {
            run_tile(&tile, product, operands, part, row, height + (i < taller), column, columns / PD_LANES);
            tile.ahead += tile.ahead_step * part->depth;
        }
        pd_pace(&operands->pacer, pd_multiply_adds_ns((part->rows + 2) * columns * (part->depth + 4), PD_LANES));
    }
}

/* The size of the pieces when `total` is cut into as few as `limit` allows, all about equal. */
static size_t even_piece(size_t total, size_t limit)
{
    return total <= limit ? total : pd_divide_up(total, pd_divide_up(total, limit));
}

static void multiply_rows(const pd_product *product, const pd_operands *operands, block part)
{
    const pd_matrix *matrix = &product->matrix;
    const size_t depth = even_piece(matrix->depth, BLOCK_DEPTH);

    for (part.first_column = 0; part.first_column < matrix->columns; part.first_column += matrix->panel_columns) {
        part.first_input = 0;
        do {
            part.depth = PD_MIN(matrix->depth - part.first_input, depth);
            multiply_block(product, operands, &part);
            part.first_input += part.depth;
        } while (part.first_input < matrix->depth);
    }
}

static void multiply_batch(const pd_product *product, const pd_operands *operands)
{
    const float *x[BLOCK_ROWS + PD_TILE_ROWS];
    pd_row_cursor cursor = {operands->x};
    block part = {.x = x};

    for (; part.first_row < operands->rows; part.first_row += part.rows) {
        const size_t left = operands->rows - part.first_row;

        part.rows = left <= PD_COUNT(x) ? left : BLOCK_ROWS;
        for (size_t row = 0; row < part.rows; row++)
            x[row] = pd_next_row(product, &cursor);
        multiply_rows(product, operands, part);
        if (!pd_is_clamp(&product->activation))
            pd_activate_rows(&PD_PER_ISA(pd_kernels), product, operands->y + part.first_row * product->y_stride,
                             part.rows, &operands->pacer);
    }
}

void PD_PER_ISA(pd_multiply_panels)(const pd_product *product, const pd_operands *operands)
{
    if (operands->rows != 1) {
        multiply_batch(product, operands);
        return;
    }
    multiply_row(product, operands);
    if (!pd_is_clamp(&product->activation))
        pd_activate(&PD_PER_ISA(pd_kernels), &product->activation, operands->y, operands->y, product->matrix.columns);
}
