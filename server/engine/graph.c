#include "engine/graph.h"

#include <uthash.h>
#include <utlist.h>

#include "engine/fingerprint.h"
#include "engine/op_table.h"
#include "engine/passes.h"

/* With no memory limit, sums and small multiples of sizes still must not overflow. */
#define LARGEST_TENSOR ((size_t)1 << 40)

typedef struct pd_twin {
    uint64_t fingerprint;
    pd_node *node;
    UT_hash_handle hh;
} pd_twin;

void *pd_compiler_allocate(pd_compiler *compiler, pd_arena *arena, size_t count, size_t size)
{
    void *memory = compiler->failed ? NULL : pd_arena_alloc(arena, count, size, compiler->err);

    compiler->failed = !memory;
    return memory;
}

/* An empty tensor is measured without its zeros, so that no product of its dimensions overflows. */
static bool check_size(const pd_compiler *compiler, pd_dtype dtype, const pd_shape *shape)
{
    size_t limit = compiler->network->options.memory_limit ? compiler->network->options.memory_limit : LARGEST_TENSOR;
    size_t size = pd_dtype_size(dtype);

    if (shape->rank > PD_MAX_RANK)
        return pd_fail(compiler->err, PD_BAD_MODEL, "a tensor would have over %d axes" PD_RAISE_RANK, PD_MAX_RANK);
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0)
            return pd_fail(compiler->err, PD_BAD_MODEL, "axis %zu of a tensor would have the size %lld", axis,
                           (long long)shape->dims[axis]);
        if (__builtin_mul_overflow(size, PD_MAX(shape->dims[axis], 1), &size) || size > limit)
            return pd_fail(compiler->err, PD_BAD_MODEL, "a tensor of shape %s would pass the memory limit of %zu MiB",
                           pd_shape_format(shape).text, limit / PD_MIB);
    }
    if (compiler->network->options.math == PD_MATH_BLAS && size > INT32_MAX * pd_dtype_size(dtype))
        return pd_fail(compiler->err, PD_BAD_MODEL,
                       "a tensor of shape %s is too large for OpenBLAS; set math to reproducible",
                       pd_shape_format(shape).text);
    return true;
}

pd_value *pd_value_create(pd_compiler *compiler, pd_dtype dtype, const pd_shape *shape)
{
    static const max_align_t no_elements;

    compiler->failed = compiler->failed || !check_size(compiler, dtype, shape);

    pd_value *value = pd_compiler_scratch(compiler, 1, sizeof *value);
    if (!value)
        return NULL;
    *value = (pd_value){.dtype = dtype, .shape.rank = shape->rank, .count = pd_shape_count(shape)};
    memcpy(value->shape.dims, shape->dims, shape->rank * sizeof *shape->dims);
    if (value->count == 0) {
        value->data = &no_elements;
        value->is_lasting = true;
    }
    return value;
}

pd_value *pd_value_of_weight(pd_compiler *compiler, const pd_weight *weight)
{
    pd_value *value = pd_value_create(compiler, weight->tensor.dtype, &weight->tensor.shape);

    if (value) {
        value->data = weight->tensor.data;
        value->fingerprint = weight->fingerprint;
        value->is_lasting = true;
    }
    return value;
}

pd_value *pd_graph_input(pd_graph *graph, size_t index, pd_dtype dtype, const pd_shape *shape)
{
    pd_value *value = pd_value_create(graph->compiler, dtype, shape);

    if (value)
        value->fingerprint = pd_mix_bytes(pd_mix(dtype, index), shape->dims, shape->rank * sizeof *shape->dims);
    return value;
}

static bool check_inputs(pd_node *node)
{
    const pd_op *op = node->op;
    size_t required = op->max_inputs == PD_VARIADIC && !(op->flags & PD_OP_NEVER_FOLDS) ? node->input_count : 0;

    for (size_t i = 0; i < PD_MAX(required, (size_t)op->min_inputs); i++)
        if (i >= node->input_count || !node->inputs[i])
            return pd_refuse(node, "its input %zu is missing", i);
    for (size_t i = 0; (op->flags & PD_OP_FLOAT_ONLY) && i < node->input_count; i++)
        if (!pd_require_type(node, i, PD_FLOAT32))
            return false;
    return true;
}

