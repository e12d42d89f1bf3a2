#include "daemon/model_folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <utlist.h>

#include "common/file.h"
#include "common/log.h"

static bool is_model(const char *name)
{
    return pd_path_has_extension(name, ".onnx") || pd_path_has_extension(name, ".keras") ||
           pd_path_has_extension(name, ".h5") || pd_path_has_extension(name, ".hdf5");
}

/* rsync writes to a hidden file first, and PyTorch puts an ONNX model's weights in MODEL.onnx.data. */
static int is_worth_a_look(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !pd_path_has_extension(entry->d_name, ".data");
}

static bool is_listed(const pd_settings *settings, const char *path)
{
    const pd_model_settings *model;
    struct stat ours, theirs;

    if (stat(path, &ours) != 0)
        return false;
    DL_FOREACH (settings->models, model)
        if (model->file && !model->is_from_folder && stat(model->file, &theirs) == 0 && ours.st_ino == theirs.st_ino &&
            ours.st_dev == theirs.st_dev)
            return true;
    return false;
}

static bool add_model(pd_settings *settings, char *name, const char *path, pd_error *err)
{
    *strrchr(name, '.') = '\0';

    pd_model_settings *model = pd_settings_find_model(settings, name);
    if ((!model || model->file) && is_listed(settings, path))
        return true;
    if (!(model = pd_settings_model(settings, name, err)))
        return false;
    if (model->is_from_folder)
        return pd_fail(err, PD_BAD_SETTING, "%s and %s would both be the model \"%s\"; remove or rename one",
                       model->file, path, name);
    if (model->file) {
        pd_log(PD_LOG_WARNING, "passing over %s, as the settings give \"%s\" another file", path, name);
        return true;
    }
    model->file = path;
    model->is_from_folder = true;
    return true;
}

static bool add_entry(pd_settings *settings, char *name, pd_error *err)
{
    const char *path = pd_settings_path(settings, settings->model_folder, name, err);

    if (!path)
        return false;
    if (is_model(name))
        return add_model(settings, name, path, err);
    if (!is_listed(settings, path))
        pd_log(PD_LOG_WARNING, "passing over %s, whose name does not end in .onnx, .keras, .h5 or .hdf5", path);
    return true;
}

bool pd_model_folder_add(pd_settings *settings, pd_error *err)
{
    struct dirent **entries;
    bool ok = true;

    if (!settings->model_folder)
        return true;

    int count = scandir(settings->model_folder, &entries, is_worth_a_look, alphasort);
    if (count < 0)
        return pd_fail_errno(err, "cannot read model_folder %s", settings->model_folder);
    for (int i = 0; i < count; i++) {
        ok = ok && add_entry(settings, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}
