/* Attention and RotaryEmbedding, as the operators that they are made of. */
#include <math.h>

#include "engine/ops/lowering.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS, ATTENTION_INPUTS };
enum { RESULT, PRESENT_KEY, PRESENT_VALUE, SCORES, ATTENTION_OUTPUTS };
enum { BATCH, HEAD, STEP, FEATURE, HEADED_RANK };

static const int64_t swap_heads_and_steps[] = {BATCH, STEP, HEAD, FEATURE};

/* [batch, steps, heads * features] to [batch, steps, heads, features] */
static pd_value *split_heads(pd_node *node, pd_value *x, const char *attribute)
{
    int64_t heads = pd_attribute_int(node, attribute, 0);
    const int64_t *dims = x->shape.dims;

    if (heads >= 1 && dims[2] % heads == 0)
        return pd_reshape(node, x, &PD_SHAPE(dims[0], dims[1], heads, dims[2] / heads));
    pd_set_refusal(node, "%s is %lld, which does not divide %lld features", attribute, (long long)heads,
                   (long long)dims[2]);
    return NULL;
}

/* An input as [batch, heads, steps, features], after the steps that are cached. */
static pd_value *headed(pd_node *node, size_t input, const char *heads, pd_value *past)
{
    pd_value *x = node->inputs[input];

    if (!pd_require_type(node, input, PD_FLOAT32) || !pd_require_rank(node, input, 3, HEADED_RANK))
        return NULL;
    if (x->shape.rank == 3)
        x = pd_transpose(node, split_heads(node, x, heads), swap_heads_and_steps);
    return past ? PD_EMIT_WITH(node, "Concat", PD_ATTRIBUTES(PD_INT("axis", STEP)), past, x) : x;
}

static bool check_heads(pd_node *node, const pd_shape *query, const pd_shape *key, const pd_shape *value)
{
    const int64_t *q = query->dims, *k = key->dims, *v = value->dims;

    if (q[BATCH] != k[BATCH] || k[BATCH] != v[BATCH] || k[HEAD] != v[HEAD] || k[STEP] != v[STEP] ||
        q[FEATURE] != k[FEATURE] || k[HEAD] < 1 || q[HEAD] % k[HEAD])
        return pd_refuse(node, "its query %s, key %s and value %s do not suit each other", pd_shape_format(query).text,
                         pd_shape_format(key).text, pd_shape_format(value).text);
    if (!node->inputs[PAST_KEY] != !node->inputs[PAST_VALUE] || (node->inputs[PAST_KEY] && node->inputs[LENGTHS]))
        return pd_refuse(node, "past_key and past_value go together, and not with nonpad_kv_seqlen");
    return pd_require_type(node, LENGTHS, PD_INT64) && pd_require_shape(node, LENGTHS, &PD_SHAPE(q[BATCH]));
}

/* Queries that share a key head become more steps of that head, so no key or value is copied. */
static pd_value *multiply_heads(pd_node *node, pd_value *a, pd_value *b)
{
    if (!a || !b)
        return NULL;

    pd_shape grouped = a->shape, result = a->shape;

    grouped.dims[STEP] *= grouped.dims[HEAD] / b->shape.dims[HEAD];
    grouped.dims[HEAD] = b->shape.dims[HEAD];
    result.dims[FEATURE] = b->shape.dims[FEATURE];
    return pd_reshape(node, PD_EMIT(node, "MatMul", pd_reshape(node, a, &grouped), b), &result);
}

static pd_value *forbid_unless(pd_node *node, pd_value *allowed, pd_value *bias)
{
    return PD_EMIT(node, "Where", allowed, bias, pd_constant_float(node, -INFINITY));
}

/* A mask that is too short forbids the keys past its end. */
static pd_value *mask_bias(pd_node *node, int64_t keys)
{
    pd_value *mask = node->inputs[MASK], *zero = pd_constant_float(node, 0);

    if (!mask)
        return zero;

    pd_value *bias = mask->dtype == PD_BOOL ? forbid_unless(node, mask, zero) : pd_cast(node, mask, PD_FLOAT32);
    int64_t missing = mask->shape.rank ? keys - mask->shape.dims[mask->shape.rank - 1] : 0;

    if (missing <= 0 || (node->opset < 24 && missing == keys - 1))
        return bias;
    return PD_EMIT(node, "Pad", bias, pd_constant_ints(node, (int64_t[]){0, missing}, 2),
                   pd_constant_float(node, -INFINITY), pd_constant_ints(node, &(int64_t){-1}, 1));
}

static pd_value *limit_distance(pd_node *node, pd_value *bias, pd_value *from, pd_value *to, int64_t limit)
{
    if (limit < -1)
        pd_set_refusal(node, "a window size is %lld, expected -1 or more", (long long)limit);
    if (limit < 0)
        return bias;
    return forbid_unless(
        node, PD_EMIT(node, "LessOrEqual", PD_EMIT(node, "Sub", to, from), pd_constant_of(node, PD_INT64, limit)),
        bias);
}

