/* The transformations that make a graph faster without changing its answers beyond rounding. */
#ifndef PD_PASSES_H
#define PD_PASSES_H

#include "engine/graph.h"

/* Called on each node as it is added. If there is a better way to compute its
 * output, emits that and makes it the node's. What falls out of use is dropped later. */
void pd_rewrite(pd_node *node);

/* The rewrites. Each gives the better value, or NULL. */
pd_value *pd_match_pattern(pd_node *node);
pd_value *pd_pass_transposes(pd_node *node);

/* value = *factor * result, where the result is `value` itself unless that is a scalar multiple or quotient. */
pd_value *pd_without_factor(pd_value *value, float *factor);

/* Drops the nodes that no output needs, and counts the uses of every value. */
void pd_drop_dead_nodes(pd_graph *graph);

/* Moves biases, scales, residuals and activations into the products before them. Needs the uses counted. */
void pd_fuse(pd_graph *graph);

#endif
