#include "client/ctl/command.h"
#include "client/ctl/table.h"

static void print_models(json_object *report)
{
    static const pd_column columns[] = {
        {"MODEL", "name", PD_SHOW_TEXT},
        {"VERSION", "version", PD_SHOW_COUNT},
        {"WEIGHTS", "weight_bytes", PD_SHOW_BYTES},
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
    for (size_t i = 0; i < list->count; i++) {
        const pd_model_info *info = &list->models[i];
        json_object *model = pd_append_object(models);

        pd_put_text(model, "name", info->name);
        pd_put_count(model, "version", info->version);
        pd_put_count(model, "weight_bytes", info->size);
        pd_put_signature(model, &info->signature);
    }
    pd_report_finish(report, call->json, print_models);
    return true;
}

const pd_command pd_models_command = {
    .name = "models",
    .summary = "List the daemon's models",
    .help = "List the daemon's models, with their inputs and outputs.\v"
            "In a shape, N and ? stand for any size.",
    .uses_daemon = true,
    .has_json = true,
    .run = run,
};
