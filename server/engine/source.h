/* A model's graph as its file states it, with names resolved to numbered slots
 * and no shapes yet. Every plan is compiled from it.
 *
 * It all lies in one arena, with the messages that it points into. */
#ifndef PD_SOURCE_H
#define PD_SOURCE_H

#include <onnx.pb-c.h>

#include "engine/op.h"

#define PD_NO_SLOT SIZE_MAX /* an optional input or output that is absent */

typedef struct pd_weight {
    pd_tensor tensor; /* floats are float32 */
    uint64_t fingerprint;
    size_t slot;
} pd_weight;

typedef struct {
    size_t *at;
    size_t count;
} pd_slots;

typedef struct {
    const pd_op *op;
    const char *name;
    int64_t opset;
    pd_attributes attributes;
    pd_slots inputs, outputs;
} pd_source_node;

typedef struct pd_source_graph {
    pd_slots inputs, outputs;
    pd_slots captures; /* what a subgraph reads from the graphs around it */
    pd_weight *weights;
    size_t weight_count;
    pd_source_node *nodes; /* each after those that it reads */
    size_t node_count;
} pd_source_graph;

typedef struct {
    pd_source_graph graph;
    size_t slot_count, node_count, parameter_count; /* those of subgraphs included */
} pd_source;

/* Refuses operators that the engine lacks, and names that nothing defines.
 * `base` is NULL, or a source with whose initializers the model's begin; they are not counted again. */
bool pd_source_read(pd_source *source, const Onnx__ModelProto *model, const pd_source *base, pd_arena *arena,
                    pd_error *err);

/* The type that the engine holds a declared one in. */
static inline pd_dtype pd_held_type(pd_dtype declared)
{
    return pd_dtype_is_float(declared) ? PD_FLOAT32 : declared;
}

/* Fails, naming the type, unless ONNX's number is that of a pd_dtype. */
bool pd_check_onnx_type(int64_t onnx_type, pd_error *err);

/* Borrows the message's data where it can. That must outlast any cache of packed weights that it enters. */
bool pd_weight_read(pd_weight *weight, const Onnx__TensorProto *proto, pd_arena *arena, pd_error *err);

uint64_t pd_tensor_fingerprint(const pd_tensor *tensor);

#endif
