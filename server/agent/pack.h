/* Serializes a model. */
#ifndef PD_AGENT_PACK_H
#define PD_AGENT_PACK_H

#include <onnx.pb-c.h>

#include "common/error.h"
#include "common/util.h"

/* Writes `model` with `graph` in place of its own. The caller frees the result. */
bool pd_pack_model(const Onnx__ModelProto *model, Onnx__GraphProto *graph, pd_bytes *onnx, pd_error *err);

#endif
