/* Cuts a product with a matrix in panels into tiles, in an order that suits the caches. There are three orders, which
 * all give the same bits:
 *
 *   One row uses each weight once, so it is bound by how fast they arrive. It reads whole panels front to back, and
 *   leaves out the weights of inputs that are 0.
 *
 *   Several rows are bound by arithmetic, provided that the next block of weights is fetched meanwhile.
 *
 *   Rows of which half or so is 0, as after a ReLU, take turns on a block of weights that fits the L1 cache. From
 *   there one row runs almost as fast as several, and so skipping its zeros pays. */
#include "kernels/isa/nonzero.h"
#include "kernels/isa/parts.h"
#include "kernels/isa/tile.h"

enum {
    STRIP = PD_TILE_VECTORS(PD_LANES) * PD_LANES, /* the columns of a tile of many rows */
    SPAN = PD_PANEL_VECTORS * PD_LANES,           /* and of one row */
    BLOCK_ROWS = 8 * PD_TILE_ROWS,
    MAX_ROWS = BLOCK_ROWS + PD_TILE_ROWS, /* the last block takes a few more rather than leave them alone */

    /* The depth of a block in the first two orders, and in the third. */
    BLOCK_DEPTH = 1024,
    SPARSE_DEPTH = PD_LANES == 16 ? 64 : 96,

    /* What an input costs for a span in the third order, in multiply-adds of vectors in the second. */
    PICK_COST = PD_LANES == 16 ? 17 : 12,

    MIN_SKIPPING_DEPTH = 32,   /* below it, looking for zeros costs more than it saves */
    LARGE_MATRIX = 96 * 1024,  /* weights that may not all stay in the L2 cache */
    CACHED_MATRIX = 16 * 1024, /* weights not worth prefetching */
};

/* A part of the product: some inputs of some rows. */
typedef struct {
    const pd_product *product;
    const pd_operands *operands;
    const float *const *x;
    size_t first_row, rows;
    size_t first_input, depth;
} block;

static bool is_last(const block *part)
{
    return part->first_input + part->depth == part->product->matrix.depth;
}

/* Sets what all the tiles of a block have in common. */
PD_INLINE void enter_block(pd_tile *tile, const block *part)
{
    const pd_product *product = part->product;

    tile->x = part->x;
    tile->offsets = product->depth_offsets ? product->depth_offsets + part->first_input : NULL;
    tile->x_shift = product->depth_offsets ? 0 : part->first_input;
    tile->depth = part->depth;
    tile->picks = NULL;
    tile->is_cached = false;
    tile->strip_stride = product->matrix.panel_columns == STRIP ? STRIP * product->matrix.depth : STRIP;
    tile->y_stride = product->y_stride;
    tile->bounds = is_last(part) ? pd_bounds_of(&product->activation) : PD_NO_BOUNDS;
}

/* Sets what those of up to `width` columns have in common, and gives their number of vectors. */
PD_INLINE size_t enter_columns(pd_tile *tile, const block *part, size_t column, size_t width)
{
    const pd_matrix *matrix = &part->product->matrix;
    const size_t panel = column & -matrix->panel_columns, columns = PD_MIN(width, matrix->columns - column);
    const size_t at = part->first_row * tile->y_stride + column;

    tile->weight_stride = PD_MIN(matrix->panel_columns, matrix->padded_columns - panel);
    tile->weights = matrix->weights + panel * matrix->depth + part->first_input * tile->weight_stride + column - panel;
    tile->bias = part->first_input ? NULL : matrix->bias + column;
    tile->residual = part->operands->residual && is_last(part) ? part->operands->residual + at : NULL;
    tile->y = part->operands->y + at;
    tile->last_lanes = (columns - 1) % PD_LANES + 1;
    return pd_divide_up(columns, PD_LANES);
}

PD_INLINE void run_tiles(pd_tile *tile, size_t rows, size_t vectors, size_t first_row, size_t count)
{
    PD_PER_ISA(pd_tile_kernels)[rows - 1][vectors - 1](tile, first_row, count);
}

/* Going back and forth over a matrix that is too large for the cache finds one end of it still there. */
static bool goes_backwards(const pd_matrix *matrix)
{
    static _Thread_local bool directions[61];

    if (matrix->depth * matrix->columns < LARGE_MATRIX)
        return false;

    bool *direction = &directions[(uintptr_t)matrix->weights / PD_CACHE_LINE % PD_COUNT(directions)];

    return *direction = !*direction;
}

