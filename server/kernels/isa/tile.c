/* Every shape of tile, from one function whose loops unroll for constant sizes. */
#include "kernels/isa/tile.h"

#include "common/util.h"

enum { STRIP = PD_TILE_VECTORS(PD_LANES), LINE_VECTORS = PD_CACHE_LINE / sizeof(vec) };

typedef struct {
    int rows, vectors;
} shape;

typedef vec tile_sums[PD_TILE_ROWS][PD_PANEL_VECTORS];

/* Visits every sum of a tile, in a loop that unrolls. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares two of its arguments
#define FOR_EACH_SUM(row, vector, size)                                              \
    PD_UNROLL for (int i = 0, row = 0, vector = 0; i < (size).rows * (size).vectors; \
                   i++, row = i / (size).vectors, vector = i % (size).vectors)
// NOLINTEND(bugprone-macro-parentheses)

PD_INLINE size_t lanes_of(shape size, int vector, size_t last_lanes)
{
    return vector == size.vectors - 1 ? last_lanes : PD_LANES;
}

/* Hides the sum from GCC, which would work out every address of a tile beforehand, and spill them. */
PD_INLINE size_t next_row(size_t at, size_t stride)
{
    at += stride;
    __asm__ volatile("" : "+r"(at));
    return at;
}

/* Sets the sums to rows in memory, or adds those to them. */
PD_INLINE void fetch(shape size, tile_sums sums, const float *from, size_t stride, size_t last_lanes, bool adds)
{
    size_t at = 0;

    PD_UNROLL
    for (int row = 0; row < size.rows; row++, at = next_row(at, stride)) {
        PD_UNROLL
        for (int v = 0; v < size.vectors; v++) {
            vec value = vec_load_up_to(from + at + v * PD_LANES, lanes_of(size, v, last_lanes));

            sums[row][v] = adds ? sums[row][v] + value : value;
        }
    }
}

PD_INLINE void begin(const pd_tile *tile, shape size, tile_sums sums, size_t at)
{
    if (!tile->bias) {
        fetch(size, sums, tile->y + at, tile->y_stride, tile->last_lanes, false);
        return;
    }
    FOR_EACH_SUM(row, v, size)
    {
        sums[row][v] = vec_load(tile->bias + v * PD_LANES);
    }
}

PD_INLINE const vec *weight_at(const pd_tile *tile, const float *weights, int vector)
{
    const float *strip = weights + vector / STRIP * tile->strip_stride;

    /* Forces a plain address; with the indexed ones that GCC prefers, a sparse row is a quarter slower. */
    __asm__("" : "+r"(strip));
    return (const vec *)strip + vector % STRIP;
}

/* Holds the shorter side in registers while it goes through the longer. */
PD_INLINE void add_input(const pd_tile *tile, shape size, tile_sums sums, const float *const x[], size_t at,
                         const float *weights)
{
    if (size.rows > size.vectors) {
        PD_UNROLL
        for (int row = 0; row < size.rows; row++) {
            PD_UNROLL
            for (int v = 0; v < size.vectors; v++)
                sums[row][v] = vec_fma(vec_splat(x[row][at]), *weight_at(tile, weights, v), sums[row][v]);
        }
        return;
    }
    PD_UNROLL
    for (int v = 0; v < size.vectors; v++) {
        vec weight = size.rows > 1 ? vec_in_register(*weight_at(tile, weights, v)) : *weight_at(tile, weights, v);

        PD_UNROLL
        for (int row = 0; row < size.rows; row++)
            sums[row][v] = vec_fma(vec_splat(x[row][at]), weight, sums[row][v]);
    }
}

PD_INLINE void add_all(const pd_tile *tile, shape size, tile_sums sums, const float *const x[], const uint32_t *offsets,
                       const char **ahead)
{
    const float *weights = tile->weights;

    for (size_t k = 0; k < tile->depth; k++, weights += tile->weight_stride) {
        if (size.rows > 1) {
            __builtin_prefetch(*ahead, 0, 2);
            *ahead += tile->ahead_step;
        }
        add_input(tile, size, sums, x, offsets ? offsets[k] : k, weights);
    }
}

/* The hardware cannot foresee which weights come next. */
PD_INLINE void add_picked(const pd_tile *shared, shape size, tile_sums sums, const float *const x[], bool prefetches)
{
    const pd_tile tile = *shared;

    for (size_t i = 0; i < tile.depth; i++) {
        if (prefetches) {
            const float *later = tile.weights + tile.picks[i + PD_TILE_PICKS_AHEAD] * tile.weight_stride;

            PD_UNROLL
            for (int v = 0; v < size.vectors; v += LINE_VECTORS)
                __builtin_prefetch(weight_at(&tile, later, v));
        }
        add_input(&tile, size, sums, x, tile.picks[i], tile.weights + tile.picks[i] * tile.weight_stride);
    }
}

