#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/model_report.h"
#include "client/ctl/replicas.h"
#include "common/text.h"
#include "import/launch.h"

typedef struct {
    const char *name;
    pd_bytes onnx;
} model;

static void print_version(json_object *report)
{
    pd_text_print(stdout, json_object_get_string(json_object_object_get(report, "name")));
    printf(" is at version %" PRIu64, json_object_get_uint64(json_object_object_get(report, "version")));
}

static bool publish(pd_client *client, const void *subject, json_object *report, pd_error *err)
{
    const model *next = subject;
    const pd_model_info *info = pd_publish(client, next->name, &(pd_update){next->onnx.data, next->onnx.size}, err);

    if (info)
        pd_put_model(report, info);
    return info != NULL;
}

/* The daemon reads no file for a client, so external data and folders become one flat file here. */
static bool run(const pd_invocation *call, pd_error *err)
{
    const char *path = call->arguments[1];
    model next = {call->arguments[0]};

    if (!pd_import_file(path, &pd_default_import_limits, &next.onnx, err)) {
        pd_error_prefix(err, "%s", path);
        return false;
    }

    const bool ok = pd_change_replicas(call, &(pd_change){publish, &next, print_version}, err);
    free(next.onnx.data);
    return ok;
}

const pd_command pd_publish_command = {
    .name = "publish",
    .summary = "Add a model, or swap in a new version",
    .usage = "NAME FILE",
    .help = "Serve a Keras or ONNX file as NAME, in place of any model of that name.\v"
            "It returns once every later request gets the new version; after an error, the old one goes on serving. "
            "The model keeps its normalisation, head, action bounds and state. FILE is read here, not by the "
            "daemon. " PD_REPLICAS_HELP,
    .min_arguments = 2,
    .max_arguments = 2,
    .uses_replicas = true,
    .has_json = true,
    .run = run,
};