/* What the mask, the causal rule, the windows and the lengths add to the scores. */
static pd_value *attention_bias(pd_node *node, int64_t queries, int64_t keys)
{
    pd_value *bias = mask_bias(node, keys), *key = pd_count_up(node, keys, 0), *lengths = node->inputs[LENGTHS];
    pd_value *offset =
        pd_constant_of(node, PD_INT64, node->inputs[PAST_KEY] ? node->inputs[PAST_KEY]->shape.dims[STEP] : 0);
    int64_t ahead = pd_attribute_int(node, "is_causal", 0) ? 0 : pd_attribute_int(node, "right_window_size", -1);

    if (lengths) {
        lengths = pd_reshape(node, lengths, &PD_SHAPE(lengths->shape.dims[0], 1, 1, 1));
        offset = PD_EMIT(node, "Sub", lengths, pd_constant_of(node, PD_INT64, queries));
        bias = forbid_unless(node, PD_EMIT(node, "Less", key, lengths), bias);
    }

    pd_value *query = PD_EMIT(node, "Add", pd_count_up(node, queries, 1), offset);

    bias = limit_distance(node, bias, query, key, ahead);
    return limit_distance(node, bias, key, query, pd_attribute_int(node, "left_window_size", -1));
}

static bool is_all_zero(const pd_value *x)
{
    for (size_t i = 0; x->data && i < x->count * pd_dtype_size(x->dtype); i++)
        if (((const uint8_t *)x->data)[i])
            return false;
    return x->data;
}

/* A query that may see no key gives zeros. */
static pd_value *attention_weights(pd_node *node, pd_value *scores, pd_value *bias)
{
    pd_value *weights = PD_EMIT(node, "Softmax", scores);
    pd_value *best = pd_reduce(node, "ReduceMax", bias, bias->shape.rank ? 1U << (bias->shape.rank - 1) : 0);
    pd_value *is_blind = PD_EMIT(node, "Equal", best, pd_constant_float(node, -INFINITY));

    if (!is_blind || is_all_zero(is_blind))
        return weights;
    return PD_EMIT(node, "Where", is_blind, pd_constant_float(node, 0), weights);
}

/* The stages that qk_matmul_output_mode chooses from. */
enum { SCALED, CAPPED, BIASED, WEIGHTS, STAGES };

static bool score(pd_node *node, pd_value *query, pd_value *key, pd_value *stages[STAGES])
{
    float scale = pd_attribute_float(node, "scale", 1 / sqrtf((float)query->shape.dims[FEATURE]));
    float cap = pd_attribute_float(node, "softcap", 0);
    pd_value *bias = attention_bias(node, query->shape.dims[STEP], key->shape.dims[STEP]);

    stages[SCALED] = multiply_heads(node, PD_EMIT(node, "Mul", query, pd_constant_float(node, scale)),
                                    pd_transpose(node, key, (int64_t[]){BATCH, HEAD, FEATURE, STEP}));
    stages[CAPPED] = stages[SCALED];
    if (cap > 0) {
        pd_value *limit = pd_constant_float(node, cap);

        stages[CAPPED] =
            PD_EMIT(node, "Mul", PD_EMIT(node, "Tanh", PD_EMIT(node, "Div", stages[SCALED], limit)), limit);
    }
    if (!bias || !stages[CAPPED] || !pd_require_broadcast(node, "mask", bias, &stages[CAPPED]->shape))
        return false;
    stages[BIASED] = is_all_zero(bias) ? stages[CAPPED] : PD_EMIT(node, "Add", stages[CAPPED], bias);
    stages[WEIGHTS] = attention_weights(node, stages[BIASED], bias);
    return stages[WEIGHTS];
}

static void carry_batch(pd_node *node)
{
    for (size_t input = 0; input < ATTENTION_INPUTS; input++)
        if (node->inputs[input] && (input != MASK || node->inputs[input]->shape.rank == HEADED_RANK))
            for (size_t output = 0; output < ATTENTION_OUTPUTS; output++)
                pd_carry_axis(node, input, BATCH, output, BATCH);
}

static bool compile_attention(pd_node *node)
{
    pd_value *query = headed(node, QUERY, "q_num_heads", NULL), *stages[STAGES];
    pd_value *key = headed(node, KEY, "kv_num_heads", node->inputs[PAST_KEY]);
    pd_value *value = headed(node, VALUE, "kv_num_heads", node->inputs[PAST_VALUE]);
    int64_t stage = pd_attribute_int(node, "qk_matmul_output_mode", SCALED);

    if (stage < 0 || stage >= STAGES)
        return pd_refuse(node, "qk_matmul_output_mode is %lld, expected 0 to %d", (long long)stage, STAGES - 1);
    if (!query || !key || !value || !check_heads(node, &query->shape, &key->shape, &value->shape) ||
        !score(node, query, key, stages))
        return false;

    pd_value *y = multiply_heads(node, stages[WEIGHTS], value);
    const int64_t *q = query->shape.dims;

    if (y && node->inputs[QUERY]->shape.rank == 3)
        y = pd_reshape(node, pd_transpose(node, y, swap_heads_and_steps),
                       &PD_SHAPE(q[BATCH], q[STEP], q[HEAD] * value->shape.dims[FEATURE]));
    carry_batch(node);
    return pd_set_output(node, RESULT, y) && pd_set_output(node, PRESENT_KEY, key) &&
           pd_set_output(node, PRESENT_VALUE, value) && pd_set_output(node, SCORES, stages[stage]);
}

