#include "agent/weights.h"

#include <stdlib.h>
#include <string.h>

#include "common/arena.h"
#include "common/convert.h"
#include "common/tensor.h"
#include "proto/message.h"

/* A copy of an initializer, which still borrows its name, shape and data. */
typedef struct {
    Onnx__TensorProto tensor;
    bool is_replaced;
} initializer;

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const Onnx__TensorProto *const *)a)->name, (*(const Onnx__TensorProto *const *)b)->name);
}

/* Gives a shallow copy of a graph initializers of its own. */
static bool copy_initializers(Onnx__GraphProto *graph, pd_arena *arena, pd_error *err)
{
    initializer *copies = pd_arena_alloc(arena, graph->n_initializer, sizeof *copies, err);
    Onnx__TensorProto **list = copies ? pd_arena_alloc(arena, graph->n_initializer, sizeof *list, err) : NULL;

    for (size_t i = 0; list && i < graph->n_initializer; i++) {
        copies[i].tensor = *graph->initializer[i];
        list[i] = &copies[i].tensor;
        if (!list[i]->name)
            list[i]->name = "";
    }
    graph->initializer = list;
    return list != NULL;
}

static bool check_shape(const Onnx__TensorProto *tensor, const pd_shape *shape, pd_error *err)
{
    pd_shape expected = {PD_MIN(tensor->n_dims, PD_MAX_RANK)};

    for (size_t axis = 0; axis < expected.rank; axis++)
        expected.dims[axis] = tensor->dims[axis];
    return pd_shape_equal(shape, &expected) || pd_fail(err, PD_BAD_MODEL, "it has shape %s, but the model's has %s",
                                                       pd_shape_format(shape).text, pd_shape_format(&expected).text);
}

static bool set_values(Onnx__TensorProto *tensor, const Pd__Wire__Value *weight, pd_arena *arena, pd_error *err)
{
    pd_dtype from = (pd_dtype)weight->tensor->dtype, to = (pd_dtype)tensor->data_type;
    pd_shape shape;
    size_t size;

    if (!pd_tensor_from_wire(weight->tensor, &shape, &size, err) || !check_shape(tensor, &shape, err))
        return false;
    if (size != weight->data.len)
        return pd_fail(err, PD_BAD_MODEL, "it has %zu bytes, but its type and shape need %zu", weight->data.len, size);
    if (from == to || size == 0) {
        tensor->raw_data = weight->data;
        return true;
    }
    tensor->raw_data.data = pd_arena_alloc(arena, tensor->raw_data.len, 1, err);
    return tensor->raw_data.data &&
           pd_convert(tensor->raw_data.data, to, weight->data.data, from, pd_shape_count(&shape), err);
}

static bool replace(Onnx__TensorProto *const by_name[], size_t count, const Pd__Wire__Value *weight, pd_arena *arena,
                    pd_error *err)
{
    const Onnx__TensorProto *key = &(Onnx__TensorProto){.name = weight->tensor->name};
    Onnx__TensorProto *const *found = bsearch(&key, by_name, count, sizeof *by_name, compare_names);

    if (!found)
        return pd_fail(err, PD_BAD_MODEL,
                       "the graph has no initializer of that name; exporters rename and merge weights, so use the "
                       "names in the ONNX file, or publish the whole model");

    initializer *target = PD_CONTAINER(*found, initializer, tensor);
    if (target->is_replaced)
        return pd_fail(err, PD_BAD_MODEL, "it comes twice");
    target->is_replaced = true;
    return set_values(&target->tensor, weight, arena, err);
}

static bool replace_all(const Onnx__GraphProto *graph, Pd__Wire__Value *const weights[], size_t count, pd_arena *arena,
                        pd_error *err)
{
    Onnx__TensorProto **by_name = pd_arena_copy(arena, graph->initializer, graph->n_initializer * sizeof *by_name, err);

    if (!by_name)
        return false;
    qsort(by_name, graph->n_initializer, sizeof *by_name, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (!weights[i]->tensor)
            return pd_fail(err, PD_BAD_MODEL, "weight %zu has no name, type or shape", i);
        if (!replace(by_name, graph->n_initializer, weights[i], arena, err)) {
            pd_error_prefix(err, "weight \"%.100s\"", weights[i]->tensor->name);
            if (err->code == PD_BAD_INPUT)
                err->code = PD_BAD_MODEL;
            return false;
        }
    }
    return true;
}

static bool is_float(const Onnx__TensorProto *tensor)
{
    return pd_dtype_is_float((pd_dtype)tensor->data_type);
}

/* The model with `graph` for its own, but without the values of the float initializers, which are the graph's own. */
static Onnx__ModelProto outline_of(const Onnx__ModelProto *model, Onnx__GraphProto *graph)
{
    Onnx__ModelProto outline = *model;

    outline.graph = graph;
    for (size_t i = 0; i < graph->n_initializer; i++)
        graph->initializer[i]->has_raw_data = !is_float(graph->initializer[i]);
    return outline;
}

/* Only the outline is packed and unpacked, so that the weights move once. */
static bool copy_whole(const Onnx__ModelProto *outline, pd_arena *scratch, pd_flat_model *flat, pd_error *err)
{
    if (!pd_flat_copy(outline, scratch, flat, err))
        return false;
    for (size_t i = 0; i < outline->graph->n_initializer; i++) {
        const ProtobufCBinaryData values = outline->graph->initializer[i]->raw_data;
        Onnx__TensorProto *copy = flat->onnx->graph->initializer[i];

        if (!is_float(copy))
            continue;
        copy->has_raw_data = true;
        copy->raw_data = (ProtobufCBinaryData){values.len, pd_arena_copy(&flat->arena, values.data, values.len, err)};
        if (!copy->raw_data.data)
            return false;
    }
    return true;
}

bool pd_weights_replace(const Onnx__ModelProto *model, Pd__Wire__Value *const weights[], size_t count,
                        pd_flat_model *flat, pd_error *err)
{
    Onnx__GraphProto graph = *model->graph;
    pd_arena arena = {0};
    bool ok = copy_initializers(&graph, &arena, err) && replace_all(&graph, weights, count, &arena, err);

    if (ok) {
        const Onnx__ModelProto outline = outline_of(model, &graph);
        ok = copy_whole(&outline, &arena, flat, err);
    }
    pd_arena_free(&arena);
    return ok;
}

bool pd_weights_hash_graph(const Onnx__ModelProto *model, uint64_t *hash, pd_error *err)
{
    Onnx__GraphProto graph = *model->graph;
    pd_arena arena = {0};
    const bool ok = copy_initializers(&graph, &arena, err);

    if (ok) {
        const Onnx__ModelProto outline = outline_of(model, &graph);
        *hash = pd_flat_hash(&outline);
    }
    pd_arena_free(&arena);
    return ok;
}
