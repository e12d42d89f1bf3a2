/* Changes to an ONNX model that often leave it valid enough to reach an operator. */
#ifndef PD_FUZZ_ONNX_EDITS_H
#define PD_FUZZ_ONNX_EDITS_H

#include <onnx.pb-c.h>

#include "tests/fuzz/model/messages.h"

/* The model must have a graph. */
void edit_model(editor *e, Onnx__ModelProto *model);

/* Takes nodes or attributes from the donor, which must have a graph too. */
void edit_graft(editor *e, Onnx__ModelProto *model, Onnx__ModelProto *donor);

#endif
