/* Transposes a matrix, a square of registers at a time. */
#include "common/util.h"
#include "kernels/isa/parts.h"

/* Only AVX-512 loads and stores part of a vector cheaply enough for a square that is not full. */
enum { MIN_SIDE = PD_LANES == 16 ? PD_LANES / 4 : PD_LANES };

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

/* The last square along each side steps back to fit, and writes some elements again. */
PD_INLINE void transpose_by_squares(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows,
                                    size_t columns)
{
    const size_t height = PD_MIN(rows, PD_LANES), width = PD_MIN(columns, PD_LANES);

    for (size_t next_row = 0; next_row < rows; next_row += PD_LANES)
        for (size_t next_column = 0; next_column < columns; next_column += PD_LANES) {
            const size_t row = PD_MIN(next_row, rows - height), column = PD_MIN(next_column, columns - width);
            const float *from = x + row * x_stride + column;
            float *to = y + column * y_stride + row;
            vec square[PD_LANES];

            PD_UNROLL
            for (size_t i = 0; i < PD_LANES; i++)
                square[i] = i < height ? vec_load_up_to(from + i * x_stride, width) : vec_splat(0);
            transpose_square(square);
            PD_UNROLL
            for (size_t i = 0; i < PD_LANES; i++)
                if (i < width)
                    vec_store_up_to(to + i * y_stride, square[i], height);
        }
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
    if (rows < MIN_SIDE || columns < MIN_SIDE)
        transpose_edge(y, y_stride, x, x_stride, rows, columns);
    else
        transpose_by_squares(y, y_stride, x, x_stride, rows, columns);
}
