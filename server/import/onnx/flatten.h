/* Makes a model flat: the one form of ONNX that the engine reads.
 *
 * It is still standard ONNX of the same opset, in which, subgraphs included:
 * - every numeric tensor is dense raw_data of the right size, never external or bfloat16;
 * - no input is also an initializer;
 * - there are no functions, and the default domain is spelled "";
 * - nodes are in topological order, and each name is defined once in its graph;
 * - names are UTF-8, and graphs keep to the limits on nodes and nesting. */
#ifndef PD_IMPORT_FLATTEN_H
#define PD_IMPORT_FLATTEN_H

#include "import/onnx/messages.h"

/* `model_path` locates external data; NULL forbids it. */
void pd_onnx_flatten(pd_job *job, Onnx__ModelProto *model, const char *model_path);

#endif
