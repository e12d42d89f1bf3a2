/* A branch or loop body that a request's data controls. It is compiled as a
 * program of its own, which its step runs for one sample at a time, in the
 * step's scratch space. */
#ifndef PD_SUBGRAPH_H
#define PD_SUBGRAPH_H

#include "engine/program.h"
#include "engine/trace.h"

typedef struct {
    pd_program program;
    size_t first_capture; /* among the program's inputs; the captured values come last */
    size_t capture_count;
    size_t first_operand; /* where they lie among the step's inputs */
} pd_subgraph;

/* Compiles `source`, given a value for each of its inputs. A constant in `fixed`
 * stands for that input; the others give only a type and a shape. Appends what it
 * captures to the node's inputs, and makes its scratch space large enough. The
 * values put in `outputs` tell only types, shapes and constants. */
bool pd_subgraph_compile(pd_subgraph *subgraph, pd_node *node, const pd_source_graph *source, pd_value *const inputs[],
                         pd_value *const fixed[], pd_value *outputs[]);

/* Copies in what one sample captures, and gives the frame in which to run it. */
pd_frame pd_subgraph_enter(const pd_subgraph *subgraph, const pd_step *step, const pd_frame *outer, size_t sample);

bool pd_subgraph_run(const pd_subgraph *subgraph, pd_frame *inner, pd_frame *outer);

static inline void *pd_subgraph_input(const pd_subgraph *subgraph, const pd_frame *inner, size_t input)
{
    return pd_operand_address(&subgraph->program.inputs[input], inner->tensors, 1);
}

static inline const void *pd_subgraph_output(const pd_subgraph *subgraph, const pd_frame *inner, size_t output)
{
    return pd_operand_address(&subgraph->program.outputs[output], inner->tensors, 1);
}

/* Refuses a subgraph with other counts of inputs and outputs. */
bool pd_require_ports(pd_node *node, const pd_source_graph *source, size_t input_count, size_t output_count);

/* Whether the values agree in type and shape. */
static inline bool pd_is_alike(const pd_value *a, const pd_value *b)
{
    return a->dtype == b->dtype && pd_shape_equal(&a->shape, &b->shape);
}

#endif
