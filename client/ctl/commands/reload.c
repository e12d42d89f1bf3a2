#include "client/ctl/replicas.h"

static bool reload(pd_client *client, void *subject, json_object *report, pd_error *err)
{
    return pd_reload(client, err);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    return pd_change_replicas(call, &(pd_change){reload}, err);
}

const pd_command pd_reload_command = {
    .name = "reload",
    .summary = "Have the daemon read its settings and models again",
    .help = "Have the daemon read its settings and models again.\v"
            "Unlike SIGHUP, it waits for the outcome. After an error, nothing has changed. " PD_REPLICAS_HELP,
    .uses_replicas = true,
    .suits_full_daemon = true,
    .has_json = true,
    .run = run,
};
