/* Softmax and its kin. */
#include "engine/ops/lowering.h"
#include "kernels/normalize.h"

enum { HARDMAX = PD_SOFTMAX_COUNT };

typedef struct {
    pd_softmax_kernel *kernel;
    size_t rows, length, result_length, slice;
} softmax_params;

static bool run_rows(const pd_step *step, pd_frame *frame)
{
    const softmax_params *p = step->params;
    const float *x = pd_in(step, frame, 0, 0);
    float *y = pd_out(step, frame, 0, 0);

    for (size_t row = 0, rows = p->rows * frame->samples; row < rows; row += p->slice) {
        size_t count = PD_MIN(p->slice, rows - row);

        p->kernel(y + row * p->result_length, x + row * p->length, count, p->length);
        pd_worked(frame, count * (p->length / 2 + 5));
    }
    return true;
}

/* Along the last axis, which is empty only if the output is. */
static bool compile_rows(pd_node *node)
{
    pd_shape shape = node->inputs[0]->shape;
    pd_around rows = pd_around_axis(&shape, shape.rank - 1);
    softmax_params *p = pd_params(node, sizeof *p);

    if (!p)
        return false;
    if (node->op->variant == PD_LOG_SUM_EXP)
        shape.dims[shape.rank - 1] = 1;
    *p = (softmax_params){node->kernels->normalize->softmax[node->op->variant], rows.outer, rows.length,
                          (size_t)shape.dims[shape.rank - 1], pd_rows_per_slice(rows.length + 16)};
    node->run = run_rows;
    node->sample_ns = rows.outer * (rows.length / 2 + 10);
    return pd_output(node, 0, PD_FLOAT32, &shape);
}

static pd_value *hardmax_rows(pd_node *node, pd_value *x)
{
    pd_value *best = PD_EMIT_WITH(node, "ArgMax", PD_ATTRIBUTES(PD_INT("axis", -1)), x);
    pd_value *hot = PD_EMIT(node, "Equal", best, pd_count_up(node, x->shape.dims[x->shape.rank - 1], 0));

    return PD_EMIT(node, "Where", PD_EMIT(node, "IsNaN", x), x, pd_cast(node, hot, PD_FLOAT32));
}

static pd_value *along_axis(pd_node *node, pd_value *x, size_t axis)
{
    pd_value *rows = pd_move_axes_last(node, x, 1U << axis);

    if (!rows || !rows->count)
        return rows ? x : NULL;
    if (node->op->variant == HARDMAX)
        rows = hardmax_rows(node, rows);
    else
        rows = PD_EMIT(node, node->op->variant == PD_SOFTMAX ? "SoftmaxRows" : "LogSoftmaxRows", rows);
    return pd_move_axes_back(node, rows, 1U << axis);
}

/* Before opset 13, every axis from `axis` on is flattened into one. */
static bool compile_softmax(pd_node *node)
{
    pd_value *x = node->inputs[0];
    size_t axis, rank = x->shape.rank;
    bool flattens = node->opset < 13;

    if (!pd_axis(node, pd_attribute_int(node, "axis", flattens ? 1 : -1), rank, &axis))
        return false;
    pd_carry_axes(node, 0, 0, pd_axis_range(axis, flattens ? rank : axis + 1));
    if (!flattens || axis == rank - 1)
        return pd_set_output(node, 0, along_axis(node, x, axis));

    pd_shape flat = PD_SHAPE((int64_t)pd_shape_span(&x->shape, 0, axis), (int64_t)pd_shape_span(&x->shape, axis, rank));

    return pd_set_output(node, 0, pd_reshape(node, along_axis(node, pd_reshape(node, x, &flat), 1), &x->shape));
}

const pd_op pd_softmax_ops[] = {
    {"Softmax", 1, 1, 1, compile_softmax, .flags = PD_OP_FLOAT_ONLY, .variant = PD_SOFTMAX},
    {"LogSoftmax", 1, 1, 1, compile_softmax, .flags = PD_OP_FLOAT_ONLY, .variant = PD_LOG_SOFTMAX},
    {"Hardmax", 1, 1, 1, compile_softmax, .flags = PD_OP_FLOAT_ONLY, .variant = HARDMAX},
    {"SoftmaxRows", 1, 1, 1, compile_rows, .flags = PD_OP_INTERNAL, .variant = PD_SOFTMAX},
    {"LogSoftmaxRows", 1, 1, 1, compile_rows, .flags = PD_OP_INTERNAL, .variant = PD_LOG_SOFTMAX},
    {"LogSumExpRows", 1, 1, 1, compile_rows, .flags = PD_OP_INTERNAL, .variant = PD_LOG_SUM_EXP},
    {0},
};
