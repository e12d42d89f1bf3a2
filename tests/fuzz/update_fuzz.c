/* What a publish says of a model that is being served: new weights, an agent and a probe.
 *
 * An input is an Update. Its `file` is the model being served, which no mutation touches, since
 * files have fuzzers of their own. Its `graph` seeds the choices. The rest is published. */
#include <string.h>

#include "common/convert.h"
#include "common/hash.h"
#include "common/tensor.h"
#include "daemon/update.h"
#include "proto/message.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model/exercise.h"
#include "tests/fuzz/model/messages.h"
#include "tests/fuzz/require.h"

enum { MOST_MODELS = 32, LARGEST_VALUE = 4096 };

/* ---- Publishing ---- */

/* Each model is loaded once. */
static pd_model_version *served_version(ProtobufCBinaryData file)
{
    static struct {
        uint64_t hash;
        pd_model_version *version;
    } known[MOST_MODELS];
    const uint64_t hash = pd_hash(file.data, file.len, 0);
    size_t i = 0;
    pd_error err;

    while (i + 1 < MOST_MODELS && known[i].version && known[i].hash != hash)
        i++;
    if (!known[i].version) {
        const pd_version_source source = {.options = pd_engine_limited((pd_engine_options){0}, &exercise_limits)};
        pd_flat_model flat = {0};

        known[i].hash = hash;
        require(pd_flat_unpack((pd_bytes){file.data, file.len}, &flat, &err));
        known[i].version = pd_model_version_make(&flat, &source, &err);
        require(known[i].version);
    }
    return known[i].version;
}

static pd_bytes pack(editor *e, const ProtobufCMessage *message)
{
    uint8_t *data = edit_memory(e, protobuf_c_message_get_packed_size(message) + 1, 1);

    return (pd_bytes){data, protobuf_c_message_pack(message, data)};
}

static pd_model_version *publish(editor *e, const Pd__Wire__Update *update, pd_model_version *present, pd_error *err)
{
    const pd_version_source basis = {
        .agent = present->packed_agent, .options = present->options, .predecessor = present};
    const pd_bytes packed = pack(e, &update->base);

    return pd_update_apply((pd_span){packed.data, packed.size}, &basis, &exercise_limits, err);
}

/* As a plain prediction or a sampling would. */
static bool call(editor *e, pd_model_version *version, pd_error *err)
{
    Pd__Wire__Sampling sampling = PD__WIRE__SAMPLING__INIT;
    const pd_variant *variant = version->variants;

    if (version->agent->head && !one_in(&e->dice, 4)) {
        sampling.masked = one_in(&e->dice, 3);
        sampling.deterministic = one_in(&e->dice, 3);
        variant = pd_model_version_build_variant(version, pack(e, &sampling.base), err);
    }
    return variant && exercise_network(variant->network, &version->options, &e->dice, err);
}

/* Weights go to the next version whole, and publishing the same again changes nothing. */
static void publish_again(editor *e, Pd__Wire__Update *update, pd_model_version *first)
{
    pd_error err;

    update->graph = first->graph;
    if (update->agent)
        update->n_weights = roll(&e->dice, update->n_weights + 1);

    pd_model_version *second = publish(e, update, first, &err);
    require(second);
    require(second->fingerprint == first->fingerprint && second->graph == first->graph);
    pd_model_version_release(second);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    exercise_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    editor e = {0};
    Pd__Wire__Update *update = edit_unpack(&e, &pd__wire__update__descriptor, data, size);
    pd_error err = {0};

    if (update && update->file.len > 0) {
        pd_model_version *present = served_version(update->file);

        e.dice.seed = (unsigned)update->graph;
        update->file.len = 0;
        update->graph = one_in(&e.dice, 2) ? 0 : present->graph + one_in(&e.dice, 32);

        pd_model_version *version = publish(&e, update, present, &err);
        exercise_outcome(version && call(&e, version, &err), &err);
        if (version && one_in(&e.dice, 4))
            publish_again(&e, update, version);
        pd_model_version_release(version);
        require(present->references == 1);
    }
    pd_arena_free(&e.arena);
    return 0;
}

/* ---- Mutating ---- */

/* Repeats or cuts its bytes to suit its type and shape, without which it is refused at once. */
static void fit_data(editor *e, Pd__Wire__Value *value)
{
    pd_shape shape;
    pd_error err;
    size_t size;

    if (!value->tensor || !pd_tensor_from_wire(value->tensor, &shape, &size, &err) || size > LARGEST_VALUE)
        return;

    uint8_t *data = edit_memory(e, size, 1);
    for (size_t i = 0; value->data.len > 0 && i < size; i++)
        data[i] = value->data.data[i % value->data.len];
    value->data = (ProtobufCBinaryData){size, data};
}

static void change_element(editor *e, Pd__Wire__Value *value)
{
    const size_t width = value->tensor && value->tensor->dtype == PD__WIRE__DATA_TYPE__INT64 ? 8 : 4;

    if (value->data.len < width)
        return;

    uint8_t *element = value->data.data + roll(&e->dice, value->data.len / width) * width;
    int64_t integer = 0;
    const float real = roll_float(&e->dice);

    memcpy(&integer, element, width);
    integer = roll_integer(&e->dice, integer);
    memcpy(element, width == sizeof real ? (const void *)&real : &integer, width);
}

static void mutate(editor *e, Pd__Wire__Update *update)
{
    Pd__Wire__Value *value = edit_pick(e, update, &pd__wire__value__descriptor);

    if (value && one_in(&e->dice, 3)) {
        change_element(e, value);
    } else if (value && value->tensor && one_in(&e->dice, 4)) {
        edit_field(e, value->tensor, one_in(&e->dice, 2) ? "dtype" : "shape");
        fit_data(e, value);
    } else {
        edit_any_field(e, edit_pick(e, update->agent && one_in(&e->dice, 2) ? (void *)update->agent : update, NULL));
    }
}

/* Now and then takes the other's agent. Gives 0 if there is no room. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t max_size, unsigned seed)
{
    editor e = {{seed}};
    Pd__Wire__Update *update = edit_unpack(&e, &pd__wire__update__descriptor, data, size);
    const Pd__Wire__Update *donor = edit_unpack(&e, &pd__wire__update__descriptor, other, other_size);
    size_t packed = 0;

    if (update) {
        const ProtobufCBinaryData file = update->file;

        if (donor && donor->agent && one_in(&e.dice, 8))
            update->agent = donor->agent;
        else
            mutate(&e, update);
        update->file = file;
        if (pd__wire__update__get_packed_size(update) <= max_size)
            packed = pd__wire__update__pack(update, out);
    }
    pd_arena_free(&e.arena);
    return packed;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    return LLVMFuzzerCustomCrossOver(data, size, NULL, 0, data, max_size, seed);
}
