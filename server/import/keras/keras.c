#include "import/keras/keras.h"

#include <stdlib.h>

#include "common/text.h"
#include "import/graph/export.h"
#include "import/keras/model.h"
#include "import/keras/weights.h"

static pd_layer *read_model(pd_job *job, pd_bytes config, const char *version, bool is_archive)
{
    pd_keras *keras = PD_NEW(job, pd_keras, .job = job, .builder = pd_builder_new(job), .batch = PD_FREE);
    char *rest;
    const long major = strtol(version, &rest, 10), minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;

    if (major < 2 || major > 3 || minor < 0 || minor > 99)
        pd_refuse(job, "it was saved by Keras version \"%s\", and predictd reads versions 2 and 3", version);
    keras->is_archive = is_archive;
    keras->version = (int)PD_KERAS(major, minor);
    keras->is_standalone = keras->version < PD_KERAS(2, 4) && !strstr(version, "-tf");

    pd_layer *model = pd_read_layer(keras, pd_parse_json(job, config));
    if (!pd_is_among(model->class_name, "Sequential|Functional|Model"))
        pd_refuse(job, "it holds a lone %s, not a model; wrap that in keras.Sequential", model->class_name);
    if (pd_model_inputs(model).count == 0)
        pd_refuse(job,
                  "it was saved before it was built; begin it with keras.Input, or call it once, and save it again");
    return model;
}

/* The first axis is left free even where the file fixes it, as fit() may: Keras ignores that size too. */
static pd_values add_inputs(pd_layer *model)
{
    pd_keras *keras = model->keras;
    const pd_ports ports = pd_model_inputs(model);
    pd_values inputs = {0};

    keras->saved_batch = ports.at[0].shape.dims[0];
    for (size_t i = 0; i < ports.count; i++) {
        pd_shape shape = ports.at[i].shape;

        if (shape.rank == 0)
            pd_refuse(keras->job, "its input \"%s\" has no batch axis", ports.at[i].name);
        shape.dims[0] = keras->batch;
        pd_push_value(keras->job, &inputs, pd_add_input(keras->builder, ports.at[i].name, ports.at[i].dtype, shape));
        keras->batch = pd_dim(inputs.at[0], 0);
    }
    return inputs;
}

/* Returns "IN:OUT" for each state, joined by commas. The states are the last inputs and outputs. */
static const char *add_state_outputs(pd_keras *keras, size_t input_count, size_t output_count)
{
    const char *pairs = "";

    for (size_t i = 0; i < keras->states_out.count; i++) {
        pd_add_output(keras->states_out.at[i], pd_format(keras->job, "%s_next", keras->states_in.at[i]->slot->name));
        pairs = pd_format(keras->job, "%s%s%zu:%zu", pairs, i ? "," : "", input_count + i, output_count + i);
    }
    return pairs;
}

static Onnx__ModelProto *convert(pd_layer *model)
{
    pd_keras *keras = model->keras;

    keras->job->subject = NULL;
    const pd_values inputs = add_inputs(model), outputs = pd_apply_layer(NULL, model, inputs);
    keras->job->subject = NULL;
    if (PD_MAX(inputs.count, outputs.count) + keras->states_in.count > PD_MAX_PORTS)
        pd_refuse(keras->job, "it has more than the limit of %d inputs or outputs" PD_RAISE_PORTS, PD_MAX_PORTS);
    for (size_t i = 0; i < outputs.count; i++)
        pd_add_output(outputs.at[i], pd_model_output_name(model, i));

    const char *states = add_state_outputs(keras, inputs.count, outputs.count);
    Onnx__ModelProto *onnx = pd_export(keras->builder, *model->name ? model->name : "model");
    if (*states)
        pd_set_metadata(keras->job, onnx, "predictd.state", states);
    return onnx;
}

Onnx__ModelProto *pd_keras_from_parts(pd_job *job, pd_bytes config, pd_bytes metadata, pd_bytes weights)
{
    pd_layer *model =
        read_model(job, config, pd_as_text(pd_get(pd_parse_json(job, metadata), "keras_version"), ""), true);

    pd_load_weights_by_path(model, pd_hdf5_open(job, weights));
    return convert(model);
}

Onnx__ModelProto *pd_keras_from_hdf5(pd_job *job, pd_bytes file)
{
    pd_hdf5 *hdf5 = pd_hdf5_open(job, file);
    const pd_texts config = pd_hdf5_texts(hdf5, ".", "model_config"),
                   version = pd_hdf5_texts(hdf5, ".", "keras_version");

    if (config.count == 0)
        pd_refuse(job,
                  "it holds weights without the model's architecture, as save_weights writes them; build the model, "
                  "load these weights, and call model.save(\"model.keras\")");

    const pd_bytes json = {(uint8_t *)config.at[0], strlen(config.at[0])};
    pd_layer *model = read_model(
        job, json, version.count && pd_text_is_valid(version.at[0], strlen(version.at[0])) ? version.at[0] : "", false);
    pd_load_weights_in_order(model, hdf5);
    return convert(model);
}
