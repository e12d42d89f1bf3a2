#include <math.h>

#include "import/keras/layers/activation.h"

static bool drops_out(pd_call *call)
{
    const bool drops = pd_as_number(pd_option(call, "dropout"), 0) > 0;

    if (drops)
        pd_expect_inference(call);
    return drops;
}

/* [queries, keys]: by how many steps the query follows the key. Both have their steps on axis 1. */
static pd_value *lags(const pd_value *query, const pd_value *key)
{
    return pd_sub(pd_unsqueeze(pd_range(query->builder, pd_dim(query, 1)), 1), pd_range(key->builder, pd_dim(key, 1)));
}

static pd_value *causal_mask(pd_call *call, const pd_value *query, const pd_value *key)
{
    const bool is_causal = pd_is_on(call, "use_causal_mask") || pd_is_on(call, "causal|is_causal");

    return is_causal ? pd_compare("GreaterOrEqual", lags(query, key), pd_scalar(call->builder, PD_INT64, 0)) : NULL;
}

static pd_value *unsqueeze_mask(pd_value *mask, int64_t axis)
{
    return mask ? pd_unsqueeze(mask, axis) : NULL;
}

static void declare_attention(pd_layer *layer)
{
    if (pd_as_flag(pd_get(layer->config, "use_scale"), false))
        pd_declare(layer, "scale");
    if (pd_same(pd_as_text(pd_get(layer->config, "score_mode"), ""), "concat"))
        pd_declare(layer, "concat_score_weight");
}

static pd_value *score(pd_call *call, pd_value *query, pd_value *key)
{
    pd_value *scale = pd_weights(call->layer, "scale"), *weight = pd_weights(call->layer, "concat_score_weight");
    const bool is_additive = call->type->op != NULL;

    if (!is_additive && !weight)
        return pd_mul(pd_matmul(query, pd_move_axis(key, -1, -2)), scale);

    pd_value *sums = pd_add(pd_unsqueeze(query, -2), pd_unsqueeze(key, -3));
    pd_value *terms = is_additive ? pd_mul(pd_unary("Tanh", sums), scale) : pd_unary("Tanh", pd_mul(sums, scale));
    return pd_mul(pd_reduce("ReduceSum", terms, PD_AXIS(pd_axis(terms, -1)), false), weight);
}

/* The inputs are the query, the value and perhaps a key. */
static pd_value *convert_attention(pd_call *call)
{
    const pd_values inputs = pd_inputs(call);

    if (inputs.count < 2 || inputs.count > 3)
        pd_refuse(call->job, "it takes two or three inputs");
    drops_out(call);

    pd_value *query = pd_float(inputs.at[0]), *key = pd_float(inputs.at[inputs.count - 1]);
    pd_value *scores = score(call, query, key), *query_mask = pd_input_mask(call, 0);
    pd_value *allowed = pd_logical("And", unsqueeze_mask(pd_input_mask(call, 1), -2), causal_mask(call, query, key));
    pd_value *weights = pd_masked_softmax(scores, PD_AXIS(pd_axis(scores, -1)), allowed);
    if (allowed && call->keras->version >= PD_ATTENTION_ZEROES_MASKED)
        weights = pd_where(allowed, weights, pd_literal(weights, 0));
    if (pd_is_on(call, "return_attention_scores"))
        pd_push_value(call->job, &call->further_outputs, weights);

    pd_value *y = pd_matmul(weights, inputs.at[1]);
    return pd_masked(query_mask ? pd_where(pd_unsqueeze(query_mask, -1), y, pd_literal(y, 0)) : y, query_mask);
}

static void declare_heads(pd_layer *layer)
{
    static const char *const projections[] = {"query_dense", "key_dense", "gate_dense", "value_dense", "output_dense"};

    for (size_t i = 0; i < PD_COUNT(projections); i++)
        if (!pd_same(projections[i], "gate_dense") || pd_as_flag(pd_get(layer->config, "use_gate"), false))
            pd_add_part(layer, projections[i], pd_new_layer(layer, pd_find_layer_type("Dense"), layer->config));
}

static pd_value *project(pd_call *call, const char *part, pd_value *x, size_t summed)
{
    const pd_layer *dense = pd_part_at(call->layer, part);

    return pd_project(x, summed == 1 ? pd_variable_of(dense, "kernel", 3) : pd_weights(dense, "kernel"),
                      pd_weights(dense, "bias"), summed);
}

