#include <stdlib.h>

#include "client/ctl/command.h"
#include "client/ctl/report.h"
#include "client/ctl/save.h"
#include "client/ctl/tensor_file/tensor_file.h"
#include "client/ctl/tensor_text.h"
#include "common/tensor.h"
#include "common/text.h"

enum { OPTION_OUTPUT = 'o' };

typedef struct {
    const char *output;
} settings;

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    if (key != OPTION_OUTPUT)
        return ARGP_ERR_UNKNOWN;
    ((settings *)state->input)->output = value;
    return 0;
}

static void print_text(const pd_port ports[], const pd_result *result)
{
    for (size_t i = 0; i < result->output_count; i++) {
        const pd_tensor *tensor = &result->outputs[i];

        pd_text_print(stdout, ports[i].name);
        printf(": %s %s\n", pd_dtype_name(tensor->dtype), pd_shape_format(&tensor->shape).text);
        pd_tensor_print(stdout, tensor, true);
        putchar('\n');
    }
}

static void print_json(const pd_model_info *model, const pd_result *result)
{
    json_object *report = pd_report_new();

    pd_put_text(report, "model", model->name);
    pd_put_count(report, "version", result->version);

    json_object *outputs = pd_put_list(report, "outputs");
    for (size_t i = 0; i < result->output_count; i++) {
        json_object *output = pd_append_object(outputs);

        pd_put_text(output, "name", model->signature.outputs[i].name);
        pd_put_text(output, "dtype", pd_dtype_name(result->outputs[i].dtype));
        pd_put_shape(output, "shape", &result->outputs[i].shape);
        pd_put_elements(output, "data", &result->outputs[i]);
    }
    pd_report_finish(report, true, NULL);
}

static bool save(const char *path, const pd_port ports[], const pd_result *result, pd_error *err)
{
    pd_bytes npz;
    const bool ok =
        pd_npz_pack(ports, result->outputs, result->output_count, &npz, err) && pd_save(path, npz.data, npz.size, err);

    free(npz.data);
    return ok;
}

static bool deliver(const pd_invocation *call, const pd_model_info *model, const pd_result *result, pd_error *err)
{
    const char *output = ((const settings *)call->settings)->output;

    if (result->output_count != model->signature.output_count)
        return pd_fail(err, PD_PROTOCOL, "the daemon sent %zu outputs, but the model has %zu", result->output_count,
                       model->signature.output_count);
    if (output && !save(output, model->signature.outputs, result, err))
        return false;
    if (call->json)
        print_json(model, result);
    else if (!output)
        print_text(model->signature.outputs, result);
    return true;
}

static bool run(const pd_invocation *call, pd_error *err)
{
    char *const *arguments = call->arguments + 1;
    const size_t count = call->argument_count - 1;
    pd_model *model = pd_model_open(call->client, call->arguments[0], err);
    const pd_result *result = NULL;
    pd_given_inputs inputs = {0};

    if (!model)
        return false;

    const pd_model_info *info = pd_model_describe(model);
    if (pd_save_spares(((const settings *)call->settings)->output, arguments, count, err) &&
        pd_given_inputs_read(&inputs, arguments, count, &info->signature, err))
        result = pd_predict(model, inputs.tensors, info->signature.input_count, err);
    pd_given_inputs_free(&inputs);
    return result && deliver(call, info, result, err);
}

static const struct argp options = {
    (const struct argp_option[]){
        {"output", OPTION_OUTPUT, "OUT.npz", 0, "Save the outputs, one member for each, instead of printing them"},
        {0},
    },
    parse_option,
};

const pd_command pd_predict_command = {
    .name = "predict",
    .summary = "Call a model once",
    .usage = "MODEL [NAME=]INPUT...",
    .help = "Call one of the daemon's models, and print or save its outputs.\v"
            "Give one INPUT for each of the model's inputs, in order or by name: a .npy,\n"
            ".npz, CSV or JSON file, - for standard input, or a JSON literal. CSV and JSON\n"
            "may leave out the batch axis, or have one flat row for each sample.\n\n"
            "Examples:\n"
            "  predictctl predict policy '[0.1, 0, -0.2, 0]'\n"
            "  predictctl predict agent image=frames.npy speed=speeds.csv -o out.npz",
    .min_arguments = 2,
    .max_arguments = SIZE_MAX,
    .uses_daemon = true,
    .has_json = true,
    .options = &options,
    .settings_size = sizeof(settings),
    .run = run,
};
