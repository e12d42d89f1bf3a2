/* A graph under compilation: nodes whose types and shapes are known.
 *
 * As each node is added, it is checked, lowered, folded if its inputs are
 * constants, rewritten, and merged with an equal one. What remains is a list of
 * the nodes that may have to run.
 *
 * Threads: it all belongs to the one thread that compiles. */
#ifndef PD_GRAPH_H
#define PD_GRAPH_H

#include "engine/network_private.h"

/* What the graphs of one plan share. */
typedef struct {
    pd_network *network;
    pd_arena scratch;         /* lasts until compiling ends */
    pd_arena *plan_memory;    /* lasts as long as the plan */
    struct pd_binding *slots; /* what each slot of the source stands for */
    bool is_batch_fixed;      /* every input declares a first axis of 1 */
    size_t nodes_left;        /* bounds the unrolling of loops */
    uint64_t folding_ns;      /* the rough cost of the constants computed so far */
    uint64_t random_streams;
    bool is_passing_transpose; /* the node that is being emitted must not let another pass, or it may never end */
    bool is_random;            /* some step draws */
    bool failed;
    pd_error *err;
} pd_compiler;

typedef struct {
    pd_value **at;
    size_t count;
} pd_values;

struct pd_graph {
    pd_compiler *compiler;
    pd_values inputs, outputs;
    pd_node *nodes;        /* a utlist, each after those that it reads */
    struct pd_twin *twins; /* the nodes by fingerprint */
};

/* Zeroed room in `arena`; a failure is sticky. */
void *pd_compiler_allocate(pd_compiler *compiler, pd_arena *arena, size_t count, size_t size);

static inline void *pd_compiler_scratch(pd_compiler *compiler, size_t count, size_t size)
{
    return pd_compiler_allocate(compiler, &compiler->scratch, count, size);
}

static inline size_t pd_value_size(const pd_value *value)
{
    return value->count * pd_dtype_size(value->dtype);
}

/* A value that no node computes yet. Fails if it would pass the memory limit. An empty one is a constant. */
pd_value *pd_value_create(pd_compiler *compiler, pd_dtype dtype, const pd_shape *shape);

pd_value *pd_value_of_weight(pd_compiler *compiler, const pd_weight *weight);

/* A value that the graph's caller supplies; `index` differs among them. */
pd_value *pd_graph_input(pd_graph *graph, size_t index, pd_dtype dtype, const pd_shape *shape);

/* Copies the op, name, opset and attributes of `like`, and checks the inputs against the operator's row. */
pd_node *pd_node_create(pd_graph *graph, const pd_node *like, pd_value *const inputs[], size_t input_count,
                        size_t output_count);

/* Compiles the node. Its outputs may then be the values of other nodes. */
bool pd_graph_add(pd_node *node);

/* Emits the node's operator again, with its attributes and opset, on other inputs; gives one of the outputs. */
pd_value *pd_emit_again(const pd_node *node, pd_value *const inputs[], size_t output);

/* Runs a node whose inputs are constants, and makes its outputs constants. */
bool pd_fold(pd_node *node);

/* The rough cost of running a prepared node for one sample. */
uint64_t pd_sample_ns(const pd_node *node);

/* Calls the operator's `prepare`, if any. */
bool pd_prepare(pd_node *node);

void pd_graph_free(pd_graph *graph);

#endif