static bool connect(pd_node *node, pd_value *const inputs[], size_t input_count, size_t output_count)
{
    const pd_op *op = node->op;

    node->input_count = op->max_inputs == PD_VARIADIC ? input_count : (size_t)op->max_inputs;
    node->output_count = op->outputs == PD_VARIADIC ? output_count : (size_t)op->outputs;
    if (input_count > node->input_count)
        return pd_refuse(node, "it has %zu inputs, expected at most %zu", input_count, node->input_count);
    if (output_count > node->output_count)
        return pd_refuse(node, "it has %zu outputs, expected at most %zu", output_count, node->output_count);
    if (output_count == 0)
        return pd_refuse(node, "it has no outputs");

    bool *wanted = pd_compile_memory(node, node->output_count, sizeof *wanted);
    node->inputs = pd_compile_memory(node, node->input_count, sizeof *node->inputs);
    node->outputs = pd_compile_memory(node, node->output_count, sizeof *node->outputs);
    if (!node->outputs)
        return false;
    for (size_t i = 0; i < input_count; i++)
        node->inputs[i] = inputs[i];
    node->wanted = memset(wanted, true, output_count);
    return check_inputs(node);
}

pd_node *pd_node_create(pd_graph *graph, const pd_node *like, pd_value *const inputs[], size_t input_count,
                        size_t output_count)
{
    pd_compiler *compiler = graph->compiler;
    pd_node *node = pd_compiler_scratch(compiler, 1, sizeof *node);

    if (!node)
        return NULL;
    node->op = like->op;
    node->name = like->name;
    node->origin_op = like->origin_op;
    node->opset = like->opset;
    node->attributes = like->attributes;
    node->kernels = compiler->network->kernels;
    node->math = compiler->network->options.math;
    node->graph = graph;
    if (compiler->nodes_left == 0)
        pd_refuse(node, "its loops unroll into too many operators; raise max_nodes");
    else
        compiler->nodes_left--;
    return connect(node, inputs, input_count, output_count) ? node : NULL;
}

static uint64_t hash_attribute(uint64_t hash, const pd_attribute *attribute)
{
    hash = pd_mix(pd_mix_text(hash, attribute->name), attribute->type);
    switch (attribute->type) {
    case PD_ATTRIBUTE_INT:
        return pd_mix(hash, (uint64_t)attribute->integer);
    case PD_ATTRIBUTE_FLOAT:
        return pd_mix_bytes(hash, &attribute->real, sizeof(float));
    case PD_ATTRIBUTE_STRING:
        return pd_mix_text(hash, attribute->string);
    case PD_ATTRIBUTE_INTS:
        return pd_mix_bytes(hash, attribute->ints.at, attribute->ints.count * sizeof(int64_t));
    case PD_ATTRIBUTE_FLOATS:
        return pd_mix_bytes(hash, attribute->floats.at, attribute->floats.count * sizeof(float));
    case PD_ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < attribute->strings.count; i++)
            hash = pd_mix_text(hash, attribute->strings.at[i]);
        return hash;
    case PD_ATTRIBUTE_TENSOR:
        return pd_mix(hash, attribute->tensor->fingerprint);
    case PD_ATTRIBUTE_GRAPH:
        break; /* such a node has a random_stream of its own */
    }
    return hash;
}

static bool owns_output(const pd_node *node, size_t output)
{
    return node->outputs[output] && node->outputs[output]->producer == node;
}

/* Gives the node's outputs their fingerprints, and returns its own. */
static uint64_t take_fingerprints(pd_node *node)
{
    uint64_t hash = pd_mix(pd_mix(pd_mix_text(0, node->op->name), (uint64_t)node->opset), node->random_stream);

    for (size_t i = 0; i < node->attributes.count; i++)
        hash = hash_attribute(hash, &node->attributes.at[i]);
    for (size_t i = 0; i < node->input_count; i++)
        hash = pd_mix(hash, node->inputs[i] ? node->inputs[i]->fingerprint : 0);
    for (size_t i = 0; i < node->output_count; i++) {
        if (owns_output(node, i)) {
            const pd_shape *shape = &node->outputs[i]->shape;
            hash = pd_mix_bytes(pd_mix(hash, i), shape->dims, shape->rank * sizeof *shape->dims);
            node->outputs[i]->fingerprint = hash;
        }
    }
    return hash;
}

static bool has_same_outputs(const pd_node *node, const pd_node *twin)
{
    if (node->op != twin->op || node->output_count != twin->output_count)
        return false;
    for (size_t i = 0; i < node->output_count; i++) {
        const pd_value *ours = node->outputs[i], *theirs = twin->outputs[i];

        if (ours && (!theirs || ours->dtype != theirs->dtype || !pd_shape_equal(&ours->shape, &theirs->shape)))
            return false;
    }
    return true;
}

