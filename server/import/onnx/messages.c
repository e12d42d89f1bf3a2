#include "import/onnx/messages.h"

void *pd_new_message(pd_job *job, const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = pd_alloc(job, 1, type->sizeof_message);

    protobuf_c_message_init(type, message);
    return message;
}

Onnx__TensorProto *pd_new_tensor(pd_job *job, const char *name, int32_t type, size_t rank, int64_t *dims, pd_bytes data)
{
    Onnx__TensorProto *tensor = PD_MESSAGE(job, tensor_proto);

    tensor->name = (char *)name;
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = type;
    tensor->n_dims = rank;
    tensor->dims = dims;
    tensor->raw_data = (ProtobufCBinaryData){data.size, data.data};
    return tensor;
}

Onnx__NodeProto *pd_new_identity(pd_job *job, const char *input, const char *output)
{
    Onnx__NodeProto *node = PD_MESSAGE(job, node_proto);

    node->op_type = "Identity";
    node->name = node->domain = "";
    PD_APPEND(job, node->input, node->n_input, (char *)input);
    PD_APPEND(job, node->output, node->n_output, (char *)output);
    return node;
}
