/* Whether a daemon still serves the version that a client knew or published, or a later one. */
#include <string.h>

#include "client/c/client.h"

bool pd_check_succeeds(const pd_model_info *found, const pd_identity *known, pd_error *err)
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
    const pd_model_info *found = pd_ask_for_model(client, name, &arena, patience, err);
    bool ok = found && pd_check_succeeds(found, known, err);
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
    pd_model *record = pd_model_add(client, err);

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
