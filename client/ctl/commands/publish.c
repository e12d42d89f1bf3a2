#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/command.h"
#include "client/ctl/model_report.h"
#include "common/text.h"
#include "import/launch.h"

static void print_version(json_object *report)
{
    pd_text_print(stdout, json_object_get_string(json_object_object_get(report, "name")));
    printf(" is at version %" PRIu64 "\n", json_object_get_uint64(json_object_object_get(report, "version")));
}

/* The daemon reads no file for a client, so external data and folders become one flat file here. */
static bool run(const pd_invocation *call, pd_error *err)
{
    const char *name = call->arguments[0], *path = call->arguments[1];
    pd_bytes onnx;

    if (!pd_import_file(path, &pd_default_import_limits, &onnx, err)) {
        pd_error_prefix(err, "%s", path);
        return false;
    }

    const pd_model_info *info = pd_publish(call->client, name, &(pd_update){onnx.data, onnx.size}, err);
    free(onnx.data);
    if (!info)
        return false;

    json_object *report = pd_report_new();
    pd_put_model(report, info);
    pd_report_finish(report, call->json, print_version);
    return true;
}

const pd_command pd_publish_command = {
    .name = "publish",
    .summary = "Add a model, or swap in a new version",
    .usage = "NAME FILE",
    .help = "Serve a Keras or ONNX file as NAME, in place of any model of that name.\v"
            "It returns once every later request gets the new version; after an error, the old one goes on serving. "
            "The model keeps its normalisation, head, action bounds and state. FILE is read here, not by the daemon.",
    .min_arguments = 2,
    .max_arguments = 2,
    .uses_daemon = true,
    .has_json = true,
    .run = run,
};
