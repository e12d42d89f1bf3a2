/* Moves elementwise work into the product that comes before it; see PD_FUSED_X in op.h. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <utlist.h>

#include "engine/passes.h"

static bool is_open(const pd_fusion *fusion)
{
    return (fusion->accepts || fusion->accepts_activation) && !fusion->activation.kind;
}

/* The product that computes `value` for one reader alone, and has applied no activation yet. */
static pd_node *open_product(const pd_value *value)
{
    while (value && !value->data && value->uses == 1 && value->dtype == PD_FLOAT32 && value->producer) {
        pd_node *producer = value->producer;

        if (!producer->is_view)
            return is_open(&producer->fusion) ? producer : NULL;
        value = producer->inputs[0];
    }
    return NULL;
}

static void become_view(pd_node *node, pd_value *of)
{
    node->is_view = true;
    node->inputs[0] = of;
    node->input_count = 1;
}

/* The product now does the node's work. */
static void absorb(pd_node *product, pd_node *node)
{
    enum { LONGEST_LABEL = 60 };
    pd_compiler *compiler = node->graph->compiler;
    size_t size = strlen(product->origin_op) + strlen(node->origin_op) + 2;
    bool is_news = node->name != product->name && !strstr(product->origin_op, node->origin_op);
    char *label =
        is_news && size < LONGEST_LABEL ? pd_compiler_allocate(compiler, compiler->plan_memory, size, 1) : NULL;

    if (label) {
        snprintf(label, size, "%s+%s", product->origin_op, node->origin_op);
        product->origin_op = label;
    }
    become_view(node, product->outputs[0]);
}

static int64_t channel_count(const pd_node *product)
{
    const pd_shape *shape = &product->outputs[0]->shape;

    return shape->rank ? shape->dims[shape->rank - 1] : 1;
}

static bool is_finite(const pd_value *constant)
{
    for (size_t i = 0; i < constant->count; i++)
        if (!isfinite(((const float *)constant->data)[i]))
            return false;
    return true;
}

/* The constant as one element for each channel, or NULL if it also varies along other axes. */
static pd_value *per_channel(pd_node *node, const pd_node *product, pd_value *constant)
{
    const pd_shape *shape = &constant->shape;
    int64_t channels = channel_count(product);
    bool is_along_last =
        shape->rank && shape->dims[shape->rank - 1] == channels && (int64_t)constant->count == channels;

    if (constant->count != 1 && !is_along_last)
        return NULL;
    constant = pd_reshape(node, constant, &PD_SHAPE((int64_t)constant->count));
    constant = PD_EMIT(node, "Expand", constant, pd_constant_ints(node, &channels, 1));
    return constant && is_finite(constant) ? constant : NULL;
}

static pd_value *flat_bias(pd_node *product)
{
    pd_value *bias = product->inputs[PD_FUSED_BIAS];

    return bias ? pd_reshape(product, bias, &PD_SHAPE((int64_t)bias->count)) : NULL;
}

static bool fuse_shift(pd_node *product, pd_value *shift)
{
    pd_value *bias = flat_bias(product);

    if (shift)
        product->inputs[PD_FUSED_BIAS] = bias ? PD_EMIT(product, "Add", bias, shift) : shift;
    return shift != NULL;
}

static bool fuse_scale(pd_node *product, pd_value *scale)
{
    pd_value *weights = product->inputs[PD_FUSED_WEIGHTS], *bias = flat_bias(product);
    pd_shape along_channels = weights->shape;

    if (!scale || !is_finite(scale) || !product->fusion.accepts_scale || product->inputs[PD_FUSED_RESIDUAL])
        return false;
    for (size_t axis = 0; axis < along_channels.rank; axis++)
        if (axis != product->fusion.channel_axis)
            along_channels.dims[axis] = 1;
    product->inputs[PD_FUSED_WEIGHTS] = PD_EMIT(product, "Mul", weights, pd_reshape(product, scale, &along_channels));
    if (bias)
        product->inputs[PD_FUSED_BIAS] = PD_EMIT(product, "Mul", bias, scale);
    return true;
}

/* The product moves up to the node, where the residual is sure to be ready. */
static bool fuse_residual(pd_node *node, pd_node *product, pd_value *residual)
{
    if (!product->fusion.accepts_residual || product->inputs[PD_FUSED_RESIDUAL] ||
        residual->count != product->outputs[0]->count)
        return false;
    product->inputs[PD_FUSED_RESIDUAL] = residual;
    DL_DELETE(node->graph->nodes, product);
    DL_PREPEND_ELEM(node->graph->nodes, node, product);
    return true;
}

/* `side` is the operand that the product computes. */
static bool fuse_arithmetic(pd_node *node, pd_node *product, size_t side)
{
    const char *op = node->op->name;
    pd_value *other = node->inputs[1 - side];

    if (strcmp(op, "Add") == 0)
        return other->data ? fuse_shift(product, per_channel(node, product, other))
                           : fuse_residual(node, product, other);
    if (!other->data)
        return false;
    if (strcmp(op, "Mul") == 0)
        return fuse_scale(product, per_channel(node, product, other));
    if (side != 0 || (strcmp(op, "Sub") != 0 && strcmp(op, "Div") != 0))
        return false;
    other = per_channel(node, product, other);
    if (other && strcmp(op, "Sub") == 0)
        return fuse_shift(product, PD_EMIT(node, "Neg", other));
    return other && fuse_scale(product, PD_EMIT(node, "Reciprocal", other));
}

/* Whether scaling the node's input scales its output alike. */
static bool only_moves(const pd_node *node)
{
    return node->is_view || strcmp(node->op->name, "Transpose") == 0 || strcmp(node->op->name, "Cut") == 0;
}

/* Takes over a scalar factor of the product's input, as in pixels / 255. */
static void fuse_input_scale(pd_node *product)
{
    const float most = 0x1p16F; /* so that the weights neither overflow nor vanish */
    pd_value *x = product->inputs[PD_FUSED_X];
    float factor;

    while (x->uses == 1 && x->dtype == PD_FLOAT32 && !x->data && x->producer && only_moves(x->producer))
        x = x->producer->inputs[0];
    if (x->uses != 1 || x->data || !x->producer || x->producer->is_view || x->producer->fusion.activation.kind)
        return;

    pd_value *unscaled = pd_without_factor(x, &factor);
    if (unscaled == x || !(fabsf(factor) < most && fabsf(factor) > 1 / most))
        return;
    product->inputs[PD_FUSED_WEIGHTS] =
        PD_EMIT(product, "Mul", product->inputs[PD_FUSED_WEIGHTS], pd_constant_float(product, factor));
    become_view(x->producer, unscaled);
}

static void fuse_node(pd_node *node)
{
    pd_node *product = node->as_activation.kind ? open_product(node->inputs[0]) : NULL;

    if (product) {
        product->fusion.activation = node->as_activation;
        absorb(product, node);
        return;
    }
    for (size_t side = 0; side < 2 && node->input_count == 2 && (node->op->flags & PD_OP_ELEMENTWISE); side++) {
        product = open_product(node->inputs[side]);
        if (product && product->fusion.accepts && product->outputs[0]->count == node->outputs[0]->count &&
            fuse_arithmetic(node, product, side))
            absorb(product, node);
    }
}

void pd_fuse(pd_graph *graph)
{
    for (pd_node *node = graph->nodes; node && !graph->compiler->failed; node = node->next) {
        if (node->fusion.accepts)
            fuse_input_scale(node);
        fuse_node(node);
    }
}
