#include "daemon/reload.h"

#include "common/log.h"
#include "daemon/loading.h"
#include "daemon/team.h"

#define SETTING(member) #member, offsetof(pd_settings, member), sizeof(((pd_settings *)NULL)->member)

/* Sockets, threads and their memory are made once. */
static const struct {
    const char *name;
    size_t offset, size;
} fixed_at_start[] = {
    {SETTING(listen)}, {SETTING(socket_mode)}, {SETTING(workers)}, {SETTING(cpus)}, {SETTING(isa)}, {SETTING(arena_mb)},
};

static void keep_what_is_fixed(pd_settings *next, const pd_settings *present)
{
    for (size_t i = 0; i < PD_COUNT(fixed_at_start); i++) {
        char *wanted = (char *)next + fixed_at_start[i].offset;
        const char *kept = (const char *)present + fixed_at_start[i].offset;

        if (memcmp(wanted, kept, fixed_at_start[i].size) != 0)
            pd_log(PD_LOG_WARNING, "the change to `%s` needs a restart", fixed_at_start[i].name);
        memcpy(wanted, kept, fixed_at_start[i].size);
    }
}

static void finish(pd_reloader *reloader, const pd_error *failure)
{
    pd_reloaded_fn *done = reloader->done;

    if (failure)
        pd_log(PD_LOG_ERROR, "the reload failed, so the models and the settings stay as they were");
    else
        pd_log(PD_LOG_INFO, "reloaded");
    pd_outcomes_count(&reloader->registry->reloads, !failure);
    pd_service_report_ready(reloader->service, failure);
    pd_settings_free(reloader->pending);
    reloader->pending = NULL;
    reloader->done = NULL;
    done(reloader->context, failure);
}

static void configure_thread(pd_roll_call *roll_call, size_t index)
{
    pd_reloader *reloader = PD_CONTAINER(roll_call, pd_reloader, roll_call);

    pd_team_configure_thread(reloader->team, index, reloader->settings);
}

/* The models were posted first, so every thread has those too. */
static void on_configured(pd_roll_call *roll_call)
{
    finish(PD_CONTAINER(roll_call, pd_reloader, roll_call), NULL);
}

/* Models that the settings do not name follow the defaults. */
static void rebatch_published_models(pd_registry *registry, const pd_settings *settings)
{
    const pd_batching batching = pd_batching_of(&settings->model_defaults);
    pd_error err;

    for (pd_registered *model = registry->by_name; model; model = model->hh.next)
        if (model->version && !model->listing.file &&
            !pd_registry_install(registry, model->ledger->name, model->version, &batching, &err))
            pd_log(PD_LOG_WARNING, "\"%s\" keeps its batching: %s", model->ledger->name, err.message);
}

static void on_loaded(void *context, const pd_error *failure)
{
    pd_reloader *reloader = context;

    if (failure) {
        finish(reloader, failure);
        return;
    }
    pd_settings_free(reloader->settings);
    reloader->settings = reloader->pending;
    reloader->pending = NULL;
    rebatch_published_models(reloader->registry, reloader->settings);
    pd_team_configure(reloader->team, reloader->settings);
    pd_roll_call_start(&reloader->roll_call);
}

bool pd_reloader_prepare(pd_reloader *reloader, pd_error *err)
{
    const pd_registry *registry = reloader->registry;

    reloader->roll_call = (pd_roll_call){registry->crew, registry->mailbox, configure_thread, on_configured};
    return pd_roll_call_prepare(&reloader->roll_call, err);
}

void pd_reloader_start(pd_reloader *reloader, pd_reloaded_fn *done, void *context)
{
    pd_error err;

    reloader->done = done;
    reloader->context = context;
    pd_service_report_reloading(reloader->service);
    reloader->pending = pd_settings_load(reloader->flags, &err);
    if (!reloader->pending || !pd_sockets_check_guarded(reloader->sockets, reloader->pending, &err)) {
        pd_log(PD_LOG_ERROR, "%s", err.message);
        finish(reloader, &err);
        return;
    }
    keep_what_is_fixed(reloader->pending, reloader->settings);
    pd_load_models(reloader->loop, reloader->pending, reloader->registry, on_loaded, reloader);
}

void pd_reloader_free(pd_reloader *reloader)
{
    pd_roll_call_free(&reloader->roll_call);
    pd_settings_free(reloader->settings);
}
