/* Model handles. */
#include <stdlib.h>
#include <utlist.h>

#include "client/c/client.h"

bool pd_model_check(pd_model *model, pd_patience *patience, pd_error *err)
{
    pd_arena arena = {0};
    const pd_model_info *found = pd_ask_for_model(model->client, model->info.name, &arena, patience, err);
    bool ok = found && pd_check_succeeds(found, &model->info.identity, err);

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
    const pd_model_info *found = pd_ask_for_model(model->client, model->info.name, &arena, &(pd_patience){0}, err);

    /* On the connection where it was checked, any version is a later one. */
    if (!found || (model->generation != model->client->link.generation &&
                   !pd_check_succeeds(found, &model->info.identity, err))) {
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

pd_model *pd_model_add(pd_client *client, pd_error *err)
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
    pd_model *model = pd_model_add(client, err);
    const pd_model_info *found = model ? pd_ask_for_model(client, name, &model->arena, &(pd_patience){0}, err) : NULL;

    if (!found || (known && !pd_check_succeeds(found, known, err))) {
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