/* If the graph already has a node that computes the same, takes its outputs. */
static bool merge_with_twin(pd_node *node)
{
    uint64_t fingerprint = take_fingerprints(node);
    pd_twin *twin;

    HASH_FIND(hh, node->graph->twins, &fingerprint, sizeof fingerprint, twin);
    if (twin && has_same_outputs(node, twin->node)) {
        for (size_t i = 0; i < node->output_count; i++)
            if (owns_output(node, i))
                node->outputs[i] = twin->node->outputs[i];
        return true;
    }
    twin = twin ? NULL : pd_compile_memory(node, 1, sizeof *twin);
    if (twin) {
        *twin = (pd_twin){.fingerprint = fingerprint, .node = node};
        HASH_ADD(hh, node->graph->twins, fingerprint, sizeof fingerprint, twin); /* a failure costs only speed */
    }
    return false;
}

static bool can_fold(const pd_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->data)
            return false;
    return !(node->op->flags & (PD_OP_RANDOM | PD_OP_NEVER_FOLDS));
}

/* False for a node that was lowered or rewritten, or whose outputs are empty. */
static bool has_work(const pd_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (owns_output(node, i) && node->outputs[i]->count)
            return true;
    return false;
}

static bool compile(pd_node *node)
{
    if (!node->op->compile(node))
        return pd_refuse(node, "it is not valid"); /* the operator's own message, if any, came first */
    for (size_t i = 0; i < node->output_count; i++)
        if (node->wanted[i] && !node->outputs[i])
            return pd_refuse(node, "its output %zu is not supported; export the model for inference", i);
    return !node->graph->compiler->failed;
}

bool pd_graph_add(pd_node *node)
{
    pd_compiler *compiler = node->graph->compiler;
    bool folds = can_fold(node);

    node->memory = folds ? &compiler->scratch : compiler->plan_memory;
    if (node->op->flags & (PD_OP_RANDOM | PD_OP_NEVER_FOLDS))
        node->random_stream = ++compiler->random_streams;
    if (!compile(node))
        return false;
    if (!folds && has_work(node))
        pd_rewrite(node);
    if (compiler->failed || merge_with_twin(node) || !has_work(node))
        return !compiler->failed;
    if (folds)
        return pd_fold(node);
    DL_APPEND(node->graph->nodes, node);
    return !compiler->failed;
}

static const void *keep(pd_node *node, const void *data, size_t count, size_t size)
{
    void *copy = pd_compile_memory(node, count, size);

    return copy && count ? memcpy(copy, data, count * size) : copy;
}

/* An emitter's attributes are on its stack, and rewrites read them later. */
static pd_attributes keep_attributes(pd_node *origin, pd_attributes attributes)
{
    pd_attribute *kept = (pd_attribute *)keep(origin, attributes.at, attributes.count, sizeof *kept);

    for (size_t i = 0; kept && i < attributes.count; i++) {
        if (kept[i].type == PD_ATTRIBUTE_INTS)
            kept[i].ints.at = keep(origin, kept[i].ints.at, kept[i].ints.count, sizeof(int64_t));
        if (kept[i].type == PD_ATTRIBUTE_FLOATS)
            kept[i].floats.at = keep(origin, kept[i].floats.at, kept[i].floats.count, sizeof(float));
    }
    return (pd_attributes){kept, attributes.count};
}

bool pd_emit_outputs(pd_node *origin, const char *op, pd_attributes attributes, pd_value *const inputs[],
                     size_t input_count, pd_value *outputs[], size_t output_count)
{
    pd_node like = {pd_op_find(op), origin->name, PD_NEWEST_OPSET, keep_attributes(origin, attributes),
                    .origin_op = origin->origin_op};

    if (!like.op)
        pd_refuse(origin, "it needs the operator %s, which this build lacks", op);

    pd_node *node = pd_node_create(origin->graph, &like, inputs, input_count, output_count);
    bool ok = node && pd_graph_add(node);
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = ok ? node->outputs[i] : NULL;
    return ok;
}

pd_value *pd_emit(pd_node *origin, const char *op, pd_attributes attributes, pd_value *const inputs[],
                  size_t input_count)
{
    pd_value *output;

    pd_emit_outputs(origin, op, attributes, inputs, input_count, &output, 1);
    return output;
}

pd_value *pd_emit_again(const pd_node *node, pd_value *const inputs[], size_t output)
{
    size_t count = node->op->outputs == PD_VARIADIC ? node->output_count : output + 1;
    pd_node *again = pd_node_create(node->graph, node, inputs, node->input_count, count);

    return again && pd_graph_add(again) ? again->outputs[output] : NULL;
}

pd_node *pd_producer(const pd_value *value, const char *op)
{
    return value && !value->data && value->producer && strcmp(value->producer->op->name, op) == 0 ? value->producer
                                                                                                  : NULL;
}

void pd_graph_free(pd_graph *graph)
{
    HASH_CLEAR(hh, graph->twins);
}
