#include "daemon/updater.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/hash.h"
#include "common/log.h"
#include "daemon/loading.h"
#include "daemon/update.h"

static void start_next(pd_updater *updater);

static void finish_change(void *context, const pd_error *failure)
{
    pd_updater *updater = context;

    if (updater->changing)
        pd_change_finish(updater->changing, failure);
    updater->changing = NULL;
    start_next(updater);
}

/* ---- Publishing and unloading ---- */

static void on_settled(pd_mail *settled)
{
    finish_change(PD_CONTAINER(settled, pd_updater, settled), NULL);
}

static void conclude_change(pd_updater *updater, bool ok)
{
    const pd_change *change = updater->changing;

    pd_outcomes_count(&updater->registry->publishes, ok);
    if (ok) {
        updater->settled.open = on_settled;
        pd_registry_when_settled(updater->registry, &updater->settled);
        return;
    }
    pd_error_prefix(&updater->failure, "cannot %s \"%.100s\"", change->kind == PD_UNLOAD ? "unload" : "publish",
                    change->model);
    pd_log_limited(PD_LOG_WARNING, "%s: %s", change->peer->name, updater->failure.message);
    finish_change(updater, &updater->failure);
}

static const pd_model_settings *settings_for(const pd_updater *updater, const char *name)
{
    const pd_model_settings *own = pd_settings_find_model(updater->reloader->settings, name);

    return own ? own : &updater->reloader->settings->model_defaults;
}

static void make_version(uv_work_t *work)
{
    pd_updater *updater = PD_CONTAINER(work, pd_updater, work);
    const pd_model_limits *limits = &updater->reloader->settings->model_limits;

    updater->version = pd_update_apply(updater->changing->update, &updater->basis, limits, &updater->failure);
}

static void after_making_version(uv_work_t *work, int status)
{
    pd_updater *updater = PD_CONTAINER(work, pd_updater, work);
    const pd_change *change = updater->changing;
    const pd_batching batching = pd_batching_of(settings_for(updater, change->model));
    bool ok = updater->version &&
              pd_registry_install(updater->registry, change->model, updater->version, &batching, &updater->failure);

    if (ok)
        pd_log_limited(PD_LOG_INFO, "%s published \"%s\", version %" PRIu64, change->peer->name, change->model,
                       updater->version->number);
    pd_model_version_release(updater->version);
    free(updater->basis.agent.data);
    conclude_change(updater, ok);
}

static pd_provenance provenance_after(const pd_registered *known, const char *name)
{
    uv_timeval64_t now;

    uv_gettimeofday(&now);

    uint64_t now_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec;
    if (!known)
        return (pd_provenance){pd_hash(name, strlen(name), 0), now_us};

    const pd_provenance *last = &known->last_provenance;
    return (pd_provenance){last->origin, now_us,
                           last->published_over || !known->listing.file ? last->published_over
                                                                        : known->last_fingerprint};
}

static void start_publishing(pd_updater *updater, const char *name, const pd_registered *known)
{
    const pd_model_settings *settings = settings_for(updater, name);
    pd_model_version *present = known ? known->version : NULL;

    updater->basis = (pd_version_source){
        .options = pd_engine_options_of(updater->reloader->settings, settings),
        .max_heads = updater->reloader->settings->max_heads,
        .provenance = provenance_after(known, name),
        .predecessor = present,
    };
    if (pd_check_model_name(name, &updater->failure) &&
        pd_agent_pack(present ? present->agent : settings->agent, &updater->basis.agent, &updater->failure))
        uv_queue_work(updater->loop, &updater->work, make_version, after_making_version);
    else
        conclude_change(updater, false);
}

static void start_unloading(pd_updater *updater, const pd_change *change)
{
    pd_registered *known = pd_registry_find(updater->registry, change->model);

    pd_log_limited(PD_LOG_INFO, "%s unloads \"%s\"", change->peer->name, change->model);
    conclude_change(updater, !known || pd_registry_remove(updater->registry, known, &updater->failure));
}

/* ---- The queue ---- */

static void start_change(pd_updater *updater)
{
    pd_change *change = updater->changing = updater->changes;

    DL_DELETE(updater->changes, change);
    if (change->kind == PD_RELOAD)
        pd_reloader_start(updater->reloader, finish_change, updater);
    else if (change->kind == PD_UNLOAD)
        start_unloading(updater, change);
    else
        start_publishing(updater, change->model, pd_registry_find(updater->registry, change->model));
}

/* A change that fails at once comes back here, so this is a loop and not a recursion. */
static void start_next(pd_updater *updater)
{
    if (updater->is_starting)
        return;
    updater->is_starting = true;
    while (!updater->reloader->done && !updater->changing && (updater->wants_reload || updater->changes)) {
        if (updater->wants_reload) {
            updater->wants_reload = false;
            pd_reloader_start(updater->reloader, finish_change, updater);
        } else {
            start_change(updater);
        }
    }
    updater->is_starting = false;
}

static void on_change(pd_mail *mail)
{
    pd_change *change = PD_CONTAINER(mail, pd_change, mail);
    pd_updater *updater = change->context;

    DL_APPEND(updater->changes, change);
    start_next(updater);
}

void pd_updater_post(void *updater, pd_change *change)
{
    change->context = updater;
    change->mail.open = on_change;
    pd_mailbox_post(((pd_updater *)updater)->registry->mailbox, &change->mail);
}

void pd_updater_reload(pd_updater *updater)
{
    updater->wants_reload = true;
    start_next(updater);
}
