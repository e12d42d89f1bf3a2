#include <stdlib.h>

#include "client/ctl/command.h"
#include "client/ctl/limit_options.h"
#include "client/ctl/save.h"
#include "common/file.h"
#include "import/launch.h"

/* `convert *.keras` must not turn the second model into a copy of the first. */
static bool spare_other_models(const char *output, pd_error *err)
{
    static const char *const extensions[] = {".keras", ".h5", ".hdf5"};

    for (size_t i = 0; i < PD_COUNT(extensions); i++)
        if (pd_path_has_extension(output, extensions[i]))
            return pd_fail(err, PD_BAD_SETTING, "%s is named like a Keras file; the output is OUT.onnx", output);
    return true;
}

static bool run(const pd_invocation *call, pd_error *err)
{
    const char *input = call->arguments[0], *output = call->arguments[1];
    pd_bytes onnx;

    if (!pd_save_spares(output, call->arguments, 1, err) || !spare_other_models(output, err))
        return false;
    if (!pd_import_file(input, call->settings, &onnx, err)) {
        pd_error_prefix(err, "%s", input);
        return false;
    }

    const bool ok = pd_save(output, onnx.data, onnx.size, err);
    free(onnx.data);
    return ok;
}

const pd_command pd_convert_command = {
    .name = "convert",
    .summary = "Turn a Keras file into ONNX",
    .usage = "KERAS_FILE OUT.onnx",
    .help = "Write a .keras or .h5 model as ONNX. Needs no daemon and no Python.\v"
            "predictd serves Keras files as they are, so this is for other tools. Given an "
            "ONNX file, it writes one that holds its external data.",
    .min_arguments = 2,
    .max_arguments = 2,
    .options = &pd_import_limit_options,
    .settings_size = sizeof(pd_model_limits),
    .run = run,
};