typedef struct {
    pd_value *query, *value, *key; /* as given */
    pd_shape order;                /* of a projection's axes: the others, the heads, the attended ones, the features */
    size_t first_attended, attended_count;
} heads;

static heads read_heads(pd_call *call)
{
    heads h = {pd_input_as_is(call), pd_operand(call, 1, "value"),
               pd_as_value(pd_argument(call, 2, "key"), call->builder)};
    const size_t rank = h.query->shape.rank + 1, last = pd_axis(h.query, -1);
    const pd_shape listed = pd_as_ints(pd_option(call, "attention_axes"));
    pd_shape attended = {0};
    pd_axes axes = 0;

    for (size_t i = 0; i < (listed.rank ? listed.rank : PD_MAX(last, 1) - 1); i++) {
        pd_push_dim(call->job, &attended, (int64_t)(listed.rank ? pd_axis(h.query, listed.dims[i]) : i + 1));
        axes |= PD_AXIS(attended.dims[i]);
    }
    for (size_t axis = 0; axis + 1 < rank; axis++)
        if (!(axes & PD_AXIS(axis)))
            pd_push_dim(call->job, &h.order, (int64_t)axis);
    h.first_attended = h.order.rank;
    h.attended_count = attended.rank;
    h.order = pd_join_shapes(call->job, pd_join_shapes(call->job, h.order, attended), PD_DIMS(rank - 1));
    h.key = h.key ? h.key : h.value;
    return h;
}

static pd_value *mask_argument(pd_call *call, const char *key, pd_value *otherwise)
{
    pd_value *mask = pd_as_value(pd_option(call, key), call->builder);

    return mask ? pd_cast(mask, PD_BOOL) : otherwise;
}

static bool clears_masks(const pd_call *call)
{
    return call->type->op && call->keras->version >= PD_ATTENTION_CLEARS_MASKS;
}

/* Which keys each query may see, or NULL for all. */
static pd_value *allowed_pairs(pd_call *call, const heads *h)
{
    const int64_t window = pd_as_int(pd_option(call, "sliding_window"), 0);
    pd_value *query_mask = mask_argument(call, "query_mask", h->query->mask);
    pd_value *mask = unsqueeze_mask(clears_masks(call) ? h->query->mask : query_mask, -1);

    mask = pd_logical("And", mask, unsqueeze_mask(mask_argument(call, "value_mask", h->value->mask), -2));
    mask = pd_logical("And", mask, unsqueeze_mask(mask_argument(call, "key_mask", h->key->mask), -2));
    mask = pd_logical("And", mask, causal_mask(call, h->query, h->value));
    if (window > 0)
        mask = pd_logical("And", mask,
                          pd_compare("Less", pd_unary("Abs", lags(h->query, h->value)),
                                     pd_scalar(call->builder, PD_INT64, (double)window)));
    return pd_logical("And", mask, mask_argument(call, "attention_mask", NULL));
}

/* Grouped heads are repeated to match the queries'. */
static pd_value *split_heads(pd_call *call, const heads *h, const char *part, pd_value *x)
{
    pd_value *projected = project(call, part, x, 1);
    const int64_t head_count = pd_dim(pd_variable_of(pd_part_at(call->layer, "query_dense"), "kernel", 3), 1);

    return pd_transpose(pd_repeat(projected, -2, head_count / pd_dim(projected, -2)), h->order);
}

static pd_value *as_rows(const heads *h, pd_value *x)
{
    return pd_merge_axes(x, h->first_attended, h->first_attended + h->attended_count);
}

/* The result has the attended axes of the queries, then those of the keys. */
static pd_value *weigh_keys(pd_call *call, const heads *h, pd_value *query, pd_value *key)
{
    const size_t end = h->first_attended + h->attended_count;
    const pd_shape shape =
        pd_join_shapes(call->job, pd_subshape(query->shape, 0, end), pd_subshape(key->shape, h->first_attended, end));
    pd_value *scaled = pd_scale(as_rows(h, query), 1 / sqrt((double)pd_dim(query, -1)));
    pd_value *scores = pd_reshape(pd_matmul(scaled, pd_move_axis(as_rows(h, key), -1, -2)), shape);
    pd_value *mask = allowed_pairs(call, h);

    while (mask && mask->shape.rank < shape.rank)
        mask = pd_unsqueeze(mask, -2 * (int64_t)h->attended_count - 1);
    /* Keras's fused path and its Softmax layer differ where a query may see nothing. */
    const bool is_fused = !drops_out(call) && !pd_is_on(call, "return_attention_scores") && query->shape.rank == 4;
    const pd_axes keys = PD_AXES(end, shape.rank);
    return is_fused ? pd_masked_softmax(scores, keys, mask) : pd_softmax_layer(call->keras, scores, keys, mask);
}

