#include "client/ctl/command.h"
#include "client/ctl/local_model.h"
#include "client/ctl/table.h"

static const pd_column model_fields[] = {
    {"File", "file", PD_SHOW_TEXT},
    {"Inputs", "inputs", PD_SHOW_PORTS},
    {"Outputs", "outputs", PD_SHOW_PORTS},
    {"Parameters", "parameters", PD_SHOW_COUNT},
    {"Weights", "weight_bytes", PD_SHOW_BYTES},
    {"Kernels", "kernels", PD_SHOW_TEXT},
    {"No steps", "why_no_plan", PD_SHOW_TEXT},
    {0},
};

static const pd_column plan_fields[] = {
    {"Compiled for", "inputs", PD_SHOW_PORTS}, {"Rows batch", "rows_batch", PD_SHOW_FLAG},
    {"Because", "why_whole", PD_SHOW_TEXT},    {"Random", "random", PD_SHOW_FLAG},
    {"Arena", "arena_bytes", PD_SHOW_BYTES},   {0},
};

static const pd_column step_columns[] = {
    {"LAYER", "name", PD_SHOW_TEXT},    {"OPERATOR", "op", PD_SHOW_TEXT},  {"KERNEL", "kernel", PD_SHOW_TEXT},
    {"OUTPUT", "shape", PD_SHOW_SHAPE}, {"FLOPS", "flops", PD_SHOW_COUNT}, {0},
};

static void print_model(json_object *report)
{
    json_object *plan = json_object_object_get(report, "plan");

    pd_print_fields(report, model_fields);
    if (!plan)
        return;
    putchar('\n');
    pd_print_fields(plan, plan_fields);
    putchar('\n');
    pd_print_table(plan, "steps", step_columns);
}

static void describe_plan(json_object *object, const pd_plan *plan)
{
    const pd_plan_info *info = pd_plan_describe(plan);

    pd_put_flag(object, "rows_batch", info->splits_rows);
    if (!info->splits_rows && info->why_whole)
        pd_put_text(object, "why_whole", info->why_whole);
    pd_put_flag(object, "random", info->is_random);
    pd_put_count(object, "arena_bytes", info->fixed_size + info->sample_size);

    json_object *steps = pd_put_list(object, "steps");
    for (size_t i = 0; i < pd_plan_step_count(plan); i++)
        pd_append_step(steps, pd_plan_step(plan, i));
}

static void report_model(const pd_invocation *call, const pd_network *network, const pd_plan *plan,
                         const pd_shape shapes[], const char *why_no_plan)
{
    const pd_local_settings *settings = call->settings;
    json_object *report = pd_report_new();

    pd_put_text(report, "file", call->arguments[0]);
    pd_put_signature(report, pd_network_signature(network));
    pd_put_count(report, "parameters", pd_network_parameter_count(network));
    pd_put_count(report, "weight_bytes", pd_network_size(network));
    pd_put_text(report, "kernels", pd_engine_describe(settings->engine.isa));
    if (plan) {
        json_object *object = pd_put_object(report, "plan");
        pd_put_request(object, network, shapes);
        describe_plan(object, plan);
    } else {
        pd_put_null(report, "plan");
        pd_put_text(report, "why_no_plan", why_no_plan);
    }
    pd_report_finish(report, call->json, print_model);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    const pd_local_settings *settings = call->settings;
    pd_network *network = pd_local_load(call->arguments[0], settings, err);
    pd_shape shapes[PD_MAX_PORTS];

    if (!network)
        return false;

    /* A model with open shapes is sound; it just has no steps until someone chooses them. */
    const bool has_shapes = pd_local_shapes(network, settings, shapes, err);
    pd_plan *plan = has_shapes ? pd_local_compile(network, shapes, err) : NULL;
    const bool ok = plan || (!has_shapes && settings->shape_count == 0);

    if (ok)
        report_model(call, network, plan, shapes, err->message);
    pd_plan_free(plan);
    pd_network_free(network);
    return ok;
}

const pd_command pd_inspect_command = {
    .name = "inspect",
    .summary = "Describe a model file and the steps it compiles to",
    .usage = "FILE",
    .help = "Describe an ONNX or Keras file as predictd would serve it. Needs no daemon.\v"
            "\"Rows batch\" says whether the rows of one request are known to be independent, so that they can be "
            "shared among workers. The steps are those of one sample, after folding and fusing.",
    .min_arguments = 1,
    .max_arguments = 1,
    .has_json = true,
    .options = &pd_local_options,
    .settings_size = sizeof(pd_local_settings),
    .run = run,
};
