/* Model handles, and whether a daemon still serves the model that one knew. */
#include <stdlib.h>
#include <utlist.h>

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

static const pd_model_info *ask_for_model(pd_client *client, const char *name, pd_arena *arena, pd_patience *patience,
                                          pd_error *err)
{
    const pd_model_list *list = ask_for_list(client, name, arena, patience, err);

    if (list && *name && list->count == 1)
        return list->models;
    if (list)
        pd_fail(err, PD_UNKNOWN_MODEL, "there is no model named \"%s\"", name);
    return NULL;
}

static bool check_succeeds(const pd_model_info *found, const pd_identity *known, pd_error *err)
{
    const pd_identity *now = &found->identity;

    if (now->fingerprint == known->fingerprint)
        return true;
    if (now->origin != known->origin || (known->ports && now->ports != known->ports))
        return pd_fail(err, PD_BAD_MODEL, "\"%s\" now names a different model than this client knew; open it again",
                       found->name);

    /* A file that is merely copied again has a later time, and the same old weights. */
    if (now->fingerprint == known->published_over || now->created_us <= known->created_us)
        return pd_fail(err, PD_BAD_MODEL,
                       "the daemon now serves an older version of \"%s\" than this client has used; "
                       "publish the newer one again, or open the model afresh",
                       found->name);
    return true;
}

bool pd_model_check(pd_model *model, pd_patience *patience, pd_error *err)
{
    pd_arena arena = {0};
    const pd_model_info *found = ask_for_model(model->client, model->info.name, &arena, patience, err);
    bool ok = found && check_succeeds(found, &model->info.identity, err);

    if (ok) {
        model->info.version = found->version;
        model->info.identity = found->identity;
        model->info.graph = found->graph;
        model->generation = model->client->link.generation;
    }
    pd_arena_free(&arena);
    return ok;
}

void pd_model_follow(pd_model *model, const Pd__Wire__Prediction *prediction)
{
    if (prediction->version <= model->info.version)
        return;
    model->info.version = prediction->version;
    model->info.identity.created_us = prediction->created_us;
    model->info.identity.published_over = prediction->published_over;
    model->info.identity.fingerprint = prediction->fingerprint;
    model->info.identity.ports = 0; /* a reply does not say */
}

bool pd_model_refresh(pd_model *model, pd_error *err)
{
    pd_arena arena = {0};
    const pd_model_info *found = ask_for_model(model->client, model->info.name, &arena, &(pd_patience){0}, err);

    /* On the connection where it was checked, any version is a later one. */
    if (!found ||
        (model->generation != model->client->link.generation && !check_succeeds(found, &model->info.identity, err))) {
        pd_arena_free(&arena);
        return false;
    }
    pd_arena_free(&model->arena);
    model->arena = arena;
    model->info = *found;
    model->generation = model->client->link.generation;
    return true;
}

void pd_model_adopt(pd_model *model, const pd_identity *seen)
{
    if (seen->created_us > model->info.identity.created_us)
        model->info.identity = *seen;
}

static pd_model *add_handle(pd_client *client, pd_error *err)
{
    pd_model *model = calloc(1, sizeof *model);

    if (!model) {
        pd_fail_memory(err);
        return NULL;
    }
    model->client = client;
    model->site.model = model;
    DL_APPEND(client->models, model);
    return model;
}

pd_model *pd_model_reopen(pd_client *client, const char *name, const pd_identity *known, pd_error *err)
{
    pd_model *model = add_handle(client, err);
    const pd_model_info *found = model ? ask_for_model(client, name, &model->arena, &(pd_patience){0}, err) : NULL;

    if (!found || (known && !check_succeeds(found, known, err))) {
        pd_model_close(model);
        return NULL;
    }
    model->info = *found;
    model->generation = client->link.generation;
    return model;
}

pd_model *pd_model_open(pd_client *client, const char *name, pd_error *err)
{
    return pd_model_reopen(client, name, NULL, err);
}

const pd_model_info *pd_model_describe(const pd_model *model)
{
    return &model->info;
}

void pd_model_close(pd_model *model)
{
    if (!model)
        return;
    pd_call_site_free(&model->site);
    DL_DELETE(model->client->models, model);
    pd_arena_free(&model->arena);
    free(model);
}

/* ---- What an update builds on ---- */

static bool is_named(const pd_model *model, const char *name)
{
    return strcmp(model->info.name, name) == 0;
}

const pd_identity *pd_latest_known(const pd_client *client, const char *name)
{
    const pd_identity *latest = NULL;

    for (const pd_model *model = client->models; model; model = model->next)
        if (is_named(model, name) && (!latest || model->info.identity.created_us > latest->created_us))
            latest = &model->info.identity;
    return latest;
}

bool pd_check_served(pd_client *client, const char *name, const pd_identity *known, pd_patience *patience,
                     pd_error *err)
{
    /* On a connection where that version or a later one was seen, there has been no restart since. */
    for (const pd_model *model = client->models; model; model = model->next)
        if (is_named(model, name) && model->generation == client->link.generation &&
            model->info.identity.created_us >= known->created_us)
            return true;

    pd_arena arena = {0};
    const pd_model_info *found = ask_for_model(client, name, &arena, patience, err);
    bool ok = found && check_succeeds(found, known, err);
    if (!ok && (found || err->code == PD_UNKNOWN_MODEL))
        pd_fail(
            err, PD_BAD_MODEL,
            "the daemon has lost the version of \"%s\" that this update builds on, and serves an older one, another "
            "or none; publish the whole model",
            name);
    pd_arena_free(&arena);
    return ok;
}

static pd_model *find_record(const pd_client *client, const char *name)
{
    pd_model *model = client->models;

    while (model && !(model->is_record && is_named(model, name)))
        model = model->next;
    return model;
}

static pd_model *add_record(pd_client *client, const char *name, pd_error *err)
{
    pd_model *record = add_handle(client, err);

    if (!record || !(record->info.name = pd_arena_printf(&record->arena, err, "%s", name))) {
        pd_model_close(record);
        return NULL;
    }
    record->is_record = true;
    return record;
}

bool pd_record_published(pd_client *client, const pd_model_info *info, pd_error *err)
{
    pd_model *record = find_record(client, info->name);

    if (!record && !(record = add_record(client, info->name, err)))
        return false;
    record->info.identity = info->identity;
    record->generation = client->link.generation;
    return true;
}

void pd_forget_published(pd_client *client, const char *name)
{
    pd_model_close(find_record(client, name));
}