static size_t pick_inputs(const float *x, size_t depth, uint16_t *picks)
{
    const size_t count = pd_pick_nonzero(x, depth, picks);

    memset(picks + count, 0, PD_TILE_PICKS_AHEAD * sizeof *picks);
    return count;
}

/* Where a span of one row's columns starts. A short last one takes half of its neighbour. */
static size_t span_start(const pd_matrix *matrix, size_t span)
{
    const size_t start = span * SPAN;
    const bool is_final = start < matrix->columns && start + SPAN >= matrix->columns;

    return is_final && pd_has_short_end(pd_divide_up(matrix->columns, PD_LANES)) ? start - SPAN / 2 : start;
}

static bool row_is_sparse(const pd_product *product, const float *x, size_t depth)
{
    return depth >= MIN_SKIPPING_DEPTH && product->matrix.skips_zeros && !product->depth_offsets &&
           pd_count_nonzero(x, depth) * 4 < depth * 3;
}

static void multiply_row(const pd_product *product, const pd_operands *operands)
{
    const float *x = pd_next_row(product, &(pd_row_cursor){operands->x});
    const size_t spans = pd_divide_up(product->matrix.columns, SPAN);
    const bool backwards = goes_backwards(&product->matrix);
    uint16_t picks[BLOCK_DEPTH + PD_TILE_PICKS_AHEAD];
    block part = {product, operands, &x, .rows = 1};
    pd_tile tile;

    do {
        part.depth = PD_MIN(product->matrix.depth - part.first_input, BLOCK_DEPTH);
        enter_block(&tile, &part);
        if (row_is_sparse(product, x + part.first_input, part.depth)) {
            tile.picks = picks;
            tile.depth = pick_inputs(x + part.first_input, part.depth, picks);
        }
        for (size_t i = 0; i < spans; i++) {
            const size_t span = backwards ? spans - 1 - i : i, column = span_start(&product->matrix, span);
            const size_t width = span_start(&product->matrix, span + 1) - column;

            run_tiles(&tile, 1, enter_columns(&tile, &part, column, width), 0, 1);
            pd_pace(&operands->pacer, pd_stream_ns(tile.depth * SPAN));
        }
        part.first_input += part.depth;
    } while (part.first_input < product->matrix.depth);
}

/* Some rows, cut into tiles. They are of even height, since a short one cannot keep the vector units busy. */
typedef struct {
    size_t tiles, height;
    size_t taller; /* the tiles that have one row more */
} stack;

static stack stack_of(size_t rows, unsigned max_height)
{
    const unsigned tiles = pd_divide_up(rows, max_height);

    return (stack){tiles, (unsigned)rows / tiles, (unsigned)rows % tiles};
}

/* Prefetches its share of the next panel. */
PD_INLINE void multiply_columns(pd_tile *tile, const block *part, const stack *rows, size_t column, size_t width,
                                size_t ahead_step)
{
    const size_t vectors = enter_columns(tile, part, column, width);
    const size_t within = column & (part->product->matrix.panel_columns - 1);

    tile->ahead = (const char *)(tile->weights - within + tile->weight_stride * part->product->matrix.depth +
                                 within * part->depth);
    tile->ahead_step = ahead_step;
    if (rows->taller)
        run_tiles(tile, rows->height + 1, vectors, 0, rows->taller);
    run_tiles(tile, rows->height, vectors, rows->taller * (rows->height + 1), rows->tiles - rows->taller);
    pd_pace(&part->operands->pacer, pd_multiply_adds_ns((part->rows + 2) * width * (part->depth + 4), PD_LANES));
}

/* Three vectors at the end make one tile of four rows, which is better than leaving one vector alone. */
static size_t odd_end(const pd_matrix *matrix, size_t width)
{
    const size_t vectors = pd_divide_up(matrix->columns, PD_LANES);

    return width == 2 * PD_LANES && vectors % 2 && vectors >= 3 ? (vectors - 3) * PD_LANES : matrix->columns;
}

/* Tiles prefetch a cache line at most for each input. If that is half of their share or less, it only hinders the
 * hardware's own prefetching. */
static size_t prefetch_step(const pd_matrix *matrix, size_t width, size_t tiles)
{
    const size_t share = pd_divide_up(width * sizeof(float), tiles);

    if (matrix->depth * matrix->columns <= CACHED_MATRIX || share >= 2 * PD_CACHE_LINE)
        return 0;
    return PD_MIN(share, PD_CACHE_LINE);
}

