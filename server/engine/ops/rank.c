/* The operators that rank elements: ArgMax, ArgMin and TopK.
 *
 * They work along the last axis, on float32 or int64. So that it shows, a NaN
 * is the extreme for ArgMax and ArgMin alike, and the largest for TopK, as in NumPy. */
#include <math.h>
#include <string.h>

#include "engine/ops/lowering.h"
#include "kernels/reduce.h"

enum { LARGEST, SMALLEST };

typedef struct {
    const pd_reduce_kernels *kernels;
    size_t rows, length, slice;
    bool smallest, last;
} extreme_params;

static bool run_extreme_floats(const pd_step *step, pd_frame *frame)
{
    const extreme_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    int64_t *y = pd_out(step, frame, 0, 0);

    for (size_t row = 0, rows = p->rows * frame->samples; row < rows; row += p->slice) {
        size_t count = PD_MIN(p->slice, rows - row);

        p->kernels->find_extreme(y + row, x + row * p->length, count, p->length, p->smallest, p->last);
        pd_worked(frame, count * (p->length / 4 + 5));
    }
    return true;
}

static bool run_extreme_ints(const pd_step *step, pd_frame *frame)
{
    const extreme_params *p = step->params;
    const int64_t *x = pd_in(step, frame, 0, 0), complement = p->smallest ? -1 : 0;
    int64_t *y = pd_out(step, frame, 0, 0);

    for (size_t row = 0; row < p->rows * frame->samples; row++, x += p->length) {
        size_t best = 0;

        for (size_t i = 1; i < p->length; i++)
            if ((x[i] ^ complement) > (x[best] ^ complement) || (p->last && x[i] == x[best]))
                best = i;
        y[row] = (int64_t)best;
        pd_worked(frame, p->length);
    }
    return true;
}

static bool compile_extreme_rows(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    pd_shape shape = x->shape;
    pd_around rows = pd_around_axis(&shape, shape.rank - 1);
    extreme_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    if (rows.length == 0 || rows.length > INT32_MAX / 2)
        return pd_refuse(node, "its axis has %zu elements, expected 1 to %d", rows.length, INT32_MAX / 2);
    *p = (extreme_params){node->kernels->reduce,
                          rows.outer,
                          rows.length,
                          pd_rows_per_slice(rows.length + 8),
                          pd_attribute_int(node, "smallest", 0),
                          pd_attribute_int(node, "last", 0)};
    node->run = x->dtype == PD_FLOAT32 ? run_extreme_floats : run_extreme_ints;
    node->sample_ns = rows.outer * (rows.length / 4 + 5);
    shape.dims[shape.rank - 1] = 1;
    return pd_output(node, 0, PD_INT64, &shape);
}

static bool compile_extreme(pd_node *node)
{
    pd_value *x = node->inputs[0];
    bool keeps_axis = pd_attribute_int(node, "keepdims", 1);
    pd_shape shape = {0};
    size_t reduced;

    if (!pd_axis(node, pd_attribute_int(node, "axis", 0), x->shape.rank, &reduced))
        return false;
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        if (axis != reduced) {
            pd_carry_axis(node, 0, axis, 0, shape.rank);
            shape.dims[shape.rank++] = x->shape.dims[axis];
        } else if (keeps_axis) {
            shape.dims[shape.rank++] = 1;
        }

    pd_value *rows = pd_move_axes_last(node, pd_to_ordered(node, x), 1U << reduced);
    pd_value *indices = PD_EMIT_WITH(node, "ArgExtremeRows",
                                     PD_ATTRIBUTES(PD_INT("smallest", node->op->variant == SMALLEST),
                                                   PD_INT("last", pd_attribute_int(node, "select_last_index", 0))),
                                     rows);

    return pd_set_output(node, 0, pd_reshape(node, indices, &shape));
}

typedef struct {
    size_t rows, length, k;
    int64_t complement; /* of keys: -1 to select the smallest */
    bool is_float;
} top_params;

typedef struct {
    int64_t key, index;
} candidate;

static inline int64_t key_at(const void *row, size_t i, bool is_float)
{
    int32_t bits;

    if (!is_float)
        return ((const int64_t *)row)[i];
    memcpy(&bits, (const float *)row + i, sizeof bits);

    int32_t size = bits & INT32_MAX, sign = bits >> 31;

    return isnan(((const float *)row)[i]) ? INT32_MAX : (size ^ sign) - sign;
}

/* Of equal keys, the first wins. */
static inline bool is_worse(candidate a, candidate b)
{
    return (a.key < b.key) | ((a.key == b.key) & (a.index > b.index));
}

