#include "flat/model.h"

#include "common/hash.h"
#include "common/unpack.h"

bool pd_flat_unpack(pd_bytes packed, pd_flat_model *flat, pd_error *err)
{
    flat->onnx = pd_unpack(&onnx__model_proto__descriptor, packed, &flat->arena, err);
    if (flat->onnx ? !flat->onnx->graph : err->code == PD_PROTOCOL)
        return pd_fail(err, PD_BAD_MODEL, "it is not an ONNX model");
    return flat->onnx != NULL;
}

typedef struct {
    XXH3_state_t state;
    ProtobufCBuffer buffer;
} hashing;

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    XXH3_64bits_update(&PD_CONTAINER(buffer, hashing, buffer)->state, data, size);
}

uint64_t pd_flat_hash(const Onnx__ModelProto *onnx)
{
    hashing h = {.buffer = {append}};

    XXH3_64bits_reset(&h.state);
    onnx__model_proto__pack_to_buffer(onnx, &h.buffer);
    return XXH3_64bits_digest(&h.state);
}
