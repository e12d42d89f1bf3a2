/* The daemon imports whatever it gets, but reads no file for a client. So a file goes as it is, and is imported here
 * only if it is large, is a folder, or is refused, as one with external data will be. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/ctl/model_report.h"
#include "client/ctl/replicas.h"
#include "common/file.h"
#include "common/text.h"
#include "import/launch.h"

/* Half the default max_frame_mb. Importing drops an optimiser's state, which may make a larger file fit. */
#define AS_IT_IS_MAX (128 * PD_MIB)

typedef struct {
    const char *name, *path;
    pd_bytes file; /* empty if it is not to go as it is */

    pthread_mutex_t lock; /* over the import, which the replicas share */
    pd_bytes flat;
    pd_error import_failure;
} model;

static void print_version(json_object *report)
{
    pd_text_print(stdout, json_object_get_string(json_object_object_get(report, "name")));
    printf(" is at version %" PRIu64, json_object_get_uint64(json_object_object_get(report, "version")));
}

static bool import_once(model *next, pd_error *err)
{
    pd_error *failure = &next->import_failure;

    pthread_mutex_lock(&next->lock);
    if (!next->flat.data && !failure->code &&
        !pd_import_file(next->path, &pd_default_model_limits, &next->flat, failure))
        pd_error_prefix(failure, "%s", next->path);
    pthread_mutex_unlock(&next->lock);
    *err = *failure;
    return next->flat.data != NULL;
}

static bool send_file(pd_client *client, const char *name, pd_bytes file, json_object *report, pd_error *err)
{
    const pd_model_info *info = pd_publish(client, name, &(pd_update){file.data, file.size}, err);

    if (info)
        pd_put_model(report, info);
    return info != NULL;
}

static bool publish(pd_client *client, void *subject, json_object *report, pd_error *err)
{
    model *next = subject;

    if (next->file.data && send_file(client, next->name, next->file, report, err))
        return true;
    if (next->file.data && err->code != PD_BAD_MODEL)
        return false;
    return import_once(next, err) && send_file(client, next->name, next->flat, report, err);
}

static bool prepare(model *next, pd_error *err)
{
    struct stat status;

    if (stat(next->path, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size <= AS_IT_IS_MAX)
        return pd_file_read(next->path, AS_IT_IS_MAX, &next->file, err);
    return import_once(next, err);
}

static bool run(const pd_invocation *call, pd_error *err)
{
    model next = {call->arguments[0], call->arguments[1], .lock = PTHREAD_MUTEX_INITIALIZER};
    const bool ok = prepare(&next, err) && pd_change_replicas(call, &(pd_change){publish, &next, print_version}, err);

    free(next.file.data);
    free(next.flat.data);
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
