/* Moves transposes towards the outputs, until they meet their inverses or a product absorbs them. */
#include <string.h>

#include "engine/passes.h"

static bool is_channels_first(const int64_t perm[], size_t rank)
{
    for (size_t axis = 2; axis < rank; axis++)
        if (perm[axis] != (int64_t)axis - 1)
            return false;
    return rank > 2 && perm[0] == 0;
}

static bool is_transposed_by(const pd_value *value, const int64_t perm[], size_t rank)
{
    int64_t its_perm[PD_MAX_RANK];

    return value->shape.rank == rank && pd_untransposed(value, its_perm) &&
           !memcmp(perm, its_perm, rank * sizeof *perm);
}

static bool is_free_to_transpose(const pd_value *value)
{
    size_t long_axes = 0;

    for (size_t axis = 0; axis < value->shape.rank; axis++)
        long_axes += value->shape.dims[axis] > 1;
    return value->data || long_axes <= 1;
}

pd_value *pd_transpose_back(pd_node *node, pd_value *x, const int64_t perm[], size_t rank)
{
    int64_t inverse[PD_MAX_RANK];
    pd_shape padded = {rank};

    for (size_t axis = 0; axis < rank; axis++) {
        inverse[perm[axis]] = (int64_t)axis;
        padded.dims[axis] = axis + x->shape.rank < rank ? 1 : x->shape.dims[axis + x->shape.rank - rank];
    }
    return pd_transpose(node, pd_reshape(node, x, &padded), inverse);
}

bool pd_should_pass_transpose(const pd_node *node, const pd_value *leader, int64_t perm[PD_MAX_RANK])
{
    size_t rank = node->outputs[0]->shape.rank;

    if (!leader || leader->shape.rank != rank || !pd_untransposed(leader, perm))
        return false;

    /* After a convolution it pays even to transpose the other operands, since the next one wants channels last. */
    bool is_worth_a_step = is_channels_first(perm, rank) && !is_free_to_transpose(leader);
    for (size_t i = 0; i < node->input_count && !is_worth_a_step; i++) {
        const pd_value *input = node->inputs[i];
        if (input && !is_free_to_transpose(input) && !is_transposed_by(input, perm, rank))
            return false;
    }
    return true;
}

static pd_value *emit_once_more(pd_node *node, pd_value *const inputs[])
{
    node->graph->compiler->is_passing_transpose = true;

    pd_value *result = pd_emit_again(node, inputs, 0);
    node->graph->compiler->is_passing_transpose = false;
    return result;
}

static pd_value *pass_elementwise(pd_node *node)
{
    pd_value *inputs[3] = {0};
    int64_t perm[PD_MAX_RANK];
    size_t leader = 0;

    while (leader < node->input_count && !pd_should_pass_transpose(node, node->inputs[leader], perm))
        leader++;
    if (leader == node->input_count || node->input_count > PD_COUNT(inputs))
        return NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        pd_value *input = node->inputs[i];
        bool is_scalar = !input || (input->count == 1 && input->data);

        inputs[i] = is_scalar ? input : pd_transpose_back(node, input, perm, node->outputs[0]->shape.rank);
    }
    return pd_transpose(node, emit_once_more(node, inputs), perm);
}

/* The first of the trailing axes that hold `depth` elements, if the transpose moves no others; else the rank. */
static size_t first_flattened_axis(const pd_shape *shape, const int64_t perm[], size_t depth)
{
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (pd_shape_span(shape, axis, shape->rank) == depth)
            return axis;
        if (perm[axis] != (int64_t)axis)
            break;
    }
    return shape->rank;
}

/* Reorders the weights of each output as their inputs were before the transpose. */
static pd_value *permute_weights(pd_node *dense, const pd_shape *shape, const int64_t perm[], size_t first)
{
    pd_value *weights = dense->inputs[PD_FUSED_WEIGHTS];
    size_t channel_axis = dense->fusion.channel_axis, start = channel_axis == 0, count = shape->rank - first;
    size_t channels_at = channel_axis == 0 ? 0 : count;
    pd_shape unflattened = {count + 1};
    int64_t weight_perm[PD_MAX_RANK];

    unflattened.dims[channels_at] = weights->shape.dims[channel_axis];
    weight_perm[channels_at] = (int64_t)channels_at;
    for (size_t i = 0; i < count; i++) {
        unflattened.dims[start + i] = shape->dims[first + i];
        weight_perm[start + i] = perm[first + i] - (int64_t)first + (int64_t)start;
    }

    pd_value *split = pd_reshape(dense, weights, &unflattened);
    return split ? pd_reshape(dense, pd_transpose_back(dense, split, weight_perm, count + 1), &weights->shape) : NULL;
}

/* Dense(Flatten(Transpose(x))), as after the last convolution. */
static pd_value *absorb_into_dense(pd_node *dense)
{
    pd_value *x = dense->inputs[PD_FUSED_X];
    const pd_node *flatten = pd_producer(x, "View");
    const pd_value *transposed = flatten ? flatten->inputs[0] : NULL;
    int64_t perm[PD_MAX_RANK];
    pd_value *source = transposed ? pd_untransposed(transposed, perm) : NULL;

    if (!source || transposed->producer->is_view || x->shape.rank == 0 || transposed->shape.rank == PD_MAX_RANK)
        return NULL;

    size_t first = first_flattened_axis(&transposed->shape, perm, (size_t)x->shape.dims[x->shape.rank - 1]);
    if (first == transposed->shape.rank)
        return NULL;

    pd_value *inputs[] = {pd_reshape(dense, source, &x->shape), permute_weights(dense, &transposed->shape, perm, first),
                          dense->inputs[PD_FUSED_BIAS], dense->inputs[PD_FUSED_RESIDUAL]};
    return emit_once_more(dense, inputs);
}

pd_value *pd_pass_transposes(pd_node *node)
{
    if (node->graph->compiler->is_passing_transpose)
        return NULL;
    if (node->op->flags & PD_OP_ELEMENTWISE)
        return pass_elementwise(node);
    return strcmp(node->op->name, "Dense") == 0 ? absorb_into_dense(node) : NULL;
}