static pd_shape inverse(pd_shape order)
{
    pd_shape undoing = order;

    for (size_t axis = 0; axis < order.rank; axis++)
        undoing.dims[order.dims[axis]] = (int64_t)axis;
    return undoing;
}

static pd_value *convert_heads(pd_call *call)
{
    const heads h = read_heads(call);
    pd_value *query = split_heads(call, &h, "query_dense", h.query),
             *value = split_heads(call, &h, "value_dense", h.value);
    pd_value *weights = weigh_keys(call, &h, query, split_heads(call, &h, "key_dense", h.key));
    const size_t end = h.first_attended + h.attended_count;
    pd_value *y = pd_matmul(as_rows(&h, pd_merge_axes(weights, end, weights->shape.rank)), as_rows(&h, value));

    y = pd_reshape(y, pd_join_shapes(call->job, pd_subshape(query->shape, 0, end), PD_DIMS(pd_dim(value, -1))));
    y = pd_transpose(y, inverse(h.order));
    if (pd_part_at(call->layer, "gate_dense"))
        y = pd_mul(y, pd_unary("Sigmoid", project(call, "gate_dense", h.query, 1)));
    if (pd_is_on(call, "return_attention_scores"))
        pd_push_value(call->job, &call->further_outputs, weights);

    y = pd_masked(project(call, "output_dense", y, 2), h.query->mask);
    if (clears_masks(call))
        h.query->mask = h.value->mask = h.key->mask = NULL;
    return y;
}

const pd_layer_type pd_attention_layers[] = {
    {"Attention", convert_attention, declare_attention, PD_SETS_MASK},
    {"AdditiveAttention", convert_attention, declare_attention, PD_SETS_MASK, "additive"},
    {"MultiHeadAttention", convert_heads, declare_heads, PD_SETS_MASK, "multi-head"},
    {"GroupedQueryAttention|GroupQueryAttention", convert_heads, declare_heads, PD_SETS_MASK},
    {0},
};

/* From [batch, steps, heads, features] to the heads before the steps, with as many heads as the query has. */
static pd_value *heads_first(pd_value *x, const pd_value *query)
{
    pd_expect_rank(x, 4);
    if (pd_dim(x, 2) < 1 || pd_dim(query, 2) < 1 || pd_dim(x, 3) < 1)
        pd_refuse(pd_job_of(x), "it needs heads whose number and size the model fixes");
    return pd_move_axis(pd_repeat(pd_float(x), 2, PD_MAX(pd_dim(query, 2) / pd_dim(x, 2), 1)), 2, 1);
}

static pd_value *dot_product_attention(pd_call *call)
{
    pd_value *query = pd_operand(call, 0, "query"), *key = pd_operand(call, 1, "key");
    pd_value *mask = pd_as_value(pd_argument(call, 4, "mask"), call->builder);
    pd_value *products = pd_matmul(heads_first(query, query), pd_move_axis(heads_first(key, query), -1, -2));
    const double scale = pd_as_number(pd_argument(call, 5, "scale"), 1 / sqrt((double)pd_dim(key, -1)));
    pd_value *scores = pd_add(pd_scale(products, scale), pd_as_value(pd_argument(call, 3, "bias"), call->builder));

    pd_option(call, "flash_attention");
    mask = pd_logical("And", mask ? pd_cast(mask, PD_BOOL) : NULL, causal_mask(call, query, key));
    pd_value *weights = pd_masked_softmax(scores, PD_AXIS(3), mask);
    return pd_move_axis(pd_matmul(weights, heads_first(pd_operand(call, 2, "value"), query)), 1, 2);
}

const pd_layer_type pd_attention_functions[] = {
    {"dot_product_attention", dot_product_attention},
    {0},
};
