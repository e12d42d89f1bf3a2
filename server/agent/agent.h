/* Makes a network into a policy by adding to its ONNX graph: normalisation in
 * front, and a head and action bounds behind. The engine then compiles, batches
 * and seeds them like any other operator. predictd.proto says what they mean.
 *
 * Threads: no state. Slow, so never on a worker. */
#ifndef PD_AGENT_H
#define PD_AGENT_H

#include <predictd.pb-c.h>

#include "flat/model.h"

/* False if the model is served as it is. `sampling` is NULL for a plain prediction. */
bool pd_agent_changes_graph(const Pd__Wire__Agent *agent, const Pd__Wire__Sampling *sampling);

/* The result points into `model`, and into nothing else. Its ports keep their names and order, apart
 * from the outputs that the head consumes. A mistake in `agent` or `sampling` is PD_BAD_SETTING. */
bool pd_agent_build(const Onnx__ModelProto *model, const Pd__Wire__Agent *agent, const Pd__Wire__Sampling *sampling,
                    pd_flat_model *flat, pd_error *err);

#endif
