/* Gives a model new weights.
 *
 * Threads: no state. Slow, so never on a worker. */
#ifndef PD_AGENT_WEIGHTS_H
#define PD_AGENT_WEIGHTS_H

#include <predictd.pb-c.h>

#include "flat/model.h"

/* Makes a model that shares nothing with the old; with no weights, a copy. A weight that
 * matches no initializer in name and shape, or comes twice, is PD_BAD_MODEL. Types are converted. */
bool pd_weights_replace(const Onnx__ModelProto *model, Pd__Wire__Value *const weights[], size_t count,
                        pd_flat_model *flat, pd_error *err);

/* A hash of everything in the graph but the values of its float initializers. */
bool pd_weights_hash_graph(const Onnx__ModelProto *model, uint64_t *hash, pd_error *err);

#endif
