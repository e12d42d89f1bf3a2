/* What a daemon says of its models. */
#include "client/c/client.h"
#include "common/hash.h"

static const pd_port *read_ports(Pd__Wire__Tensor *const wire[], size_t count, pd_arena *arena, uint64_t *hash,
                                 pd_error *err)
{
    pd_port *ports = pd_arena_alloc(arena, count, sizeof *ports, err);

    for (size_t i = 0; ports && i < count; i++) {
        pd_port *port = &ports[i];
        if (!pd_port_from_wire(wire[i], port, err))
            return NULL;
        port->name = pd_arena_printf(arena, err, "%s", port->name);
        if (!port->name)
            return NULL;
        /* Without the names, which Keras numbers afresh in every process. */
        *hash = pd_hash(port->shape.dims, port->shape.rank * sizeof *port->shape.dims, *hash + port->dtype);
    }
    return ports;
}

static bool read_info(const Pd__Wire__ModelInfo *wire, pd_arena *arena, pd_model_info *info, pd_error *err)
{
    if (wire->n_inputs > PD_MAX_PORTS || wire->n_outputs > PD_MAX_PORTS) /* callers size their arrays by it */
        return pd_fail(err, PD_PROTOCOL, "the daemon describes a model with more than %d inputs or outputs",
                       PD_MAX_PORTS);
    *info = (pd_model_info){
        .name = pd_arena_printf(arena, err, "%s", wire->name),
        .signature = {.input_count = wire->n_inputs, .output_count = wire->n_outputs},
        .version = wire->version,
        .size = wire->size,
        .identity = {.fingerprint = wire->fingerprint,
                     .origin = wire->origin,
                     .created_us = wire->created_us,
                     .published_over = wire->published_over},
        .graph = wire->graph,
        .head = (pd_head_kind)wire->head,
        .is_stateful = wire->is_stateful,
    };
    info->signature.inputs = read_ports(wire->inputs, wire->n_inputs, arena, &info->identity.ports, err);
    info->signature.outputs = read_ports(wire->outputs, wire->n_outputs, arena, &info->identity.ports, err);
    return info->name && info->signature.inputs && info->signature.outputs;
}

const pd_model_list *pd_model_list_read(const Pd__Wire__ModelList *wire, pd_arena *arena, pd_error *err)
{
    pd_model_list *list = pd_arena_alloc(arena, 1, sizeof *list, err);
    pd_model_info *models = pd_arena_alloc(arena, wire->n_models, sizeof *models, err);

    if (!list || !models)
        return NULL;
    for (size_t i = 0; i < wire->n_models; i++)
        if (!read_info(wire->models[i], arena, &models[i], err))
            return NULL;
    *list = (pd_model_list){wire->n_models, models};
    return list;
}

static const pd_model_list *ask_for_list(pd_client *client, const char *name, pd_arena *arena, pd_patience *patience,
                                         pd_error *err)
{
    Pd__Wire__ListModels list_models = PD__WIRE__LIST_MODELS__INIT;
    const Pd__Wire__Request request = PD_REQUEST_OF(LIST_MODELS, list_models, &list_models);

    list_models.name = (char *)name;

    Pd__Wire__Reply *reply = pd_client_ask(client, &request, PD__WIRE__REPLY__KIND_MODELS, patience, err);
    const pd_model_list *list = reply ? pd_model_list_read(reply->models, arena, err) : NULL;
    pd_reply_free(reply);
    return list;
}

const pd_model_list *pd_list_models(pd_client *client, pd_error *err)
{
    pd_arena_free(&client->scratch);
    return ask_for_list(client, "", &client->scratch, &(pd_patience){0}, err);
}

const pd_model_info *pd_ask_for_model(pd_client *client, const char *name, pd_arena *arena, pd_patience *patience,
                                      pd_error *err)
{
    const pd_model_list *list = ask_for_list(client, name, arena, patience, err);

    if (list && *name && list->count == 1)
        return list->models;
    if (list)
        pd_fail(err, PD_UNKNOWN_MODEL, "there is no model named \"%s\"", name);
    return NULL;
}
