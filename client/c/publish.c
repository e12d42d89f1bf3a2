/* Publishing and unloading. */
#include <stdlib.h>

#include "client/c/agent.h"
#include "client/c/client.h"
#include "common/tensor.h"

static bool value_to_wire(const pd_tensor *tensor, Pd__Wire__Value *value, pd_arena *arena, pd_error *err)
{
    if (!pd_tensor_size(tensor->dtype, &tensor->shape, &value->data.len))
        return pd_fail(err, PD_BAD_INPUT, "a tensor in the update has an invalid type, rank or dimension");
    value->data.data = (uint8_t *)tensor->data;
    value->tensor = pd_arena_alloc(arena, 1, sizeof *value->tensor, err);
    if (value->tensor)
        pd_tensor_to_wire(tensor->dtype, &tensor->shape, value->tensor);
    return value->tensor != NULL;
}

static Pd__Wire__Value **tensors_to_wire(const pd_tensor tensors[], size_t count, pd_arena *arena, pd_error *err)
{
    Pd__Wire__Value **values = pd_messages_make(arena, &pd__wire__value__descriptor, count, err);

    for (size_t i = 0; values && i < count; i++)
        if (!value_to_wire(&tensors[i], values[i], arena, err))
            return NULL;
    return values;
}

static Pd__Wire__Value **weights_to_wire(const pd_weight_update weights[], size_t count, pd_arena *arena, pd_error *err)
{
    Pd__Wire__Value **values = pd_messages_make(arena, &pd__wire__value__descriptor, count, err);

    for (size_t i = 0; values && i < count; i++) {
        if (!value_to_wire(&weights[i].tensor, values[i], arena, err))
            return NULL;
        values[i]->tensor->name = (char *)weights[i].name;
    }
    return values;
}

static bool pack_update(const pd_update *update, pd_arena *arena, pd_pieces *packed, pd_error *err)
{
    Pd__Wire__Update wire = PD__WIRE__UPDATE__INIT;

    if (update->file && update->file_size == 0)
        return pd_fail(err, PD_BAD_MODEL, "the model's file is empty");
    wire.file = (ProtobufCBinaryData){update->file ? update->file_size : 0, (uint8_t *)update->file};
    wire.graph = update->graph;
    wire.n_weights = update->weight_count;
    wire.n_probe_inputs = update->probe_input_count;
    wire.n_probe_outputs = update->probe_output_count;
    if (!(wire.weights = weights_to_wire(update->weights, wire.n_weights, arena, err)) ||
        !(wire.probe_inputs = tensors_to_wire(update->probe_inputs, wire.n_probe_inputs, arena, err)) ||
        !(wire.probe_outputs = tensors_to_wire(update->probe_outputs, wire.n_probe_outputs, arena, err)) ||
        (update->agent && !(wire.agent = pd_agent_to_wire(update->agent, arena, err))))
        return false;

    size_t size = pd__wire__update__get_packed_size(&wire);
    if (size > PD_FRAME_MAX - PD_MIB)
        return pd_fail(err, PD_BAD_MODEL, "the update exceeds the 2 GiB that a request can hold");
    return pd_pieces_pack(&wire.base, size, packed, err);
}

/* A restart loses the version that an update without a file was meant for. So each connection is checked for that
 * version, and if the client knows of none, there is no second try. */
static Pd__Wire__Reply *send_update(pd_client *client, const char *name, const pd_update *update,
                                    const pd_pieces *packed, pd_error *err)
{
    const pd_identity *base = update->base ? update->base : pd_latest_known(client, name);
    Pd__Wire__Publish publish = PD__WIRE__PUBLISH__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(PUBLISH, publish, &publish);
    Pd__Wire__Reply *reply = NULL;
    pd_patience patience = {0};

    publish.model = (char *)name;
    do {
        if (pd_client_reach(client, &patience, err) &&
            (update->file || !base || pd_check_served(client, name, base, &patience, err)))
            reply = pd_exchange(&client->link, &request, packed, PD__WIRE__REPLY__KIND_MODELS, &patience, err);
    } while (!reply && (update->file || base) && pd_client_should_retry(client, &patience, err));
    return reply;
}

const pd_model_info *pd_publish(pd_client *client, const char *name, const pd_update *update, pd_error *err)
{
    Pd__Wire__Reply *reply = NULL;
    pd_pieces packed = {0};
    pd_arena arena = {0};

    if (pack_update(update, &arena, &packed, err))
        reply = send_update(client, name, update, &packed, err);
    pd_arena_free(&arena);
    free(packed.copied);
    pd_arena_free(&client->scratch);

    const pd_model_list *list = reply ? pd_model_list_read(reply->models, &client->scratch, err) : NULL;
    pd_reply_free(reply);
    if (list && list->count != 1)
        pd_fail(err, PD_PROTOCOL, "the daemon's reply does not describe the model");
    return list && list->count == 1 && pd_record_published(client, list->models, err) ? list->models : NULL;
}

static bool have_done(pd_client *client, const Pd__Wire__Request *request, pd_error *err)
{
    Pd__Wire__Reply *reply = pd_client_ask(client, request, PD__WIRE__REPLY__KIND_DONE, &(pd_patience){0}, err);
    bool ok = reply != NULL;

    pd_reply_free(reply);
    return ok;
}

bool pd_unload(pd_client *client, const char *name, pd_error *err)
{
    Pd__Wire__Unload unload = PD__WIRE__UNLOAD__INIT;

    unload.model = (char *)name;
    if (!have_done(client, &(Pd__Wire__Request)PD_REQUEST_OF(UNLOAD, unload, &unload), err))
        return false;
    pd_forget_published(client, name);
    return true;
}

bool pd_reload(pd_client *client, pd_error *err)
{
    Pd__Wire__Reload reload = PD__WIRE__RELOAD__INIT;

    return have_done(client, &(Pd__Wire__Request)PD_REQUEST_OF(RELOAD, reload, &reload), err);
}
