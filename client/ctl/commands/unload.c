#include "client/ctl/command.h"

static bool run(const pd_invocation *call, pd_error *err)
{
    return pd_unload(call->client, call->arguments[0], err);
}

const pd_command pd_unload_command = {
    .name = "unload",
    .summary = "Stop serving a model",
    .usage = "NAME",
    .help = "Stop serving a model, and free its memory.",
    .min_arguments = 1,
    .max_arguments = 1,
    .uses_daemon = true,
    .run = run,
};
