#include <inttypes.h>
#include <stdlib.h>

#include "client/c/model_file.h"
#include "client/ctl/limit_options.h"
#include "client/ctl/model_report.h"
#include "client/ctl/replicas.h"
#include "common/text.h"
#include "import/launch.h"

typedef struct {
    const char *name, *path;
    pd_bytes file;
} model;

static void print_version(json_object *report)
{
    pd_text_print(stdout, json_object_get_string(json_object_object_get(report, "name")));
    printf(" is at version %" PRIu64, json_object_get_uint64(json_object_object_get(report, "version")));
}

static bool publish(pd_client *client, void *subject, json_object *report, pd_error *err)
{
    const model *next = subject;
    const pd_model_info *info = pd_publish(client, next->name, &(pd_update){next->file.data, next->file.size}, err);

    if (info)
        pd_put_model(report, info);
    else if (err->code == PD_BAD_MODEL)
        pd_error_prefix(err, "%s", next->path);
    return info != NULL;
}

static bool read_model(const char *path, const pd_model_limits *limits, pd_bytes *file, pd_error *err)
{
    if (pd_read_to_publish(path, file) || pd_import_file(path, limits, file, err))
        return true;
    pd_error_prefix(err, "%s", path);
    return false;
}

static bool run(const pd_invocation *call, pd_error *err)
{
    model next = {call->arguments[0], call->arguments[1]};
    const bool ok = read_model(next.path, call->settings, &next.file, err) &&
                    pd_change_replicas(call, &(pd_change){publish, &next, print_version}, err);

    free(next.file.data);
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
    .options = &pd_import_limit_options,
    .settings_size = sizeof(pd_model_limits),
    .run = run,
};
