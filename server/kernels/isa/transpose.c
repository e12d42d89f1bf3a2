/* Transposes a matrix, a square of registers at a time. */
#include "common/util.h"
#include "kernels/isa/parts.h"

/* Each round exchanges the off-diagonal quarters of every square of twice `distance`. */
PD_INLINE void transpose_square(vec rows[PD_LANES])
{
    PD_UNROLL
    for (int round = 0; round < __builtin_ctz(PD_LANES); round++) {
        const int distance = 1 << round;
        const ivec is_upper = (vec_lane_numbers() & distance) != 0;

        PD_UNROLL
        for (int row = 0; row < PD_LANES; row++)
            if (!(row & distance)) {
                vec first = rows[row], second = rows[row + distance];

                rows[row] = vec_select(is_upper, vec_swap(second, distance), first);
                rows[row + distance] = vec_select(is_upper, second, vec_swap(first, distance));
            }
    }
}

static void transpose_whole(float *y, size_t y_stride, const float *x, size_t x_stride)
{
    vec square[PD_LANES];

    PD_UNROLL
    for (size_t row = 0; row < PD_LANES; row++)
        square[row] = vec_load(x + row * x_stride);
    transpose_square(square);
    PD_UNROLL
    for (size_t column = 0; column < PD_LANES; column++)
        vec_store(y + column * y_stride, square[column]);
}

/* The longer side goes in the inner loop. */
static void transpose_edge(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows, size_t columns)
{
    if (rows > columns)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < rows; row++)
                y[column * y_stride + row] = x[row * x_stride + column];
    else
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                y[column * y_stride + row] = x[row * x_stride + column];
}

void PD_PER_ISA(pd_transpose)(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows, size_t columns)
{
    if (rows < PD_LANES || columns < PD_LANES) {
        transpose_edge(y, y_stride, x, x_stride, rows, columns);
        return;
    }
    /* The last square along each side steps back to fit, and writes some elements again. */
    for (size_t next_row = 0; next_row < rows; next_row += PD_LANES)
        for (size_t next_column = 0; next_column < columns; next_column += PD_LANES) {
            size_t row = PD_MIN(next_row, rows - PD_LANES), column = PD_MIN(next_column, columns - PD_LANES);

            transpose_whole(y + column * y_stride + row, y_stride, x + row * x_stride + column, x_stride);
        }
}