PD_INLINE void finish(const pd_tile *tile, shape size, tile_sums sums, size_t at)
{
    /* Makes -0 into 0, the one trace that skipping a zero input can leave. */
    FOR_EACH_SUM(row, v, size)
    {
        sums[row][v] += 0;
    }
    if (tile->residual)
        fetch(size, sums, tile->residual + at, tile->y_stride, tile->last_lanes, true);
    if (tile->bounds.low != -INFINITY) {
        FOR_EACH_SUM(row, v, size)
        {
            sums[row][v] = vec_max(vec_splat(tile->bounds.low), sums[row][v]);
        }
    }
    if (tile->bounds.high != INFINITY) {
        FOR_EACH_SUM(row, v, size)
        {
            sums[row][v] = vec_min(vec_splat(tile->bounds.high), sums[row][v]);
        }
    }
}

PD_INLINE void store(shape size, tile_sums sums, float *y, size_t stride, size_t last_lanes)
{
    size_t at = 0;

    PD_UNROLL
    for (int row = 0; row < size.rows; row++, at = next_row(at, stride)) {
        PD_UNROLL
        for (int v = 0; v < size.vectors; v++)
            vec_store_up_to(y + at + v * PD_LANES, sums[row][v], lanes_of(size, v, last_lanes));
    }
}

PD_INLINE void run_tile(const pd_tile *tile, shape size, size_t first_row, const char **ahead)
{
    const size_t at = first_row * tile->y_stride;
    const float *x[PD_TILE_ROWS];
    tile_sums sums;

    PD_UNROLL
    for (int row = 0; row < size.rows; row++)
        x[row] = tile->x[first_row + row] + tile->x_shift;
    begin(tile, size, sums, at);
    if (size.rows == 1 && tile->picks && tile->is_cached)
        add_picked(tile, size, sums, x, false);
    else if (size.rows == 1 && tile->picks)
        add_picked(tile, size, sums, x, true);
    else if (tile->offsets)
        add_all(tile, size, sums, x, tile->offsets, ahead);
    else
        add_all(tile, size, sums, x, NULL, ahead);
    finish(tile, size, sums, at);
    if (tile->last_lanes == PD_LANES)
        store(size, sums, tile->y + at, tile->y_stride, PD_LANES);
    else
        store(size, sums, tile->y + at, tile->y_stride, tile->last_lanes);
}

PD_INLINE void run_tiles(pd_tile *tile, shape size, size_t first_row, size_t count)
{
    const char *ahead = tile->ahead;

    for (size_t i = 0; i < (size.rows == 1 ? 1 : count); i++)
        run_tile(tile, size, first_row + i * size.rows, &ahead);
    tile->ahead = ahead;
}

/* clang-format off */
#define UP_TO_2(X, rows) X(rows, 1) X(rows, 2)
#define UP_TO_3(X, rows) UP_TO_2(X, rows) X(rows, 3)
#define UP_TO_4(X, rows) UP_TO_3(X, rows) X(rows, 4)
#define UP_TO_8(X, rows) UP_TO_4(X, rows) X(rows, 5) X(rows, 6) X(rows, 7) X(rows, 8)
#if PD_LANES == 16
#define TALL_SHAPES(X) UP_TO_8(X, 2) UP_TO_8(X, 3) UP_TO_4(X, 4) UP_TO_4(X, 5) UP_TO_4(X, 6)
#else
#define TALL_SHAPES(X) UP_TO_4(X, 2) UP_TO_4(X, 3) UP_TO_3(X, 4) UP_TO_2(X, 5) UP_TO_2(X, 6)
#endif
#define SHAPES(X) UP_TO_8(X, 1) TALL_SHAPES(X)

#define DEFINE(rows, vectors) \
    static void tile_##rows##x##vectors(pd_tile *tile, size_t first_row, size_t count) \
    { run_tiles(tile, (shape){rows, vectors}, first_row, count); }
#define ENTRY(rows, vectors) [(rows) - 1][(vectors) - 1] = tile_##rows##x##vectors,

SHAPES(DEFINE)

pd_tile_kernel *const PD_PER_ISA(pd_tile_kernels)[PD_TILE_ROWS][PD_PANEL_VECTORS] = {SHAPES(ENTRY)};
/* clang-format on */
