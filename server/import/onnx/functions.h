/* Replaces each call of a model's own functions by the function's nodes. */
#ifndef PD_IMPORT_FUNCTIONS_H
#define PD_IMPORT_FUNCTIONS_H

#include "import/onnx/messages.h"

void pd_inline_functions(pd_job *job, Onnx__ModelProto *model);

#endif
