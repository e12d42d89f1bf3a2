#include "common/unpack.h"

#include <string.h>

static bool is_a(const ProtobufCFieldDescriptor *known, ProtobufCType type)
{
    return known && known->type == type;
}

/* `met` has a bit for each field, by its place in the schema. None of ours has more than 64. */
static bool comes_again(const pd_sighting *seen, uint64_t *met)
{
    const uint64_t before = *met;

    *met |= (uint64_t)1 << (seen->known - seen->owner->fields);
    return *met == before && seen->known->label != PROTOBUF_C_LABEL_REPEATED;
}

static bool scan_field(const pd_sighting *seen, uint64_t *met, pd_scan_fn *visit, void *context)
{
    const bool is_message = is_a(seen->known, PROTOBUF_C_TYPE_MESSAGE);

    if (!seen->field.has_length)
        return !is_message && !is_a(seen->known, PROTOBUF_C_TYPE_STRING);
    if (!visit(context, seen))
        return false;
    return !is_message || (!comes_again(seen, met) && pd_scan(seen->known->descriptor, seen->field.payload,
                                                              seen->depth + 1, visit, context) == PD_WIRE_SOUND);
}

pd_wire_verdict pd_scan(const ProtobufCMessageDescriptor *type, pd_bytes packed, size_t depth, pd_scan_fn *visit,
                        void *context)
{
    pd_sighting seen = {.owner = type, .depth = depth};

    for (uint64_t met = 0; packed.size > 0;) {
        const pd_wire_verdict verdict = pd_take_field(&packed, &seen.field);

        if (verdict != PD_WIRE_SOUND)
            return verdict;
        seen.known = protobuf_c_message_descriptor_get_field(type, seen.field.number);
        if (!scan_field(&seen, &met, visit, context))
            return PD_WIRE_MALFORMED;
    }
    return PD_WIRE_SOUND;
}

static bool has_no_nul(void *context, const pd_sighting *seen)
{
    return !is_a(seen->known, PROTOBUF_C_TYPE_STRING) || !memchr(seen->field.payload.data, 0, seen->field.payload.size);
}

bool pd_is_sound_message(const ProtobufCMessageDescriptor *type, pd_bytes packed)
{
    return pd_scan(type, packed, 0, has_no_nul, NULL) == PD_WIRE_SOUND;
}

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

void *pd_unpack(const ProtobufCMessageDescriptor *type, pd_bytes packed, pd_arena *arena, pd_error *err)
{
    unpacking state = {arena, err};
    void *message = protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, leave_to_the_arena, &state},
                                              packed.size, packed.data);

    if (!message && !state.has_failed)
        pd_fail(err, PD_PROTOCOL, "it is not a message of the type %s", type->short_name);
    return state.has_failed ? NULL : message;
}
