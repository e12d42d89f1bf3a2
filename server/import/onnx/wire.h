/* ONNX as protobuf bytes: what protobuf-c does not check, and fields newer than our schema. */
#ifndef PD_IMPORT_WIRE_H
#define PD_IMPORT_WIRE_H

#include <onnx.pb-c.h>

#include "common/fields.h"
#include "import/job.h"

#define PD_ONNX_START "\x08" /* the tag of ir_version, which every exporter writes first */

/* Whether the bytes are a ModelProto. Refuses one that is nested too deeply for
 * protobuf-c, which recurses without bound, or has a name that is not text. */
pd_wire_verdict pd_wire_check(pd_job *job, pd_bytes file);

/* Unpacks a checked model or a part of one. Every name in it is a string, if only "". */
void *pd_wire_unpack(pd_job *job, const ProtobufCMessageDescriptor *type, pd_bytes bytes);

/* Fields that IR versions 9 and 10 added. */
const char *pd_node_overload(pd_job *job, const Onnx__NodeProto *node);
const char *pd_function_overload(pd_job *job, const Onnx__FunctionProto *function);
Onnx__AttributeProto **pd_function_defaults(pd_job *job, const Onnx__FunctionProto *function, size_t *count);

#endif
