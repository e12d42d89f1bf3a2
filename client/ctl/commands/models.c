#include "client/ctl/command.h"
#include "client/ctl/model_report.h"
#include "client/ctl/table.h"

static void print_models(json_object *report)
{
    static const pd_column columns[] = {
        {"MODEL", "name", PD_SHOW_TEXT},
        {"VERSION", "version", PD_SHOW_COUNT},
        {"WEIGHTS", "weight_bytes", PD_SHOW_BYTES},
        {"HEAD", "head", PD_SHOW_TEXT},
        {"STATEFUL", "stateful", PD_SHOW_FLAG},
        {"INPUTS", "inputs", PD_SHOW_PORTS},
        {"OUTPUTS", "outputs", PD_SHOW_PORTS},
        {0},
    };

    pd_print_table(report, "models", columns);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    const pd_model_list *list = pd_list_models(call->client, err);

    if (!list)
        return false;

    json_object *report = pd_report_new(), *models = pd_put_list(report, "models");
    for (size_t i = 0; i < list->count; i++)
        pd_put_model(pd_append_object(models), &list->models[i]);
    pd_report_finish(report, call->json, print_models);
    return true;
}

const pd_command pd_models_command = {
    .name = "models",
    .summary = "List the daemon's models",
    .help =
        "List the daemon's models, with their inputs and outputs.\v"
        "In a shape, N and ? stand for any size. A stateful model is called in episodes, and its state is left out.",
    .uses_daemon = true,
    .has_json = true,
    .run = run,
};
