/* Brings the many forms of an ONNX tensor to one: raw_data of exactly the right
 * size (string_data for strings). `model_path` is NULL if no file may be read. */
#ifndef PD_IMPORT_TENSORS_H
#define PD_IMPORT_TENSORS_H

#include "import/onnx/messages.h"

Onnx__TensorProto *pd_plain_tensor(pd_job *job, Onnx__TensorProto *tensor, const char *model_path);

Onnx__TensorProto *pd_dense_tensor(pd_job *job, const Onnx__SparseTensorProto *sparse, const char *model_path);

#endif
