/* The arithmetic, as one table of functions for each instruction set.
 *
 * An element's result never depends on its position or on its neighbours, and
 * a NaN going in is a NaN coming out. No pointer needs to be aligned, and
 * nothing is read or written past the counts given.
 *
 * Threads: the tables never change, and no kernel locks or allocates. */
#ifndef PD_KERNELS_H
#define PD_KERNELS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    PD_UNARY_IDENTITY,
    PD_UNARY_RELU,
    PD_UNARY_CLIP,             /* to [alpha, beta]; beta if alpha > beta */
    PD_UNARY_LEAKY_RELU,       /* alpha * x below 0 */
    PD_UNARY_THRESHOLDED_RELU, /* 0 unless x > alpha */
    PD_UNARY_ELU,              /* alpha * expm1(x) below 0 */
    PD_UNARY_SELU,             /* beta * elu(x) */
    PD_UNARY_CELU,             /* alpha * expm1(x / alpha) below 0 */
    PD_UNARY_TANH,
    PD_UNARY_SCALED_TANH, /* alpha * tanh(beta * x) */
    PD_UNARY_SIGMOID,
    PD_UNARY_SILU,
    PD_UNARY_SWISH, /* x * sigmoid(alpha * x) */
    PD_UNARY_GELU,
    PD_UNARY_GELU_TANH,
    PD_UNARY_SOFTPLUS,
    PD_UNARY_SOFTSIGN,
    PD_UNARY_MISH,
    PD_UNARY_HARD_SIGMOID, /* alpha * x + beta, clipped to [0, 1] */
    PD_UNARY_HARD_SWISH,   /* x * clip(x / 6 + 1 / 2, 0, 1) */
    PD_UNARY_AFFINE,       /* alpha * x + beta */
    PD_UNARY_EXP,
    PD_UNARY_LOG,
    PD_UNARY_ERF,
    PD_UNARY_SIN,
    PD_UNARY_COS,
    PD_UNARY_POWER, /* x to the power of alpha */
    PD_UNARY_SQRT,
    PD_UNARY_SQUARE,
    PD_UNARY_RECIPROCAL,
    PD_UNARY_NEGATE,
    PD_UNARY_ABS,
    PD_UNARY_COUNT,
} pd_unary;

/* A function of one element, alone or fused into a product. {0} is the identity. */
typedef struct {
    pd_unary kind;
    float alpha, beta;
} pd_activation;

typedef enum {
    PD_BINARY_ADD,
    PD_BINARY_SUBTRACT,
    PD_BINARY_MULTIPLY,
    PD_BINARY_DIVIDE,
    PD_BINARY_MIN,
    PD_BINARY_MAX,
    PD_BINARY_PRELU, /* a * b where a is below 0, else a */
    PD_BINARY_POWER,
    PD_BINARY_COUNT,
} pd_binary;

/* In both, y may be the very same array as an input. */
typedef void pd_unary_kernel(float *y, const float *x, size_t count, float alpha, float beta);

/* A step is 1, or 0 to repeat that operand's first element. */
typedef void pd_binary_kernel(float *y, const float *a, size_t a_step, const float *b, size_t b_step, size_t count);

/* The same for several rows, which lie back to back in y. */
typedef struct {
    const float *at;
    size_t step, row_step;
} pd_binary_operand;
typedef void pd_binary_rows_kernel(float *y, const pd_binary_operand operands[2], size_t count, size_t rows);

/* y[column][row] = x[row][column]; the strides count floats from one stored row to the next. */
typedef void pd_transpose_kernel(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows,
                                 size_t columns);

/* See product.h. */
struct pd_product;
struct pd_operands;
typedef void pd_product_kernel(const struct pd_product *product, const struct pd_operands *operands);

/* See depthwise.h. */
struct pd_depthwise_run;
typedef void pd_depthwise_kernel(const struct pd_depthwise_run *run);

/* See winograd.h. `pixels` are a tile's, row by row. Filters are transformed in place: their taps fill the first
 * planes. */
struct pd_winograd_tile;
typedef void pd_winograd_filter_kernel(float *points, size_t plane, size_t count);
typedef void pd_winograd_input_kernel(float *points, size_t plane, const float *const pixels[], size_t channels);
typedef void pd_winograd_output_kernel(const struct pd_winograd_tile *tile, const float *points, size_t plane);

/* See cell.h. `drive` and `sums` are what the input and the hidden state add to every gate. */
struct pd_cell;
struct pd_cell_state;
typedef void pd_cell_kernel(const struct pd_cell *cell, const struct pd_cell_state *state, const float *drive,
                            const float *sums, float *y);

typedef struct {
    const char *name;
    size_t lanes;
    pd_unary_kernel *const *unary;   /* by pd_unary */
    pd_binary_kernel *const *binary; /* by pd_binary, as is the next */
    pd_binary_rows_kernel *const *binary_rows;
    pd_transpose_kernel *transpose;
    const struct pd_reduce_kernels *reduce;       /* see reduce.h */
    const struct pd_normalize_kernels *normalize; /* see normalize.h */
    pd_product_kernel *multiply_panels, *multiply_columns;
    pd_depthwise_kernel *depthwise;
    pd_winograd_filter_kernel *winograd_filters;
    pd_winograd_input_kernel *winograd_input;
    pd_winograd_output_kernel *winograd_output;
    pd_cell_kernel *advance_cell; /* updates the state, and copies the new hidden one to y */
    pd_cell_kernel *reset_hidden; /* y = a GRU's reset gate * its hidden state */
} pd_kernels;

enum { PD_LANES_PORTABLE = 4, PD_LANES_AVX2 = 8, PD_LANES_AVX512 = 16 };

/* The widest table that this CPU runs and that has at most `max_lanes`. */
const pd_kernels *pd_kernels_pick(size_t max_lanes);

static inline void pd_activate(const pd_kernels *kernels, const pd_activation *activation, float *y, const float *x,
                               size_t count)
{
    kernels->unary[activation->kind](y, x, count, activation->alpha, activation->beta);
}

#endif
