/* Concat. */
#include <string.h>

#include "engine/op.h"

enum { PIECE = 1 << 16, BYTES_PER_NS = 16, COPY_NS = 2 };

typedef struct {
    size_t blocks;     /* the product of the axes before the joined one */
    size_t block_size; /* in the output; all sizes are in bytes */
    size_t sizes[];    /* of each input's share of a block */
} concat_params;

static inline void copy_shares(uint8_t *to, const uint8_t *from, size_t size, const concat_params *params)
{
    for (size_t block = 0, blocks = params->blocks, stride = params->block_size; block < blocks; block++)
        memcpy(to + block * stride, from + block * size, size);
}

static void copy_in_pieces(uint8_t *to, const uint8_t *from, size_t size, const concat_params *params, pd_frame *frame)
{
    for (size_t block = 0; block < params->blocks; block++) {
        for (size_t done = 0; done < size; done += PIECE) {
            size_t piece = PD_MIN(size - done, PIECE);

            memcpy(to + block * params->block_size + done, from + block * size + done, piece);
            pd_worked(frame, COPY_NS + piece / BYTES_PER_NS);
        }
    }
}

static void copy_input(uint8_t *to, const uint8_t *from, size_t size, const concat_params *params, pd_frame *frame)
{
    if (params->blocks * size > PIECE) {
        copy_in_pieces(to, from, size, params, frame);
        return;
    }
    if (size == sizeof(float)) /* stacking on the last axis; this inlines memcpy */
        copy_shares(to, from, sizeof(float), params);
    else
        copy_shares(to, from, size, params);
    pd_worked(frame, params->blocks * (COPY_NS + size / BYTES_PER_NS));
}

static bool run_concat(const pd_step *step, pd_frame *frame)
{
    const concat_params *params = step->params;

    for (size_t sample = 0; sample < frame->samples; sample++) {
        uint8_t *to = pd_out(step, frame, 0, sample);

        for (size_t i = 0; i < step->input_count; to += params->sizes[i++])
            copy_input(to, pd_in(step, frame, i, sample), params->sizes[i], params, frame);
    }
    return true;
}

static bool define_output(pd_node *node, size_t axis)
{
    const pd_value *first = node->inputs[0];
    pd_shape shape = first->shape;

    shape.dims[axis] = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const pd_shape *part = &node->inputs[i]->shape;
        pd_shape expected = first->shape;

        expected.dims[axis] = axis < part->rank ? part->dims[axis] : expected.dims[axis];
        if (!pd_require_type(node, i, first->dtype) || !pd_require_shape(node, i, &expected))
            return false;
        shape.dims[axis] += part->dims[axis];
        pd_carry_axes(node, i, 0, 1U << axis);
    }
    return pd_output(node, 0, first->dtype, &shape);
}

static bool pass_transpose(pd_node *node, size_t axis, const int64_t perm[])
{
    pd_value **inputs = pd_compile_memory(node, node->input_count, sizeof *inputs);

    for (size_t i = 0; inputs && i < node->input_count; i++)
        inputs[i] = pd_transpose_back(node, node->inputs[i], perm, node->inputs[i]->shape.rank);

    pd_value *joined = pd_emit(node, "Join", PD_ATTRIBUTES(PD_INT("axis", perm[axis])), inputs, node->input_count);
    return pd_set_output(node, 0, pd_transpose(node, joined, perm));
}

static bool define_step(pd_node *node, size_t axis)
{
    const pd_shape *shape = &node->outputs[0]->shape;
    size_t inner = pd_shape_span(shape, axis + 1, shape->rank) * pd_dtype_size(node->outputs[0]->dtype);
    concat_params *params = pd_params(node, sizeof *params + node->input_count * sizeof *params->sizes);

    if (!params)
        return false;
    params->blocks = pd_shape_span(shape, 0, axis);
    params->block_size = (size_t)shape->dims[axis] * inner;
    for (size_t i = 0; i < node->input_count; i++)
        params->sizes[i] = (size_t)node->inputs[i]->shape.dims[axis] * inner;
    node->run = run_concat;
    node->kernel = "copy";
    return true;
}

static bool compile_concat(pd_node *node)
{
    int64_t perm[PD_MAX_RANK];
    size_t axis;

    if (!pd_axis(node, pd_attribute_int(node, "axis", 0), node->inputs[0]->shape.rank, &axis) ||
        !define_output(node, axis))
        return false;
    if (node->input_count == 1)
        return pd_set_output(node, 0, node->inputs[0]);
    for (size_t i = 0; i < 2 && !(node->op->flags & PD_OP_INTERNAL); i++)
        if (pd_should_pass_transpose(node, node->inputs[i], perm))
            return pass_transpose(node, axis, perm);
    return define_step(node, axis);
}

const pd_op pd_concat_ops[] = {
    {"Concat", 1, PD_VARIADIC, 1, compile_concat},
    {"Join", 1, PD_VARIADIC, 1, compile_concat, .flags = PD_OP_INTERNAL}, /* a Concat that a transpose has passed */
    {0},
};
