#include "flat/model.h"

#include "common/hash.h"
#include "common/unpack.h"

#define TOLERATED_GARBAGE (64 * PD_KIB)

bool pd_flat_unpack(pd_bytes packed, pd_flat_model *flat, pd_error *err)
{
    flat->onnx = pd_unpack(&onnx__model_proto__descriptor, packed, &flat->arena, err);
    if (flat->onnx ? !flat->onnx->graph : err->code == PD_PROTOCOL)
        return pd_fail(err, PD_BAD_MODEL, "it is not an ONNX model");
    return flat->onnx != NULL;
}

bool pd_flat_copy(const Onnx__ModelProto *onnx, pd_arena *scratch, pd_flat_model *flat, pd_error *err)
{
    uint8_t *packed = pd_arena_take(scratch, onnx__model_proto__get_packed_size(onnx), err);

    return packed && pd_flat_unpack((pd_bytes){packed, onnx__model_proto__pack(onnx, packed)}, flat, err);
}

bool pd_flat_shed_garbage(pd_flat_model *flat, pd_error *err)
{
    const size_t size = onnx__model_proto__get_packed_size(flat->onnx);

    if (flat->arena.total <= size + size / 16 + TOLERATED_GARBAGE)
        return true;

    pd_flat_model old = *flat;
    flat->arena = (pd_arena){.limit = old.arena.limit};

    const bool ok = pd_flat_copy(old.onnx, &old.arena, flat, err);
    pd_arena_free(&old.arena);
    return ok;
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
