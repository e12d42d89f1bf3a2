/* Gives a model new weights.
 *
 * Threads: no state. Slow, so never on a worker. */
#ifndef PD_AGENT_WEIGHTS_H
#define PD_AGENT_WEIGHTS_H

#include <onnx.pb-c.h>
#include <predictd.pb-c.h>

#include "common/error.h"
#include "common/util.h"

/* Writes flat ONNX, which the caller frees; with no weights, the model as it is. A weight that
 * matches no initializer in name and shape, or comes twice, is PD_BAD_MODEL. Types are converted. */
bool pd_weights_replace(const Onnx__ModelProto *model, Pd__Wire__Value *const weights[], size_t count, pd_bytes *onnx,
                        pd_error *err);

/* A hash of everything in the graph but the values of its float initializers. */
bool pd_weights_hash_graph(const Onnx__ModelProto *model, uint64_t *hash, pd_error *err);

#endif
