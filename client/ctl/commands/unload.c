#include "client/ctl/replicas.h"

static bool unload(pd_client *client, void *name, json_object *report, pd_error *err)
{
    return pd_unload(client, name, err);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    return pd_change_replicas(call, &(pd_change){unload, call->arguments[0]}, err);
}

const pd_command pd_unload_command = {
    .name = "unload",
    .summary = "Stop serving a model",
    .usage = "NAME",
    .help = "Stop serving a model, and free its memory.\v" PD_REPLICAS_HELP,
    .min_arguments = 1,
    .max_arguments = 1,
    .uses_replicas = true,
    .has_json = true,
    .run = run,
};