/* Puts `item` into a heap that has its worst on top and a hole at `at`. */
static inline void sift_down(candidate *heap, size_t count, size_t at, candidate item)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static inline void select_top(const top_params *p, const void *row, candidate *heap, int64_t *indices, bool is_float)
{
    const size_t k = p->k, length = p->length;
    const int64_t complement = p->complement;

    for (size_t i = k; i-- > 0;)
        sift_down(heap, k, i, (candidate){key_at(row, i, is_float) ^ complement, (int64_t)i});
    for (size_t i = k; i < length; i++) {
        int64_t key = key_at(row, i, is_float) ^ complement;

        if (key > heap[0].key)
            sift_down(heap, k, 0, (candidate){key, (int64_t)i});
    }
    for (size_t i = k; i-- > 0;) {
        indices[i] = heap[0].index;
        sift_down(heap, i, 0, heap[i]);
    }
}

static bool run_top(const pd_step *step, pd_frame *frame)
{
    const top_params *p = step->params;
    const uint8_t *x = pd_in(step, frame, 0, 0);
    uint8_t *values = pd_out(step, frame, 0, 0);
    int64_t *indices = pd_out(step, frame, 1, 0);

    for (size_t rows = p->rows * frame->samples; rows > 0; rows--, indices += p->k) {
        if (p->is_float) {
            select_top(p, x, frame->scratch, indices, true);
            for (size_t i = 0; i < p->k; i++, values += sizeof(float))
                memcpy(values, (const float *)x + indices[i], sizeof(float));
        } else {
            select_top(p, x, frame->scratch, indices, false);
            for (size_t i = 0; i < p->k; i++, values += sizeof(int64_t))
                memcpy(values, (const int64_t *)x + indices[i], sizeof(int64_t));
        }
        x += p->length * (p->is_float ? sizeof(float) : sizeof(int64_t));
        pd_worked(frame, p->length + 30 * p->k);
    }
    return true;
}

static bool compile_top_rows(pd_node *node)
{
    const pd_value *x = node->inputs[0];
    pd_shape shape = x->shape;
    pd_around rows = pd_around_axis(&shape, shape.rank - 1);
    int64_t k = pd_attribute_int(node, "k", 0);
    top_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    if (k < 0 || (size_t)k > rows.length)
        return pd_refuse(node, "k is %lld, expected 0 to %zu", (long long)k, rows.length);
    *p = (top_params){rows.outer, rows.length, (size_t)k, pd_attribute_int(node, "largest", 1) ? 0 : -1,
                      x->dtype == PD_FLOAT32};
    node->run = run_top;
    node->scratch_size = x->count ? p->k * sizeof(candidate) : 0;
    node->sample_ns = rows.outer * (rows.length + 30 * p->k);
    shape.dims[shape.rank - 1] = k;
    return pd_output(node, 0, x->dtype, &shape) && pd_output(node, 1, PD_INT64, &shape);
}

static bool compile_top(pd_node *node)
{
    pd_value *x = node->inputs[0], *results[2];
    int64_t k = pd_attribute_int(node, "k", -1);
    size_t axis;

    if (!pd_axis(node, pd_attribute_int(node, "axis", -1), x->shape.rank, &axis) ||
        (node->inputs[1] && !pd_input_int(node, 1, &k)))
        return false;
    pd_carry_axes(node, 0, 0, 1U << axis);
    pd_carry_axes(node, 0, 1, 1U << axis);

    pd_value *rows = pd_move_axes_last(node, pd_to_ordered(node, x), 1U << axis);

    return pd_emit_outputs(node, "TopKRows",
                           PD_ATTRIBUTES(PD_INT("k", k), PD_INT("largest", pd_attribute_int(node, "largest", 1))),
                           &rows, 1, results, 2) &&
           pd_set_output(node, 0, pd_from_ordered(node, pd_move_axes_back(node, results[0], 1U << axis), x->dtype)) &&
           pd_set_output(node, 1, pd_move_axes_back(node, results[1], 1U << axis));
}

const pd_op pd_rank_ops[] = {
    {"ArgMax", 1, 1, 1, compile_extreme, .variant = LARGEST},
    {"ArgMin", 1, 1, 1, compile_extreme, .variant = SMALLEST},
    {"TopK", 1, 2, 2, compile_top, .note = "K is a constant. The result is always sorted."},
    {"ArgExtremeRows", 1, 1, 1, compile_extreme_rows, .flags = PD_OP_INTERNAL},
    {"TopKRows", 1, 1, 2, compile_top_rows, .flags = PD_OP_INTERNAL},
    {0},
};
