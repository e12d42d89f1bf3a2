/* Tensor operations in NumPy's manner, which emit ONNX nodes.
 *
 * An axis may be negative. An operation that would change nothing returns its
 * operand, and one that only moves a constant's elements returns a constant. */
#ifndef PD_IMPORT_OPS_H
#define PD_IMPORT_OPS_H

#include "import/graph/builder.h"

/* A set of axes, one bit for each. */
typedef unsigned pd_axes;

#define PD_AXIS(axis) ((pd_axes)1 << (axis))
#define PD_AXES(from, to) (PD_AXIS(to) - PD_AXIS(from))

/* The bound of a slice that goes to the end; its negative when stepping backwards. */
#define PD_END INT64_MAX

/* shapes.c */

size_t pd_axis_among(pd_job *job, int64_t axis, size_t rank);
size_t pd_axis(const pd_value *x, int64_t axis);
int64_t pd_dim(const pd_value *x, int64_t axis);

/* Of the dimensions from `from` up to `to`; PD_FREE if that is neither a number nor one symbol. */
int64_t pd_product(pd_job *job, pd_shape shape, size_t from, size_t to);
pd_shape pd_subshape(pd_shape shape, size_t from, size_t to);
pd_shape pd_join_shapes(pd_job *job, pd_shape first, pd_shape second);
pd_shape pd_broadcast_shapes(pd_job *job, pd_shape a, pd_shape b);

/* Refuses two known sizes that differ. */
void pd_expect_dim(pd_job *job, int64_t found, int64_t expected);

/* One dimension may be PD_FREE, and is then inferred. */
pd_value *pd_reshape(pd_value *x, pd_shape shape);
pd_value *pd_unsqueeze(pd_value *x, int64_t axis);
pd_value *pd_squeeze(pd_value *x, int64_t axis);

/* Makes one axis of those from `from` up to `to`. */
pd_value *pd_merge_axes(pd_value *x, size_t from, size_t to);

/* Reshapes weights that have the axes `axes` of a tensor of rank `rank`, so that they broadcast against it. */
pd_value *pd_align(pd_value *weights, pd_axes axes, size_t rank);

/* movement.c */

pd_value *pd_transpose(pd_value *x, pd_shape order);
pd_value *pd_move_axis(pd_value *x, int64_t from, int64_t to);
pd_value *pd_slice(pd_value *x, int64_t axis, int64_t start, int64_t end, int64_t step);
pd_value *pd_flip(pd_value *x, int64_t axis);
pd_value *pd_index(pd_value *x, int64_t axis, int64_t index);
pd_value *pd_gather(pd_value *x, int64_t axis, pd_value *indices);
pd_value *pd_concat(pd_values parts, int64_t axis);
pd_value *pd_expand(pd_value *x, pd_shape shape);

/* The `index`th of `count` equal parts. */
pd_value *pd_part(pd_value *x, int64_t axis, size_t index, size_t count);

/* Repeats each element along the axis. */
pd_value *pd_repeat(pd_value *x, int64_t axis, int64_t times);

/* `fill` may be NULL for zero. */
pd_value *pd_pad(pd_value *x, pd_shape before, pd_shape after, const char *mode, pd_value *fill);

/* 0, 1, ... as int64. */
pd_value *pd_range(pd_builder *builder, int64_t size);

/* arithmetic.c: operands broadcast, and are promoted to a common type */

pd_value *pd_cast(pd_value *x, pd_dtype dtype);
pd_value *pd_float(pd_value *x);
pd_value *pd_literal(const pd_value *beside, double number);
pd_dtype pd_common_type(pd_values operands);
pd_value *pd_unary(const char *op, pd_value *x);
pd_value *pd_binary(const char *op, pd_value *a, pd_value *b);
pd_value *pd_compare(const char *op, pd_value *a, pd_value *b);
pd_value *pd_where(pd_value *condition, pd_value *a, pd_value *b);

/* On booleans; either may be NULL, which leaves the other. */
pd_value *pd_logical(const char *op, pd_value *a, pd_value *b);

/* Either bound may be NULL. */
pd_value *pd_clip(pd_value *x, pd_value *low, pd_value *high);
pd_value *pd_one_hot(pd_value *indices, int64_t depth);

/* pd_add and pd_mul take NULL for a bias or a scale that is absent. */
pd_value *pd_add(pd_value *a, pd_value *b);
pd_value *pd_sub(pd_value *a, pd_value *b);
pd_value *pd_mul(pd_value *a, pd_value *b);
pd_value *pd_div(pd_value *a, pd_value *b);
pd_value *pd_scale(pd_value *x, double factor);
pd_value *pd_shift(pd_value *x, double offset);

/* statistics.c */

pd_value *pd_reduce(const char *op, pd_value *x, pd_axes axes, bool keep_dims);

/* Any with "ReduceMax", all with "ReduceMin". */
pd_value *pd_reduce_logical(const char *op, pd_value *x, pd_axes axes, bool keep_dims);
pd_value *pd_variance(pd_value *x, pd_axes axes, bool keep_dims);
pd_value *pd_softmax(pd_value *x, pd_axes axes);
pd_value *pd_cumsum(pd_value *x, int64_t axis);

/* x / sqrt(max(sum(x * x), floor)) */
pd_value *pd_l2_normalize(pd_value *x, pd_axes axes, double floor);

/* The largest `k` along the last axis, equal ones in their order. */
pd_value *pd_top_k(pd_value *x, int64_t k, pd_value **indices);

/* products.c */

pd_value *pd_matmul(pd_value *a, pd_value *b);

/* Contracts the last `count` axes of x with the first of the kernel. The bias, or NULL, has the kernel's other axes. */
pd_value *pd_project(pd_value *x, pd_value *kernel, pd_value *bias, size_t count);

/* The bias, or NULL, is added to the result. */
pd_value *pd_einsum(const char *equation, pd_values operands, pd_value *bias);

#endif
