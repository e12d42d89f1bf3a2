/* Makes the ONNX messages that more than one part of the importer needs. They keep the pointers given. */
#ifndef PD_IMPORT_MESSAGES_H
#define PD_IMPORT_MESSAGES_H

#include <onnx.pb-c.h>

#include "import/job.h"

/* A message with no field set: PD_MESSAGE(job, node_proto). */
#define PD_MESSAGE(job, type) pd_new_message(job, &onnx__##type##__descriptor)

__attribute__((returns_nonnull)) void *pd_new_message(pd_job *job, const ProtobufCMessageDescriptor *type);

Onnx__TensorProto *pd_new_tensor(pd_job *job, const char *name, int32_t type, size_t rank, int64_t *dims,
                                 pd_bytes data);

Onnx__NodeProto *pd_new_identity(pd_job *job, const char *input, const char *output);

#endif