enum { ROTATED, COSINES, SINES, POSITIONS };

/* A table as [batch, steps, pairs], where the batch may be 1 for all. */
static pd_value *angles(pd_node *node, size_t input, const pd_shape *full)
{
    pd_value *table = node->inputs[input], *positions = node->inputs[POSITIONS];

    if (!pd_require_type(node, input, PD_FLOAT32) ||
        !pd_require_rank(node, input, positions ? 2 : 3, positions ? 2 : 3) || !pd_require_rank(node, POSITIONS, 2, 2))
        return NULL;
    if (positions)
        table = pd_gather_axis(node, table, 0, positions);
    if (table && table->shape.dims[2] != full->dims[2])
        pd_set_refusal(node, "its input %zu has %lld angles, expected %lld", input, (long long)table->shape.dims[2],
                       (long long)full->dims[2]);
    pd_carry_axis(node, positions ? POSITIONS : input, BATCH, 0, BATCH);
    return table && pd_require_broadcast(node, "table of angles", table, full) ? table : NULL;
}

/* Sees the rotated features as [2, pairs], or as [pairs, 2] if they are interleaved. */
static pd_value *rotate(pd_node *node, pd_value *x, size_t head_axis, int64_t pairs)
{
    const int64_t *dims = x->shape.dims;
    pd_shape full = PD_SHAPE(dims[0], dims[3 - head_axis], pairs);
    pd_value *cosines = angles(node, COSINES, &full), *sines = angles(node, SINES, &full);
    size_t part_axis = pd_attribute_int(node, "interleaved", 0) ? 4 : 3;

    if (!cosines || !sines || !pd_require_shape(node, SINES, &node->inputs[COSINES]->shape))
        return NULL;

    pd_shape parts = PD_SHAPE(dims[0], dims[1], dims[2], pairs, pairs), table = parts;

    parts.dims[part_axis] = 2;
    table.dims[0] = cosines->shape.dims[0];
    table.dims[3 - head_axis] = cosines->shape.dims[1];
    table.dims[head_axis] = table.dims[part_axis] = 1;

    pd_value *signs = pd_constant(node, PD_FLOAT32, &(pd_shape){5 - part_axis, {2, 1}}, (float[]){-1, 1});
    pd_value *straight = pd_reshape(node, pd_slice_axis(node, x, 3, 0, 2 * pairs), &parts);
    pd_value *crossed = pd_gather_axis(node, straight, part_axis, pd_constant_ints(node, (int64_t[]){1, 0}, 2));
    pd_value *y = PD_EMIT(node, "Add", PD_EMIT(node, "Mul", straight, pd_reshape(node, cosines, &table)),
                          PD_EMIT(node, "Mul", crossed, PD_EMIT(node, "Mul", pd_reshape(node, sines, &table), signs)));

    return pd_reshape(node, y, &PD_SHAPE(dims[0], dims[1], dims[2], 2 * pairs));
}

static bool compile_rotary(pd_node *node)
{
    pd_value *given = node->inputs[ROTATED];

    if (!pd_require_type(node, ROTATED, PD_FLOAT32) || !pd_require_rank(node, ROTATED, 3, HEADED_RANK))
        return false;

    pd_value *x = given->shape.rank == 3 ? split_heads(node, given, "num_heads") : given;
    int64_t features = x ? x->shape.dims[FEATURE] : 0, rotated = pd_attribute_int(node, "rotary_embedding_dim", 0);

    rotated = rotated ? rotated : features;
    if (!x || rotated < 0 || rotated > features || rotated % 2)
        return pd_refuse(node, "it would rotate %lld of %lld features, expected an even number of them",
                         (long long)rotated, (long long)features);

    pd_value *y = rotate(node, x, given->shape.rank == 3 ? 2 : 1, rotated / 2);

    if (rotated < features)
        y = PD_EMIT_WITH(node, "Concat", PD_ATTRIBUTES(PD_INT("axis", FEATURE)), y,
                         pd_slice_axis(node, x, FEATURE, rotated, features));
    pd_carry_axis(node, ROTATED, BATCH, 0, BATCH);
    return pd_set_output(node, 0, pd_reshape(node, y, &given->shape));
}

const pd_op pd_attention_ops[] = {
    {"Attention", 3, ATTENTION_INPUTS, ATTENTION_OUTPUTS, compile_attention},
    {"RotaryEmbedding", 3, 4, 1, compile_rotary},
    {0},
};
