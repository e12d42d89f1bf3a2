#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/limit_options.h"
#include "client/ctl/model_report.h"
#include "client/ctl/replicas.h"
#include "common/file.h"
#include "common/text.h"
#include "import/launch.h"

/* Half the default max_frame_mb. Importing drops an optimiser's state, which may make a larger file fit. */
#define AS_IT_IS_MAX (128 * PD_MIB)

/* The key that every tensor with external data has, as protobuf spells it. */
#define EXTERNAL_DATA_KEY "\x0A\x08location"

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

/* The daemon imports whatever it gets, but reads no file for a client. So a file goes as it is, unless it is large or
 * may have other parts. */
static bool read_model(const char *path, const pd_model_limits *limits, pd_bytes *file, pd_error *err)
{
    struct stat status;

    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && pd_file_read(path, AS_IT_IS_MAX, file, err)) {
        if (!memmem(file->data, file->size, EXTERNAL_DATA_KEY, strlen(EXTERNAL_DATA_KEY)))
            return true;
        free(file->data);
    }
    if (pd_import_file(path, limits, file, err))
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
