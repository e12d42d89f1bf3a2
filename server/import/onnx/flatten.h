/* Makes a model flat, as flat/model.h describes it, and keeps its opset. */
#ifndef PD_IMPORT_FLATTEN_H
#define PD_IMPORT_FLATTEN_H

#include "import/onnx/messages.h"

/* `model_path` locates external data; NULL forbids it. */
void pd_onnx_flatten(pd_job *job, Onnx__ModelProto *model, const char *model_path);

#endif