static void multiply_dense(block part)
{
    const pd_matrix *matrix = &part.product->matrix;
    const size_t width = part.rows <= 3 ? 2 * STRIP : STRIP, end = odd_end(matrix, width);
    const stack rows = stack_of(part.rows, PD_TILE_ROWS), end_rows = stack_of(part.rows, 4);
    const size_t depth = pd_even_piece(matrix->depth, BLOCK_DEPTH);
    const size_t steps = pd_divide_up(end, width);
    const size_t ahead_step = prefetch_step(matrix, width, rows.tiles);
    const bool backwards =
        rows.tiles == 1 && ahead_step == 0 && goes_backwards(matrix); /* prefetching looks forwards */
    pd_tile tile;

    do {
        part.depth = PD_MIN(matrix->depth - part.first_input, depth);
        enter_block(&tile, &part);
        for (size_t i = 0; i < steps; i++)
            multiply_columns(&tile, &part, &rows, (backwards ? steps - 1 - i : i) * width, width, ahead_step);
        if (end < matrix->columns)
            multiply_columns(&tile, &part, &end_rows, end, 3 * PD_LANES, 0);
        part.first_input += part.depth;
    } while (part.first_input < matrix->depth);
}

static size_t run_length(const pd_product *product)
{
    return product->depth_offsets ? product->run_length : product->matrix.depth;
}

/* Judges by two of the rows. The first row of each block waits for the weights, and listing an input has a cost too. */
static bool rows_are_sparse(const block *part)
{
    const pd_matrix *matrix = &part->product->matrix;
    const size_t depth = PD_MIN(run_length(part->product), 256);

    if (!matrix->skips_zeros || depth < 2 * MIN_SKIPPING_DEPTH || matrix->columns <= SPAN / 2 || part->rows < 2)
        return false;

    const size_t shift = part->product->depth_offsets ? part->product->depth_offsets[0] : 0;
    const size_t nonzero = pd_count_nonzero(part->x[part->rows / 2] + shift, depth) +
                           pd_count_nonzero(part->x[part->rows - 1] + shift, depth);
    const size_t fetch_cost = matrix->depth * matrix->columns > 2 * LARGE_MATRIX ? 32 / part->rows : 0;
    const size_t cost = (PICK_COST + fetch_cost) * pd_divide_up(matrix->columns, SPAN) + 5;

    return nonzero * cost < 2 * depth * pd_divide_up(matrix->columns, PD_LANES);
}

static void multiply_sparse_block(const block *part)
{
    const pd_matrix *matrix = &part->product->matrix;
    uint16_t picks[MAX_ROWS][SPARSE_DEPTH + PD_TILE_PICKS_AHEAD];
    size_t counts[MAX_ROWS], total = 0;
    pd_tile tile;

    enter_block(&tile, part);
    tile.x_shift = tile.offsets ? tile.offsets[0] : tile.x_shift;
    for (size_t row = 0; row < part->rows; row++)
        total += counts[row] = pick_inputs(part->x[row] + tile.x_shift, part->depth, picks[row]);
    for (size_t column = 0; column < matrix->columns; column += SPAN) {
        const size_t vectors = enter_columns(&tile, part, column, SPAN);

        for (size_t row = 0; row < part->rows; row++) {
            tile.picks = picks[row];
            tile.depth = counts[row];
            tile.is_cached = row > 0;
            run_tiles(&tile, 1, vectors, row, 1);
        }
        pd_pace(&part->operands->pacer, 2 * total);
    }
}

static void multiply_sparse(block part)
{
    const size_t run = run_length(part.product), depth = pd_round_up(pd_even_piece(run, SPARSE_DEPTH), PD_LANES);

    for (; part.first_input < part.product->matrix.depth; part.first_input += part.depth) {
        part.depth = PD_MIN(run - part.first_input % run, depth);
        multiply_sparse_block(&part);
    }
}

static void multiply_batch(const pd_product *product, const pd_operands *operands)
{
    const float *x[MAX_ROWS];
    pd_row_cursor cursor = {operands->x};

    for (block part = {product, operands, x}; part.first_row < operands->rows; part.first_row += part.rows) {
        const size_t left = operands->rows - part.first_row;

        part.rows = left <= MAX_ROWS ? left : BLOCK_ROWS;
        for (size_t row = 0; row < part.rows; row++)
            x[row] = pd_next_row(product, &cursor);
        if (rows_are_sparse(&part))
            multiply_sparse(part);
        else
            multiply_dense(part);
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
