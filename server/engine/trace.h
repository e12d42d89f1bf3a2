/* Walks a model's own nodes for given input shapes, adding them to a graph and proving what it can about rows. */
#ifndef PD_TRACE_H
#define PD_TRACE_H

#include "engine/rows.h"

/* There is a binding for each input and output of `source`. */
bool pd_trace(pd_graph *graph, const pd_source_graph *source, const pd_binding inputs[], pd_binding outputs[]);

/* Like pd_emit, but as if the model had the node, so that it takes part in the proof. The attributes must last. */
pd_binding pd_trace_op(pd_node *origin, const char *op, pd_attributes attributes, const pd_binding inputs[],
                       size_t input_count);

#endif
