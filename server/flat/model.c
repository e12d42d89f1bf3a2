#include "flat/model.h"

#include "common/hash.h"

typedef struct {
    pd_arena *arena;
    pd_error *err;
    bool has_failed;
} unpacking;

static void *allocate(void *context, size_t size)
{
    unpacking *state = context;
    void *memory = pd_arena_take(state->arena, size, state->err);

    state->has_failed |= !memory;
    return memory;
}

static void leave_to_the_arena(void *context, void *memory)
{
}

bool pd_flat_unpack(pd_bytes packed, pd_flat_model *flat, pd_error *err)
{
    unpacking state = {&flat->arena, err};

    flat->onnx = onnx__model_proto__unpack(&(ProtobufCAllocator){allocate, leave_to_the_arena, &state}, packed.size,
                                           packed.data);
    if (state.has_failed)
        return false;
    return (flat->onnx && flat->onnx->graph) || pd_fail(err, PD_BAD_MODEL, "it is not an ONNX model");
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
