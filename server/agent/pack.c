#include "agent/pack.h"

#include "common/bulk.h"

/* Through a buffer, since a plain pack moves the weights again for each message that they lie in. */
bool pd_pack_model(const Onnx__ModelProto *model, Onnx__GraphProto *graph, pd_bytes *onnx, pd_error *err)
{
    Onnx__ModelProto copy = *model;

    copy.graph = graph;

    size_t size = onnx__model_proto__get_packed_size(&copy);
    ProtobufCBufferSimple buffer = {{protobuf_c_buffer_simple_append}, .alloced = size, .data = pd_bulk_alloc(size)};
    if (!buffer.data)
        return pd_fail_memory(err);
    onnx__model_proto__pack_to_buffer(&copy, &buffer.base);
    *onnx = (pd_bytes){buffer.data, size};
    return true;
}
