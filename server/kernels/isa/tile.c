/* Every shape of tile, from one function whose loops unroll for constant sizes. */
#include "kernels/isa/tile.h"

#include "common/util.h"

enum { LINE_VECTORS = PD_CACHE_LINE / sizeof(vec) };

typedef struct {
    int rows, vectors;
} shape;

typedef vec tile_sums[PD_TILE_ROWS][PD_PANEL_VECTORS];

PD_INLINE size_t lanes_of(const pd_tile *tile, shape size, int vector)
{
    return vector == size.vectors - 1 ? tile->last_lanes : PD_LANES;
}

PD_INLINE void begin(const pd_tile *tile, shape size, tile_sums sums)
{
    PD_UNROLL
    for (int row = 0; row < size.rows; row++) {
        const float *start = tile->start + row * tile->start_stride;

        PD_UNROLL
        for (int v = 0; v < size.vectors; v++)
            sums[row][v] = vec_load_up_to(start + v * PD_LANES, lanes_of(tile, size, v));
    }
}

/* Holds the shorter side in registers while it goes through the longer. */
PD_INLINE void add_input(shape size, tile_sums sums, const float *const x[], size_t at, const float *weights)
{
    const vec *w = (const vec *)weights;

    if (size.rows > size.vectors) {
        PD_UNROLL
        for (int row = 0; row < size.rows; row++) {
            PD_UNROLL
            for (int v = 0; v < size.vectors; v++)
                sums[row][v] = vec_fma(vec_splat(x[row][at]), w[v], sums[row][v]);
        }
        return;
    }
    PD_UNROLL
    for (int v = 0; v < size.vectors; v++) {
        vec weight = size.rows > 1 ? vec_in_register(w[v]) : w[v];

        PD_UNROLL
        for (int row = 0; row < size.rows; row++)
            sums[row][v] = vec_fma(vec_splat(x[row][at]), weight, sums[row][v]);
    }
}

PD_INLINE void add_all(const pd_tile *tile, shape size, tile_sums sums, const float *const x[], const uint32_t *offsets)
{
    const float *weights = tile->weights;
    const char *ahead = tile->ahead;

    for (size_t k = 0; k < tile->depth; k++, weights += tile->weight_stride) {
        if (size.rows > 1) {
            __builtin_prefetch(ahead, 0, 2);
            ahead += tile->ahead_step;
        }
        add_input(size, sums, x, offsets ? offsets[k] : k, weights);
    }
}

/* The hardware cannot foresee which weights come next. */
PD_INLINE void add_picked(const pd_tile *tile, shape size, tile_sums sums, const float *const x[])
{
    for (size_t i = 0; i < tile->depth; i++) {
        const vec *later = (const vec *)(tile->weights + tile->picks[i + PD_TILE_PICKS_AHEAD] * tile->weight_stride);

        PD_UNROLL
        for (int v = 0; v < size.vectors; v += LINE_VECTORS)
            __builtin_prefetch(later + v);
        add_input(size, sums, x, tile->picks[i], tile->weights + tile->picks[i] * tile->weight_stride);
    }
}

PD_INLINE void finish(const pd_tile *shared, shape size, tile_sums sums)
{
    const pd_tile tile = *shared; /* a copy, which the stores cannot alias */

    PD_UNROLL
    for (int row = 0; row < size.rows; row++) {
        PD_UNROLL
        for (int v = 0; v < size.vectors; v++) {
            const size_t at = row * tile.y_stride + v * PD_LANES, lanes = lanes_of(&tile, size, v);
            vec sum = sums[row][v] + 0; /* makes -0 into 0, the one trace that skipping a zero input can leave */

            if (tile.residual)
                sum += vec_load_up_to(tile.residual + at, lanes);
            vec_store_up_to(tile.y + at, vec_clamp(sum, tile.bounds.low, tile.bounds.high), lanes);
        }
    }
}

PD_INLINE void run_tile(const pd_tile *tile, shape size)
{
    const float *x[PD_TILE_ROWS];
    tile_sums sums;

    PD_UNROLL
    for (int row = 0; row < size.rows; row++)
        x[row] = tile->x[row] + tile->x_shift;
    begin(tile, size, sums);
    if (size.rows == 1 && tile->picks)
        add_picked(tile, size, sums, x);
    else if (tile->offsets)
        add_all(tile, size, sums, x, tile->offsets);
    else
        add_all(tile, size, sums, x, NULL);
    finish(tile, size, sums);
}

/* clang-format off */
#define UP_TO_2(X, rows) X(rows, 1) X(rows, 2)
#define UP_TO_4(X, rows) UP_TO_2(X, rows) X(rows, 3) X(rows, 4)
#define UP_TO_8(X, rows) UP_TO_4(X, rows) X(rows, 5) X(rows, 6) X(rows, 7) X(rows, 8)
#if PD_LANES == 16
#define UP_TO_FULL UP_TO_4
#else
#define UP_TO_FULL UP_TO_2
#endif
#define SHAPES(X) UP_TO_8(X, 1) UP_TO_4(X, 2) UP_TO_4(X, 3) UP_TO_FULL(X, 4) UP_TO_FULL(X, 5) UP_TO_FULL(X, 6)

#define DEFINE(rows, vectors) \
    static void tile_##rows##x##vectors(const pd_tile *tile) { run_tile(tile, (shape){rows, vectors}); }
#define ENTRY(rows, vectors) [(rows) - 1][(vectors) - 1] = tile_##rows##x##vectors,

SHAPES(DEFINE)

pd_tile_kernel *const PD_PER_ISA(pd_tile_kernels)[PD_TILE_ROWS][PD_PANEL_VECTORS] = {SHAPES(ENTRY)};
/* clang-format on */
