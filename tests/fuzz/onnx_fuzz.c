/* ONNX files, from import through compiling to running.
 *
 * An input is an ordinary model. Its model_version seeds the choices of exercise.h, and two
 * fields that ONNX does not have may hold an Agent and a Sampling to apply to it. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model/exercise.h"
#include "tests/fuzz/model/onnx_edits.h"

enum { AGENT_FIELD = 1000, SAMPLING_FIELD = 1001 };

/* The model's own fields are unknown ones to this message, and its fields to the model. */
typedef struct {
    ProtobufCMessage base;
    Pd__Wire__Agent *agent;
    Pd__Wire__Sampling *sampling;
} extras;

static const ProtobufCMessageDescriptor extras_type = {
    .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC,
    .sizeof_message = sizeof(extras),
    .n_fields = 2,
    .fields =
        (const ProtobufCFieldDescriptor[]){
            {"agent", AGENT_FIELD, PROTOBUF_C_LABEL_OPTIONAL, PROTOBUF_C_TYPE_MESSAGE, 0, offsetof(extras, agent),
             &pd__wire__agent__descriptor},
            {"sampling", SAMPLING_FIELD, PROTOBUF_C_LABEL_OPTIONAL, PROTOBUF_C_TYPE_MESSAGE, 0,
             offsetof(extras, sampling), &pd__wire__sampling__descriptor},
        },
    .n_field_ranges = 1,
    .field_ranges = (const ProtobufCIntRange[]){{AGENT_FIELD, 0}, {0, 2}},
};

static unsigned seed_of(const extras *found)
{
    enum { MODEL_VERSION_FIELD = 5 };
    unsigned seed = 0;

    for (size_t i = 0; i < found->base.n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &found->base.unknown_fields[i];

        if (field->tag == MODEL_VERSION_FIELD)
            memcpy(&seed, field->data, PD_MIN(field->len, sizeof seed));
    }
    return seed;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    exercise_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    editor e = {0};
    const extras *found = edit_unpack(&e, &extras_type, data, size);

    exercise_file(data, size,
                  found ? &(exercise_options){seed_of(found), found->agent, found->sampling} : &(exercise_options){0});
    pd_arena_free(&e.arena);
    return 0;
}

static Onnx__ModelProto *unpack_model(editor *e, const uint8_t *data, size_t size)
{
    Onnx__ModelProto *model = edit_unpack(e, &onnx__model_proto__descriptor, data, size);

    return model && model->graph ? model : NULL;
}

static void *mutate(editor *e, const uint8_t *data, size_t size, Onnx__ModelProto *donor)
{
    extras *found = edit_unpack(e, &extras_type, data, size);

    if (found && found->agent && one_in(&e->dice, 2)) {
        edit_any_field(e, edit_pick(e, found, NULL));
        return found;
    }

    Onnx__ModelProto *model = unpack_model(e, data, size);
    if (model && donor)
        edit_graft(e, model, donor);
    else if (model)
        edit_model(e, model);
    return model;
}

/* Gives 0 if there is no message, or no room for it. */
static size_t finish(editor *e, const ProtobufCMessage *message, uint8_t *out, size_t max_size)
{
    const bool fits = message && protobuf_c_message_get_packed_size(message) <= max_size;
    const size_t size = fits ? protobuf_c_message_pack(message, out) : 0;

    pd_arena_free(&e->arena);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    editor e = {{seed}};
    const size_t mutated = one_in(&e.dice, 50) ? 0 : finish(&e, mutate(&e, data, size, NULL), data, max_size);

    return mutated ? mutated : LLVMFuzzerMutate(data, size, max_size);
}

/* libFuzzer calls this for half of all inputs, which is too often for grafts. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t max_size, unsigned seed)
{
    editor e = {{seed}};
    Onnx__ModelProto *donor = one_in(&e.dice, 4) ? unpack_model(&e, other, other_size) : NULL;

    return finish(&e, mutate(&e, data, size, donor), out, max_size);
}
